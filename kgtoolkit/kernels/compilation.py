"""How kernels are compiled and threaded."""

import ctypes
import platform
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeAlias

import numba
import numpy as np
import torch

from kgtoolkit.kernels.caching import KernelCache

Array: TypeAlias = np.ndarray

# Threaded kernels cut their work into a fixed number of parts, so sums do not depend on the thread count.
PARTS = 16

# All of fastmath but its promise that there is no NaN or infinity: a diverged model must still show as one.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "nogil": True,
}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    compiled = numba.njit(**_OPTIONS, **options)(function)
    compiled._cache = KernelCache(function)  # as `cache=True` does with numba's own
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For the small functions that kernels call in their inner loops."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)


@cache
def _keep_freed_memory() -> None:
    """glibc would hand a step's tables back to the system, and the next step would fault every page in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 * 2**20)
        mallopt(trim_threshold, 256 * 2**20)


def threaded_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose `prange` uses as many threads as torch does."""
    # Only explicit loops are threaded: threading each array expression triples the time to compile.
    only_prange = dict.fromkeys(("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil"), False)
    compiled = kernel(function, parallel={**only_prange, "fusion": False})

    @wraps(function)
    def launch(*arguments: Any) -> Any:
        _keep_freed_memory()
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        if torch.get_num_threads() != threads:  # starting numba's pool overwrites torch's count
            torch.set_num_threads(threads)
        return compiled(*arguments)

    return launch


@inlined
def part_range(part: int, size: int) -> range:
    return range(size * np.int64(part) // PARTS, size * (np.int64(part) + 1) // PARTS)


def fits_kernels(*tensors: torch.Tensor) -> bool:
    return all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in tensors)


def array(tensor: torch.Tensor) -> Array:
    """The tensor's memory as a contiguous array. bfloat16, which numpy lacks, comes as its bits."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()
