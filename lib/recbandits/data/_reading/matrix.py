"""Wide tables, which have a row for each user and a column for each item."""

from typing import Any

import numpy as np
import pandas as pd

from recbandits.data._reading.codes import MIN_SAMPLE_SIZE, USUAL_CODES
from recbandits.data._reading.columns import is_row_numbers
from recbandits.data._reading.delimited import TOP_ROWS
from recbandits.data._reading.names import TOTAL, find_role_columns, is_total, normalise_name
from recbandits.data._reading.options import ReadOptions
from recbandits.data._reading.values import clean_text, is_blank, is_number, parse_ratings

MARGINS = (*TOTAL, "all", "sum", "mean", "average")  # what a pivot table adds
MAX_USER_COLUMNS = 10  # that are checked, before the items
JESTER_BLANK = 99  # Jester's files have no header or ids, and each row starts with its count


def is_matrix(names: list[Any] | None, data_rows: pd.DataFrame) -> bool:
    """Whether a table is clearly wide."""
    if data_rows.shape[1] < 3 or data_rows.empty:
        return False
    if names is None:
        return _starts_with_counts(data_rows[:TOP_ROWS])
    names, data_rows = _merge_header_rows(names, data_rows)
    if any(find_role_columns(names[1:], role) for role in ("user", "item", "time")):
        return False
    if (
        find_role_columns(names[1:], "rating")
        and len(find_role_columns(names[1:], "rating")) < len(names) - 1
    ):
        return False
    if (
        data_rows.shape[1] <= 5
        and is_row_numbers(data_rows.iloc[:, 0])
        and is_row_numbers(pd.Series(names[1:]))
    ):
        return False  # more likely a table without a header, which pandas has numbered
    cells = _flatten(data_rows.iloc[:TOP_ROWS, 1:])
    ids = clean_text(data_rows.iloc[:, 0]).dropna()
    return (
        has_ids(names, data_rows) and ids.is_unique and (is_number(cells) | is_blank(cells)).all()
    )


def melt_matrix(
    names: list[Any] | None, data_rows: pd.DataFrame, options: ReadOptions
) -> tuple[pd.DataFrame, int]:
    """A row for each filled cell, and the number of cells that were left out as totals.

    `options.user` is None to tell whether the first column holds ids, and False if it does not.
    Users and items without ids are numbered from 1.
    """
    user = options.user
    if names is not None:
        names, data_rows = _merge_header_rows(names, data_rows)
    has_counts = names is None and user is None and _starts_with_counts(data_rows[:TOP_ROWS])
    if user is None:
        first = clean_text(data_rows.iloc[:, 0].astype("str")).dropna()
        are_distinct = len(first) > 10 and first.is_unique and first.str.isdecimal().all()
        is_labelled = not has_counts and bool(has_ids(names, data_rows) or are_distinct)
    elif user == 0 or find_role_columns(names or [], "user", user) == [0]:  # False equals 0 too
        is_labelled = user is not False
    else:
        raise ValueError(f"a matrix has its users in the first column, and that is not {user!r}")
    cells = data_rows.iloc[:, int(has_counts or is_labelled) :]
    numbered = [pd.Series(np.arange(1, size + 1).astype(str)) for size in cells.shape]
    users = clean_text(data_rows.iloc[:, 0]) if is_labelled else numbered[0]
    items = numbered[1] if names is None else clean_text(pd.Series(names[is_labelled:]))
    if duplicates := items[items.duplicated() & items.notna()].tolist():
        raise ValueError(f"the matrix has more than one column named {duplicates[0]!r}")

    if names is None and options.header is None:
        _refuse_numeric_header(cells[:TOP_ROWS])
    ratings = _parse_cells(cells, items, options)
    (cell_indices,) = np.nonzero(ratings.notna() & ~(has_counts & (ratings == JESTER_BLANK)))
    cell_indices = cell_indices[np.argsort(cell_indices % len(cells), kind="stable")]
    columns, rows = np.divmod(cell_indices, len(cells))
    is_kept = ~(is_total(users, MARGINS)[rows] | is_total(items, MARGINS)[columns])
    ids = users.array[rows], items.array[columns]
    is_transposed = (
        is_labelled and user is None and bool(find_role_columns((names or [""])[:1], "item"))
    )
    table = dict(zip(("user", "item"), ids[:: -1 if is_transposed else 1], strict=True))
    table = pd.DataFrame(
        table | {"rating": ratings.array[cell_indices]}, ratings.index[cell_indices]
    )
    return table[is_kept], int(np.sum(~is_kept))


