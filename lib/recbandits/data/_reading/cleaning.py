"""Turning the columns of a table into ids, ratings and times, and setting aside incomplete rows."""

from collections.abc import Mapping
from typing import Any

from recbandits.data._reading.codes import refuse_codes
from recbandits.data._reading.ids import find_missing_ids, find_rounded_ids, validate_ids
from recbandits.data._reading.layout import Rows
from recbandits.data._reading.names import NAMES
from recbandits.data._reading.options import ReadOptions
from recbandits.data._reading.problems import Problems
from recbandits.data._reading.values import parse_ratings, parse_times

# Keys in a table's `attrs`: suspicious values that an earlier reading accepted.
REAL_RATINGS = "real ratings"
REAL_IDS = "real ids"


def clean_rows(
    rows: Rows, options: ReadOptions, accepted: Mapping[Any, Any], problems: Problems
) -> None:
    """Convert each column of `rows` in place, and record a problem for each that cannot be."""
    id_roles = [role for role in ("user", "item") if role in rows.table]
    for role in id_roles:
        with problems.collect():
            _fill_ids(rows, role, options.fill_ids)
    for role in id_roles:
        with problems.collect():
            _clean_ids(rows, role, options.missing_ids, accepted.get(REAL_IDS, ()))
    if "rating" in rows.table:
        with problems.collect():
            _clean_ratings(rows, options, accepted.get(REAL_RATINGS, ()))
    else:
        rows.table = rows.table.assign(rating=1.0)
    if "time" in rows.table and len(rows.table):
        with problems.collect():
            rows.table = rows.table.assign(time=parse_times(rows.table.time))
    rows.table = rows.table[[role for role in NAMES if role in rows.table]]


def _fill_ids(rows: Rows, role: str, fill_ids: bool | None) -> None:
    ids = rows.table[role]
    if fill_ids:
        rows.table = rows.table.assign(**{role: ids.ffill()})
    elif fill_ids is None and ids.isna().sum() >= ids.count() > 1:
        filled = ids.dropna()
        if filled.is_unique and filled.index[0] == ids.index[0]:
            raise ValueError(
                f"each {role} is named once, and {ids.isna().sum():,} rows between them name none, "
                f"as under merged cells: pass fill_ids=True if those belong to the {role} above, "
                "or fill_ids=False to leave them out"
            )


def _clean_ids(rows: Rows, role: str, missing_ids: list[str] | None, real_ids: list[str]) -> None:
    rows.drop(find_missing_ids(rows.table[role], role, missing_ids, real_ids), f"no {role}")
    if missing_ids != []:
        rows.drop(find_rounded_ids(rows.table[role], role, real_ids), f"a rounded {role} id")
    rows.table = rows.table.assign(**{role: validate_ids(rows.table[role], role)})


def _clean_ratings(rows: Rows, options: ReadOptions, real_ratings: list[float]) -> None:
    ratings = rows.table.rating
    if not rows.is_matrix:  # which is parsed before it is reshaped
        ratings = parse_ratings(ratings, options.decimal, options.rating_map)
    rows.table = rows.table.assign(rating=ratings)
    rows.drop(ratings.isna(), "no rating")
    rows.drop(rows.table.rating.isin(options.missing or []), "a code for not rated")
    if options.missing != []:
        real = [*real_ratings, *(options.real or []), *(options.rating_map or {}).values()]
        ratings = rows.table.rating.to_numpy()
        refuse_codes(ratings, rows.is_full_matrix, options.missing or [], real)
