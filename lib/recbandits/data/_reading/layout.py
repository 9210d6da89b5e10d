"""From a grid of cells, long or wide, to a row for each rating with a column for each role."""

import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from recbandits.data._reading import matrix
from recbandits.data._reading.columns import SAMPLE_SIZE, find_column, find_roles
from recbandits.data._reading.files import Table
from recbandits.data._reading.header import is_counting, refuse_extra_cells, split_header
from recbandits.data._reading.names import (
    NAMES,
    ROW_LABEL_NAMES,
    find_role_columns,
    is_total,
    match_columns,
)
from recbandits.data._reading.options import ReadOptions
from recbandits.data._reading.problems import Problems
from recbandits.data._reading.values import clean_text, is_number


@dataclass
class Rows:
    """A table whose columns are roles, labelled by row number, and an account of its origin."""

    table: pd.DataFrame
    column_names: dict[str, str]
    is_matrix: bool = False
    is_full_matrix: bool = False
    excluded_counts: dict[str, int] = field(default_factory=dict)

    def drop(self, is_dropped: pd.Series, reason: str) -> None:
        """Remove the marked rows, and count them under `reason`."""
        if is_dropped.any():
            self.excluded_counts[reason] = int(is_dropped.sum())
            self.table = self.table[~is_dropped.to_numpy()]


def extract_rows(table: Table, options: ReadOptions, problems: Problems) -> Rows:
    """Return the columns whose roles are clear, and record a problem for each that is not."""
    if not table.is_raw:
        if isinstance(table.cells.columns, pd.MultiIndex):
            table = Table(_flatten_columns(table.cells))
        is_ids = _keeps_ids_in_index(table.cells, options.wide)
        if is_ids or not table.cells.index.is_unique:
            table = table._replace(cells=table.cells.reset_index(drop=not is_ids))
    names, data_rows = split_header(table, options)
    if data_rows.empty:
        raise ValueError("the table holds no ratings")
    width = data_rows.shape[1]
    ignored = {
        find_column(names, width, "ignore_columns", column)
        for column in options.ignore_columns or ()
    }
    kept = [index for index in range(width) if index not in ignored]
    if len(kept) < 2 and ignored:
        raise ValueError("ignore_columns leaves fewer than two columns")
    if (
        names
        and match_columns(names[:1], ROW_LABEL_NAMES)
        and find_role_columns(names[1:2], "user")
    ):
        kept = [index for index in kept if index > 0]  # row numbers, before a matrix's users
    kept_names = names and [names[index] for index in kept]
    kept_rows = data_rows.iloc[:, kept] if len(kept) < width else data_rows
    is_chosen = any(column is not None for column in options.columns.values())
    if options.wide or (
        options.wide is None and not is_chosen and matrix.is_matrix(kept_names, kept_rows)
    ):
        ratings, total_count = matrix.melt_matrix(kept_names, kept_rows, options)
        return Rows(
            ratings.reset_index(drop=True),
            dict.fromkeys(ratings, "a matrix of users and items"),
            is_matrix=True,
            is_full_matrix=len(ratings) + total_count >= kept_rows.iloc[:, 1:].size,
            excluded_counts={"a total": total_count} if total_count else {},
        )
    data_rows = data_rows.copy(deep=False)
    for index in ignored:  # emptied, so that the other columns keep their indices
        data_rows.isetitem(index, pd.Series("", data_rows.index))
    names = names and ["" if index in ignored else name for index, name in enumerate(names)]
    return _extract_long_rows(table, names, data_rows, options, problems)