def _merge_header_rows(names: list[Any], data_rows: pd.DataFrame) -> tuple[list[Any], pd.DataFrame]:
    """pandas may save a row above the items' ids, and below them a name for the first column."""
    if len(set(names[1:])) == 1 < len(names) - 1 and len(data_rows) > 1:
        names = data_rows.iloc[0].tolist()
        data_rows = data_rows[1:]
    corner = [data_rows.iloc[0, 0]]
    rest = data_rows.iloc[0, 1:]
    if (
        len(data_rows) > 1
        and is_blank(rest).all()
        and (find_role_columns(corner, "user") or find_role_columns(corner, "item"))
    ):
        return corner + names[1:], data_rows[1:]
    return names, data_rows


def _flatten(cells: pd.DataFrame) -> pd.Series:
    """Column after column, each cell labelled with its row."""
    values = cells.to_numpy().ravel(order="F")
    return pd.Series(values, np.tile(cells.index, cells.shape[1]), dtype=values.dtype)


def _parse_cells(cells: pd.DataFrame, items: pd.Series, options: ReadOptions) -> pd.Series:
    """Return the flattened ratings. Raise if the first columns seem to describe the user."""
    if options.ignore_columns is None and not options.rating_map:
        _refuse_user_columns(cells[:1000], items)
    return parse_ratings(_flatten(cells), options.decimal, options.rating_map)


def _refuse_numeric_header(top: pd.DataFrame) -> None:
    first_row = _to_rough_numbers(top.iloc[0])
    later = _to_rough_numbers(_flatten(top[1:])).dropna()
    is_distinct = len(first_row) > 4 and first_row.notna().all() and first_row.is_unique
    if is_distinct and len(later) and first_row.between(later.min(), later.max()).mean() < 0.6:
        raise ValueError(
            "the matrix's first row could be the items' ids: pass header=True if it is, "
            "or header=False if it holds a user's ratings"
        )


def _refuse_user_columns(top: pd.DataFrame, items: pd.Series) -> None:
    """Such a column holds words, or numbers that lie outside a rating scale in the last columns."""
    leading_count = min(MAX_USER_COLUMNS, top.shape[1] // 2)
    later = _to_rough_numbers(_flatten(top.iloc[:, leading_count:][:TOP_ROWS])).dropna()
    is_scale = len(later) >= MIN_SAMPLE_SIZE and later.nunique() <= 21
    extras = []
    for index in range(leading_count if len(later) else 0):
        cells = top.iloc[:, index]
        numbers = _to_rough_numbers(cells[~is_blank(cells)])
        is_outside = (
            is_scale & ~numbers.between(later.min(), later.max()) & ~numbers.isin(USUAL_CODES)
        )
        if len(numbers) > 1 and (numbers.isna() | is_outside).mean() > 0.5:
            extras.append(items.iloc[index])
    if extras:
        raise ValueError(
            f"the columns {extras} do not hold ratings like the others: pass "
            f"ignore_columns={extras} if they describe the user, or ignore_columns=() if they "
            "are items"
        )


def _to_rough_numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.astype("str").str.replace(",", "."), errors="coerce")


def has_ids(names: list[Any] | None, data_rows: pd.DataFrame) -> bool:
    """Whether the first column clearly holds ids."""
    first = data_rows.iloc[:TOP_ROWS, 0]
    if names is not None and normalise_name(names[0]) in ("", "id", "index", "name", "unnamed0"):
        return True
    is_named = names is not None and (
        find_role_columns(names[:1], "user") or find_role_columns(names[:1], "item")
    )
    return bool(is_named or not (is_number(first) | is_blank(first)).all())


def _starts_with_counts(top: pd.DataFrame) -> bool:
    if top.shape[1] < 6:
        return False
    values = _to_rough_numbers(_flatten(top)).to_numpy(np.float64)
    numbers = pd.DataFrame(values.reshape(top.shape, order="F")).dropna(how="all")
    is_rated = numbers.iloc[:, 1:].notna() & (numbers.iloc[:, 1:] != JESTER_BLANK)
    return len(numbers) > 1 and bool((is_rated.sum(axis="columns") == numbers.iloc[:, 0]).all())
