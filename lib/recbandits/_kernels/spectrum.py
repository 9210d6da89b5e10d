"""The memory matrix A of a window of actions, through its eigendecomposition.

Gradient ascent on the unit ball amplifies rounding errors, so this arithmetic is never reordered:
a run is then the same on every processor. A *sequence* is an array of actions whose first m rows
are the window of the next.
"""

from typing import NamedTuple

import numpy as np

from recbandits._kernels.jit import jit_strict, jit_strict_internal
from recbandits._kernels.selection import compute_dot
from recbandits._typing import FloatArray, IntArray

MAX_JACOBI_SIZE = 12  # above this size LAPACK is faster
ROUNDING_ERROR = 1e-13


class MemoryParameters(NamedTuple):
    """A = (base + sum of w w' over the window)^exponent."""

    window: int  # m
    exponent: float
    base: FloatArray  # (d, d), or (1, 1) for that multiple of the identity


class ConfidenceEllipsoid(NamedTuple):
    """The index of a feature x is  mean . x + radius * sqrt(x' covariance x)."""

    mean: FloatArray
    covariance: FloatArray  # not read if the radius is 0
    radius: float


class Spectrum(NamedTuple):
    """A = rest * I + axes' diag(powers - rest) axes, where `rest` is the last of `powers`.

    With a base of c I, only the m directions of the window differ from the rest, and an m x m
    problem finds them. Otherwise there are d axes, and no rest.
    """

    axes: FloatArray  # (r, d), orthonormal or zero
    values: FloatArray  # (r + 1,), the eigenvalues before the power
    powers: FloatArray  # (r + 1,)
    scales: FloatArray  # (r,), which normalise the window's combinations in `eigenvectors`
    square: FloatArray  # (r, r), the matrix to diagonalise
    eigenvectors: FloatArray  # (r, r), as rows


@jit_strict
def create_spectrum(parameters: MemoryParameters, dim: int) -> Spectrum:
    """Allocate the arrays that `decompose_window` fills."""
    r = min(parameters.window, dim) if len(parameters.base) == 1 else dim
    return Spectrum(
        axes=np.zeros((r, dim)),
        values=np.zeros(r + 1),
        powers=np.zeros(r + 1),
        scales=np.zeros(r),
        square=np.zeros((r, r)),
        eigenvectors=np.zeros((r, r)),
    )


@jit_strict_internal
def _raise_to_power(value: float, exponent: float) -> float:
    return value ** int(exponent) if exponent == int(exponent) else value**exponent


@jit_strict
def _diagonalise_with_lapack(square: FloatArray, eigenvectors: FloatArray) -> None:
    values, vectors = np.linalg.eigh(square)
    for i in range(len(square)):
        square[i, i] = values[i]
        for j in range(len(square)):
            eigenvectors[i, j] = vectors[j, i]


@jit_strict_internal
def _diagonalise(square: FloatArray, eigenvectors: FloatArray) -> None:
    """Diagonalise `square` in place by Jacobi rotations, and fill the rows of `eigenvectors`."""
    n = len(square)
    if n > MAX_JACOBI_SIZE:
        _diagonalise_with_lapack(square, eigenvectors)
        return
    scale = 0.0
    for i in range(n):
        scale += square[i, i]
        for j in range(n):
            eigenvectors[i, j] = i == j
    for _ in range(30):
        is_converged = True
        for p in range(n):
            for q in range(p + 1, n):
                off_diagonal = square[p, q]
                if abs(off_diagonal) <= 1e-15 * scale:
                    continue
                is_converged = False
                half_gap = (square[q, q] - square[p, p]) / 2
                tan = off_diagonal / (
                    half_gap
                    + np.copysign(
                        np.sqrt(half_gap * half_gap + off_diagonal * off_diagonal), half_gap
                    )
                )
                cos = 1 / np.sqrt(1 + tan * tan)
                sin = tan * cos
                square[p, p] -= tan * off_diagonal
                square[q, q] += tan * off_diagonal
                square[p, q] = square[q, p] = 0.0
                for k in range(n):
                    if k != p and k != q:
                        a = square[p, k]
                        b = square[q, k]
                        square[p, k] = square[k, p] = cos * a - sin * b
                        square[q, k] = square[k, q] = sin * a + cos * b
                    a = eigenvectors[p, k]
                    b = eigenvectors[q, k]
                    eigenvectors[p, k] = cos * a - sin * b
                    eigenvectors[q, k] = sin * a + cos * b
        if is_converged:
            return


