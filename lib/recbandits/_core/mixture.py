"""Priors with several modes, as a correction to the posterior of the one with a single mode.

Let mode j be N(c_j, I), and let N(e, P) be the posterior under N(0, I). Then mode j's posterior is
N(e + P c_j, P), and its evidence is exp(c_j . e - c_j' (I - P) c_j / 2) times that of N(0, I). So
the modes need no state of their own.
"""

from typing import NamedTuple

import numpy as np

from recbandits._typing import FloatArray


class MixturePosteriors(NamedTuple):
    """B posteriors, each with J modes that differ along q axes in r dimensions."""

    weights: FloatArray  # (B, J), the modes' probabilities
    log_evidence_ratios: FloatArray  # (B,), over the evidence of the single mode
    means: FloatArray  # (B, r), of the whole mixture
    shifts: FloatArray  # (B, q, r), P times each axis
    axis_spreads: FloatArray  # (B, q, q), the covariance of the modes' prior coordinates

    def compute_spreads(self) -> FloatArray:
        """Return the covariance between the modes, shape (B, r, r)."""
        return self.shifts.mT @ self.axis_spreads @ self.shifts


class Mixture:
    """The centres c_j, as `coordinates` (J, q) along orthonormal `axes` (q, r) that span them.

    Their weights depend on a posterior only along those axes, so the cost grows with q and not r.
    """

    def __init__(self, centres: FloatArray) -> None:
        _, values, axes = np.linalg.svd(centres, full_matrices=False)
        self.axes = axes[: max(1, np.sum(values > 1e-7 * values.max(initial=0)))]
        self.coordinates = centres @ self.axes.T
        outer_products = self.coordinates[:, :, None] * self.coordinates[:, None]
        self._outer_products = outer_products.reshape(len(centres), -1)

    def compute_weights(
        self, projected_means: FloatArray, projected_covariances: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the weights and log evidence ratios, for unimodal posteriors along the axes."""
        reductions = (np.eye(len(self.axes)) - projected_covariances).reshape(
            len(projected_means), -1
        )
        log_weights = projected_means @ self.coordinates.T - reductions @ self._outer_products.T / 2
        # One pass gives both results. SciPy's softmax and logsumexp take several times as long.
        largest = log_weights.max(axis=1, keepdims=True)
        weights = np.exp(log_weights - largest)
        totals = weights.sum(axis=1, keepdims=True)
        return weights / totals, (largest + np.log(totals / len(self.coordinates)))[:, 0]

    def correct_posteriors(
        self,
        *,
        means: FloatArray,
        projected_means: FloatArray,
        projected_covariances: FloatArray,
        shifts: FloatArray,
    ) -> MixturePosteriors:
        """Return the mixture's posteriors, given the unimodal ones and their projections."""
        weights, log_evidence_ratios = self.compute_weights(projected_means, projected_covariances)
        centres = (weights @ self.coordinates)[:, None]
        second_moments = (weights @ self._outer_products).reshape(projected_covariances.shape)
        return MixturePosteriors(
            weights=weights,
            log_evidence_ratios=log_evidence_ratios,
            means=means + (centres @ shifts)[:, 0],
            shifts=shifts,
            axis_spreads=second_moments - centres.mT @ centres,
        )


def choose_bandwidth(users: FloatArray) -> float:
    """Return the h whose modes N(sqrt(1 - h^2) user, h^2 I) best predict each left-out user.

    The users have mean 0 and covariance about I, which every h keeps. h = 1 is one Gaussian. The
    score is the median gain over that, since a few outliers would decide a mean.
    """
    from scipy.special import logsumexp

    user_count, dim = users.shape
    if user_count < 2:
        return 1.0
    products = users @ users.T
    squared_lengths = np.square(users).sum(axis=1)
    best_bandwidth = 1.0  # modes cost time, so they must gain this many nats
    best_gain = 0.5
    for bandwidth in np.arange(0.9, 0.14, -0.05):
        contraction = np.sqrt(1 - bandwidth**2)
        distances = (
            squared_lengths[:, None] - 2 * contraction * products + contraction**2 * squared_lengths
        )
        np.fill_diagonal(distances, np.inf)
        log_densities = (
            logsumexp(-distances / (2 * bandwidth**2), axis=1)
            - np.log(user_count - 1)
            - dim * np.log(bandwidth)
        )
        if (gain := np.median(log_densities + squared_lengths / 2)) > best_gain:
            best_bandwidth = float(bandwidth)
            best_gain = gain
    return best_bandwidth
