"""One version of Python throughout, and a one-line error if it is not installed."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
VERSION = (ROOT / ".python-version").read_text().strip()


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("pyproject.toml", r'requires-python = ">=(.*)"'), ("environment.yml", r"python=(.*)")],
)
def test_each_file_names_the_same_python(name, pattern):
    assert re.findall(pattern, (ROOT / name).read_text()) == [VERSION]


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
@pytest.mark.parametrize("variables", [{}, {"PYTHON": "python3"}])
def test_a_missing_python_gives_a_one_line_error_with_the_fix(variables, tmp_path):
    (tmp_path / "mkdir").symlink_to(shutil.which("mkdir"))
    for name in "python3", f"python{VERSION}":  # like pyenv's shims for a version that it lacks
        (tmp_path / name).write_text("#!/bin/sh\necho 'no such version' >&2\nexit 127\n")
        (tmp_path / name).chmod(0o755)
    process = subprocess.run(
        [shutil.which("sh"), ROOT / "scripts/create_venv.sh", VERSION],
        cwd=tmp_path,
        env={"PATH": str(tmp_path), **variables},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    (line,) = process.stderr.splitlines()
    assert f"PYTHON=python{VERSION}" in line
