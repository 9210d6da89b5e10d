"""Bounds as pure functions of named quantities, a module for each chapter.

Numeric arguments may be arrays, which broadcast against each other as in NumPy.
"""

from recbandits.bounds import bilinear, disposable, linear, memory, meta

__all__ = ["bilinear", "disposable", "linear", "memory", "meta"]
