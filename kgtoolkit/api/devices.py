"""Where a model computes."""

import os
import re

import torch

from kgtoolkit.errors import KGError
from kgtoolkit.models import MODELS
from kgtoolkit.notices import notify


def device_for(model_name: str, wanted: str | torch.device) -> torch.device:
    """Under torchrun, "cuda" is the GPU that has the process's number on its machine."""
    name = str(wanted).strip().lower()
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", name):
        raise KGError(f"Unknown device {str(wanted)!r}. Choose cpu, cuda, or one GPU as in cuda:1.")
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name)
    if device.type == "cpu":
        return device
    if device.index >= (count := torch.cuda.device_count()):
        cause = f"torch finds {count} GPUs" if torch.backends.cuda.is_built() else "this torch was built without CUDA"
        raise KGError(f"Cannot use {device}: {cause}. Use --device cpu.")
    if not MODELS[model_name].uses_torch_alone:
        notify(f"A {model_name} model runs on the CPU.")
        return torch.device("cpu")
    return device
