"""Screening all pairs of items in single precision, for each item's largest inner products."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recbandits._kernels.cache import add_group, load_group
from recbandits._kernels.jit import count_trailing_zeros, jit_cached, jit_internal
from recbandits._kernels.selection import TILE_SIZE
from recbandits._typing import BoolArray, CountArray

SCREEN_CHUNK_SIZE = 64  # products tested against their thresholds together


class Heaps(NamedTuple):
    """A min-heap for each item, of the largest products found so far."""

    products: NDArray[np.float32]  # (K, heap size)
    items: CountArray  # (K, heap size)
    thresholds: NDArray[np.float32]  # (K,), the roots, copied so that a scan can be vectorised


@jit_internal
def _replace_root(heaps: Heaps, owner: int, item: int, product: Any) -> None:
    products = heaps.products[owner]
    items = heaps.items[owner]
    one = np.uint64(1)
    node = np.uint64(0)
    while node < len(products) // 2:  # the heap size is odd, so a node has two children or none
        child = node + node + one
        child += np.uint64(products[child + one] < products[child])
        if products[child] >= product:
            break
        products[node] = products[child]
        items[node] = items[child]
        node = child
    products[node] = product
    items[node] = item
    heaps.thresholds[owner] = products[0]


@jit_cached
def screen_rows(
    features: NDArray[np.float32],
    first_row: int,
    tiles: NDArray[np.float32],
    is_eligible: BoolArray,
    is_symmetric: bool,
    heaps: Heaps,
    products: NDArray[np.float32],
) -> None:
    """Multiply TILE_SIZE rows of `features` by the items in `tiles`, and update the rows' heaps.

    If `is_symmetric`, the tiles hold the same items as the rows. Earlier tiles are then skipped,
    and later ones get their heaps updated too. `products` is a workspace.
    """
    thresholds = heaps.thresholds
    own_tile = first_row // TILE_SIZE
    for tile in range(own_tile if is_symmetric else 0, len(tiles)):
        updates_columns = is_symmetric and tile > own_tile
        for row in range(first_row, first_row + TILE_SIZE):
            for group in range(tiles.shape[1]):
                block = tiles[tile, group]
                g = load_group(features, row, group)
                for j in range(TILE_SIZE):
                    products[j] = add_group(g, block, j, products[j] if group else np.float32(0))
            for start in range(0, TILE_SIZE, SCREEN_CHUNK_SIZE):
                first_column = tile * TILE_SIZE + start
                row_threshold = thresholds[row]
                has_candidate = False
                for j in range(SCREEN_CHUNK_SIZE):
                    product = products[np.uint64(start + j)]
                    is_above = product > thresholds[np.uint64(first_column + j)]
                    has_candidate |= (product > row_threshold) | (is_above & updates_columns)
                if not has_candidate:
                    continue
                mask = np.uint64(0)  # a bit for each column
                for j in range(SCREEN_CHUNK_SIZE):
                    product = products[np.uint64(start + j)]
                    is_above = product > thresholds[np.uint64(first_column + j)]
                    is_above = (product > row_threshold) | (is_above & updates_columns)
                    mask |= np.uint64(is_above) << np.uint64(j)
                while mask:
                    j = int(np.int64(count_trailing_zeros(mask)))
                    mask &= mask - np.uint64(1)
                    column = first_column + j
                    product = products[start + j]
                    if product > thresholds[row] and is_eligible[column]:
                        _replace_root(heaps, row, column, product)
                    if updates_columns and product > thresholds[column] and is_eligible[row]:
                        _replace_root(heaps, column, row, product)