@jit_strict_internal
def decompose_square(parameters: MemoryParameters, spectrum: Spectrum) -> None:
    """Fill all of `spectrum` but its axes, from its `square`.

    That is the Gram matrix of the window if r < d, and otherwise the matrix under the power.
    """
    axes, values, powers, scales, square, eigenvectors = spectrum
    r, dim = axes.shape
    _diagonalise(square, eigenvectors)
    largest = 0.0
    for j in range(r):
        largest = max(largest, square[j, j])
    if r < dim:
        values[r] = parameters.base[0, 0]
        powers[r] = _raise_to_power(values[r], parameters.exponent)
    for j in range(r):
        is_null = square[j, j] <= ROUNDING_ERROR * largest and (r < dim or parameters.exponent > 0)
        eigenvalue = 0.0 if is_null else square[j, j]
        values[j] = values[r] + eigenvalue
        powers[j] = _raise_to_power(values[j], parameters.exponent)
        scales[j] = 1 / np.sqrt(eigenvalue) if eigenvalue else 0.0


@jit_strict_internal
def decompose_window(
    parameters: MemoryParameters, actions: FloatArray, start: int, spectrum: Spectrum
) -> None:
    """Fill `spectrum` with the memory matrix of the window actions[start : start + m]."""
    m, _, base = parameters
    axes, _, _, scales, square, eigenvectors = spectrum
    r, dim = axes.shape
    for i in range(r):
        for j in range(i + 1):
            total = 0.0
            if r == dim:
                total = base[i, j] if len(base) == dim else base[0, 0] * (i == j)
                for s in range(start, start + m):
                    total += actions[s, i] * actions[s, j]
            else:
                for k in range(dim):
                    total += actions[start + i, k] * actions[start + j, k]
            square[i, j] = square[j, i] = total
    decompose_square(parameters, spectrum)
    for j in range(r):
        for k in range(dim):
            if r == dim:
                axes[j, k] = eigenvectors[j, k]
            else:
                total = 0.0
                for s in range(m):
                    total += eigenvectors[j, s] * actions[start + s, k]
                axes[j, k] = scales[j] * total


@jit_strict_internal
def apply_memory(axes: FloatArray, powers: FloatArray, vector: FloatArray, out: FloatArray) -> None:
    """Set `out` to A vector."""
    r, dim = axes.shape
    for k in range(dim):
        out[k] = powers[r] * vector[k]
    for j in range(r):
        along = 0.0
        for k in range(dim):
            along += axes[j, k] * vector[k]
        along *= powers[j] - powers[r]
        for k in range(dim):
            out[k] += along * axes[j, k]


@jit_strict
def compute_features(parameters: MemoryParameters, sequence: FloatArray) -> FloatArray:
    """Return x = A a for every action after the first window."""
    m = parameters.window
    spectrum = create_spectrum(parameters, sequence.shape[1])
    out = np.empty((len(sequence) - m, sequence.shape[1]))
    for t in range(len(out)):
        decompose_window(parameters, sequence, t, spectrum)
        apply_memory(spectrum.axes, spectrum.powers, sequence[t + m], out[t])
    return out


@jit_strict
def compute_rewards(
    parameters: MemoryParameters,
    vectors: FloatArray,
    windows: FloatArray,
    users: IntArray,
    actions: FloatArray,
) -> FloatArray:
    """Return the mean reward of each action in turn, and shift it into its user's window."""
    m = parameters.window
    dim = actions.shape[1]
    spectrum = create_spectrum(parameters, dim)
    x = np.empty(dim)
    out = np.empty(len(users))
    for b, user in enumerate(users):
        decompose_window(parameters, windows[user], 0, spectrum)
        apply_memory(spectrum.axes, spectrum.powers, actions[b], x)
        out[b] = compute_dot(x, vectors[user])
        for s in range(m):
            for k in range(dim):
                windows[user, s, k] = windows[user, s + 1, k] if s + 1 < m else actions[b, k]
    return out
