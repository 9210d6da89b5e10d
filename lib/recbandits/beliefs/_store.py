"""Gaussian posteriors for many users, with every item's mean and variance kept up to date.

Scoring K items from scratch costs K d^2. One observation changes every mean and variance by a
rank-one term, which costs K d. Those rows live in a bounded cache, and are rebuilt from the history
after an eviction.
"""

from functools import cached_property

import numpy as np

from recbandits._arrays import allocate_aligned, compute_pair_products
from recbandits._core.chooser import Chooser
from recbandits._kernels.cache import (
    POSTERIOR_DTYPE,
    UNROLL_COUNT,
    LinearModel,
    PosteriorCache,
    Sweep,
    arrange_tiles,
    rebuild_rows,
    update_posteriors,
)
from recbandits._kernels.selection import TILE_SIZE
from recbandits._kernels.sets import SWEEP_CHUNK_SIZE
from recbandits._kernels.similarity import BOUNDS_DTYPE, Neighbours, SimilarityBounds
from recbandits._typing import FloatArray, IntArray

# Variances are updated by subtraction, so float64 cannot follow a larger decrease.
MAX_VARIANCE_RATIO = 1e10
MIN_SWEEP_CAPACITY = 64  # directions that share one pass over the catalogue
MAX_PAIR_TABLE_BYTES = 64 * 2**20
MIN_TRACKED_SHARE = 0.1  # of the catalogue in a set, from which each user gets similarity bounds


class GaussianStore:
    """The arrays that the kernels work on: the model, the cache and their workspaces."""

    def __init__(
        self, chooser: Chooser, offsets: FloatArray, features: FloatArray, noise: float
    ) -> None:
        rank = features.shape[1]
        variances = np.einsum("ij,ij->i", features, features)
        self.model = LinearModel(
            features=features,
            tiles=arrange_tiles(features),
            offsets=offsets,
            prior_variances=variances,
            noise_variance=float(max(noise**2, variances.max() / MAX_VARIANCE_RATIO) or 1.0),
            max_offset=float(abs(offsets).max()),
            max_sd=float(np.sqrt(variances.max())),
        )
        tile_count, group_count, _ = self.model.tiles.shape
        padded_count = tile_count * TILE_SIZE
        self.chooser = chooser.reserve(bytes_per_slot=16 * padded_count + 8 * rank**2)
        slot_count = self.chooser.capacity
        self.cache = PosteriorCache(
            means=allocate_aligned(slot_count, padded_count),
            variances=allocate_aligned(slot_count, padded_count),
            estimates=np.empty((slot_count, rank)),
            roots=allocate_aligned(slot_count, rank, rank),
            records=np.zeros(slot_count, POSTERIOR_DTYPE),
        )
        self.cache.records["user"] = -1
        capacity = max(rank, MIN_SWEEP_CAPACITY)
        self.sweep = Sweep(
            directions=np.zeros((capacity, group_count * UNROLL_COUNT)),
            gains=np.zeros(capacity),
            rows=np.zeros(capacity, np.int64),
            partial_sums=allocate_aligned(capacity, TILE_SIZE),
            pass_count=np.zeros(1, np.int64),
        )
        self.sweep.partial_sums.fill(0.0)
        self.scores = allocate_aligned(SWEEP_CHUNK_SIZE, padded_count)
        self._root_workspace = np.empty((rank + 1, rank))
        self._similarity_bounds: tuple[Neighbours, SimilarityBounds] | None = None

    def load_slots(self, users: IntArray) -> IntArray:
        """Return a slot for each valid user, whose posterior reflects their whole history."""
        chooser = self.chooser
        slots = chooser.load_slots(users)
        log = chooser.history.log
        if update_posteriors(
            self.model, self.cache, chooser.table, log, slots, self.sweep, self._root_workspace
        ):
            rebuild_rows(self.model, self.cache, chooser.table, slots, self.sweep)
        return slots

    @cached_property
    def pair_table(self) -> FloatArray | None:
        """The map from a packed covariance to every item's variance, or None if it is too large."""
        item_count, rank = self.model.features.shape
        if 4 * rank * (rank + 1) * item_count > MAX_PAIR_TABLE_BYTES:
            return None
        return np.ascontiguousarray(compute_pair_products(self.model.features, cross_weight=2).T)

    def get_similarity_bounds(self, neighbours: Neighbours) -> SimilarityBounds:
        """Return each slot's bounds for this table, or empty ones if the table's totals suffice."""
        if self._similarity_bounds is None or self._similarity_bounds[0] is not neighbours:
            depth, item_count = neighbours.totals.shape
            is_tracked = depth >= MIN_TRACKED_SHARE * item_count
            bounds = create_similarity_bounds(self.chooser.capacity * is_tracked, item_count)
            self._similarity_bounds = neighbours, bounds
        return self._similarity_bounds[1]


def create_similarity_bounds(slot_count: int, item_count: int) -> SimilarityBounds:
    """Allocate bounds that belong to no user yet."""
    similarities, cutoffs = np.empty((2, slot_count, item_count))
    records = np.zeros(slot_count, BOUNDS_DTYPE)
    records["user"] = -1
    return SimilarityBounds(similarities, cutoffs, records)
