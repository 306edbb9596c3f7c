"""The models, by name."""

from collections.abc import Callable
from typing import TypeVar

from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.models.auto import Auto
from kgtoolkit.models.base import Evidence, Model, Scorer
from kgtoolkit.models.compgcn import CompGCN
from kgtoolkit.models.compile import CoMPILE
from kgtoolkit.models.complex import ComplEx
from kgtoolkit.models.decoder_only import ConvE, DistMult, RotatE, TransE, TuckER
from kgtoolkit.models.hogrn import HoGRN
from kgtoolkit.models.mines import MINES, GraIL
from kgtoolkit.models.paths import Paths
from kgtoolkit.models.rgcn import RGCN
from kgtoolkit.models.settings import Settings
from kgtoolkit.models.tact import TACT
from kgtoolkit.models.wgcn import WGCN

MODELS: dict[str, type[Model]] = {
    "auto": Auto,
    "paths": Paths,
    "hogrn": HoGRN,
    "mines": MINES,
    "grail": GraIL,
    "tact": TACT,
    "compile": CoMPILE,
    "transe": TransE,
    "distmult": DistMult,
    "complex": ComplEx,
    "conve": ConvE,
    "rotate": RotatE,
    "tucker": TuckER,
    "rgcn": RGCN,
    "wgcn": WGCN,
    "compgcn": CompGCN,
}
DEFAULT_MODEL = "auto"

_BUILT_IN = frozenset(MODELS)
_Kind = TypeVar("_Kind", bound=type[Model])

__all__ = ["DEFAULT_MODEL", "MODELS", "Evidence", "Model", "Scorer", "Settings", "model_type", "register"]


def model_type(name: str) -> type[Model]:
    if name.lower() not in MODELS:
        raise unknown_name("model", name, MODELS)
    return MODELS[name.lower()]


def register(name: str) -> Callable[[_Kind], _Kind]:
    """A class decorator, which lets `train`, `load_run` and the commands of this process know a model of your own."""
    if name.lower() in _BUILT_IN:
        raise KGError(f"{name} is one of kgtoolkit's own models. Choose another name.")

    def add(kind: _Kind) -> _Kind:
        MODELS[name.lower()] = kind
        return kind

    return add
