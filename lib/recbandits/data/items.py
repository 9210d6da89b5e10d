"""Tables about items: their titles, or their vectors."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_float_dtype, is_numeric_dtype

from recbandits.data._reading.columns import is_row_numbers
from recbandits.data._reading.delimited import MAX_NARROW_WIDTH
from recbandits.data._reading.files import Source, Table, read_table
from recbandits.data._reading.header import is_counting, refuse_extra_cells, split_header
from recbandits.data._reading.ids import validate_ids
from recbandits.data._reading.names import (
    ID_NAME,
    ITEM_NOUNS,
    NAMES,
    ROW_LABEL_NAMES,
    is_total,
    match_columns,
)
from recbandits.data._reading.options import ReadOptions
from recbandits.data._reading.values import clean_text, is_blank, is_number, parse_numbers

ID_NAMES = ("id|item|isbn|(parent)?asin|sku", NAMES["item"][0])
TITLE_NAMES = (*NAMES["title"], "name")


class ItemTable(NamedTuple):
    """The ids, and the other columns with their names. Without a header those are integers."""

    ids: pd.Index
    names: list[Any]
    columns: pd.DataFrame


def load_titles(source: Source, encoding: str | None = None) -> pd.Series:
    """Return titles by id: the column named title or name, or else the first that holds text."""
    table = _read_item_table(source, encoding)
    ids, names, columns = _split_ids(table, *split_header(table, ReadOptions()), has_features=False)
    text_indices = (index for index, (_, cells) in enumerate(columns.items()) if _holds_text(cells))
    named_indices = match_columns(names, ["title|name"]) or match_columns(names, TITLE_NAMES)
    # The most varied first: a track's name, not its artist's.
    named_indices.sort(key=lambda index: -columns.iloc[:, index].nunique())
    index = next(iter(named_indices or text_indices), 0)
    if isinstance(names[0], int) and len(set(table.row_widths) - {0, 1}) > 1:
        # Without a header, only rows of unequal width show that a title holds the separator.
        refuse_extra_cells(["title"] * (index + 1), columns, "")
    return clean_text(columns.iloc[:, index]).set_axis(ids)


def load_vectors(source: Source, encoding: str | None = None) -> pd.DataFrame:
    """Return vectors by id, from a file with the id first, or a DataFrame indexed by id.

    The numbers are a column each, or one column of lists. A column of titles is left out.
    """
    table = _drop_size_line(_read_item_table(source, encoding))
    names, data_rows = split_header(table, ReadOptions())
    if names is None and table.is_raw and _is_numbered_header(data_rows):
        names = data_rows.iloc[0].tolist()
        data_rows = data_rows[1:]
    ids, names, columns = _split_ids(table, names, data_rows, has_features=True)
    title_indices = [
        i for i in match_columns(names, TITLE_NAMES) if _holds_text(columns.iloc[:, i])
    ]
    kept_indices = [index for index in range(len(names)) if index not in title_indices]
    columns = columns.iloc[:, kept_indices].set_axis([names[i] for i in kept_indices], axis=1)
    vectors = _parse_coordinates(columns).set_axis(ids).dropna(axis="columns", how="all")
    is_incomplete = ~np.isfinite(vectors.to_numpy()).all(axis=1) | vectors.columns.empty
    if is_incomplete.any():
        raise ValueError(f"the vector of item {ids[is_incomplete][0]!r} has a number missing")
    return vectors


def _read_item_table(source: Source, encoding: str | None) -> Table:
    """A Parquet or JSON file with no index of its own has the ids first, as a text file does."""
    table = read_table(source, ReadOptions(encoding=encoding))
    cells = table.cells
    if table.is_raw or isinstance(source, pd.DataFrame) or cells.empty:
        return table
    has_index = cells.index.name is not None or not isinstance(cells.index, pd.RangeIndex)
    if has_index or not _can_be_ids(cells.iloc[:, 0]):
        return table
    return Table(cells.set_index(cells.columns[0]))


def _drop_size_line(table: Table) -> Table:
    """word2vec's text format starts with the number of vectors and their dimension."""
    if not table.is_raw:
        return table
    first_row = [text for text in table.cells.iloc[0] if text]
    row_count = (table.cells.iloc[:, 0] != "").sum() - 1
    dimension = sum(map(bool, table.cells.iloc[min(1, len(table.cells) - 1)])) - 1
    if first_row == [str(row_count), str(dimension)] and dimension > 1:
        return table._replace(cells=table.cells[1:])
    return table


def _is_numbered_header(data_rows: pd.DataFrame) -> bool:
    """Return whether the first row is a name and then 0, 1, 2, ..., as pandas and R save it."""
    corner, *labels = (text.strip() for text in data_rows.iloc[0])
    labels = [re.sub("^[XV]", "", label) for label in labels if label]
    is_word = not re.search(r"\d", corner)
    return is_word and len(labels) > 1 and is_counting(labels, starts=(0, 1))


