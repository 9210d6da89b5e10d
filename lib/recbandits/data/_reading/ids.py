"""Cells as the ids of users or items. No two ids are ever merged or pooled in silence."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype

NULL_IDS = ("NULL", "\\N", "#N/A", "<NA>")  # as SQL, Excel and pandas write an absent value
NULL_WORDS = ("NA", "N/A", "n/a", "NaN", "nan", "null", "None")  # which could also be names
SUBTOTALS = ("Total", "Subtotal", "Grand Total")  # in place of the item, in a report by user
SCIENTIFIC = r"\d(?:[.,]\d+)?[eE]\+(?:1[1-9]|[2-9]\d)"  # Excel writes 12 or more digits like this
MAX_ROUNDED_SHARE = 0.01  # of the rows, which are then set aside


def find_missing_ids(
    ids: pd.Series, role: str, missing_ids: list[str] | None, real_ids: Collection[str]
) -> pd.Series:
    """Mark the ids that stand for no id: `missing_ids`, or by default words such as NULL."""
    if missing_ids is not None:
        return ids.isna() | ids.astype("str").isin(list(map(str, missing_ids)))
    if ids.dtype != object and not isinstance(ids.dtype, pd.StringDtype):
        return ids.isna()
    ambiguous_tokens = NULL_WORDS + (SUBTOTALS if role == "item" else ())
    is_null = ids.isin([word for word in NULL_IDS + ambiguous_tokens if word not in real_ids])
    words = [word for word in ids[is_null].unique() if word in ambiguous_tokens]
    if words and not ids[~is_null].dropna().astype("str").str.contains(r"\d").all():
        raise ValueError(
            f"the {role} {words[0]!r} in row {ids.isin(words[:1]).idxmax()} may be a name, or mean "
            f"that there is no {role}: pass missing_ids={ids[is_null].unique().tolist()} if it "
            "means that, or missing_ids=() if it is a name"
        )
    return ids.isna() | is_null


def find_rounded_ids(ids: pd.Series, role: str, real_ids: Collection[str]) -> pd.Series:
    """Mark the ids that have lost digits, and so may stand for several. Raise if many have."""
    if is_float_dtype(ids):
        is_rounded = ids.abs() >= 2.0 ** (np.finfo(ids.to_numpy().dtype).nmant + 1)
    elif isinstance(ids.dtype, pd.StringDtype):
        is_rounded = ids.isin(set(_select_matching(ids, SCIENTIFIC)).difference(real_ids))
    else:
        is_rounded = pd.Series(False, ids.index)
    if is_rounded.sum() > MAX_ROUNDED_SHARE * len(ids):
        raise ValueError(
            f"{is_rounded.sum():,} {role} ids, such as {ids[is_rounded].tolist()[0]!r} in row "
            f"{is_rounded.idxmax()}, were rounded to floating point, so different {role}s may "
            "share one: export that column as text, or pass missing_ids=() to use them as they are"
        )
    return is_rounded


def list_suspicious_ids(ids: pd.Series) -> list[str]:
    """Return the distinct text ids that the two functions above would mark."""
    if not isinstance(ids.dtype, pd.StringDtype):
        return []
    words = map(re.escape, NULL_IDS + NULL_WORDS + SUBTOTALS)
    return _select_matching(ids, "|".join([SCIENTIFIC, *words]))


def _select_matching(ids: pd.Series, pattern: str) -> list[str]:
    distinct_ids = pd.Series(ids.unique())
    return distinct_ids[distinct_ids.str.fullmatch(pattern)].tolist()


def validate_ids(ids: pd.Series, role: str) -> pd.Series:
    """Return ids, none of which is missing, with a plain dtype and one spelling each."""
    if isinstance(ids.dtype, pd.StringDtype):
        if (is_multiline := ids.isin(_select_matching(ids, r"(?s:.*[\r\n].*)"))).any():
            raise ValueError(
                f"the {role} in row {is_multiline.idxmax()} runs over several lines, from "
                f"{ids[is_multiline].iloc[0][:30]!r} on: if a quotation mark there is part of it, "
                "pass quoting=False"
            )
        return _unify_encodings(ids)
    if ids.dtype != object:
        is_number = ids.dtype.kind in "iuf"
        return ids.astype(getattr(ids.dtype, "numpy_dtype", ids.dtype)) if is_number else ids
    if not ids.map(pd.api.types.is_hashable).all():
        raise ValueError(f"each {role} id must be text or a number, not a list or a mapping")
    if ids.nunique() > ids.astype("str").nunique():
        raise ValueError(f"some {role} ids are there both as text and as numbers: use one type")
    return ids


def _unify_encodings(ids: pd.Series) -> pd.Series:
    """Rows appended in another encoding leave one id in two spellings, such as LÃ©on and Léon."""
    spellings = set(ids[~ids.str.isascii()].unique())
    repairs = {}
    for spelling in spellings:
        with suppress(UnicodeError):
            if (repaired := spelling.encode("cp1252").decode()) in spellings:
                repairs[spelling] = repaired
    return ids.mask(ids.isin(repairs), ids.map(repairs)) if repairs else ids
