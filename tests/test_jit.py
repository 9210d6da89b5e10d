"""numba's cache can be stale, corrupt or unwritable, and the result is still correct."""

import os
import shutil
import subprocess
import sys

import pytest

from recbandits._kernels import jit

CALLEE = "import numba\n@numba.njit\ndef get_value(): return {}\n"
CALLER = """from jit import jit_cached
from callee import get_value
@jit_cached
def add_one(): return get_value() + 1
print(add_one(), sum(add_one.stats.cache_hits.values()))
"""


@pytest.fixture
def run_caller(tmp_path):
    """A function that runs a package of two kernel files, and returns its value and cache hits."""
    shutil.copy(jit.__file__, tmp_path)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "caller.py").write_text(CALLER)

    def run_script(**variables):
        environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
        command = [sys.executable, "-B", "caller.py"]
        output = subprocess.check_output(command, cwd=tmp_path, env=environment | variables)
        return [int(number) for number in output.split()]

    return run_script


def test_the_cache_is_used_until_a_callee_is_edited_or_a_file_is_corrupt(run_caller, tmp_path):
    assert run_caller() == [2, 0]
    assert run_caller() == [2, 1]
    (tmp_path / "callee.py").write_text(CALLEE.format(20))
    assert run_caller() == [21, 0]
    for path in tmp_path.glob("__pycache__/*.nbi"):
        path.write_bytes(b"")
    assert run_caller() == [21, 0]
    assert run_caller() == [21, 1]


def test_kernels_compile_when_no_cache_directory_is_writable(run_caller, tmp_path):
    (file_path := tmp_path / "__pycache__").touch()  # a file, since root ignores permissions
    assert run_caller(HOME=str(file_path)) == [2, 0]
