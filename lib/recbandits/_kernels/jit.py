"""The decorators that compile kernels, with an on-disk cache that is never stale or fatal.

| Decorator | Called from | May allocate | Arithmetic |
|---|---|---|---|
| `jit_cached` | Either | No | Reordered |
| `jit_internal` | Kernels | No | Reordered |
| `jit_inline` | Kernels | As its caller | As its caller's |
| `jit_allocating` | Either | Yes | Reordered |
| `jit_strict` | Either | Yes | IEEE 754 |
| `jit_strict_internal` | Kernels | No | IEEE 754 |

Kernels use explicit loops, since array expressions take several times longer to compile.
"""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.cpython.unsafe.numbers import trailing_zeros

count_trailing_zeros: Any = trailing_zeros  # numba's annotation has an argument that callers omit

# numba checks only the file that defines a function, not those of its callees or its options.
_KERNEL_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()


class _RecoveringCache(FunctionCache):
    """Treats a damaged or unwritable cache file as a cache miss."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return *super()._index_key(signature, codegen), _KERNEL_DIGEST

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # unpickling damaged bytes can raise any type
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, data)


def _create_cached_decorator(**options: Any) -> Callable[[Any], Any]:
    """Return a decorator that compiles with `options`, and caches if any directory is writable."""

    def decorate(function: Any) -> Any:
        dispatcher: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):  # numba's error for no writable cache directory
            dispatcher._cache = _RecoveringCache(function)
        return dispatcher

    return decorate


_STRICT: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Sums may be reordered and fused, but infinities keep their meaning: -inf marks a spent item.
_FAST: dict[str, Any] = _STRICT | {"fastmath": {"contract", "reassoc", "nsz"}}
# Without reference counting, a kernel compiles faster and its arguments are cheaper to pass.
_NO_REFERENCE_COUNTS: dict[str, Any] = {"_nrt": False}
_INTERNAL: dict[str, Any] = {"no_cpython_wrapper": True}

jit_cached = _create_cached_decorator(**_FAST, **_NO_REFERENCE_COUNTS)
jit_allocating = _create_cached_decorator(**_FAST, _nrt=True)  # or a caller's option is inherited
jit_strict = _create_cached_decorator(**_STRICT, _nrt=True)
jit_internal: Any = numba.njit(**_FAST, **_INTERNAL, **_NO_REFERENCE_COUNTS)
jit_strict_internal: Any = numba.njit(**_STRICT, **_INTERNAL, **_NO_REFERENCE_COUNTS)
jit_inline: Any = numba.njit(inline="always", **_FAST)


def fix_signature(dispatcher: Any) -> Any:
    """Return a function that calls a kernel as compiled for the types of its first arguments.

    Later calls skip numba's dispatch, which would take most of the time for a small batch. Nothing
    then checks their types, so callers must pass C-contiguous arrays of fixed dtypes.
    """
    if not hasattr(dispatcher, "compile"):  # under NUMBA_DISABLE_JIT
        return dispatcher
    entry_point = None

    @functools.wraps(dispatcher.py_func)
    def call_kernel(*arguments: Any) -> Any:
        nonlocal entry_point
        if entry_point is None:
            entry_point = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry_point(*arguments)

    return call_kernel
