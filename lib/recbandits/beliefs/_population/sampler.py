"""A Gibbs sampler for a population of users  theta = m + W u,  with u standard normal."""

from typing import NamedTuple

import numpy as np

from recbandits._kernels.gibbs import SparseRewards, draw_users
from recbandits._typing import FloatArray, IntArray
from recbandits.beliefs._population.regression import Regression
from recbandits.beliefs._population.relevance import compute_relevance

SOLVER_STEPS = 5
MIN_COLUMN_VARIANCE = (
    0.3  # the prior's floor for an unused column, so that data can still activate it
)


class Population(NamedTuple):
    """A Gaussian over users' vectors, and the variance of the noise."""

    mean: FloatArray
    covariance: FloatArray
    noise_variance: float

    def interpolate(self, other: Population, share: float) -> Population:
        """Return the blend that is `share` of the way to `other`."""
        return Population(
            self.mean + share * (other.mean - self.mean),
            self.covariance + share * (other.covariance - self.covariance),
            self.noise_variance + share * (other.noise_variance - self.noise_variance),
        )


class Sampler:
    """Draws m and W given everybody's rewards. Each `fit` carries on from the last one's draw.

    Every column of (m, W) has a normal prior with a variance of its own, which is drawn too.
    Columns that the data does not need shrink, and that is how the rank is found. Each row's
    variance has a factor too, the `relevance` of that feature.
    """

    def __init__(self, features: FloatArray) -> None:
        self.features = features
        self._columns = np.zeros((features.shape[1], 0))
        self._variances = np.zeros(0)
        self._noise_variance = 0.0
        self._relevance = np.ones(features.shape[1])

    def fit(
        self,
        users: IntArray,
        items: IntArray,
        rewards: FloatArray,
        rng: np.random.Generator,
        *,
        initial: Population,
        rank: int,
        sweep_count: int,
    ) -> Population:
        """Return the population averaged over the draws, so its covariance includes their spread.

        `initial` is an isotropic guess, which sets the scales.
        """
        shown_items, items = np.unique(
            items, return_inverse=True
        )  # so that the others cost nothing
        features = self.features[shown_items]
        item_count = len(shown_items)
        dim = self.features.shape[1]
        pairs, pair_indices, counts = np.unique(
            users * item_count + items, return_inverse=True, return_counts=True
        )
        means = np.bincount(pair_indices, rewards) / counts
        shown = pairs % item_count
        within_pair_sum = np.square(rewards - means[pair_indices]).sum()
        starts = np.flatnonzero(np.diff(pairs // item_count, prepend=-1, append=-1))
        item_shares = np.bincount(items, minlength=item_count) / len(items)
        gram = features.T * item_shares @ features

        default_variance = initial.covariance[0, 0] / rank
        added_count = rank + 1 - len(self._variances)
        columns = np.c_[
            self._columns,
            np.sqrt(MIN_COLUMN_VARIANCE * default_variance) * rng.normal(size=(dim, added_count)),
        ]
        variances = np.r_[self._variances, np.full(added_count, default_variance)]
        noise_variance = self._noise_variance or initial.noise_variance
        draws = []

        def draw_all_users(perturbation_scale: float) -> tuple[FloatArray, FloatArray, float]:
            weights = counts / noise_variance
            normals = rng.standard_normal((len(starts) - 1, rank))
            perturbations = (
                perturbation_scale * np.sqrt(weights) * rng.standard_normal(len(weights))
            )
            return draw_users(
                SparseRewards(starts, shown, weights, means),
                features @ columns,
                normals,
                perturbations,
            )

        regression = Regression(features, gram, self._relevance)
        squares, moments, _ = draw_all_users(perturbation_scale=0.0)
        relevance = compute_relevance(
            *regression.approximate_likelihoods(squares, moments, variances), variances
        )
        if abs(np.log(relevance / self._relevance)).max() > 0.1:
            self._relevance = quantise_log_scale(relevance)
            regression = Regression(features, gram, self._relevance)
        for _ in range(sweep_count):
            squares, moments, residual_sum_of_squares = draw_all_users(perturbation_scale=1.0)
            # Solving a regression whose rewards and prior are both perturbed is a posterior draw.
            priors = np.outer(self._relevance, variances)
            target = features.T @ moments + rng.standard_normal(columns.shape) / np.sqrt(priors)
            columns = regression.solve(squares, variances, target, columns, SOLVER_STEPS)
            gamma_scales = (
                MIN_COLUMN_VARIANCE * default_variance
                + (1 / self._relevance) @ np.square(columns) / 2
            )
            variances = gamma_scales / rng.gamma(1 + dim / 2, size=rank + 1)
            errors = (
                within_pair_sum
                + noise_variance * residual_sum_of_squares
                + 4 * initial.noise_variance
            )
            noise_variance = errors / rng.chisquare(len(rewards) + 4)
            draws.append((columns, noise_variance))

        # The chain can magnify rounding errors, so its state is quantised between fits.
        grid = 2.0 ** np.round(np.log2(np.sqrt(default_variance) / 256))
        self._columns = np.round(columns / grid) * grid
        self._variances = quantise_log_scale(variances)
        self._noise_variance = float(quantise_log_scale(noise_variance))
        kept_columns, noise_variances = (
            np.array(chain[sweep_count // 5 :]) for chain in zip(*draws, strict=True)
        )
        mean = kept_columns[:, :, 0].mean(axis=0)
        kept_columns[:, :, 0] -= mean
        return Population(
            mean,
            np.hstack(list(kept_columns)) @ np.vstack(list(kept_columns.mT)) / len(kept_columns),
            noise_variances.mean(),
        )


def quantise_log_scale(values: FloatArray | float) -> FloatArray:
    """Round positive numbers to about one part in a thousand."""
    return 2.0 ** (np.round(np.log2(values) * 512) / 512)
