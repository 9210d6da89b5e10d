"""The two steps of the Alternating Heuristic, and the loop that alternates them."""

from typing import Any, NamedTuple

import numpy as np

from recbandits._kernels.budgets import SlotTable, derive_tie_seed
from recbandits._kernels.cache import LinearModel, PosteriorCache, Sweep, sweep_catalogue
from recbandits._kernels.gaussian import NOT_TRANSPOSED, TRANSPOSED, multiply_root
from recbandits._kernels.index import compute_tolerance, list_items_above
from recbandits._kernels.jit import fix_signature, jit_allocating, jit_cached, jit_internal
from recbandits._kernels.random import FIRST_ASCENT_STAGE
from recbandits._kernels.selection import (
    NOTHING,
    TIE_TOLERANCE,
    Shortlist,
    bound_cutoff,
    compute_dot,
    select_shortlisted,
    select_top,
)
from recbandits._typing import CountArray, FloatArray, IntArray

SWEEP_CHUNK_SIZE = 8  # users whose scores for the whole catalogue are held at once


class Pools(NamedTuple):
    """Where to look first: no item outside items[starts[b] : stops[b]] scores over bounds[b]."""

    items: IntArray  # each pool is sorted
    starts: IntArray
    stops: IntArray
    bounds: FloatArray


class SetSearch(NamedTuple):
    """The posteriors and budgets of a batch, with the workspaces that a search for sets needs."""

    model: LinearModel
    cache: PosteriorCache
    table: SlotTable
    slots: IntArray  # (B,)
    sizes: IntArray  # (B,)
    shortlist: Shortlist
    sweep: Sweep
    scores: FloatArray  # (SWEEP_CHUNK_SIZE, K)
    unresolved: IntArray  # (B,)


@jit_internal
def _shortlist_pool(
    model: LinearModel,
    z: FloatArray,
    pool: IntArray,
    bound: float,
    remaining_budget: CountArray,
    shortlist: Shortlist,
) -> Any:
    """Shortlist the distinct available items of `pool` that score over `bound`, and count them."""
    count = np.uint64(0)
    previous_item = NOTHING
    for item in pool:
        if item > previous_item:
            row = np.uint64(item)
            score = model.offsets[row]
            for j in range(len(z)):
                score += model.features[row, j] * z[j]
            shortlist.items[count] = item
            shortlist.scores[count] = score
            count += np.uint64((score > bound) & (remaining_budget[row] > 0))
            previous_item = item
    return np.int64(count)


@jit_internal
def _improve_set(
    scores: FloatArray,
    members: IntArray,
    remaining_budget: CountArray,
    tolerance: float,
    seed: Any,
    shortlist: Shortlist,
    out: IntArray,
) -> bool:
    """Do `select_top` among the items as good as the worst of `members`. Return if it sufficed."""
    bound = np.inf
    for item in members:
        bound = np.fmin(bound, scores[np.uint64(max(item, 0))])
    listed_count = list_items_above(
        scores, scores, np.float64(0), bound - tolerance, shortlist.items
    )
    count = np.uint64(0)
    for j in range(listed_count):
        item = np.uint64(shortlist.items[j])
        shortlist.items[count] = item
        shortlist.scores[count] = scores[item]
        count += np.uint64(remaining_budget[item] > 0)
    return (
        select_shortlisted(shortlist, np.int64(count), remaining_budget, tolerance, seed, out)
        >= bound
    )


@jit_cached
def select_sets_along(
    search: SetSearch,
    active: IntArray,
    vectors: FloatArray,
    pools: Pools,
    previous_sets: IntArray,
    stage: int,
    sets: IntArray,
) -> None:
    """For each b in `active`, fill sets[b] with the items that would pay most if z were vectors[b].

    The whole catalogue is scored only for the users whose pool leaves the set in doubt. Similar
    `previous_sets` then speed up the selection; they may have no columns.
    """
    model, _, table, slots, sizes, shortlist, sweep, scores, unresolved = search
    no_width = np.float64(0)
    unresolved_count = 0
    for b in active:
        budget = table.remaining_budgets[slots[b]]
        pool = pools.items[pools.starts[b] : pools.stops[b]]
        tolerance = compute_tolerance(model.max_offset, model.max_sd, vectors[b], no_width)
        cutoff = -np.inf
        if len(pool):
            seed = derive_tie_seed(table.key, table.records[slots[b]], stage)
            count = _shortlist_pool(model, vectors[b], pool, pools.bounds[b], budget, shortlist)
            out = sets[b, : sizes[b]]
            cutoff = select_shortlisted(shortlist, count, budget, tolerance, seed, out)
        unresolved[unresolved_count] = b
        unresolved_count += not cutoff - 2 * tolerance > pools.bounds[b]

    for start in range(0, unresolved_count, len(scores)):
        chunk = unresolved[start : min(start + len(scores), unresolved_count)]
        for row, b in enumerate(chunk):
            sweep.rows[row] = row
            for j in range(vectors.shape[1]):
                sweep.directions[row, j] = vectors[b, j]
        sweep_catalogue(model.tiles, sweep, len(chunk), scores, None)
        for row, b in enumerate(chunk):
            if model.max_offset > 0:
                for i in range(len(model.offsets)):
                    scores[row, i] += model.offsets[i]
            seed = derive_tie_seed(table.key, table.records[slots[b]], stage)
            budget = table.remaining_budgets[slots[b]]
            tolerance = compute_tolerance(model.max_offset, model.max_sd, vectors[b], no_width)
            out = sets[b, : sizes[b]]
            members = previous_sets[b, : sizes[b]]
            if not (
                len(members)
                and _improve_set(scores[row], members, budget, tolerance, seed, shortlist, out)
            ):
                select_top(scores[row], budget, tolerance, seed, shortlist, out)


