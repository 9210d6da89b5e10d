"""Delimited text, such as CSV, as a grid of cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from recbandits._validation import check_available_memory

SEPARATORS = ("\t", "::", ";", ",", "|")
TOP_ROWS = 100  # the separator, the header and the table's width are looked for in these
CELL_CHUNK_SIZE = 2_000_000
BYTES_PER_CELL = 60  # of peak memory
MAX_NARROW_WIDTH = 32  # a wider table is one block of objects, since each pandas column is slow
QUOTED_TEXT = rb'"[^"]*+(?:""[^"]*+)*+"'


def detect_separator(lines: list[str]) -> str:
    """Return the separator that cuts most lines into equally many cells, or else a space."""
    unquoted_lines = [re.sub('"[^"]*"', "x", line) for line in lines if line]

    def count_agreement(separator: str) -> int:
        line_counts = Counter(line.count(separator) for line in unquoted_lines)
        # Cutting in two counts half, since a decimal comma does that too.
        return max((count * min(cuts, 2) for cuts, count in line_counts.items()), default=0)

    best = max(SEPARATORS, key=count_agreement)
    return best if 2 * count_agreement(best) >= len(unquoted_lines) else " "


def parse_delimited(content: bytes, quoting: bool | None) -> tuple[pd.DataFrame, list[int]]:
    """Return the cells of UTF-8 text, and the number of cells in each of the top rows."""
    if not content or content.isspace():
        raise ValueError("the file is empty")
    separator = detect_separator([line.decode(errors="ignore") for line in _get_top_lines(content)])
    if separator == "::":
        content = content.replace(b"::", b"\x1f")
    delimiters = {"::": b"\x1f", " ": b" \t"}.get(separator, separator.encode())
    is_quoted = separator != "::" if quoting is None else quoting
    if is_quoted and b'"' in content:
        repaired = _escape_stray_quotes(content, delimiters, is_multiline_trusted=bool(quoting))
        if separator == "\t" and quoting is None:
            is_quoted = len(repaired) == len(content) and _has_quoting_writer(content)
        content = repaired if is_quoted else content
    row_widths = _count_cells(content, delimiters, is_quoted)
    width = max(row_widths)
    check_available_memory("the table", BYTES_PER_CELL * width * content.count(b"\n"))
    parse = _parse_wide if width > MAX_NARROW_WIDTH else _parse_narrow
    style = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    cells = parse(content, delimiters.decode()[0], style, width + 1)
    if (is_long := cells[width] != "").any():  # in the spare column
        raise ValueError(
            f"row {is_long.idxmax() + 1} has more cells than the rows above it: "
            "put quotes around any value that holds the separator"
        )
    cells = cells.iloc[:, :width]
    if separator in " \t" and _lacks_corner(cells, row_widths):
        cells.iloc[0] = ["", *cells.iloc[0, :-1]]
        row_widths[0] = width
    return cells, row_widths


def _lacks_corner(cells: pd.DataFrame, row_widths: list[int]) -> bool:
    """R's write.table gives every row a unique name, and gives that column no header cell."""
    width = cells.shape[1]
    if not row_widths[0] == width - 1 > 1:
        return False
    rows = cells[1:][cells[0][1:] != ""]
    return (
        {count for count in row_widths[1:] if count > 1} == {width}
        and cells.iloc[0, :-1].is_unique
        and not (width <= 4 and re.search(r"\b\d", "".join(cells.iloc[0])))  # a short row of data
        and cells.iloc[0, 0] not in ("", str(len(rows)))  # as in word2vec's size line
        and (rows[width - 1] != "").all()
        and rows[0].is_unique
    )


def _parse_narrow(content: bytes, delimiter: str, quoting: Any, width: int) -> pd.DataFrame:
    with pd.read_csv(
        io.BytesIO(content),
        sep=r"\s+" if delimiter == " " else delimiter,
        quoting=quoting,
        names=range(width),
        dtype="str",
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        chunksize=CELL_CHUNK_SIZE // width + 1,
    ) as chunks:
        return pd.concat(chunks)


def _parse_wide(content: bytes, delimiter: str, quoting: Any, width: int) -> pd.DataFrame:
    if b'"' in content or delimiter == " ":
        text = content.decode().replace("\t", " ") if delimiter == " " else content.decode()
        lines = io.StringIO(text, newline="")
        rows = list(csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True))
    else:  # four times as fast
        rows = [line.decode().split(delimiter) for line in content.splitlines()]
    cells = np.full((len(rows), width), "", object)
    for index, row in enumerate(rows):
        row[width - 1 :] = ["".join(row[width - 1 :])]
        cells[index, : len(row)] = row
    return pd.DataFrame(cells, dtype=object, copy=False)


