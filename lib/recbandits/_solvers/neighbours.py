"""Each item's largest inner products with the catalogue, for the Alternating Heuristic."""

import numpy as np
from numpy.typing import NDArray

from recbandits._arrays import allocate_aligned, split_rows
from recbandits._core.budget import Budget
from recbandits._core.selection import compute_paired_products, find_best_items
from recbandits._kernels.cache import UNROLL_COUNT, arrange_tiles
from recbandits._kernels.neighbours import Heaps, screen_rows
from recbandits._kernels.selection import NOTHING, TILE_SIZE
from recbandits._kernels.similarity import Neighbours
from recbandits._typing import BoolArray, CountArray, FloatArray, IntArray

MIN_SCREENED_COUNT = 4000  # items; for fewer, the whole table in double precision is as quick
SPARE_COUNT = 4  # neighbours screened beyond those needed, so that few rows need an exact pass
SAMPLE_HEAP_SIZE = 7  # odd, as every heap's size must be

_last_table: list[tuple[FloatArray, CountArray, Neighbours]] = []


def get_neighbours(features: FloatArray, max_counts: CountArray, depth: int) -> Neighbours:
    """Return the table for a catalogue. It costs K^2 d, so consecutive runs share it.

    Item i appears up to max_counts[i] times in a row. After t showings, the best T - t available
    neighbours are still among the first T, so `depth` is the horizon T.
    """
    for last_features, last_counts, table in _last_table:
        is_same = np.array_equal(features, last_features) and np.array_equal(
            max_counts, last_counts
        )
        if is_same and len(table.totals) == depth:
            return table
    items = np.empty((len(features), depth), np.int32)
    products = np.empty((len(features), depth))
    rows = np.arange(len(features))
    if np.count_nonzero(max_counts) >= max(MIN_SCREENED_COUNT, 50 * depth):
        rows = _fill_by_screening(features, max_counts, items, products)
    if len(rows):
        budget = Budget(max_counts, len(rows), len(features))
        best_items, best_products = find_best_items(
            features[rows], features, budget, np.full(len(rows), depth)
        )
        items[rows] = best_items.reshape(-1, depth)
        products[rows] = best_products.reshape(-1, depth)
    table = Neighbours(items, products, np.ascontiguousarray(products.cumsum(axis=1).T))
    _last_table[:] = [(features, max_counts, table)]
    return table


def _fill_by_screening(
    features: FloatArray, max_counts: CountArray, items: CountArray, products: FloatArray
) -> IntArray:
    """Fill the table from single-precision candidates, and return the uncertified rows."""
    item_count, dim = features.shape
    depth = items.shape[1]
    heap_size = (depth + SPARE_COUNT) | 1
    squared_scale = np.square(features).sum(axis=1).max() or 1.0
    padding = (0, -item_count % TILE_SIZE), (0, -dim % UNROLL_COUNT)
    scaled = np.pad((features / np.sqrt(squared_scale)).astype(np.float32), padding)
    is_eligible = np.pad(max_counts > 0, padding[0])
    thresholds = np.full(len(scaled), -np.inf, np.float32)
    thresholds[item_count:] = np.inf
    # Thresholds from a sample, which about four times too many items pass, avoid most heap updates.
    if (stride := 4 * heap_size // SAMPLE_HEAP_SIZE) >= 8:
        sample = np.arange(0, item_count, stride)
        thresholds = _screen_pairs(
            scaled, is_eligible, thresholds, SAMPLE_HEAP_SIZE, sample
        ).thresholds
    heaps = _screen_pairs(scaled, is_eligible, thresholds, heap_size)

    products[:, -1] = -np.inf
    for rows in split_rows(np.flatnonzero((heaps.items != NOTHING).all(axis=1)), 2**16 // depth):
        candidates = heaps.items[rows].astype(np.int64)
        exact = compute_paired_products(
            features, features, rows.repeat(heap_size), candidates.ravel()
        )
        order = (
            np.argsort(-exact.reshape(candidates.shape)) + heap_size * np.arange(len(rows))[:, None]
        )
        filled_counts = max_counts[candidates.take(order)].cumsum(axis=1).clip(max=depth)
        order = order.repeat(np.diff(filled_counts, prepend=0).ravel()).reshape(-1, depth)
        items[rows] = candidates.take(order)
        products[rows] = exact[order]
    max_error = (dim + 4) * np.finfo(np.float32).eps
    max_omitted = squared_scale * (heaps.thresholds[:item_count].astype(np.float64) + max_error)
    return np.flatnonzero(products[:, -1] <= max_omitted)


def _screen_pairs(
    features: NDArray[np.float32],
    is_eligible: BoolArray,
    thresholds: NDArray[np.float32],
    heap_size: int,
    sample: IntArray | None = None,
) -> Heaps:
    """Return each item's largest products above its threshold, with all items or a `sample`."""
    heaps = Heaps(
        products=np.repeat(thresholds[:, None], heap_size, axis=1),
        items=np.full((len(features), heap_size), NOTHING, np.int32),
        thresholds=thresholds.copy(),
    )
    tiles = arrange_tiles(features if sample is None else features[sample])
    if sample is not None:
        is_eligible = np.pad(is_eligible[sample], (0, -len(sample) % TILE_SIZE))
    workspace = allocate_aligned(TILE_SIZE, dtype=np.float32)
    for first_row in range(0, len(features), TILE_SIZE):
        screen_rows(features, first_row, tiles, is_eligible, sample is None, heaps, workspace)
    return heaps
