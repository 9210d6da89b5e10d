"""The view under a prior with several modes."""

import numpy as np

from recbandits._arrays import pack_symmetric
from recbandits._core.linalg import compute_root
from recbandits._core.mixture import Mixture
from recbandits._kernels.cache import PosteriorCache
from recbandits._kernels.similarity import Neighbours, SimilarityBounds
from recbandits._typing import FloatArray
from recbandits.beliefs._gaussian import GaussianPosteriors, KernelState
from recbandits.beliefs._posteriors import Posteriors
from recbandits.beliefs._store import create_similarity_bounds


class MixedPosteriors(GaussianPosteriors):
    """`draw` samples the mixture, and every other method uses its mean and covariance.

    The cache holds the posterior under one mode at the origin, which `Mixture` corrects.
    """

    def __init__(self, unimodal: GaussianPosteriors, mixture: Mixture) -> None:
        super().__init__(unimodal._store, unimodal.users, unimodal._slots)
        self._mixture = mixture
        axes = np.tile(mixture.axes, (len(self.users), 1, 1))
        whitened_axes = self._multiply_roots(axes, is_transposed=True)
        self._posterior = mixture.correct_posteriors(
            means=(estimates := self._store.cache.estimates[self._slots]),
            projected_means=estimates @ mixture.axes.T,
            projected_covariances=whitened_axes @ whitened_axes.mT,
            shifts=self._multiply_roots(whitened_axes, is_transposed=False),
        )

    # The kernels for these would read the unimodal posterior.
    means = Posteriors.means
    best = Posteriors.best
    best_among = Posteriors.best_among
    top_by_index = Posteriors.top_by_index

    @property
    def sds(self) -> FloatArray:
        """The root of the cached variance within a mode, plus the variance between modes."""
        features = self._store.model.features
        posterior = self._posterior
        _, axis_count, rank = posterior.shifts.shape
        if rank < 4 * axis_count and (pair_table := self._store.pair_table) is not None:
            variances = pack_symmetric(posterior.compute_spreads()) @ pair_table
        else:
            variances = np.empty((len(self.users), len(features)))
            for row, shifts, spread in zip(
                variances, posterior.shifts, posterior.axis_spreads, strict=True
            ):
                projections = features @ shifts.T
                np.einsum("ij,ij->i", projections @ spread, projections, out=row)
        variances += self._store.cache.variances[self._slots, : len(features)]
        return np.sqrt(variances.clip(0, out=variances), out=variances)

    def roots(self) -> FloatArray:
        within = super().roots()
        return compute_root(within @ within.mT + self._posterior.compute_spreads())

    def draw(self, scale: float) -> FloatArray:
        posterior = self._posterior
        # Negative rounds are a stream apart from that of `any_among`.
        uniforms = self._chooser.keys.uniform(self.users, -1 - self.rounds)
        modes = (posterior.weights.cumsum(axis=1)[:, :-1] < uniforms[:, None]).sum(axis=1)
        drawn = (
            super().draw(1.0) + (self._mixture.coordinates[modes, None] @ posterior.shifts)[:, 0]
        )
        return posterior.means + scale * (drawn - posterior.means)

    def _compute_means(self) -> FloatArray:
        return self._store.model.offsets + self._posterior.means @ self._store.model.features.T

    def _get_similarity_bounds(self, table: Neighbours) -> SimilarityBounds:
        return create_similarity_bounds(slot_count=0, item_count=0)

    def _get_state(self) -> KernelState:
        """Return a cache of this view's users alone, with the mixture's means and covariances."""
        model, cache, table, slots = super()._get_state()
        padding = (0, 0), (0, cache.means.shape[1] - len(model.offsets))
        records = cache.records[slots]
        records["rounds"] += model.features.shape[1]  # the kernels then read the roots as dense
        return KernelState(
            model,
            PosteriorCache(
                means=np.pad(self.means, padding, constant_values=-np.inf),
                variances=np.pad(self.sds**2, padding),
                estimates=np.ascontiguousarray(self._posterior.means),
                roots=np.ascontiguousarray(self.roots()),
                records=records,
            ),
            table._replace(
                records=table.records[slots], remaining_budgets=table.remaining_budgets[slots]
            ),
            np.arange(len(slots)),
        )
