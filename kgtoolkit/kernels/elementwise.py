"""Scalar functions with no branch or library call, so that loops over them vectorise."""

from typing import Any, TypeAlias

import numpy as np
import torch
from numba import types
from numba.extending import intrinsic, overload

from kgtoolkit.kernels.compilation import Array, inlined

f32: TypeAlias = np.float32
u32: TypeAlias = np.uint32


@intrinsic
def _float_from_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float32))

    return types.float32(types.uint32), generate


@intrinsic
def _bits_of_float(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.uint32))

    return types.uint32(types.float32), generate


def load(values: Array, index: int) -> np.float32:
    """An element of a float32 array, or of an array of bfloat16 bits."""
    raise NotImplementedError("only inside kernels")


def store(values: Array, index: int, value: np.float32) -> None:
    raise NotImplementedError("only inside kernels")


@overload(load, jit_options={"forceinline": True})
def _load(values: Any, index: Any) -> Any:
    def load_float(values: Any, index: Any) -> Any:
        return values[index]

    def load_bits(values: Any, index: Any) -> Any:
        return _float_from_bits(u32(u32(values[index]) << u32(16)))

    return load_float if values.dtype == types.float32 else load_bits


@overload(store, jit_options={"forceinline": True})
def _store(values: Any, index: Any, value: Any) -> Any:
    def store_float(values: Any, index: Any, value: Any) -> None:
        values[index] = value

    def store_bits(values: Any, index: Any, value: Any) -> None:
        values[index] = u32(_bits_of_float(value) + u32(0x8000)) >> u32(16)

    return store_float if values.dtype == types.float32 else store_bits


@inlined
def exp_of_negative(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, to float32 precision. It stops falling at exp(-40), which keeps clear of denormals."""
    # The two clamps differ on NaN: it must reach the result, but never the conversion to an integer.
    power = np.floor((x if x > f32(-40) else f32(-40)) * f32(1.442695041) + f32(0.5))
    rest = (f32(-40) if x < f32(-40) else x) - power * f32(0.693147181)
    series = f32(1 / 24) + rest * (f32(1 / 120) + rest * f32(1 / 720))
    series = f32(1) + rest * (f32(1) + rest * (f32(1 / 2) + rest * (f32(1 / 6) + rest * series)))
    return series * _float_from_bits(u32(u32(np.int32(power + f32(127))) << u32(23)))


@inlined
def log1p_of_fraction(x: np.float32) -> np.float32:
    """log(1 + x) for x in [0, 1], as 2 atanh(x / (2 + x))."""
    ratio = x / (f32(2) + x)
    square = ratio * ratio
    series = f32(1 / 5) + square * (f32(1 / 7) + square * f32(1 / 9))
    return f32(2) * ratio * (f32(1) + square * (f32(1 / 3) + square * series))


@inlined
def sigmoid(x: np.float32) -> np.float32:
    small = exp_of_negative(-abs(x))
    return (f32(1) if x >= 0 else small) / (f32(1) + small)


@inlined
def tanh(x: np.float32) -> np.float32:
    if abs(x) < f32(0.05):  # the formula below cancels here
        return x * (f32(1) - x * x * (f32(1 / 3) - x * x * f32(2 / 15)))
    return f32(2) * sigmoid(f32(2) * x) - f32(1)


@intrinsic
def _hash(typing_context: Any, seed: Any, position: Any) -> Any:
    """Built by hand because numba widens integer arithmetic to 64 bits, which vectorises badly."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = context.get_value_type(types.uint32)
        mixed = builder.add(builder.mul(arguments[1], word(0x9E3779B1)), arguments[0])
        for shift, multiplier in (16, 0x7FEB352D), (15, 0x846CA68B):
            mixed = builder.mul(builder.xor(mixed, builder.lshr(mixed, word(shift))), word(multiplier))
        return mixed

    return types.uint32(types.uint32, types.uint32), generate


@inlined
def dropout_factor(seed: int, position: int, rate: np.float32) -> np.float32:
    """0 with probability `rate`, else 1 / (1 - rate). Being a hash of the position, it needs no stored mask."""
    kept = _hash(u32(seed), u32(position)) >= u32(rate * f32(2**32))
    return f32(kept) * (f32(1) / (f32(1) - rate))


def draw_seed() -> int:
    """A seed for `dropout_factor`, from torch's generator."""
    return int(torch.randint(2**31, ()))
