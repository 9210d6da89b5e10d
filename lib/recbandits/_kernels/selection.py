"""Scores and budgets in, items out. Scores within a tolerance tie, and a seed breaks the tie.

A batch of *sets* is an array with a row for each user, padded with NOTHING. An item appears in a
set once for each showing.
"""

from typing import Any, NamedTuple

import numpy as np

from recbandits._kernels.budgets import BudgetArrays, SlotTable, derive_tie_seed, fill_budget
from recbandits._kernels.jit import fix_signature, jit_cached, jit_inline, jit_internal
from recbandits._kernels.random import TIE_STREAM, draw_uniform
from recbandits._typing import CountArray, FloatArray, IntArray

NOTHING = -1  # in place of an item, when a user has none left
TIE_TOLERANCE = 1e-10  # relative to the possible size of the scores
TILE_SIZE = 128  # items processed together, few enough to stay in the first-level cache


class Shortlist(NamedTuple):
    """A workspace: the items that may be selected, their scores, and scratch arrays."""

    items: IntArray
    scores: FloatArray
    values: FloatArray
    weights: IntArray
    indices: IntArray


def create_shortlist(item_count: int) -> Shortlist:
    """Allocate a workspace. Branch-free loops write one element past the last item."""
    size = item_count + 1
    return Shortlist(
        items=np.empty(size, np.int64),
        scores=np.empty(size),
        values=np.empty(size),
        weights=np.empty(size, np.int64),
        indices=np.empty(size, np.int64),
    )


@jit_inline
def compute_dot(x: FloatArray, y: FloatArray) -> float:
    """Return x . y, under the calling kernel's floating-point options."""
    total = 0.0
    for j in range(len(x)):
        total += x[j] * y[j]
    return total


