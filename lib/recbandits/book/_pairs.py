"""Keeping a reader's edits, whichever file of a Jupytext pair they are in.

An executed notebook records a digest of the cells that were run. Comparing both files with it
tells which of them has been edited since, which timestamps cannot do after a copy or a checkout.
"""

import hashlib
import json
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from recbandits._system.atomic import replace_file

DIGEST_KEY = "source_digest"


def compute_digest(notebook: NotebookNode) -> str:
    """Return a digest of the cells' text, without outputs, empty cells or trailing whitespace."""
    cells = [
        (cell.cell_type, [line.rstrip() for line in cell.source.strip().splitlines()])
        for cell in notebook.cells
        if cell.source.strip()
    ]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:16]


def synchronise_pair(source_path: Path) -> None:
    """Copy edits that only the notebook has to its source. Raise if both files were edited."""
    notebook_path = source_path.with_suffix(".ipynb")
    if (notebook := _read_notebook(notebook_path)) is None:
        return
    source_digest = compute_digest(jupytext.read(source_path))
    executed_digest = notebook.metadata.get(DIGEST_KEY)
    if compute_digest(notebook) in (source_digest, executed_digest):
        return
    if source_digest != executed_digest:
        raise ValueError(
            f"{notebook_path} and {source_path.name} differ, and both may hold edits. Delete the "
            "notebook to keep the .py file, or keep the notebook with: "
            f"jupytext --to py:percent {notebook_path.name}"
        )
    replace_file(source_path, jupytext.writes(notebook, "py:percent").encode())
    print(f"Copied your edits from {notebook_path.name} to {source_path.name}")


def write_notebook(notebook: NotebookNode, path: Path, source_digest: str) -> None:
    """Write an executed notebook. A file at `path` with text found nowhere else is backed up first.

    That happens if it was saved during the run, is an edited unpaired copy, or is not valid JSON.
    """
    if path.exists():
        old = _read_notebook(path)
        if old is None or compute_digest(old) not in (source_digest, old.metadata.get(DIGEST_KEY)):
            suffix = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
            backup_path = path.with_name(f"{path.name}.{suffix}.bak")
            replace_file(backup_path, path.read_bytes())
            print(f"{path.name} had changes of its own, which are kept in {backup_path.name}")
    notebook.metadata[DIGEST_KEY] = compute_digest(notebook)
    replace_file(path, (nbformat.writes(notebook) + "\n").encode())


def _read_notebook(path: Path) -> NotebookNode | None:
    try:
        return nbformat.read(path, as_version=4)
    except FileNotFoundError, ValueError, nbformat.ValidationError:
        return None
