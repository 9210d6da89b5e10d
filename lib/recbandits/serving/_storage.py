"""A saved recommender: a NumPy .npz archive of plain arrays, one of which is a header in JSON."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from recbandits._system.atomic import open_for_replacement
from recbandits._validation import validate_path

KIND = "recbandits.Recommender"
VERSION = 2
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    OSError,
)


def write_archive(
    path: str | os.PathLike[str], header: dict[str, Any], arrays: dict[str, Any]
) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    target = validate_path("path", path)
    if target.is_file() and target.stat().st_size:
        try:
            read_archive(target, header_only=True)
        except ValueError as error:
            raise ValueError(
                f"{error}. It was not replaced: delete it, or use another path"
            ) from None
    text = json.dumps({"kind": KIND, "version": VERSION} | header)
    try:
        with open_for_replacement(target) as file:
            np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)
    except OSError as error:
        raise OSError(error.errno, f"cannot save: {error.strerror or error}", str(path)) from None


def read_archive(
    path: str | os.PathLike[str], header_only: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header and the arrays, in the file's own format. Nothing in it is ever run."""
    with validate_path("path", path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                kind = header["kind"]
                version = header["version"]
                if kind == KIND and version in range(1, VERSION + 1):
                    names = [] if header_only else [name for name in archive if name != "header"]
                    return header, {name: archive[name] for name in names}
        except _DAMAGE_ERRORS as error:
            raise ValueError(f"{path} is damaged, or is not a saved Recommender: {error}") from None
    raise ValueError(
        f"{path} holds a {kind} in format {version}, and this release reads 1 to {VERSION}: "
        "upgrade recbandits"
    )


def join_arrays(parts: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Return the arrays of all the parts, each named part.name."""
    return {
        f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()
    }


def select_arrays(arrays: Mapping[str, Any], part: str) -> dict[str, Any]:
    """Return one part of what `join_arrays` made."""
    return {
        name.removeprefix(f"{part}."): array
        for name, array in arrays.items()
        if name.startswith(f"{part}.")
    }