def _get_top_lines(content: bytes) -> list[bytes]:
    return b"".join(islice(io.BytesIO(content), TOP_ROWS)).splitlines()[:TOP_ROWS]


def _split_line(line: bytes, delimiters: bytes) -> list[bytes]:
    return line.split(None if b" " in delimiters else delimiters)


def _count_cells(content: bytes, delimiters: bytes, is_quoted: bool) -> list[int]:
    top = b"\n".join(_get_top_lines(content))
    if is_quoted and b'"' in top:
        boundary = re.escape(delimiters) + rb"\n"
        top = re.sub(rb"(?<![^%b]) *%b" % (boundary, QUOTED_TEXT), b"x", top)
    return [len(_split_line(line, delimiters)) for line in top.split(b"\n")]


def _escape_stray_quotes(content: bytes, delimiters: bytes, is_multiline_trusted: bool) -> bytes:
    """Quote each cell that starts with a quotation mark but is not a well-formed quoted cell.

    pandas would drop its marks, or swallow every row up to the next mark.
    """
    boundary = re.escape(delimiters) + rb"\r\n"
    padding = b"" if b" " in delimiters else b" *+"
    single_line = QUOTED_TEXT.replace(b'[^"]', rb'[^"\r\n]')
    cell_end = rb"%b(?:[%b]|\Z)" % (padding, boundary)
    regular_cells = re.compile(
        rb'(?:%b(?:%b|(?!")[^%b]*+)%b)*+' % (padding, single_line, boundary, cell_end)
    )
    multiline_cell = re.compile(rb"%b%b(?=%b)" % (padding, QUOTED_TEXT, cell_end))
    stray_cell = re.compile(rb"[^%b]*" % boundary)
    width = Counter(_count_cells(content, delimiters, is_quoted=True)).most_common(1)[0][0]
    parts = []
    copied_end = 0
    position = 0
    while (position := _match_end(regular_cells, content, position)) < len(content):
        if match := multiline_cell.match(content, position):
            if not is_multiline_trusted:
                _check_merged_rows(content, match, delimiters, width)
            position = match.end()
        else:
            end = _match_end(stray_cell, content, position)
            escaped = content[position:end].strip().replace(b'"', b'""')
            parts += [content[copied_end:position], b'"', escaped, b'"']
            position = copied_end = end
    return b"".join([*parts, content[copied_end:]]) if parts else content


def _match_end(pattern: re.Pattern[bytes], content: bytes, position: int) -> int:
    match = pattern.match(content, position)
    return match.end() if match else position


def _check_merged_rows(
    content: bytes, cell: re.Match[bytes], delimiters: bytes, width: int
) -> None:
    """Raise if each later line of a quoted cell has the width and the numbers of a whole row."""
    newline = b"\n" if b"\n" in cell[0] else b"\r"
    start = content.rfind(newline, 0, cell.start()) + 1
    end = content.find(newline, cell.end())
    lines = content[start : end if end >= 0 else None].splitlines()
    first_row, *later_rows = [_split_line(line, delimiters) for line in lines if line.strip()]
    is_numeric = re.compile(rb" *[-+]?[\d.,]+ *").fullmatch
    numeric_indices = [index for index, text in enumerate(first_row[:width]) if is_numeric(text)]
    if all(
        len(row) == width and all(not row[i] or is_numeric(row[i]) for i in numeric_indices)
        for row in later_rows
    ):
        raise ValueError(
            f"a quotation mark in row {content.count(newline, 0, start) + 1} opens a cell whose "
            f"next {len(later_rows)} line(s) look like rows: pass quoting=False if they are, "
            "or quoting=True if they are part of that cell"
        )


def _has_quoting_writer(content: bytes) -> bool:
    """Return whether the marks in a tab file are syntax. Many programs that write one never quote.

    They are if a cell needed them or is a quoted number, or if all the rows have them, or none.
    """
    cells = re.finditer(rb"(?<![^\t\r\n]) *(%b)" % QUOTED_TEXT, content)
    if any(re.search(rb'[\t\r\n",]|^[\d.]+$', cell[1][1:-1]) for cell in cells):
        return True
    rows = [line for line in content.splitlines() if b"\t" in line and line.strip()]
    return len({b'"' in row for row in rows[1:]}) < 2