def _extract_long_rows(
    table: Table,
    names: list[Any] | None,
    data_rows: pd.DataFrame,
    options: ReadOptions,
    problems: Problems,
) -> Rows:
    if table.is_raw and options.header is None and _is_header_unclear(names, data_rows):
        first_row = names or [text.strip() for text in data_rows.iloc[0]]
        problems.add(
            f"the first row, {first_row[:9]}, could be a header or data: "
            "pass header=True if it names the columns, or header=False if it is data"
        )
    if table.is_raw and names is not None and is_counting(names):
        names = None  # they say nothing about the roles
    indices = find_roles(names, data_rows, options, problems)
    roles = [role for role in NAMES if role in indices]
    cells = {role: clean_text(data_rows.iloc[:, indices[role]]).array for role in roles}
    rows = Rows(
        pd.DataFrame(cells, data_rows.index).dropna(how="all"),
        {role: str(names[indices[role]]) if names else f"column {indices[role]}" for role in roles},
    )
    if table.is_raw and names is not None:
        with problems.collect():
            _check_width(table, names, data_rows, options)
        with problems.collect():
            _drop_repeated_headers(rows, names)
    if table.is_raw and "user" in roles:
        rows.drop(pd.Series(is_total(rows.table.user)), "a total")
    return rows


def _is_header_unclear(names: list[str] | None, data_rows: pd.DataFrame) -> bool:
    if names is not None:  # a header has no numbers, unless it also names a role or has a corner
        is_named = not names[0] or any(find_role_columns(names, role) for role in ("user", "item"))
        return not is_named and is_number(pd.Series(names)).any()
    first_row = [text.strip() for text in data_rows.iloc[0]]
    columns = [cells.str.strip() for _, cells in data_rows[1:SAMPLE_SIZE].items()]
    if is_counting(first_row):  # as pandas names unnamed columns; 0,1 often starts a list of edges
        return len(first_row) > 2 or any(
            len(cells) and not is_number(cells).any() for cells in columns
        )
    is_words = not re.search(r"\d", "".join(first_row))
    recurs = (
        text and (cells == text).any() for text, cells in zip(first_row, columns, strict=True)
    )
    return is_words and len(data_rows) > 2 and not any(recurs)


def _check_width(
    table: Table, names: list[Any], data_rows: pd.DataFrame, options: ReadOptions
) -> None:
    """An unnamed column is trusted only if the header has its cell and the roles were chosen."""
    header_index = len(table.cells) - len(data_rows) - 1
    is_in_header = not table.row_widths or table.row_widths[header_index] == len(names)
    if not (is_in_header and None not in (options.user, options.item, options.rating)):
        refuse_extra_cells(names, data_rows, ", or pass ignore_columns={index} if it is a note")


def _drop_repeated_headers(rows: Rows, names: list[Any]) -> None:
    """Files that were joined each bring a header, whose columns may be in another order."""
    if "user" not in rows.table or "item" not in rows.table:
        return
    users = rows.table.user
    items = rows.table["item"]
    is_repeat = (users == rows.column_names["user"]) & (items == rows.column_names["item"])
    is_other_header = users.isin(names) & items.isin(names) & (users != items) & ~is_repeat
    is_repeat |= users.isin(["-" * length for length in range(3, 100)])  # sqlcmd underlines it
    rows.drop(is_repeat | is_other_header, "the header again")
    if is_other_header.any():
        raise ValueError(
            f"row {is_other_header.idxmax()} is another header, with its columns in another "
            "order: pass the joined files as a list"
        )


def _flatten_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Give each column one name: "rating" or "rating mean", or its item in a pivot table."""
    columns = table.columns
    if columns.get_level_values(0).is_unique:
        names = columns.get_level_values(0)
    elif columns.names[-1] is not None:
        names = columns.get_level_values(-1)
    else:
        names = [" ".join(map(str, levels)).strip() for levels in columns]
    return table.set_axis(names, axis="columns")


def _keeps_ids_in_index(table: pd.DataFrame, wide: bool | None) -> bool:
    """As a pivot table does."""
    if any(name in table.columns for name in table.index.names):
        return False
    is_wide = wide or table.columns.name is not None
    return any(table.index.names) or bool(
        is_wide and not matrix.has_ids(list(table.columns), table)
    )
