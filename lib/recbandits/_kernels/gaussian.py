"""Conditioning one Gaussian on one reward, in square-root form and in covariance form.

In square-root form the prior is N(0, I), and the posterior is N(estimate, R R'). An observation
multiplies R by I - v v' (Potter's filter), so the covariance stays positive semidefinite. While
`count`, the number of observations, is below the rank, the rows of `root` are the factors v.
From then on `root` is R itself.
"""

from typing import Any

import numpy as np

from recbandits._kernels.jit import jit_inline, jit_internal
from recbandits._kernels.selection import compute_dot
from recbandits._typing import FloatArray

# NumPy booleans, because numba compiles a callee again for each Python literal.
TRANSPOSED: Any = np.True_
NOT_TRANSPOSED: Any = np.False_


@jit_internal
def multiply_root(
    root: FloatArray, count: int, x: FloatArray, is_transposed: bool, out: FloatArray
) -> None:
    """Set `out` to R x, or to R' x."""
    rank = len(root)
    if count < rank:
        for j in range(rank):
            out[j] = x[j]
        for step in range(0, count, 2):  # two factors in one pass, which halves the latency
            next_step = min(step + 1, count - 1)
            v = root[step if is_transposed else count - 1 - step]
            w = root[next_step if is_transposed else count - 1 - next_step]
            along_v = 0.0
            along_w = 0.0
            overlap = 0.0
            for j in range(rank):
                along_v += v[j] * out[j]
                along_w += w[j] * out[j]
                overlap += v[j] * w[j]
            along_w = along_w - along_v * overlap if next_step > step else 0.0
            for j in range(rank):
                out[j] -= along_v * v[j] + along_w * w[j]
    elif is_transposed:
        for j in range(rank):
            out[j] = 0.0
        for i in range(rank):
            for j in range(rank):
                out[j] += x[i] * root[i, j]
    else:
        for i in range(rank):
            out[i] = compute_dot(root[i], x)


@jit_internal
def _expand_factors(root: FloatArray, factors: FloatArray) -> None:
    """Replace a full list of factors by their product. `factors` is a workspace."""
    rank = len(root)
    for i in range(rank):
        for j in range(rank):
            factors[i, j] = root[i, j]
            root[i, j] = i == j
    for i in range(rank):
        for k in range(rank):
            along = compute_dot(factors[k], root[i])
            for j in range(rank):
                root[i, j] -= along * factors[k, j]


@jit_inline
def condition_root(
    root: FloatArray,
    count: int,
    x: FloatArray,
    noise_variance: float,
    workspace: FloatArray,
    direction: FloatArray,
) -> float:
    """Condition R on a reward for `x`, and return that reward's predictive standard deviation s.

    With P = R R', `direction` is set to P x / s. P falls by its outer product, and the estimate
    should move along it by the residual over s. `workspace` has shape (rank + 1, rank).
    """
    rank = len(root)
    u = workspace[rank]
    multiply_root(root, count, x, TRANSPOSED, u)
    multiply_root(root, count, u, NOT_TRANSPOSED, direction)
    variance = noise_variance + compute_dot(u, u)
    shrinkage = 1.0 / (variance + np.sqrt(variance * noise_variance))
    if count >= rank:
        for i in range(rank):
            for j in range(rank):
                root[i, j] -= shrinkage * direction[i] * u[j]
    else:
        for j in range(rank):
            root[count, j] = np.sqrt(shrinkage) * u[j]
        if count + 1 == rank:
            _expand_factors(root, workspace)
    sd = np.sqrt(variance)
    for j in range(rank):
        direction[j] /= sd
    return sd


@jit_inline
def compute_variance(covariance: FloatArray, x: FloatArray, product: FloatArray) -> float:
    """Return x' P x for the covariance P, and set `product` to P x."""
    for i in range(len(x)):
        total = 0.0
        for j in range(len(x)):
            total += covariance[i, j] * x[j]
        product[i] = total
    return max(compute_dot(x, product), 0.0)


@jit_inline
def condition_covariance(
    mean: FloatArray,
    covariance: FloatArray,
    x: FloatArray,
    residual: float,
    noise_variance: float,
    product: FloatArray,
) -> float:
    """Take one step of recursive least squares, and return the reward's predictive variance.

    `residual` is the reward less x . mean. `product` is set to the old covariance times x.
    """
    variance = noise_variance + compute_variance(covariance, x, product)
    for i in range(len(x)):
        mean[i] += product[i] * residual / variance
        for j in range(len(x)):
            covariance[i, j] -= product[i] * product[j] / variance
    return variance
