"""Typed settings. Each model's own extend those of training."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta

from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.graph import KnowledgeGraph

Count: TypeAlias = Annotated[int, Meta(ge=1)]
Size: TypeAlias = Annotated[int, Meta(ge=1, le=8192)]
Depth: TypeAlias = Annotated[int, Meta(ge=1, le=16)]
Natural: TypeAlias = Annotated[int, Meta(ge=0)]
Fraction: TypeAlias = Annotated[float, Meta(ge=0, lt=1)]
Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
Positive: TypeAlias = Annotated[float, Meta(gt=0, le=1e30)]
Weight: TypeAlias = Annotated[float, Meta(ge=0, le=1e30)]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """What the training loop reads. docs/settings.md explains each."""

    epochs: Count = 100
    batch_size: Count = 256
    least_steps: Count = 1
    lr: Positive = 0.001
    optimizer: Literal["adam", "adagrad"] = "adam"
    weight_decay: Weight = 0.0
    averaging: Fraction = 0.0
    patience: Count = 25
    valid_triples: Count = 5000

    @classmethod
    def parse(cls, given: Mapping[str, Any], graph: KnowledgeGraph | None = None) -> Self:
        """From values, or their text as `--set` gives it. The rest get the defaults that suit those and `graph`."""
        types = {field.name: field.type for field in msgspec.structs.fields(cls)}
        values = {}
        for key, value in given.items():
            if key not in types:
                raise unknown_name("setting", key, types)
            try:
                plain = value.item() if isinstance(value, np.generic) else value
                plain = re.sub(r"^\.(?=\d)", "0.", plain) if isinstance(plain, str) else plain  # JSON has no .5
                values[key] = msgspec.convert(plain, types[key], strict=False)
            except msgspec.ValidationError as error:
                expected = msgspec.inspect.type_info(types[key])
                if isinstance(expected, msgspec.inspect.LiteralType):
                    raise unknown_name(key, str(value), map(str, expected.values)) from None
                raise KGError(f"The setting {key} cannot be {value!r}. {error}.") from None
        return cls(**{**cls.suited_defaults(values, graph), **values})

    @classmethod
    def suited_defaults(cls, given: Mapping[str, Any], graph: KnowledgeGraph | None) -> Mapping[str, Any]:
        """Those that depend on the `given` settings, or on the training graph."""
        return {}

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> Self:
        """From a run folder, which may be older than some settings."""
        return cls.parse(saved)

    def to_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)
