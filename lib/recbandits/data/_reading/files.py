"""A file as a grid of cells, before anything is known about what they mean."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import chardet
import numpy as np
import pandas as pd

from recbandits._validation import check_available_memory
from recbandits.data._reading.delimited import parse_delimited
from recbandits.data._reading.options import ReadOptions

type Source = pd.DataFrame | str | os.PathLike[str]

ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp1250",
    "cp1251",
    "gb18030",
    "cp932",
)
WESTERN_WEIGHT = 2  # a few accents fit cp1250 as well as cp1252, which is far more common
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
DECOMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
BYTES_PER_TEXT_BYTE = 8  # of peak memory
BYTES_PER_PARQUET_VALUE = 40
EXCEL_DIGITS = 15  # a spreadsheet rounds a number to this many


class Table(NamedTuple):
    """Cells, and what is known of their layout. A file's rows are numbered from 1."""

    cells: pd.DataFrame
    is_raw: bool = False  # every cell is text, and any header is still one of the rows
    row_widths: Sequence[int] = ()  # of the top rows of delimited text, as they were written


def read_table(source: Source, options: ReadOptions) -> Table:
    """Return a DataFrame as it is, or the cells of a file."""
    if isinstance(source, pd.DataFrame):
        return Table(source)
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"expected a DataFrame or a path, not {type(source).__name__}")
    path = Path(source).expanduser()
    try:
        return _read_file(path, options)
    except MemoryError:
        raise
    except Exception as error:  # each reader and each decompressor has its own kinds
        raise ValueError(f"cannot read {path}: {str(error).strip()}") from None


def _read_file(path: Path, options: ReadOptions) -> Table:
    if path.is_dir() and path.suffix.lower() in PARQUET_SUFFIXES:  # as Spark writes it
        return Table(pd.read_parquet(path, dtype_backend="numpy_nullable"))
    content, suffix = _read_bytes(path)
    if suffix in PARQUET_SUFFIXES:
        return Table(_parse_parquet(content))
    if suffix in WORKBOOKS:
        table = Table(_parse_workbook(content, suffix, options.sheet), is_raw=True)
    else:
        content = content.decode(options.encoding or _detect_encoding(content)).encode()
        content = content.removeprefix("\ufeff".encode())
        if re.match(rb'\s*(\[\s*)?\{\s*"', content):
            table = Table(_parse_json(content))
        elif re.match(rb'\s*\[\s*[\["\d][^\n]*\],?\s*(\n|$)', content):
            raise ValueError("JSON must hold an object for each row, with a name for each value")
        else:
            cells, row_widths = parse_delimited(content, options.quoting)
            table = Table(cells, is_raw=True, row_widths=row_widths)
    table.cells.index += 1
    return table


def _read_bytes(path: Path) -> tuple[bytes, str]:
    """Return a file's decompressed content, and the suffix that tells its format."""
    suffix = path.suffix.lower()
    if suffix in DECOMPRESSORS:
        with DECOMPRESSORS[suffix].open(path) as file:
            return _read_within_memory(file), Path(path.stem).suffix.lower()
    if suffix != ".zip":
        check_available_memory("the file", BYTES_PER_TEXT_BYTE * path.stat().st_size)
        return path.read_bytes(), suffix
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files, {names[:20]}: unpack the one you want")
        with archive.open(names[0]) as file:
            return _read_within_memory(file), Path(names[0]).suffix.lower()


def _read_within_memory(file: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while content.write(file.read(2**23)):
        check_available_memory("the part unpacked so far", BYTES_PER_TEXT_BYTE * content.tell())
    return content.getvalue()


def _detect_encoding(content: bytes) -> str:
    # chardet scores only the start of its input, which in a long table may be all ASCII.
    lines: Any = [] if content.isascii() and 0 not in content else io.BytesIO(content)
    sample = b"".join(line for line in lines if not line.isascii() or 0 in line)
    candidates = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(sample) + 1,
        include_encodings=ENCODINGS,
        compat_names=False,
        no_match_encoding=None,
    )
    encoding = max(
        candidates,
        key=lambda row: row["confidence"] * (WESTERN_WEIGHT if row["encoding"] == "cp1252" else 1),
    )["encoding"]
    if encoding is None:
        raise ValueError("it is not text in an encoding that can be detected: pass encoding=")
    return encoding


def _parse_parquet(content: bytes) -> pd.DataFrame:
    from pyarrow import parquet

    metadata = parquet.read_metadata(io.BytesIO(content))
    value_count = metadata.num_rows * metadata.num_columns
    check_available_memory("the table", BYTES_PER_PARQUET_VALUE * value_count)
    # Nullable types, or one null would turn 64-bit ids into floats and merge them.
    return pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable")


def _parse_json(content: bytes) -> pd.DataFrame:
    """Parse JSON Lines, or one array of records. Numbers stay text, as in any other file."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    if content.lstrip().startswith(b"["):
        return pd.DataFrame(decoder.decode(content.decode()))
    records = []
    for row, line in enumerate(content.splitlines(), start=1):
        try:
            records.append(dict(decoder.decode(line.decode().strip() or "{}")))
        except ValueError, TypeError:
            raise ValueError(f"row {row} is not a JSON object: {line[:40]!r}") from None
    return pd.DataFrame(records)


def _parse_workbook(content: bytes, suffix: str, sheet_name: str | None) -> pd.DataFrame:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked_size = sum(member.file_size for member in archive.infolist())
        check_available_memory("the workbook", BYTES_PER_TEXT_BYTE * unpacked_size)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = {
        entry.name: workbook.get_sheet_by_name(entry.name, load_merged_cells=suffix != ".ods")
        for entry in workbook.sheets_metadata
        if entry.typ == SheetTypeEnum.WorkSheet
    }
    names = [name for name, sheet in sheets.items() if sheet.width > 1]  # notes have one column
    if not names:
        raise ValueError("the workbook holds no table")
    if sheet_name not in names and (sheet_name is not None or len(names) > 1):
        raise ValueError(f"its tables are on the sheets {names}: choose one with sheet=")
    sheet = sheets[sheet_name or names[0]]
    rows = sheet.to_python(skip_empty_area=False)
    cells = np.array([[_format_cell(value) for value in row] for row in rows], object)
    merged_ranges = [] if suffix == ".ods" else sheet.merged_cell_ranges or []
    for (first_row, column), (last_row, _) in merged_ranges:
        if first_row < len(cells) and column < cells.shape[1]:
            cells[first_row : last_row + 1, column] = cells[first_row, column]
    return pd.DataFrame(cells, dtype="str")


def _format_cell(value: Any) -> str:
    if type(value) not in (int, float) or not value.is_integer():
        return str(value)
    if abs(value) >= 10**EXCEL_DIGITS:  # show that digits were lost
        return f"{value:.{EXCEL_DIGITS - 1}E}"
    return str(int(value))
