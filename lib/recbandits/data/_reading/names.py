"""The names that people give to columns, and to rows of totals."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

_USER_NOUNS = "user|u|customer|consumer|client|member|visitor|reviewer|rater|account|person|profile"
ITEM_NOUNS = (
    "item|i|movie|film|product|artist|book|song|track|restaurant|business|article|joke|anime|game"
    "|app|video|recipe|place|content|show|course|post|hotel"
)
# For each role, patterns for a name without case or punctuation. An earlier one wins.
NAMES = {
    "user": (f"({_USER_NOUNS})(id|idx|no|key|code)", f"({_USER_NOUNS})(name)?"),
    "item": (
        f"({ITEM_NOUNS})(id|idx|no|key|code)",
        f"{ITEM_NOUNS}|isbn|asin|sku|stockcode",
        "parentasin",
        f"({ITEM_NOUNS})(name|title)|title",
    ),
    "rating": (
        "(overall)?ratings?|overall",
        ".*(rating|score|stars)|rate|reward|value|grade",
        "weight|(play|listen|click|view)?(s|counts?)|(is)?(click|clicked|like|liked)|label|quantity",
    ),
    "time": ("time|(unix)?timestamp|ts|datetime|unixreviewtime", "date|(created|rated)at"),
    "title": (f"({ITEM_NOUNS})?title|({ITEM_NOUNS})name",),
    "genres": ("genres",),
}
ID_NAME = re.compile(r"(^|[\W_])(?i:id|uri)$|[a-z]I[Dd]$")  # session_id or tmdbId, but not "paid"
ROW_LABEL_NAMES = ("|unnamed0|index|level0",)  # of a column that held a table's row labels
TOTAL = ("total", "totals", "grandtotal")


def normalise_name(name: Any) -> str:
    """A name in lower case, without spaces, punctuation, or RecBole's :token or :float."""
    return re.sub(r":(token|float)$|[\W_]", "", str(name).lower())


def find_role_columns(names: Sequence[Any], role: str, choice: Any = None) -> list[int]:
    """Return the indices of the names that match `choice`, or else the role's best pattern."""
    if isinstance(choice, str):
        exact = [index for index, name in enumerate(names) if str(name) == choice]
        return exact or match_columns(names, [re.escape(normalise_name(choice))])
    return next(filter(None, (match_columns(names, [pattern]) for pattern in NAMES[role])), [])


def match_columns(names: Sequence[Any], patterns: Sequence[str]) -> list[int]:
    """Return the indices of the names that fit any of the patterns."""
    pattern = re.compile("|".join(patterns))
    return [index for index, name in enumerate(names) if pattern.fullmatch(normalise_name(name))]


def is_total(ids: pd.Series, words: Sequence[str] = TOTAL) -> np.ndarray:
    """Marks the last few ids if they are named like totals. One that is repeated is somebody's.

    >>> is_total(pd.Series(["Total", "a", "Grand total", None])).tolist()
    [False, False, True, False]
    """
    is_marked = np.zeros(len(ids), np.bool_)
    for index in np.flatnonzero(ids.notna())[::-1]:
        name = ids.iloc[index]
        if normalise_name(name) not in words or (ids == name).sum() > 1:
            break
        is_marked[index] = True
    return is_marked
