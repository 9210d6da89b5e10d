"""Selecting by the upper confidence bound, mean + width * sd, straight from the posterior cache."""

import numpy as np

from recbandits._kernels.budgets import SlotTable, derive_tie_seed
from recbandits._kernels.cache import LinearModel, PosteriorCache
from recbandits._kernels.jit import (
    count_trailing_zeros,
    fix_signature,
    jit_cached,
    jit_inline,
    jit_internal,
)
from recbandits._kernels.random import FINAL_STAGE, SET_STAGE
from recbandits._kernels.selection import (
    NOTHING,
    TIE_TOLERANCE,
    Shortlist,
    compute_dot,
    select_shortlisted,
    select_top,
)
from recbandits._typing import FloatArray, IntArray

SCAN_CHUNK_SIZE = 32  # items tested together, before any square root is taken


@jit_internal
def compute_tolerance(max_offset: float, max_sd: float, z: FloatArray, width: float) -> float:
    """Return TIE_TOLERANCE times a bound on the scores. The best score itself may be near 0."""
    radius = np.sqrt(compute_dot(z, z)) + abs(width)
    if not radius < np.inf:
        raise ValueError("widths and vectors must be finite, but one holds a NaN or an infinity")
    return TIE_TOLERANCE * (max_offset + radius * max_sd)


@jit_inline
def compute_index(mean: float, variance: float, width: float) -> float:
    """Return the upper confidence bound. Rounding can leave a variance just below 0."""
    return mean + width * np.sqrt(max(variance, 0.0))


@jit_inline
def _is_index_above(mean: float, variance: float, width: float, threshold: float) -> bool:
    """Test mean + width * sd >= threshold without the square root, which is slow."""
    gap = threshold - mean
    return (gap <= 0.0) | (width * width * variance >= gap * gap)


@jit_internal
def list_items_above(
    means: FloatArray, variances: FloatArray, width: float, threshold: float, out: IntArray
) -> int:
    """List the items whose index reaches `threshold`. Return their count, or -1 on overflow."""
    count = 0
    for start in range(0, len(means), 64):
        mask = np.uint64(0)  # a bit for each item
        for i in range(64):
            item = np.uint64(start + i)
            is_above = _is_index_above(means[item], variances[item], width, threshold)
            mask |= np.uint64(is_above) << np.uint64(i)
        while mask:
            if count == len(out):
                return -1
            out[count] = start + np.int64(count_trailing_zeros(mask))
            count += 1
            mask &= mask - np.uint64(1)
    return count


@fix_signature
@jit_cached
def select_best_by_index(
    model: LinearModel,
    cache: PosteriorCache,
    table: SlotTable,
    slots: IntArray,
    widths: FloatArray,
    shortlist: Shortlist,
    out: IntArray,
) -> None:
    """Fill `out` with each slot's available item of highest index. This is LinUCB's argmax."""
    items, scores, indices, _, _ = shortlist
    for b in range(len(slots)):
        slot = slots[b]
        means = cache.means[slot]
        variances = cache.variances[slot]
        width = widths[b]
        tolerance = compute_tolerance(model.max_offset, model.max_sd, cache.estimates[slot], width)
        threshold = -1e150  # finite, so that no spent item reaches it
        count = np.uint64(0)
        for start in range(0, len(means), SCAN_CHUNK_SIZE):
            above_count = 0
            for i in range(SCAN_CHUNK_SIZE):
                item = np.uint64(start + i)
                above_count += _is_index_above(means[item], variances[item], width, threshold)
            if above_count:
                for i in range(SCAN_CHUNK_SIZE):
                    item = np.uint64(start + i)
                    indices[i] = compute_index(means[item], variances[item], width)
                for i in range(SCAN_CHUNK_SIZE):
                    threshold = max(threshold, indices[i] - 2 * tolerance)
                for i in range(SCAN_CHUNK_SIZE):
                    items[count] = start + i
                    scores[count] = indices[i]
                    count += np.uint64(indices[i] >= threshold)
        seed = derive_tie_seed(table.key, table.records[slot], FINAL_STAGE)
        budget = table.remaining_budgets[slot]
        select_shortlisted(shortlist, np.int64(count), budget, tolerance, seed, out[b : b + 1])


@fix_signature
@jit_cached
def select_member_by_index(
    model: LinearModel,
    cache: PosteriorCache,
    table: SlotTable,
    slots: IntArray,
    sets: IntArray,
    widths: FloatArray,
    shortlist: Shortlist,
    out: IntArray,
) -> None:
    """Fill `out` with the member of highest index in each slot's set."""
    for b, slot in enumerate(slots):
        count = np.int64(0)
        for item in sets[b]:
            if item != NOTHING and (count == 0 or item != shortlist.items[count - 1]):
                mean = cache.means[slot, item]
                shortlist.items[count] = item
                shortlist.scores[count] = compute_index(
                    mean, cache.variances[slot, item], widths[b]
                )
                count += 1
        estimate = cache.estimates[slot]
        tolerance = compute_tolerance(model.max_offset, model.max_sd, estimate, widths[b])
        seed = derive_tie_seed(table.key, table.records[slot], FINAL_STAGE)
        budget = table.remaining_budgets[slot]
        select_shortlisted(shortlist, count, budget, tolerance, seed, out[b : b + 1])


@fix_signature
@jit_cached
def select_sets_by_index(
    model: LinearModel,
    cache: PosteriorCache,
    table: SlotTable,
    slots: IntArray,
    widths: FloatArray,
    sizes: IntArray,
    shortlist: Shortlist,
    indices: FloatArray,
    sets: IntArray,
) -> None:
    """Fill `sets` with each slot's available items of highest index. `indices` is a workspace."""
    for b, slot in enumerate(slots):
        for i in range(len(indices)):
            indices[i] = compute_index(cache.means[slot, i], cache.variances[slot, i], widths[b])
        estimate = cache.estimates[slot]
        tolerance = compute_tolerance(model.max_offset, model.max_sd, estimate, widths[b])
        seed = derive_tie_seed(table.key, table.records[slot], SET_STAGE)
        budget = table.remaining_budgets[slot]
        select_top(indices, budget, tolerance, seed, shortlist, sets[b, : sizes[b]])


@jit_cached
def fill_sds(variances: FloatArray, slots: IntArray, out: FloatArray) -> None:
    """Fill `out` with the square roots of some slots' variances."""
    for b, slot in enumerate(slots):
        for i in range(out.shape[1]):
            out[b, i] = compute_index(0.0, variances[slot, i], 1.0)
