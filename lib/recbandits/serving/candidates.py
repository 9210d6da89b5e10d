"""The policies that a report compares, and that a `Recommender` can serve."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from recbandits._validation import validate_choice, validate_nonnegative
from recbandits.serving._baselines import AlsEngine, EaseEngine, MostLikedEngine
from recbandits.serving._engine import Engine
from recbandits.serving._hurdle import HurdleEngine
from recbandits.serving._linear import LinearEngine

OBJECTIVES = ("like", "rating")


class Candidate(NamedTuple):
    """A policy's engine, the objectives that it serves, and its settings."""

    engine: type[Engine]
    objectives: tuple[str, ...]  # the first is the default
    grid: Mapping[str, tuple[float, ...]] = {}  # the middle value of each is the default

    def list_settings(self) -> list[dict[str, float]]:
        """Return every combination of settings to try."""
        return [
            dict(zip(self.grid, values, strict=True))
            for values in itertools.product(*self.grid.values())
        ]

    def get_default_settings(self) -> dict[str, float]:
        """Return the middle of the grid."""
        return {name: values[len(values) // 2] for name, values in self.grid.items()}


def _describe_linear(**grid: tuple[float, ...]) -> Candidate:
    return Candidate(LinearEngine, ("rating",), grid)


WIDTHS = (0.125, 0.25, 0.5, 1.0, 2.0)
CANDIDATES = {
    "Hurdle": Candidate(HurdleEngine, OBJECTIVES, {"exploration": (1.0,)}),
    "Most liked": Candidate(MostLikedEngine, ("like",)),
    "EASE": Candidate(
        EaseEngine,
        ("like",),
        {"ridge": (0.1, 1.0), "miss_weight": (0.0, 0.3), "popularity": (0.01,)},
    ),
    "ALS": Candidate(AlsEngine, ("like",), {"miss_weight": (0.0, 3.0, 10.0), "popularity": (0.1,)}),
    "Top rated": _describe_linear(shrinkage=(1.0, 3.0, 10.0, 30.0, 100.0)),
    "One list": _describe_linear(),
    "PopulationUCB": _describe_linear(),
    "Greedy": _describe_linear(),
    "LinUCB": _describe_linear(exploration=WIDTHS),
    "Thompson": _describe_linear(exploration=tuple(width / 2 for width in WIDTHS)),
    "LinUCB from scratch": _describe_linear(exploration=WIDTHS),
    "Random": _describe_linear(),
}


def complete_settings(name: str, settings: Mapping[str, Any]) -> dict[str, float]:
    """Return a candidate's settings, with the default for one that is not given."""
    defaults = CANDIDATES[validate_choice("policy", name, CANDIDATES)].get_default_settings()
    if unknown_names := sorted(settings.keys() - defaults.keys()):
        raise ValueError(
            f"{name} has no setting {unknown_names[0]!r}; it has {list(defaults) or 'none'}"
        )
    return {
        key: validate_nonnegative(key, value) for key, value in (defaults | dict(settings)).items()
    }


def select_objective(name: str, objective: str | None) -> str:
    """Return `objective`, or the candidate's own if that is None."""
    objectives = CANDIDATES[name].objectives
    if (
        objective is not None
        and validate_choice("objective", objective, OBJECTIVES) not in objectives
    ):
        raise ValueError(f"{name} serves only objective={objectives[0]!r}, not {objective!r}")
    return objective or objectives[0]
