"""The posterior cache: every item's mean and variance for each slot, kept by rank-one updates."""

import math
from typing import Any, NamedTuple

import numpy as np

from recbandits._arrays import allocate_aligned
from recbandits._kernels.budgets import SlotTable
from recbandits._kernels.gaussian import condition_root, multiply_root
from recbandits._kernels.jit import fix_signature, jit_cached, jit_inline, jit_internal
from recbandits._kernels.log import Log, get_next_entry
from recbandits._kernels.selection import TILE_SIZE, compute_dot
from recbandits._typing import CountArray, FloatArray, IntArray

UNROLL_COUNT = 8  # coordinates processed together, as many as the vector registers hold

POSTERIOR_DTYPE = np.dtype(
    [
        ("user", "i8"),  # or -1
        ("rounds", "i8"),  # observations that the estimate and the root reflect
        ("entry", "i8"),  # the last of those, in the log
        ("is_stale", "i8"),  # whether the means and variances wait for `rebuild_rows`
        ("log_det", "f8"),
    ],
    align=True,
)


class LinearModel(NamedTuple):
    """Item i pays offsets[i] + features[i] . z plus noise, where z has the prior N(0, I)."""

    features: FloatArray  # (K, rank)
    tiles: FloatArray  # the same, zero-padded, as (tiles, groups, UNROLL_COUNT * TILE_SIZE)
    offsets: FloatArray  # (K,)
    prior_variances: FloatArray  # (K,)
    noise_variance: float
    max_offset: float
    max_sd: float


class PosteriorCache(NamedTuple):
    """A posterior for each slot of a `SlotTable`. Rows are padded to whole tiles."""

    means: FloatArray  # (slots, K), -inf for an item with no budget left
    variances: FloatArray  # (slots, K)
    estimates: FloatArray  # (slots, rank)
    roots: FloatArray  # (slots, rank, rank)
    records: Any  # (slots,) of POSTERIOR_DTYPE


class Sweep(NamedTuple):
    """A queue of directions, to be multiplied by the whole catalogue in one pass."""

    directions: FloatArray  # (capacity, rank), zero-padded to whole groups
    gains: FloatArray  # (capacity,)
    rows: IntArray  # (capacity,), the row of the output for each direction
    partial_sums: FloatArray  # (capacity, TILE_SIZE), a workspace that starts as zeros
    pass_count: IntArray  # (1,)


def arrange_tiles(features: np.ndarray) -> np.ndarray:
    """Return item vectors in the layout of `LinearModel.tiles`, with their own dtype."""
    item_count, rank = features.shape
    group_count = max(1, math.ceil(rank / UNROLL_COUNT))
    tile_count = math.ceil(item_count / TILE_SIZE)
    tiles = allocate_aligned(
        tile_count, group_count * UNROLL_COUNT, TILE_SIZE, dtype=features.dtype
    )
    full_count, remainder = divmod(item_count, TILE_SIZE)
    tiles[:, rank:] = 0
    tiles[full_count:] = 0
    tiles[:full_count, :rank] = (
        features[: item_count - remainder].reshape(full_count, TILE_SIZE, rank).mT
    )
    tiles[full_count:, :rank, :remainder] = features[item_count - remainder :].T
    return tiles.reshape(tile_count, group_count, UNROLL_COUNT * TILE_SIZE)


@jit_inline
def load_group(directions: np.ndarray, b: int, group: int) -> tuple[float, ...]:
    """Return a group of coordinates as a tuple, which stays in registers."""
    x = directions[b, group * UNROLL_COUNT :]
    return x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]


@jit_inline
def add_group(g: Any, block: np.ndarray, i: int, total: Any) -> Any:
    """Return `total` plus the product of a group of coordinates with item `i` of a tile."""
    total += g[0] * block[i] + g[1] * block[i + TILE_SIZE]
    total += g[2] * block[i + 2 * TILE_SIZE] + g[3] * block[i + 3 * TILE_SIZE]
    total += g[4] * block[i + 4 * TILE_SIZE] + g[5] * block[i + 5 * TILE_SIZE]
    return total + g[6] * block[i + 6 * TILE_SIZE] + g[7] * block[i + 7 * TILE_SIZE]


@jit_internal
def sweep_catalogue(
    tiles: FloatArray, sweep: Sweep, count: int, means: FloatArray, variances: Any
) -> None:
    """For `count` directions, with p = features @ direction: means += gain p, variances -= p^2.

    If `variances` is None, means = p. This is the hot loop. Each tile serves every direction while
    it is in the CPU cache, and p is never stored, which is why it does not call BLAS. Passes
    alternate in order, so that each begins on the tiles that are still in the CPU cache.
    """
    directions, gains, rows, partial_sums, pass_count = sweep
    tile_count, group_count, _ = tiles.shape
    pass_count[0] += 1
    for step in range(tile_count):
        tile = tile_count - 1 - step if pass_count[0] % 2 == 0 else step
        for group in range(group_count - 1):
            block = tiles[tile, group]
            for b in range(count):
                g = load_group(directions, b, group)
                for i in range(TILE_SIZE):
                    partial_sums[b, i] = add_group(
                        g, block, i, partial_sums[b, i] if group else 0.0
                    )
        block = tiles[tile, group_count - 1]
        for b in range(count):
            g = load_group(directions, b, group_count - 1)
            gain = gains[b]
            row = rows[b]
            for i in range(TILE_SIZE):
                p = add_group(g, block, i, partial_sums[b, i])
                item = np.uint64(tile * TILE_SIZE + i)
                if variances is None:
                    means[row, item] = p
                else:
                    means[row, item] += gain * p
                    variances[row, item] -= p * p