def _split_ids(
    table: Table, names: list[Any] | None, data_rows: pd.DataFrame, has_features: bool
) -> ItemTable:
    if names is not None and table.is_raw:
        refuse_extra_cells(names, data_rows, "")
    names = names or list(range(data_rows.shape[1]))
    if not table.is_raw:
        names = [data_rows.index.name or "", *names]
        data_rows = pd.concat([data_rows.index.to_series(), data_rows], axis=1, ignore_index=True)
    if len(names) < 2 or data_rows.empty:
        raise ValueError("a table about items needs their ids, and at least one more column")
    while len(names) > 2 and match_columns(names[:2], ROW_LABEL_NAMES) == [0, 1]:
        names = names[1:]  # the later one has the older labels
        data_rows = data_rows.iloc[:, 1:]
    id_index = _find_id_column(names, data_rows, has_features)
    skipped_indices = {id_index, *match_columns(names[:1], ROW_LABEL_NAMES)}
    indices = [index for index in range(len(names)) if index not in skipped_indices]
    raw_ids = clean_text(data_rows.iloc[:, id_index])
    is_item = (raw_ids.notna() & ~is_total(raw_ids)).to_numpy()
    ids = pd.Index(validate_ids(raw_ids[is_item], "item"), name="item")
    if ids.empty or not indices:
        raise ValueError("a table about items needs their ids, and at least one more column")
    if ids.astype("str").str.fullmatch(r"[-+]?\d*\.\d*[1-9]\d*([eE][-+]?\d+)?").all():
        raise ValueError(f"the first column must hold the items' ids, but starts with {ids[0]}")
    if not ids.is_unique:
        raise ValueError(f"item {ids[ids.duplicated()].tolist()[0]!r} has more than one row")
    return ItemTable(ids, [names[index] for index in indices], data_rows.iloc[is_item, indices])


def _find_id_column(names: list[Any], data_rows: pd.DataFrame, has_features: bool) -> int:
    """The first column, or the index. It gives way only to a column that is clearly the ids."""
    if match_columns(names[:1], ID_NAMES) or ID_NAME.search(str(names[0])):
        return 0
    for index in match_columns(names, ID_NAMES):
        is_unique = data_rows.iloc[:, index].dropna().astype("str").is_unique
        if is_unique or match_columns([names[index]], ["id|item"]):
            return index
    labels = data_rows.iloc[:, 0].astype("str").str.strip()
    if (
        len(names) < 3
        or not match_columns(names[:1], ROW_LABEL_NAMES)
        or not _holds_integers(labels)
    ):
        return 0
    second = data_rows.iloc[:, 1]
    if not _can_be_ids(second) or match_columns(names[1:2], TITLE_NAMES):
        return 0
    is_numbered = is_counting(labels.tolist(), starts=(0, 1))
    if ID_NAME.search(str(names[1])):
        return 1
    if not _holds_integers(second):
        return int(is_numbered and _holds_text(second))
    if has_features and is_numbered and str(names[1]) == "0" and not is_row_numbers(second):
        raise ValueError(
            "the ids could be the row numbers, or the integers in column 0: "
            "name whichever holds them 'item'"
        )
    return int(bool(match_columns(names[1:2], [ITEM_NOUNS])) or (is_numbered and not has_features))


def _holds_integers(cells: pd.Series) -> bool:
    return cells.astype("str").str.strip().str.isdecimal().all()


def _is_vector(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def _can_be_ids(cells: pd.Series) -> bool:
    is_scalar = cells.map(pd.api.types.is_scalar).all()
    return is_scalar and not is_float_dtype(cells) and cells.is_unique


def _holds_text(cells: pd.Series) -> bool:
    return not is_numeric_dtype(cells) and not (is_number(cells) | is_blank(cells)).all()


def _parse_coordinates(columns: pd.DataFrame) -> pd.DataFrame:
    if columns.shape[1] > MAX_NARROW_WIDTH:  # embeddings, which are slow to parse column by column
        with suppress(pa.ArrowException):
            values = pa.array(columns.to_numpy().ravel()).cast(pa.float64())
            matrix = values.to_numpy(zero_copy_only=False).reshape(columns.shape)
            return pd.DataFrame(matrix, columns.index, columns.columns)
    parts = [pd.DataFrame(index=columns.index)]
    for name, cells in columns.items():
        if _is_vector(cells.iloc[0]):
            lists: list[Any] = [value if _is_vector(value) else [] for value in cells]
            parts.append(_parse_coordinates(pd.DataFrame(lists, columns.index)))
        else:
            parts.append(parse_numbers(cells, f"the coordinate {name!r}").rename(name))
    return pd.concat(parts, axis="columns")
