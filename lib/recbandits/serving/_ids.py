"""A reader's own ids, and the indices that policies use."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

Id = str | int | float


class Ids:
    """Ids in the order in which they came. Each is text or a number, and 7 is not "7"."""

    def __init__(self, kind: str, ids: Iterable[Any]) -> None:
        self.kind = kind
        # None marks the index of an id that was removed.
        self.all: list[Any] = [None if raw_id is None else self._validate(raw_id) for raw_id in ids]
        self._indices = {known_id: index for index, known_id in enumerate(self.all)}
        for index, known_id in enumerate(self.all):
            self._indices.setdefault(normalise_id(known_id), index)

    def __len__(self) -> int:
        return len(self.all)

    def find(self, raw_id: Any) -> int | None:
        """Return an id's index, or None if it is new. A known id in another type is refused."""
        valid_id = self._validate(raw_id)
        index = self._indices.get(valid_id)
        if index is None and (index := self._indices.get(normalise_id(valid_id))) is None:
            for other_id in _list_other_types(normalise_id(valid_id)):
                if other_id in self._indices:
                    raise ValueError(
                        f"there is no {self.kind} {valid_id!r}, but there is {other_id!r}"
                    )
        return index

    def get_index(self, raw_id: Any) -> int:
        """Return a known id's index."""
        if (index := self.find(raw_id)) is None:
            example = next((known_id for known_id in self.all if known_id is not None), None)
            raise ValueError(f"unknown {self.kind} {raw_id!r}: the ids look like {example!r}")
        return index

    def add(self, raw_id: Any) -> int:
        """Register a new id, and return its index."""
        valid_id = self._validate(raw_id)
        self.all.append(valid_id)
        self._indices[normalise_id(valid_id)] = len(self.all) - 1
        return len(self.all) - 1

    def remove(self, index: int) -> None:
        """Forget an id. Its index is not used again."""
        for key in self.all[index], normalise_id(self.all[index]):
            if self._indices.get(key) == index:
                del self._indices[key]
        self.all[index] = None

    def _validate(self, raw_id: Any) -> Id:
        if type(raw_id) in (str, int):
            return raw_id
        value = raw_id.item() if isinstance(raw_id, np.generic) else raw_id
        if isinstance(value, Decimal) and value.is_finite() and value == int(value):
            return int(value)
        if not isinstance(value, Id) or isinstance(value, bool) or value != value:
            raise ValueError(f"the id of a {self.kind} must be text or a number, not {raw_id!r}")
        return value


def normalise_id(raw_id: Any) -> Any:
    """Return text as `load_ratings` reads it: without outer spaces, and with composed accents."""
    return unicodedata.normalize("NFC", raw_id.strip()) if isinstance(raw_id, str) else raw_id


def _list_other_types(value: Id) -> list[Id]:
    """Return the ids that differ from `value` only in type: 7, "7" and "7.0"."""
    if isinstance(value, str):
        if not (match := re.fullmatch(r"(0|-?[1-9][0-9]{0,19})(\.0)?", value)):
            return []
        value = int(match[1])
    if value % 1 != 0:
        return [str(value)]
    return [int(value), str(int(value)), f"{int(value)}.0"]
