"""The Alternating Heuristic's anchor: the item of highest index + weight * similarity.

An item's *similarity* is the sum of its m largest inner products with the available items, and its
*cutoff* is the least of those. Computing one costs m steps, so upper bounds rule most items out.
"""

from typing import Any, NamedTuple

import numpy as np

from recbandits._kernels.budgets import derive_tie_seed
from recbandits._kernels.cache import sweep_catalogue
from recbandits._kernels.index import compute_index, compute_tolerance, list_items_above
from recbandits._kernels.jit import fix_signature, jit_allocating, jit_inline, jit_internal
from recbandits._kernels.random import ANCHOR_STAGE
from recbandits._kernels.selection import (
    NOTHING,
    TIE_TOLERANCE,
    compute_dot,
    select_shortlisted,
    select_top,
)
from recbandits._kernels.sets import SetSearch
from recbandits._typing import CountArray, FloatArray, IntArray

BOUNDS_DTYPE = np.dtype([("user", "i8"), ("rounds", "i8"), ("size", "i8")], align=True)
ROUNDING_MARGIN = 1e-15  # added to a bound at each update, relative to its largest possible value


class Neighbours(NamedTuple):
    """Each item's largest inner products with the catalogue, largest first, copies included."""

    items: CountArray  # (K, depth)
    products: FloatArray  # (K, depth)
    totals: FloatArray  # (depth, K), the cumulative sums, which bound every user's similarities


class SimilarityBounds(NamedTuple):
    """Tighter bounds for each slot, for users who spend much of the catalogue. May be empty."""

    similarities: FloatArray  # (slots, K), upper bounds
    cutoffs: FloatArray  # (slots, K), lower bounds
    records: Any  # (slots,) of BOUNDS_DTYPE, the state that the bounds are for


@jit_inline
def _compute_similarity(
    search: SetSearch, b: int, item: int, neighbours: Neighbours, members: IntArray
) -> tuple[float, float]:
    """Return an item's similarity for batch row `b`, and a lower bound on its cutoff."""
    budget = search.table.remaining_budgets[search.slots[b]]
    size = search.sizes[b]
    row = neighbours.items[item]
    products = neighbours.products[item]
    total = 0.0
    count = 0
    copy_index = 0
    previous_item = NOTHING
    for j in range(len(row)):
        if row[j] == NOTHING:
            break
        copy_index = copy_index + 1 if row[j] == previous_item else 0
        previous_item = row[j]
        is_available = copy_index < budget[np.uint64(row[j])]
        total += products[j] * is_available
        count += is_available
        if count == size:
            return total, products[j]

    # The table has run out: this user outstayed the horizon, or may not see every item.
    features = search.model.features
    products = search.scores[1, : len(features)]
    for i in range(len(features)):
        products[i] = compute_dot(features[i], features[item]) if budget[i] > 0 else 0.0
    select_top(products, budget, 0.0, np.uint64(0), search.shortlist, members[:size])
    total = 0.0
    for member in members[:size]:
        if member != NOTHING:
            total += products[member]
    return total, -np.inf


@jit_internal
def _advance_bounds(
    search: SetSearch, b: int, totals: FloatArray, bounds: SimilarityBounds
) -> None:
    """Bring the bounds of batch row `b` up to its user's current round.

    Showing x lowers m by 1 and removes x. So a similarity loses its product with x or its cutoff,
    whichever is larger, and a cutoff cannot fall. After any other change, the bounds are reset.
    """
    model, _, table, slots, sizes, _, sweep, scores, _ = search
    current = table.records[slots[b]]
    previous = bounds.records[slots[b]]
    similarities = bounds.similarities[slots[b]]
    cutoffs = bounds.cutoffs[slots[b]]
    lag = current.rounds - previous.rounds
    is_continued = previous.user == current.user and sizes[b] == previous.size - lag
    if is_continued and lag == 1 and current.spent_item != NOTHING:
        sweep.rows[0] = 0
        for j in range(model.features.shape[1]):
            sweep.directions[0, j] = model.features[current.spent_item, j]
        sweep_catalogue(model.tiles, sweep, np.int64(1), scores, None)
        margin = ROUNDING_MARGIN * previous.size * model.max_sd**2
        for i in range(len(totals)):
            bound = similarities[i] - np.fmax(scores[0, i], cutoffs[i]) + margin
            similarities[i] = np.fmin(bound, totals[i])
    elif not (is_continued and lag == 0):
        for i in range(len(totals)):
            similarities[i] = totals[i]
            cutoffs[i] = -np.inf
    previous.user = current.user
    previous.rounds = current.rounds
    previous.size = sizes[b]


@fix_signature
@jit_allocating
def select_anchors(
    search: SetSearch,
    widths: FloatArray,
    weights: FloatArray,
    neighbours: Neighbours,
    bounds: SimilarityBounds,
    out: IntArray,
) -> None:
    """Fill `out` with each slot's available item of highest index + weight * similarity."""
    model, cache, table, slots, sizes, shortlist, _, scores, _ = search
    item_count = len(model.features)
    contenders = np.empty(item_count + 1, np.int64)
    contender_scores = np.empty(item_count + 1)
    members = np.empty(len(neighbours.totals), np.int64)
    for b, slot in enumerate(slots):
        means = cache.means[slot]
        variances = cache.variances[slot]
        budget = table.remaining_budgets[slot]
        size = sizes[b]
        width = widths[b]
        weight = weights[b]
        similarity_bounds = neighbours.totals[size - 1]
        is_tracked = len(bounds.records) > 0 and table.records[slot].withheld_count == 0
        if is_tracked:
            _advance_bounds(search, b, similarity_bounds, bounds)
            similarity_bounds = bounds.similarities[slot]
        upper_bounds = scores[0]
        for i in range(item_count):
            index = compute_index(means[i], variances[i], width)
            upper_bounds[i] = index + weight * similarity_bounds[i]
        upper_bounds[item_count:] = -np.inf
        select_top(upper_bounds, budget, 0.0, np.uint64(0), shortlist, out[b : b + 1])
        if out[b] == NOTHING:
            continue
        tolerance = compute_tolerance(model.max_offset, model.max_sd, cache.estimates[slot], width)
        tolerance += TIE_TOLERANCE * weight * size * model.max_sd**2

        # The item of highest upper bound sets the threshold that the others must reach.
        similarity, _ = _compute_similarity(search, b, out[b], neighbours, members)
        threshold = compute_index(means[out[b]], variances[out[b]], width)
        threshold += weight * similarity - 2 * tolerance
        count = list_items_above(upper_bounds, variances, np.float64(0), threshold, contenders)
        kept_count = np.int64(0)
        for item in contenders[:count]:
            if upper_bounds[item] >= threshold:
                similarity, cutoff = _compute_similarity(search, b, item, neighbours, members)
                if is_tracked:
                    bounds.similarities[slot, item] = similarity
                    bounds.cutoffs[slot, item] = cutoff
                score = compute_index(means[item], variances[item], width) + weight * similarity
                contenders[kept_count] = item
                contender_scores[kept_count] = score
                kept_count += score >= threshold
                threshold = max(threshold, score - 2 * tolerance)
        for j in range(kept_count):
            shortlist.items[j] = contenders[j]
            shortlist.scores[j] = contender_scores[j]
        seed = derive_tie_seed(table.key, table.records[slot], ANCHOR_STAGE)
        select_shortlisted(shortlist, kept_count, budget, tolerance, seed, out[b : b + 1])
