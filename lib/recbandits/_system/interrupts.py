"""Deferring Ctrl-C until a call has finished.

This protects an update that changes several arrays, and a call into numba that passes tuples or
lists, which would lose the KeyboardInterrupt or turn it into a SystemError.
"""

import _signal  # the functions of `signal` convert to enums, at ten times the cost
import functools
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

# Ctrl-C, and the signal that timeouts use. Windows has only the first.
_SIGNALS = [getattr(_signal, name) for name in ("SIGINT", "SIGALRM") if hasattr(_signal, name)]


class _Interceptor:
    """Holds back one signal while `is_deferring`. A second one gets through, to break a hang."""

    def __init__(self) -> None:
        handlers = {number: _signal.getsignal(number) for number in _SIGNALS}
        self.originals = {
            number: handler for number, handler in handlers.items() if callable(handler)
        }
        self.pending: tuple[int, FrameType | None] | None = None
        self.is_deferring = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.is_deferring and self.pending is None:
            self.pending = number, frame
        else:
            self.pending = None
            self.originals[number](number, frame)

    def release(self) -> None:
        """Stop deferring, and deliver the signal that was held back, if any."""
        self.is_deferring = False
        if self.pending:
            self(*self.pending)


_interceptor: _Interceptor | None = None


def intercept_signals[**Parameters, Return](
    function: Callable[Parameters, Return],
) -> Callable[Parameters, Return]:
    """Install the signal handler once for all of `function`, so that deferring inside is cheap."""

    @functools.wraps(function)
    def call_intercepted(*args: Any, **kwargs: Any) -> Return:
        global _interceptor
        if _interceptor or threading.current_thread() is not threading.main_thread():
            return function(*args, **kwargs)
        interceptor = _Interceptor()
        try:
            _interceptor = interceptor
            for number in interceptor.originals:
                _signal.signal(number, interceptor)
            return function(*args, **kwargs)
        finally:
            _interceptor = None
            interceptor.is_deferring = True
            try:
                for number, original in interceptor.originals.items():
                    _signal.signal(number, original)
            finally:
                interceptor.release()

    return call_intercepted


def defer_interrupts[**Parameters, Return](
    function: Callable[Parameters, Return],
) -> Callable[Parameters, Return]:
    """Make `function` run to its end before an interrupt that arrives during it is raised."""

    @functools.wraps(function)
    def call_uninterrupted(*args: Any, **kwargs: Any) -> Return:
        if threading.get_ident() != threading.main_thread().ident:  # signals reach only that one
            return function(*args, **kwargs)
        if (interceptor := _interceptor) is None:
            return install_and_call(*args, **kwargs)
        if interceptor.is_deferring:
            return function(*args, **kwargs)
        try:
            interceptor.is_deferring = True
            return function(*args, **kwargs)
        finally:
            interceptor.release()

    install_and_call = intercept_signals(call_uninterrupted)
    return call_uninterrupted
