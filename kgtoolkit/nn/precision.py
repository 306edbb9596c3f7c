"""Which number type the large matrix products of training use."""

from typing import Literal, TypeAlias

import torch

Precision: TypeAlias = Literal["auto", "float32", "bfloat16"]


def product_type(precision: Precision, device: torch.device) -> torch.dtype:
    """For "auto", bfloat16 on a CPU that has instructions for it. Elsewhere it is emulated, and slower."""
    if precision == "auto":
        native = device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if native else torch.float32
    return getattr(torch, precision)
