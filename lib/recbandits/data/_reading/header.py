"""Which row of a table is its header, if it has one."""

import re
from collections import Counter
from typing import Any

import pandas as pd

from recbandits.data._reading.delimited import TOP_ROWS
from recbandits.data._reading.files import Table
from recbandits.data._reading.names import NAMES, find_role_columns, match_columns
from recbandits.data._reading.options import ReadOptions
from recbandits.data._reading.values import NO_VALUE, NUMBER, clean_text

TOP_CELL_COUNT = 10_000  # so that fewer rows of a wide table are searched

_is_number = re.compile(NUMBER, re.IGNORECASE).fullmatch


def split_header(table: Table, options: ReadOptions) -> tuple[list[Any] | None, pd.DataFrame]:
    """Return the column names, or None if there are none, and the rows below them."""
    cells = table.cells
    if not table.is_raw:
        is_unnamed = cells.columns.equals(pd.RangeIndex(cells.shape[1]))
        return None if is_unnamed else list(cells.columns), cells
    row_count = min(TOP_ROWS, max(20, TOP_CELL_COUNT // cells.shape[1]))
    rows = [[text.strip() for text in row] for row in cells[:row_count].to_numpy().tolist()]
    first = None if options.header is False else _find_named_header(rows, options)
    if first is not None:
        _refuse_data_above(rows, first, cells.index)
        return rows[first], cells[first + 1 :]
    first = _find_first_row(rows)
    if _is_header(rows[first:]) if options.header is None else options.header:
        _refuse_data_above(rows, first, cells.index)
        return rows[first], cells[first + 1 :]
    # A narrow row with a number in it is no title, but data with something missing.
    first = next((i for i, row in enumerate(rows[:first]) if any(map(str.isdecimal, row))), first)
    return None, cells[first:]


def refuse_extra_cells(names: list[Any], data_rows: pd.DataFrame, advice: str) -> None:
    """Raise for a cell beyond the last named column: a stray separator may have shifted its row."""
    width = max((index for index, name in enumerate(names) if name), default=0) + 1
    for index in range(width, data_rows.shape[1]):
        if len(extra_cells := clean_text(data_rows.iloc[:, index]).dropna()):
            raise ValueError(
                f"row {extra_cells.index[0]} has more cells than the header, from "
                f"{extra_cells.iloc[0]!r} on: put quotes around any value that holds the separator"
                + advice.format(index=index)
            )


def is_counting(texts: list[str], starts: tuple[int, ...] = (0,)) -> bool:
    """Return whether the texts are consecutive integers, as pandas names unnamed columns."""
    return any(texts == [str(start + index) for index in range(len(texts))] for start in starts)


def _find_named_header(rows: list[list[str]], options: ReadOptions) -> int | None:
    """Return the first row that names both a user and an item column."""
    for index, row in enumerate(rows):
        words = [text for text in row if text and text[0] not in "+-.0123456789"]
        if len(words) > 1 and all(
            find_role_columns(words, role, options.columns[role]) for role in ("user", "item")
        ):
            return index
    return None


def _find_first_row(rows: list[list[str]]) -> int:
    """Titles and notes above a table are narrower than it is. A header may have an empty corner."""
    widths = [sum(map(bool, row)) for row in rows]
    if not any(widths):
        raise ValueError("the table holds nothing")
    widths = [width + (width > 1 and not row[0]) for width, row in zip(widths, rows, strict=True)]
    row_counts = Counter(filter(None, widths))
    usual_width = max(row_counts, key=lambda width: (row_counts[width], width))
    return next(index for index, width in enumerate(widths) if width >= min(3, usual_width))


def _is_header(rows: list[list[str]]) -> bool:
    first_row = rows[0]
    if match_columns(first_row[:1], ["id", *NAMES["user"], *NAMES["item"]]):
        return True
    shapes = [re.sub(r"\d", "0", row[0]) for row in rows]
    if _is_number(first_row[0]) or ("0" in shapes[0] and shapes[0] in shapes[1:]):
        return False  # it starts with an id like those below it
    if first_row[0] == "" and all(first_row[1:]):  # the corner of a matrix
        return True
    for index, text in enumerate(first_row[:TOP_ROWS]):
        if _is_number(text) or text.lower() in NO_VALUE:
            continue
        below = [row[index] for row in rows[1:] if row[index].lower() not in NO_VALUE]
        has_digits = all(re.search(r"\d", cell) for cell in below) and not re.search(r"\d", text)
        if below and (has_digits or (index > 1 and all(map(_is_number, below)))):
            return True
    return False


def _refuse_data_above(rows: list[list[str]], header_index: int, row_numbers: pd.Index) -> None:
    """Rows above the header are dropped as titles, so none may look like the data below it."""

    def describe_cells(row: list[str]) -> list[tuple[bool, bool, bool]]:
        return [(bool(text), bool(_is_number(text)), bool(re.search(r"\d", text))) for text in row]

    if header_index == 0:
        return
    patterns = [describe_cells(row) for row in rows[header_index + 1 :] if sum(map(bool, row)) > 1]
    for index, row in enumerate(rows[:header_index]):
        if describe_cells(row) in patterns:
            raise ValueError(
                f"row {row_numbers[index]} looks like data, but is above the header in row "
                f"{row_numbers[header_index]}: move the header to the top, or delete that row"
            )