@jit_internal
def _find_kth_largest(values: FloatArray, weights: IntArray, count: Any, k: int) -> float:
    """Branch-free weighted quickselect. It overwrites its input, and gives -inf if k is too big."""
    if k == 1:
        largest = -np.inf
        for i in range(count):
            if values[i] > largest and weights[i] > 0:
                largest = values[i]
        return largest
    while count > 0:
        pivot = values[count // 2]
        above = 0
        equal = 0
        for i in range(count):
            weight = weights[i]
            above += weight if values[i] > pivot else 0
            equal += weight if values[i] == pivot else 0
        if above < k <= above + equal:
            return pivot
        sign = 1.0
        if above < k:
            sign = -1.0
            k -= above + equal
        kept_count = np.uint64(0)
        for i in range(count):
            value = values[i]
            values[kept_count] = value
            weights[kept_count] = weights[i]
            kept_count += np.uint64(sign * value > sign * pivot)
        count = np.int64(kept_count)
    return -np.inf


@jit_internal
def select_shortlisted(
    shortlist: Shortlist,
    count: Any,
    remaining_budget: CountArray,
    tolerance: float,
    seed: Any,
    out: IntArray,
) -> float:
    """Fill `out` with the best of `count` shortlisted items, and return the cutoff score.

    Items within `tolerance` of the cutoff are tied, and are shuffled by `seed`.
    """
    items, scores, values, weights, tied_items = shortlist
    for j in range(count):
        values[j] = scores[j]
        weights[j] = remaining_budget[np.uint64(items[j])]
    cutoff = _find_kth_largest(values, weights, count, len(out))
    certain_count = 0
    tied_count = 0
    for j in range(count):
        item = items[j]
        is_certain = scores[j] > cutoff + tolerance
        items[np.uint64(certain_count)] = item
        tied_items[np.uint64(tied_count)] = item
        certain_count += is_certain
        tied_count += (scores[j] >= cutoff - tolerance) & (not is_certain)
    filled_count = 0
    for j in range(certain_count + tied_count):
        if filled_count == len(out):
            break
        if j < certain_count:
            item = items[j]
        else:  # a step of the Fisher-Yates shuffle
            k = j - certain_count
            drawn = k + int(draw_uniform(seed, TIE_STREAM + k) * (tied_count - k))
            item = tied_items[drawn]
            tied_items[drawn] = tied_items[k]
        copies = remaining_budget[np.uint64(item)]
        while copies > 0 and filled_count < len(out):
            out[filled_count] = item
            filled_count += 1
            copies -= 1
    for j in range(filled_count, len(out)):
        out[j] = NOTHING
    return cutoff


@jit_inline
def _count_lanes(item_count: int, size: int) -> int:
    return min(item_count, TILE_SIZE * (1 + 3 * size // (2 * TILE_SIZE)))


@jit_inline
def bound_cutoff(
    scores: FloatArray, remaining_budget: CountArray, size: int, shortlist: Shortlist
) -> float:
    """Return a score that `size` available items reach, from one vectorised pass.

    Item i is in lane i % lane_count. The bound is the `size`-th largest of the lanes' maxima,
    which are left in `shortlist.scores`.
    """
    lane_count = _count_lanes(len(scores), size)
    maxima = shortlist.scores
    for i in range(lane_count):
        maxima[i] = -np.inf
    for start in range(0, len(scores), lane_count):
        for i in range(min(lane_count, len(scores) - start)):
            item = np.uint64(start + i)  # unsigned, to skip the check for wraparound
            score = scores[item]  # `max` would compile to a masked store, which is slow on AMD
            maxima[i] = np.fmax(maxima[i], score if remaining_budget[item] > 0 else -np.inf)
    for i in range(lane_count):
        shortlist.values[i] = maxima[i]
        shortlist.weights[i] = 1
    return _find_kth_largest(shortlist.values, shortlist.weights, lane_count, size)


@jit_inline
def select_top(
    scores: FloatArray,
    remaining_budget: CountArray,
    tolerance: float,
    seed: Any,
    shortlist: Shortlist,
    out: IntArray,
) -> None:
    """Fill `out` with the available items of highest score."""
    count = _shortlist_top(scores, remaining_budget, len(out), tolerance, shortlist)
    select_shortlisted(shortlist, count, remaining_budget, tolerance, seed, out)


@jit_internal
def _shortlist_top(
    scores: FloatArray,
    remaining_budget: CountArray,
    size: int,
    tolerance: float,
    shortlist: Shortlist,
) -> Any:
    """Shortlist the available items that reach `bound_cutoff`, in order, and return their count."""
    lower_bound = bound_cutoff(scores, remaining_budget, size, shortlist) - tolerance
    lane_count = _count_lanes(len(scores), size)
    open_lanes = shortlist.indices
    open_count = 0
    for i in range(lane_count):
        open_lanes[open_count] = i
        open_count += shortlist.scores[i] >= lower_bound
    count = np.uint64(0)
    for start in range(0, len(scores), lane_count):
        while open_count > 0 and start + open_lanes[open_count - 1] >= len(scores):
            open_count -= 1
        for j in range(open_count):
            item = np.uint64(start + open_lanes[j])
            shortlist.items[count] = item
            shortlist.scores[count] = scores[item]
            count += np.uint64((scores[item] >= lower_bound) & (remaining_budget[item] > 0))
    return np.int64(count)


@jit_cached
def fill_best_items(
    scores: FloatArray,
    budget: BudgetArrays,
    first_user: int,
    starts: IntArray,
    shortlist: Shortlist,
    remaining_budget: CountArray,
    items: IntArray,
    values: FloatArray,
) -> None:
    """Write each user u's best items and scores, unsorted, at starts[u] : starts[u + 1].

    Row b of `scores` is for user `first_user` + b. `remaining_budget` is a workspace.
    """
    for b in range(len(scores)):
        start = starts[first_user + b]
        stop = starts[first_user + b + 1]
        if stop > start:
            fill_budget(budget, first_user + b, remaining_budget)
            select_top(scores[b], remaining_budget, 0.0, np.uint64(0), shortlist, items[start:stop])
        for j in range(start, stop):
            values[j] = -np.inf if items[j] == NOTHING else scores[b, items[j]]


@jit_internal
def _measure_scores(scores: FloatArray, remaining_budget: CountArray, max_scale: float) -> float:
    """Return the size against which ties are judged: the norm of the available finite scores.

    Beyond `max_scale` only the best score counts, so that -1e30 as a mask cannot tie the others.
    """
    norm = np.sqrt(compute_dot(scores, scores))
    if norm < max_scale:
        return norm
    sum_of_squares = 0.0
    best_score = -np.inf
    nan_count = 0
    for i in range(len(scores)):
        score = scores[i] if remaining_budget[i] > 0 else -np.inf
        nan_count += score != score
        is_finite = abs(score) < np.inf
        sum_of_squares += score * score if is_finite else 0.0
        best_score = np.fmax(best_score, score if is_finite else -np.inf)
    if nan_count:
        raise ValueError("scores holds a NaN for an item that is available")
    best_size = abs(best_score) if best_score > -np.inf else 0.0
    return max(min(np.sqrt(sum_of_squares), max_scale), best_size)


@fix_signature
@jit_cached
def select_by_scores(
    table: SlotTable,
    slots: IntArray,
    scores: FloatArray,
    max_scale: float,
    is_shared: bool,
    sizes: IntArray,
    stage: int,
    shortlist: Shortlist,
    sets: IntArray,
) -> None:
    """Fill sets[b, : sizes[b]] with the available items that are highest in scores[b].

    If `is_shared`, `scores` has one row for all the slots, and `max_scale` is its known size.
    """
    for b in range(len(slots)):
        remaining_budget = table.remaining_budgets[slots[b]]
        row = scores[0 if is_shared else b]
        scale = max_scale if is_shared else _measure_scores(row, remaining_budget, max_scale)
        seed = derive_tie_seed(table.key, table.records[slots[b]], stage)
        out = sets[b, : sizes[b]]
        select_top(row, remaining_budget, TIE_TOLERANCE * scale, seed, shortlist, out)
