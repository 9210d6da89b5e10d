"""Letting a calculator of numbers take arrays."""

import functools
import inspect
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recbandits._validation import validate_array


def broadcast_arguments[Function: Callable[..., Any]](
    *skipped_names: str,
) -> Callable[[Function], Function]:
    """Return a decorator that maps a function over any numeric arguments that are arrays.

    They broadcast against each other as in NumPy. `skipped_names` are arguments that are arrays of
    another kind, such as a catalogue. Whole floats count as integers, so `np.linspace` will do.
    """

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        names = list(signature.parameters)
        # The first argument may be one that the function handles by itself, which is faster.
        is_first_native = signature.parameters[names[0]].annotation is ArrayLike

        @functools.wraps(function)
        def call_broadcast(*args: Any, **kwargs: Any) -> Any:
            array_names = [
                name
                for name, value in (*zip(names, args, strict=False), *kwargs.items())
                if name not in skipped_names and not isinstance(value, Real) and np.ndim(value)
            ]
            if not array_names or (is_first_native and array_names == names[:1]):
                return function(*args, **kwargs)
            signature.bind(*args, **kwargs)
            arguments = dict(zip(names, args, strict=False)) | kwargs
            arrays = [
                validate_array(name, arguments[name], np.ndim(arguments[name]))
                for name in array_names
            ]
            try:
                points = np.broadcast(*arrays)
            except ValueError:
                shapes = {
                    name: array.shape for name, array in zip(array_names, arrays, strict=True)
                }
                raise ValueError(f"the arguments' shapes do not broadcast: {shapes}") from None
            results = [
                function(**arguments | dict(zip(array_names, map(_to_number, point), strict=True)))
                for point in points
            ]
            if results and isinstance(results[0], dict):
                return {
                    key: np.reshape([row[key] for row in results], points.shape)
                    for key in results[0]
                }
            return np.reshape(results, points.shape + np.shape(results)[1:])

        return call_broadcast

    return decorate


def _to_number(value: Any) -> float:
    return int(value) if value.is_integer() else float(value)