@jit_internal
def _find_optimistic_user(
    model: LinearModel,
    cache: PosteriorCache,
    slot: int,
    members: IntArray,
    width: float,
    workspace: FloatArray,
    z: FloatArray,
) -> float:
    """Set `z` to the point of the ellipsoid that values `members` most, and return their mean."""
    total = workspace[0]
    whitened = workspace[1]
    total[:] = 0.0
    offset = 0.0
    size = 0
    for item in members:
        if item != NOTHING:
            row = np.uint64(item)
            offset += model.offsets[row]
            size += 1
            for j in range(len(z)):
                total[j] += model.features[row, j]
    count = cache.records[slot].rounds
    multiply_root(cache.roots[slot], count, total, TRANSPOSED, whitened)
    multiply_root(cache.roots[slot], count, whitened, NOT_TRANSPOSED, z)
    sd = np.sqrt(compute_dot(whitened, whitened))
    step = width / sd if sd > TIE_TOLERANCE * model.max_sd else 0.0
    for j in range(len(z)):
        z[j] = cache.estimates[slot, j] + step * z[j]
    return (offset + compute_dot(total, z)) / max(size, 1)


@jit_allocating
def evaluate_sets(
    search: SetSearch, sets: IntArray, widths: FloatArray, vectors: FloatArray
) -> FloatArray:
    """Return each set's optimistic value, and fill `vectors` with the z that gives it."""
    values = np.empty(len(sets))
    workspace = np.empty((2, vectors.shape[1]))
    for b, slot in enumerate(search.slots):
        values[b] = _find_optimistic_user(
            search.model, search.cache, slot, sets[b], widths[b], workspace, vectors[b]
        )
    return values


@jit_allocating
def _build_pools(search: SetSearch, widths: FloatArray) -> Pools:
    """Build pools for any z in the confidence ellipsoid, where no item scores over its index.

    A pool holds the items whose index reaches the means of a good set, unless they are too many.
    """
    _, cache, table, slots, sizes, shortlist, _, _, _ = search
    capacity = cache.means.shape[1] // 3  # an item costs three times as much here as in a sweep
    items = np.empty(len(slots) * capacity, np.int64)
    starts = np.empty(len(slots), np.int64)
    stops = np.empty(len(slots), np.int64)
    bounds = np.empty(len(slots))
    used_count = 0
    for b, slot in enumerate(slots):
        starts[b] = used_count
        bounds[b] = np.inf
        if 2 * sizes[b] <= capacity:
            means = cache.means[slot]
            bounds[b] = bound_cutoff(means, table.remaining_budgets[slot], sizes[b], shortlist)
            pool = items[used_count : used_count + capacity]
            count = list_items_above(means, cache.variances[slot], widths[b], bounds[b], pool)
            used_count += max(count, 0)
        stops[b] = used_count
    return Pools(items, starts, stops, bounds)


@fix_signature
@jit_allocating
def ascend_sets(search: SetSearch, sets: IntArray, widths: FloatArray, max_steps: int) -> None:
    """Replace each set by the best one under its most optimistic z, while that raises its value."""
    model = search.model
    vectors = np.empty((len(sets), model.features.shape[1]))
    workspace = np.empty((2, model.features.shape[1]))
    values = evaluate_sets(search, sets, widths, vectors)
    pools = _build_pools(search, widths)
    proposals = np.empty_like(sets)
    active = np.arange(len(sets))
    for step in range(max_steps):
        select_sets_along(
            search, active, vectors, pools, sets, FIRST_ASCENT_STAGE + step, proposals
        )
        improved_count = 0
        for b in active:
            proposal = proposals[b, : search.sizes[b]]
            value = _find_optimistic_user(
                model, search.cache, search.slots[b], proposal, widths[b], workspace, vectors[b]
            )
            tolerance = compute_tolerance(model.max_offset, model.max_sd, vectors[b], widths[b])
            if value > values[b] + tolerance:
                values[b] = value
                for j in range(len(proposal)):
                    sets[b, j] = proposal[j]
                active[improved_count] = b
                improved_count += 1
        active = active[:improved_count]
        if improved_count == 0:
            return
