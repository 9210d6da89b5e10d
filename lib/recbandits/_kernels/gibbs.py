"""The users' step of the Gibbs sampler. Symmetric matrices are packed as lower triangles."""

from typing import NamedTuple

import numpy as np

from recbandits._kernels.jit import jit_allocating, jit_inline
from recbandits._system.interrupts import defer_interrupts
from recbandits._typing import FloatArray, IntArray


class SparseRewards(NamedTuple):
    """Each user's mean reward for each of their items, as CSR rows."""

    starts: IntArray
    items: IntArray
    precisions: FloatArray
    means: FloatArray


@jit_inline
def _pack_outer_product(x: FloatArray, out: FloatArray) -> None:
    for i in range(len(x)):
        for j in range(i + 1):
            out[i * (i + 1) // 2 + j] = x[i] * x[j]


@jit_inline
def _draw_gaussian(gram: FloatArray, normals: FloatArray, root: FloatArray, u: FloatArray) -> None:
    """With P = I + gram[1:, 1:], replace u[1:] by a draw from N(P^-1 u[1:], P^-1).

    The Cholesky factor of P goes into `root` column by column, fused with the forward solve.
    """
    size = len(u)
    for j in range(1, size):
        for i in range(j, size):
            root[j, i] = gram[i * (i + 1) // 2 + j]
        root[j, j] += 1.0
        column = root[j, j:]
        for earlier in range(1, j):
            factor = root[earlier, j]
            earlier_column = root[earlier, j:]
            u[j] -= factor * u[earlier]
            for i in range(len(column)):
                column[i] -= factor * earlier_column[i]
        scale = 1 / np.sqrt(max(column[0], 1.0))
        u[j] *= scale
        for i in range(len(column)):
            column[i] *= scale
    for j in range(size - 1, 0, -1):
        value = u[j] + normals[j - 1]
        for i in range(j + 1, size):
            value -= root[j, i] * u[i]
        u[j] = value / root[j, j]


@defer_interrupts
@jit_allocating
def draw_users(
    rewards: SparseRewards, loadings: FloatArray, normals: FloatArray, perturbations: FloatArray
) -> tuple[FloatArray, FloatArray, float]:
    """Draw each user's u, where item k pays loadings[k] . (1, u), and return sufficient statistics.

    For each item, they are the weighted sums of (1, u)(1, u)' and of (1, u) times the reward plus
    its perturbation. The last result is the weighted residual sum of squares.
    """
    starts, items, precisions, means = rewards
    item_count, size = loadings.shape
    packed_size = size * (size + 1) // 2
    outer_products = np.empty((item_count, packed_size))
    for k in range(item_count):
        _pack_outer_product(loadings[k], outer_products[k])
    packed_squares = np.zeros((item_count, packed_size))
    moments = np.zeros((item_count, size))
    residual_sum_of_squares = 0.0
    gram = np.empty(packed_size)
    root = np.zeros((size, size))
    u = np.empty(size)
    for user in range(len(starts) - 1):
        gram[:] = 0.0
        u[:] = 0.0
        for row in range(starts[user], starts[user + 1]):
            k = items[row]
            precision = precisions[row]
            for i in range(packed_size):
                gram[i] += precision * outer_products[k, i]
            weighted_residual = precision * (means[row] - loadings[k, 0])
            for i in range(size):
                u[i] += weighted_residual * loadings[k, i]
        _draw_gaussian(gram, normals[user], root, u)
        u[0] = 1.0
        _pack_outer_product(u, gram)
        for row in range(starts[user], starts[user + 1]):
            k = items[row]
            precision = precisions[row]
            residual = means[row]
            for i in range(packed_size):
                packed_squares[k, i] += precision * gram[i]
            perturbed_reward = precision * means[row] + perturbations[row]
            for i in range(size):
                moments[k, i] += perturbed_reward * u[i]
                residual -= loadings[k, i] * u[i]
            residual_sum_of_squares += precision * residual * residual

    squares = np.empty((item_count, size, size))
    for k in range(item_count):
        for i in range(size):
            for j in range(i + 1):
                squares[k, i, j] = squares[k, j, i] = packed_squares[k, i * (i + 1) // 2 + j]
    return squares, moments, residual_sum_of_squares
