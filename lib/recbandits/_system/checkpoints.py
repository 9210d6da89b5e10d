"""Long computations that resume where they stopped, unless their inputs or code have changed."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import joblib

from recbandits._system.atomic import open_for_replacement

type FileStamp = tuple[int, int] | None  # size and modification time, or None if it is missing

# An edit does not change a module that is already loaded, so each keeps the stamp first seen.
_module_stamps: dict[str, FileStamp] = {}


def stamp_loaded_modules() -> dict[str, FileStamp]:
    """Return the stamp of every loaded module's file, by path.

    The main script is left out, so that editing its plots keeps its results. What they depend on in
    it belongs in the key.
    """
    paths = [
        getattr(module, "__dict__", {}).get("__file__")
        for name, module in sys.modules.copy().items()
        if name not in ("__main__", "__mp_main__")
    ]
    for path in paths:
        if isinstance(path, str) and path not in _module_stamps:
            _module_stamps[path] = _stamp_file(path)
    return {path: _module_stamps[path] for path in paths if isinstance(path, str)}


def load_or_compute[Outcome](
    directory: Path | None, key: object, compute: Callable[[], Outcome]
) -> Outcome:
    """Return `compute()`, from `directory` if it was stored under `key` by the same code.

    The code is every module that was loaded when `compute` returned, so lazy imports count too.
    """
    if directory is None:
        return compute()
    path = directory / f"{joblib.hash(key)}.joblib"
    stamp_loaded_modules()
    with suppress(Exception):  # a missing, damaged or outdated file is a cache miss
        stamps, outcome = joblib.load(path)
        if all(_stamp_file(module_path) == stamp for module_path, stamp in stamps.items()):
            return outcome
    outcome = compute()
    directory.mkdir(parents=True, exist_ok=True)
    with open_for_replacement(path) as file:
        joblib.dump((stamp_loaded_modules(), outcome), file)
    return outcome


def _stamp_file(path: str) -> FileStamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