@jit_inline
def _reset_row(
    model: LinearModel, remaining_budget: CountArray, means: FloatArray, variances: FloatArray
) -> None:
    for i in range(len(model.offsets)):
        offset = model.offsets[i]
        means[i] = offset if remaining_budget[i] > 0 else -np.inf
        variances[i] = model.prior_variances[i]
    for i in range(len(model.offsets), len(means)):
        means[i] = -np.inf
        variances[i] = 0.0


@fix_signature
@jit_cached
def update_posteriors(
    model: LinearModel,
    cache: PosteriorCache,
    table: SlotTable,
    log: Log,
    slots: IntArray,
    sweep: Sweep,
    workspace: FloatArray,
) -> bool:
    """Condition each slot on its user's new observations. Return whether any row is left stale.

    Each observation gives a direction to sweep the catalogue with, and the slots share their
    sweeps. For more observations than the rank, `rebuild_rows` is cheaper.
    """
    rank = model.features.shape[1]
    pending_count = np.int64(0)
    has_stale_row = False
    for b in range(len(slots)):
        slot = slots[b]
        record = cache.records[slot]
        estimate = cache.estimates[slot]
        remaining_budget = table.remaining_budgets[slot]
        if record.user != table.records[slot].user:
            record.user = table.records[slot].user
            record.rounds = 0
            record.is_stale = False
            record.log_det = 0.0
            for j in range(rank):
                estimate[j] = 0.0
            _reset_row(model, remaining_budget, cache.means[slot], cache.variances[slot])
        new_count = log.rounds[record.user] - record.rounds
        record.is_stale |= new_count > rank + 1
        has_stale_row |= record.is_stale > 0
        for _ in range(new_count):
            record.entry = get_next_entry(log, record)
            item = log.items[record.entry]
            x = model.features[item]
            direction = sweep.directions[pending_count]
            root = cache.roots[slot]
            sd = condition_root(root, record.rounds, x, model.noise_variance, workspace, direction)
            gain = (log.rewards[record.entry] - model.offsets[item] - compute_dot(x, estimate)) / sd
            for j in range(rank):
                estimate[j] += gain * direction[j]
            record.log_det += np.log(sd * sd / model.noise_variance)
            record.rounds += 1
            if remaining_budget[item] == 0:
                cache.means[slot, item] = -np.inf
            sweep.gains[pending_count] = gain
            sweep.rows[pending_count] = slot
            pending_count += not record.is_stale
            if pending_count == len(sweep.rows):
                sweep_catalogue(model.tiles, sweep, pending_count, cache.means, cache.variances)
                pending_count = np.int64(0)
    if pending_count:
        sweep_catalogue(model.tiles, sweep, pending_count, cache.means, cache.variances)
    return has_stale_row


@fix_signature
@jit_cached
def rebuild_rows(
    model: LinearModel, cache: PosteriorCache, table: SlotTable, slots: IntArray, sweep: Sweep
) -> None:
    """Compute stale means and variances from the estimate and the root, which is then dense."""
    rank = model.features.shape[1]
    for slot in slots:
        if not cache.records[slot].is_stale:
            continue
        means = cache.means[slot]
        variances = cache.variances[slot]
        _reset_row(model, table.remaining_budgets[slot], means, variances)
        variances[:] = 0.0
        for j in range(rank):  # the variance of an item is its sum of squares along R's columns
            sweep.gains[j] = 0.0
            sweep.rows[j] = slot
            for i in range(rank):
                sweep.directions[j, i] = cache.roots[slot, i, j]
        sweep_catalogue(model.tiles, sweep, rank, cache.means, cache.variances)
        for i in range(len(model.features)):
            means[i] += compute_dot(model.features[i], cache.estimates[slot])
            variances[i] = -variances[i]
        cache.records[slot].is_stale = False


@fix_signature
@jit_cached
def multiply_roots(
    cache: PosteriorCache,
    slots: IntArray,
    vectors: FloatArray,
    is_transposed: bool,
    out: FloatArray,
) -> None:
    """Set `out` to R x, or R' x, for each slot's R and each of its `vectors`, (B, n, rank)."""
    for b, slot in enumerate(slots):
        for j in range(vectors.shape[1]):
            count = cache.records[slot].rounds
            multiply_root(cache.roots[slot], count, vectors[b, j], is_transposed, out[b, j])
