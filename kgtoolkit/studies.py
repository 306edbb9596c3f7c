"""Study files: the runs of an experiment, and how they are measured. docs/experiments.md describes the keys."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta

from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.files import bundled
from kgtoolkit.recipes import recipe

T = TypeVar("T")
Some: TypeAlias = Annotated[list[T], Meta(min_length=1)]
Metric: TypeAlias = Literal["mrr", "hits@1", "hits@3", "hits@10", "mean_rank", "auc_pr"]


@dataclass(frozen=True)
class Case:
    """What is trained once for each seed. `variant` is the `series` followed by the `point` of the grid."""

    data: str
    recipe: str | None
    model: str
    series: str
    point: dict[str, Any]
    settings: dict[str, Any]
    time_limit: str | None

    @property
    def variant(self) -> str:
        return ", ".join([self.series, *(f"{key}={text(value)}" for key, value in self.point.items())])

    def without(self, key: str | None) -> "Case":
        return replace(self, point={other: value for other, value in self.point.items() if other != key})


def text(value: Any) -> str:
    """As `--set` takes it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


class Study(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    description: str = ""
    data: str | Some[str] | None = None
    recipe: str | Some[str] | None = None
    model: str | Some[str] | None = None
    settings: dict[str, Any] = {}
    variants: dict[str, dict[str, Any]] = {}
    grid: dict[str, Some[Any]] = {}
    seeds: Some[int] = msgspec.field(default_factory=lambda: [0])
    time_limit: str | None = None
    protocol: Literal["full", "sampled"] = "full"
    side: Literal["both", "tail", "head"] = "both"
    split: Literal["test", "valid"] = "test"
    sample: Annotated[int, Meta(ge=1)] | None = None
    metrics: Some[Metric] = msgspec.field(default_factory=lambda: ["mrr", "hits@10"])
    across: str | None = None

    def __post_init__(self) -> None:
        if "auc_pr" in self.metrics and self.protocol != "sampled":
            raise ValueError('auc_pr needs protocol = "sampled"')
        if self.across not in (None, "data", *self.grid):
            raise ValueError('across must be "data" or a key of the grid')
        if twice := [key for key in self.grid if any(key in variant for variant in self.variants.values())]:
            raise ValueError(f"{twice[0]} is both in the grid and in a variant")

    @property
    def evaluation(self) -> dict[str, Any]:
        return {"protocol": self.protocol, "side": self.side, "split": self.split, "sample": self.sample}

    def cases(self, settings: Mapping[str, Any], only: Mapping[str, Any]) -> list[Case]:
        """With `settings` over the file's. `only` gives the values to keep, of `data`, `variant` or a grid's key."""
        for key in settings:
            if key in self.grid or any(key in variant for variant in self.variants.values()):
                raise KGError(f"This study varies {key}, so it cannot be set for all runs. To run a part, use --only.")
        chosen = [
            ({"data": data or recipe(name).data, "variant": series} | point, name, model, own)
            for data, (series, name, model, own) in self._series()
            for point in (dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values()))
        ]
        for key, wanted in only.items():
            if key not in ("data", "variant", *self.grid):
                raise unknown_name("column", key, ("data", "variant", *self.grid))
            present, kept = [text(labels[key]) for labels, *_ in chosen], [text(value) for value in _listed(wanted)]
            if missing := [value for value in kept if value not in present]:
                raise unknown_name(key, missing[0], present)
            chosen = [entry for entry, value in zip(chosen, present, strict=True) if value in kept]
        cases = []
        for labels, name, model, own in chosen:
            base, point = recipe(name) if name else None, {key: labels[key] for key in self.grid}
            merged = (base.settings if base else {}) | self.settings | own | point | dict(settings)
            limit = self.time_limit or (base.time_limit if base else None)
            cases.append(
                Case(labels["data"], name, base.model if base else model, labels["variant"], point, merged, limit)
            )
        return cases

    def _series(self) -> Iterator[tuple[Any, tuple[str, Any, Any, dict[str, Any]]]]:
        """(data, (name of the series, recipe, model, settings)) for each data set, variant and recipe or model."""
        variants = self.variants or {"": {}}
        for data, (variant, given) in product(_listed(self.data), variants.items()):
            own = dict(given)
            names, models = own.pop("recipe", None), own.pop("model", None)
            if not names and not models:
                names, models = self.recipe, self.model
            if bool(names) == bool(models) or (models and not data):
                raise KGError(f"{variant or 'A study'} needs either a recipe, or data and a model.")
            methods: Sequence[str] = [str(method) for method in _listed(names or models)]
            for method in methods:
                method = method.replace("{data}", data or "{data}")
                short = method.removesuffix(f"-{data or recipe(method).data}")
                series = f"{short} {variant}".strip() if len(methods) > 1 or not variant else variant
                yield data, (series, method if names else None, None if names else method, own)


def study_names() -> list[str]:
    return sorted(path.stem for path in (bundled("recipes") / "studies").glob("*.toml"))


def study_path(source: str | Path) -> Path:
    """A bundled study's name, or a file."""
    if source in study_names():
        return bundled("recipes") / "studies" / f"{source}.toml"
    path = Path(source).expanduser()
    if not path.suffix and not path.is_file():
        raise unknown_name("study", str(source), study_names())
    return path


def read_study(path: Path) -> Study:
    try:
        keys = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
        if unknown := [key for key in keys if key not in Study.__struct_fields__]:
            raise unknown_name("key", unknown[0], Study.__struct_fields__)
        return msgspec.convert(keys, Study)
    except OSError as error:
        raise KGError(f"Cannot read {path}: {error.strerror}.") from None
    except (msgspec.MsgspecError, ValueError) as error:
        raise KGError(f"Cannot read the study {path}: {error}") from None
