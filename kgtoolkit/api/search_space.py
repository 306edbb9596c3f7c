"""The settings that `tune` searches, and the choice of the next ones to try."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from kgtoolkit.errors import KGError
from kgtoolkit.models import Settings

try:
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
except ImportError as error:
    raise KGError("Tuning needs Optuna: pip install 'kgtoolkit[tune]'") from error

Space: TypeAlias = dict[str, BaseDistribution]

_RANDOM_TRIALS, _REDRAWS = 6, 200
_HALVED_AND_DOUBLED = ("dim", "batch_size", "max_nodes", "candidates")
_SCALED_BY = {"lr": 5, "n3": 10, "l2": 4, "score_scale": 2, "weight_decay": 10, "anchor": 10, "margin": 3}
_FRACTIONS_UP_TO = {
    "entity_decay": 0.3,
    "hidden_share": 1.0,
    "smoothing": 0.3,
    "mask_ratio": 0.3,
    "near_negatives": 0.4,
    "thinning": 0.8,
    "dropout": 0.5,
}
_LESS_AND_MORE = {"layers": (1, 1), "hops": (1, 1), "max_length": (3, 0)}
_READ_ONLY_BY = {"margin": ("transe", "rotate"), "feature_dropout": ("conve",), "decoder_dropout": ("conve", "tucker")}


def default_space(start: Settings, fixed: Iterable[str]) -> Space:
    """Ranges around the values of `start`, for those of its settings that usually matter."""
    values, space = start.to_dict(), Space()
    for key, value in values.items():
        if key in fixed or (key in _READ_ONLY_BY and values.get("decoder") not in (None, *_READ_ONLY_BY[key])):
            continue
        if key == "hidden_share" and "layers" not in values:
            continue
        if key in _HALVED_AND_DOUBLED and value:
            space[key] = CategoricalDistribution([max(1, value // 2), value, 2 * value])
        elif key in _SCALED_BY and value:
            space[key] = FloatDistribution(value / _SCALED_BY[key], value * _SCALED_BY[key], log=True)
        elif highest := _FRACTIONS_UP_TO.get("dropout" if key.endswith("dropout") else key):
            space[key] = FloatDistribution(0, max(highest, value))
        elif key in _LESS_AND_MORE and value:
            space[key] = IntDistribution(max(1, value - _LESS_AND_MORE[key][0]), value + _LESS_AND_MORE[key][1])
    return space


def given_space(start: Settings, fixed: Iterable[str], search: Mapping[str, Any]) -> Space:
    """From (low, high) or "low:high", and from a list of choices or "a,b,c"."""
    space = Space()
    for key, given in search.items():
        if key in fixed:
            raise KGError(f"{key} cannot be both fixed and searched.")
        if key == "valid_triples":
            raise KGError("valid_triples cannot be searched: all trials must be judged on the same facts.")
        if isinstance(given, str):
            given = tuple(given.split(":")) if ":" in given else [choice.strip() for choice in given.split(",")]
        listed = given if isinstance(given, Iterable) else [given]
        values = [getattr(start.parse(start.to_dict() | {key: value}), key) for value in listed]
        if values and not isinstance(given, tuple):
            space[key] = CategoricalDistribution(values)
        elif len(values) == 2 and type(values[0]) in (int, float) and values[0] < values[1]:
            kind: Any = IntDistribution if isinstance(values[0], int) else FloatDistribution
            space[key] = kind(*values, log=0 < 10 * values[0] <= values[1])
        else:
            raise KGError(f"Search {key} over two rising numbers, as low:high, or over choices, as a,b,c.")
    return space


def propose(start: Settings, space: Space, trials: list[dict[str, Any]], seed: int) -> dict[str, Any] | None:
    """Valid values that are not yet tried, if any are left. They follow from the seed and the trials so far alone."""
    tried = [{key: trial[key] for key in space} for trial in trials]
    if not tried:
        return {key: getattr(start, key) for key in space}
    verbosity, seed = optuna.logging.get_verbosity(), int(np.random.default_rng([seed, len(trials)]).integers(2**31))
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        study = optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
    for values, trial in zip(tried, trials, strict=True):
        if all(_holds(space[key], value) for key, value in values.items()):
            # A failure counts as the worst result, so that the search moves away from it.
            study.add_trial(optuna.trial.create_trial(params=values, distributions=space, value=trial["mrr"] or 0))
    for redraw in range(_REDRAWS):
        drawn = study.ask(space).params
        values = {key: _rounded(space[key], value) for key, value in drawn.items()}
        if values not in tried and _valid(start, values):
            return values
        study.sampler = optuna.samplers.RandomSampler(seed + redraw)
    return None


def _holds(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    return distribution.low <= value <= distribution.high


def _rounded(distribution: BaseDistribution, value: Any) -> Any:
    """To three digits, so that the best settings can be typed."""
    if not isinstance(distribution, FloatDistribution):
        return value
    return min(max(float(f"{value:.3g}"), distribution.low), distribution.high)


def _valid(start: Settings, values: dict[str, Any]) -> bool:
    try:
        start.parse(start.to_dict() | values)
    except KGError:
        return False
    return True
