"""A digest of an object's data and of the user's code that it refers to."""

import dis
import functools
import importlib
import inspect
import pickle
import re
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

_LIBRARY_DIRECTORIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))
# Attributes of a class that vary between processes, or that appear on first use.
_UNSTABLE_ATTRIBUTES = ("_abc_impl", "__annotate_func__")


def compute_fingerprint(value: object) -> str:
    """Return a digest that changes with `value`, and with any of the user's code that it reaches.

    Pickle stores a function or class by name, so it would miss an edit. Here one from a script,
    notebook or local module counts by its bytecode, its closure and the globals that it reads.
    """
    try:
        return _CodeHasher().hash(value)
    except (pickle.PicklingError, TypeError) as error:
        raise ValueError(
            f"a checkpoint needs a world and policies that can be pickled, as can the globals that "
            f"their code reads: {str(error.args[0])[:200]}"
        ) from None


class _CodeHasher(NumpyHasher):
    def __init__(self) -> None:
        super().__init__()
        # id -> (order of the visit, object). It holds each object, so that no id is reused.
        self._visited: dict[int, tuple[int, object]] = {}

    def save(self, value: Any) -> None:
        if isinstance(value, types.ModuleType | types.FunctionType | type):
            value = self._describe_code(value)
        elif isinstance(value, types.MethodType):
            value = value.__func__, value.__self__
        elif isinstance(value, types.CodeType):
            value = value.co_code, value.co_consts, value.co_names, value.co_varnames
        elif isinstance(value, property):
            value = value.fget, value.fset
        elif isinstance(value, functools.cached_property):
            value = (value.func,)
        elif isinstance(value, np.ma.MaskedArray):
            value = value.data, value.mask
        elif type(value) is frozenset:
            value = "frozenset", sorted(value, key=repr)
        elif type(value) is dict:
            value = "dict", list(value.items())  # joblib would discard the order
        elif _is_stateless_wrapper(value):
            value = (value.__wrapped__,)
        super().save(value)

    def _describe_code(self, code: Any) -> tuple[Any, ...]:
        is_module = isinstance(code, types.ModuleType)
        name = (code.__name__, "") if is_module else (code.__module__, code.__qualname__)
        if "<" not in name[1] and not _is_user_module(name[0]):
            return name
        if id(code) in self._visited:
            return name, self._visited[id(code)][0]
        self._visited[id(code)] = len(self._visited), code
        members = {
            key: member
            for key, member in vars(code).items()
            if key not in _UNSTABLE_ATTRIBUTES
            and (not key.startswith("__") or inspect.isfunction(inspect.unwrap(member)))
        }
        if is_module:
            return name, members
        if isinstance(code, type):
            return name, type(code), code.__bases__, members
        closure = [cell.cell_contents for cell in code.__closure__ or ()]
        variables = list(_iterate_variables(code.__code__, code.__globals__))
        defaults = code.__defaults__, code.__kwdefaults__
        return name, code.__code__, defaults, closure, variables, members


def _is_stateless_wrapper(value: Any) -> bool:
    """Return whether `value` is a static or class method, or a cached or compiled function."""
    if isinstance(value, functools.partial) or _is_user_module(type(value).__module__):
        return False
    return isinstance(value, classmethod) or (callable(value) and hasattr(value, "__wrapped__"))


def _iterate_variables(code: types.CodeType, namespace: Mapping[str, Any]) -> Iterator[Any]:
    """Yield the globals that `code` reads, and the modules that it imports."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and instruction.argval in namespace:
            yield namespace[instruction.argval]
        elif instruction.opname == "IMPORT_NAME":
            with suppress(ImportError, ValueError):  # an optional or a relative import
                yield importlib.import_module(instruction.argval)
        elif isinstance(instruction.argval, types.CodeType):
            yield from _iterate_variables(instruction.argval, namespace)


def _is_user_module(name: str | None) -> bool:
    if name == "__main__":  # under `python -m cProfile script.py`, its file is the profiler's
        return True
    path = getattr(sys.modules.get(name or ""), "__file__", None)
    if not isinstance(path, str):
        return name not in sys.modules
    return not (path.startswith(_LIBRARY_DIRECTORIES) or re.search("(site|dist)-packages", path))
