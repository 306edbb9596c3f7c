"""The models, by name."""

from kgtoolkit.errors import unknown_name
from kgtoolkit.models.auto import Auto
from kgtoolkit.models.base import Evidence, Model, Scorer
from kgtoolkit.models.complex import ComplEx
from kgtoolkit.models.hogrn import HoGRN
from kgtoolkit.models.mines import MINES, GraIL
from kgtoolkit.models.paths import Paths
from kgtoolkit.models.settings import Settings

MODELS: dict[str, type[Model]] = {
    "auto": Auto,
    "paths": Paths,
    "hogrn": HoGRN,
    "mines": MINES,
    "grail": GraIL,
    "complex": ComplEx,
}
DEFAULT_MODEL = "auto"

__all__ = ["DEFAULT_MODEL", "MODELS", "Evidence", "Model", "Scorer", "Settings", "model_type"]


def model_type(name: str) -> type[Model]:
    if name.lower() not in MODELS:
        raise unknown_name("model", name, MODELS)
    return MODELS[name.lower()]
