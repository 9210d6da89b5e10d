"""The options of `read_ratings`, validated. Its docstring says what each means."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from recbandits._validation import validate_array, validate_choice, validate_type

type Column = str | int | bool | None  # a name, an index from 0, False for none, or None to search

ROLES = ("user", "item", "rating", "time")


@dataclass
class ReadOptions:
    """How to read a table. None leaves a choice to the reader."""

    user: Column = None
    item: Column = None
    rating: Column = None
    time: Column = None
    wide: bool | None = None
    header: bool | None = None
    quoting: bool | None = None
    fill_ids: bool | None = None
    ignore_columns: Any = None
    rating_map: Mapping[Any, float] | None = None
    missing: Any = None
    real: Any = None
    missing_ids: Any = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for role, column in self.columns.items():
            if isinstance(column, Integral) and not isinstance(column, bool):
                setattr(self, role, int(column))
        for name in "wide", "header", "quoting", "fill_ids":
            if getattr(self, name) not in (None, True, False):
                raise ValueError(f"{name} must be True, False or None, not {getattr(self, name)!r}")
        for name in "encoding", "sheet":
            if getattr(self, name) is not None:
                validate_type(name, getattr(self, name), str)
        if self.decimal is not None:
            validate_choice("decimal", self.decimal, (".", ","))
        if self.rating_map is not None:
            for word, number in validate_type("rating_map", self.rating_map, Mapping).items():
                if not isinstance(number, Real) or math.isinf(number):
                    raise ValueError(f"rating_map must give {word!r} a number, not {number!r}")
        self.ignore_columns = _to_list(self.ignore_columns)
        self.missing_ids = _to_list(self.missing_ids)
        self.missing = _to_numbers("missing", self.missing)
        self.real = _to_numbers("real", self.real)

    @property
    def columns(self) -> dict[str, Column]:
        """The column that was chosen for each role."""
        return {role: getattr(self, role) for role in ROLES}


def _to_list(value: Any) -> list[Any] | None:
    if value is None:
        return None
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _to_numbers(name: str, value: Any) -> list[float] | None:
    values = _to_list(value)
    return None if values is None else validate_array(name, values, ndim=1).tolist()
