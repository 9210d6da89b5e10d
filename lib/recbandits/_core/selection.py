"""The best items within a budget, for one row of scores or for a matrix of them."""

from collections.abc import Callable

import numpy as np

from recbandits._arrays import split_rows
from recbandits._core.budget import Budget
from recbandits._kernels.regret import fill_paired_products
from recbandits._kernels.selection import TIE_TOLERANCE, create_shortlist, fill_best_items
from recbandits._typing import FloatArray, IntArray

SCORE_CHUNK_SIZE = 250_000  # entries of the users-by-items table that exist at once


def select_top_indices(
    scores: FloatArray, copies: IntArray, size: int, draw_uniforms: Callable[[int], FloatArray]
) -> IntArray:
    """Return the `size` indices of highest score, each at most `copies` times, as the kernels do.

    Scores within rounding of the cutoff are tied, and are shuffled by `draw_uniforms`.
    """
    (candidates,) = copies.nonzero()
    scores = scores[candidates]
    if size == 1:
        cutoff = scores.max()
    else:
        cutoff = np.sort(scores.repeat(copies[candidates].clip(0, size)))[-size:][0]
    if np.isnan(scores if size > 1 else cutoff).any():
        raise ValueError("scores holds a NaN for an item that is available")
    tolerance = TIE_TOLERANCE * abs(cutoff) if abs(cutoff) < np.inf else 0.0
    (contenders,) = (scores >= cutoff - tolerance).nonzero()
    if len(contenders) == size == 1:
        return candidates[contenders]
    is_tied = scores[contenders] <= cutoff + tolerance
    tied = candidates[contenders[is_tied]]
    for index, uniform in enumerate(draw_uniforms(min(size, len(tied)))):
        drawn = index + int(uniform * (len(tied) - index))
        tied[[index, drawn]] = tied[[drawn, index]]
    ordered = np.r_[candidates[contenders[~is_tied]], tied[:size]]
    return ordered.repeat(copies[ordered].clip(0, size))[:size]


def find_best_items(
    vectors: FloatArray, items: FloatArray, budget: Budget, sizes: IntArray
) -> tuple[IntArray, FloatArray]:
    """For each vector u, return the sizes[u] items of largest inner product within u's budget.

    The items and their products are sorted, best first, with the users concatenated. An item
    appears once for each showing.
    """
    starts = np.r_[0, np.cumsum(sizes)]
    best_items = np.empty(starts[-1], np.int64)
    products = np.empty(starts[-1])
    workspaces = create_shortlist(len(items)), np.empty(len(items), np.int32)
    step = max(16, SCORE_CHUNK_SIZE // len(items))
    for start in range(0, len(vectors), step):
        scores = vectors[start : start + step] @ items.T
        fill_best_items(scores, budget.arrays, start, starts, *workspaces, best_items, products)
    for size in np.unique(sizes[sizes > 1]):
        for row_starts in split_rows(starts[:-1][sizes == size], SCORE_CHUNK_SIZE // size):
            entries = row_starts[:, None] + np.arange(size)
            order = row_starts[:, None] + np.argsort(-products[entries], kind="stable")
            best_items[entries] = best_items[order]
            products[entries] = products[order]
    return best_items, products


def compute_paired_products(
    items: FloatArray, vectors: FloatArray, users: IntArray, shown: IntArray
) -> FloatArray:
    """Return items[shown[b]] . vectors[users[b]] for each b."""
    products = np.empty(len(users))
    fill_paired_products(items, vectors, users, shown, products)
    return products
