"""Replacing a file in one step."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def open_for_replacement(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if the block succeeds, and is deleted if not.

    A temporary file that a killed process left for the same `path` is deleted too.
    """
    path = path.resolve()
    prefix = "." + hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
    for stale_path in path.parent.glob(f"{prefix}-*.part"):
        stale_path.unlink(missing_ok=True)
    temporary_path = path.with_name(f"{prefix}-{uuid.uuid4().hex}.part")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def replace_file(path: Path, content: bytes) -> None:
    """Write `content` to `path`, creating its directory. A failure leaves any old file whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_for_replacement(path) as file:
        file.write(content)
