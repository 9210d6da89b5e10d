"""The view of Gaussian posteriors, whose choices are made by kernels straight from the cache."""

from typing import NamedTuple

import numpy as np

from recbandits._kernels.budgets import SlotTable
from recbandits._kernels.cache import LinearModel, PosteriorCache, multiply_roots
from recbandits._kernels.index import (
    fill_sds,
    select_best_by_index,
    select_member_by_index,
    select_sets_by_index,
)
from recbandits._kernels.jit import fix_signature
from recbandits._kernels.random import FINAL_STAGE, SET_STAGE
from recbandits._kernels.selection import NOTHING, create_shortlist
from recbandits._kernels.sets import Pools, SetSearch, ascend_sets, evaluate_sets, select_sets_along
from recbandits._kernels.similarity import Neighbours, SimilarityBounds, select_anchors
from recbandits._typing import FloatArray, IntArray
from recbandits.beliefs._posteriors import Posteriors
from recbandits.beliefs._store import GaussianStore, create_similarity_bounds

_select_sets_along = fix_signature(select_sets_along)
_UNTRACKED = create_similarity_bounds(slot_count=0, item_count=0)


class GaussianPosteriors(Posteriors):
    """Each user's z is N(estimate, R R')."""

    def __init__(self, store: GaussianStore, users: IntArray, slots: IntArray) -> None:
        super().__init__(store.chooser, users, slots)
        self._store = store

    @property
    def means(self) -> FloatArray:
        return self._compute_means()

    @property
    def sds(self) -> FloatArray:
        sds = np.empty((len(self.users), self._chooser.item_count))
        fill_sds(self._store.cache.variances, self._slots, sds)
        return sds

    @property
    def log_det(self) -> FloatArray:
        return self._store.cache.records["log_det"][self._slots]

    def best(self, widths: FloatArray) -> IntArray:
        store = self._store
        chooser = self._chooser
        widths = self._validate_rows("widths", widths)
        items = np.empty(len(widths), np.int64)
        select_best_by_index(
            store.model, store.cache, chooser.table, self._slots, widths, chooser.shortlist, items
        )
        return items

    def best_among(self, sets: IntArray, widths: FloatArray) -> IntArray:
        sets = self._validate_sets(sets)
        widths = self._validate_rows("widths", widths)
        items = np.empty(len(sets), np.int64)
        shortlist = self._chooser.shortlist
        if sets.shape[1] >= len(shortlist.items):
            shortlist = create_shortlist(sets.shape[1])
        select_member_by_index(*self._get_state(), sets, widths, shortlist, items)
        return items

    def top_by_index(self, widths: FloatArray, sizes: IntArray) -> IntArray:
        widths = self._validate_rows("widths", widths)
        sizes = self._validate_sizes(sizes)
        sets = np.full((len(sizes), sizes.max()), NOTHING)
        workspaces = self._chooser.shortlist, self._store.scores[0]
        select_sets_by_index(*self._get_state(), widths, sizes, *workspaces, sets)
        return sets

    def roots(self) -> FloatArray:
        identities = np.tile(np.eye(self._store.model.features.shape[1]), (len(self.users), 1, 1))
        return self._multiply_roots(identities, is_transposed=False).mT

    def draw(self, scale: float) -> FloatArray:
        estimates = self._store.cache.estimates[self._slots]
        normals = self._chooser.keys.normal(self.users, self.rounds, estimates.shape[1])
        return estimates + scale * self._multiply_roots(normals[:, None], is_transposed=False)[:, 0]

    def top_along(self, vectors: FloatArray, sizes: IntArray, *, is_final: bool = True) -> IntArray:
        vectors = self._validate_rows("vectors", vectors, self._store.model.features.shape[1])
        empty = np.zeros(len(vectors), np.int64)
        pools = Pools(items=empty, starts=empty, stops=empty, bounds=np.zeros(len(vectors)))
        return self._select_sets(vectors, sizes, pools, FINAL_STAGE if is_final else SET_STAGE)

    def top_near(self, items: IntArray, sizes: IntArray, table: Neighbours) -> IntArray:
        model = self._store.model
        vectors = self._validate_rows(
            "the items' features", model.features[items], model.features.shape[1]
        )
        depth = len(self._validate_table(table).totals)
        if 3 * depth > len(model.features):  # a sweep is then quicker than a pool
            return self.top_along(vectors, sizes, is_final=False)
        edges = depth * np.arange(len(vectors) + 1)
        pools = Pools(
            items=np.sort(table.items[items]).ravel().astype(np.int64),
            starts=edges[:-1],
            stops=edges[1:],
            bounds=table.products[items, -1] + model.max_offset,
        )
        return self._select_sets(vectors, sizes, pools, SET_STAGE)

    def best_with_similarity(
        self, widths: FloatArray, table: Neighbours, weight: float
    ) -> IntArray:
        sizes = self.set_sizes
        weights = weight * self.rounds_left / sizes
        widths = self._validate_rows("widths", widths)
        bounds = self._get_similarity_bounds(self._validate_table(table))
        items = np.empty(len(sizes), np.int64)
        select_anchors(
            self._build_search(sizes, self._get_state()), widths, weights, table, bounds, items
        )
        return items

    def optimistic_value(self, sets: IntArray, widths: FloatArray) -> FloatArray:
        sets = self._validate_sets(sets)
        search = self._build_search(self.set_sizes, self._get_state())
        vectors = np.empty((len(sets), search.model.features.shape[1]))
        return evaluate_sets(search, sets, self._validate_rows("widths", widths), vectors)

    def ascend(self, sets: IntArray, widths: FloatArray, steps: int = 2**62) -> IntArray:
        sizes = self.set_sizes
        sets = self._validate_sets(sets)
        if sets.shape[1] != sizes.max():
            raise ValueError(f"sets must have shape ({len(sets)}, {sizes.max()}), not {sets.shape}")
        search = self._build_search(sizes, self._get_state())
        ascend_sets(search, sets, self._validate_rows("widths", widths), int(steps))
        return sets

    def _compute_means(self) -> FloatArray:
        return self._store.cache.means[self._slots, : self._chooser.item_count]

    def _list_masks(self) -> list[tuple[np.ndarray, float]]:
        return [*super()._list_masks(), (self._store.cache.means, -np.inf)]

    def _get_score_scale(self) -> float:
        return self._store.model.max_offset + self._store.model.max_sd

    def _get_state(self) -> KernelState:
        return KernelState(self._store.model, self._store.cache, self._chooser.table, self._slots)

    def _get_similarity_bounds(self, table: Neighbours) -> SimilarityBounds:
        return _UNTRACKED if self._has_candidates else self._store.get_similarity_bounds(table)

    def _build_search(self, sizes: IntArray, state: KernelState) -> SetSearch:
        workspaces = (
            self._chooser.shortlist,
            self._store.sweep,
            self._store.scores,
            np.empty_like(sizes),
        )
        return SetSearch(*state, sizes, *workspaces)

    def _select_sets(
        self, vectors: FloatArray, sizes: IntArray, pools: Pools, stage: int
    ) -> IntArray:
        sizes = self._validate_sizes(sizes)
        sets = np.full((len(sizes), sizes.max()), NOTHING)
        search = self._build_search(
            sizes, GaussianPosteriors._get_state(self)
        )  # it reads no posterior
        no_sets = np.empty((len(sizes), 0), np.int64)
        _select_sets_along(search, np.arange(len(sizes)), vectors, pools, no_sets, stage, sets)
        return sets

    def _multiply_roots(self, vectors: FloatArray, is_transposed: bool) -> FloatArray:
        products = np.empty(vectors.shape)
        vectors = np.ascontiguousarray(vectors)
        multiply_roots(self._store.cache, self._slots, vectors, is_transposed, products)
        return products

    def _validate_table(self, table: Neighbours) -> Neighbours:
        shape = self._chooser.task.max_set_size, self._chooser.item_count
        if not isinstance(table, Neighbours) or table.totals.shape != shape:
            raise ValueError("table must hold the neighbours for this catalogue and horizon")
        return table


class KernelState(NamedTuple):
    """The first four arguments of the kernels that read posteriors."""

    model: LinearModel
    cache: PosteriorCache
    table: SlotTable
    slots: IntArray
