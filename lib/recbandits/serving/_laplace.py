"""A user's posterior from their whole history at once, as a Gaussian around its mode."""

import numpy as np
from scipy.special import expit

from recbandits._kernels.hurdle import UserPosterior
from recbandits._typing import BoolArray, FloatArray

MAX_NEWTON_STEP_COUNT = 30


def approximate_posterior(
    take_up_rows: FloatArray,
    is_taken: BoolArray,
    rating_rows: FloatArray,
    rewards: FloatArray,
    *,
    noise_variance: float,
    mode: FloatArray | None = None,
) -> UserPosterior:
    """Return the Laplace approximation under the prior N(0, I), finding `mode` if it is not given.

    `take_up_rows` has a row for each trial, and `rating_rows` one for each of the `rewards`.
    """
    loadings = np.ascontiguousarray(take_up_rows[:, 1:])
    rating_loadings = rating_rows[:, 1:]
    linear_precision = (
        np.eye(loadings.shape[1]) + rating_loadings.T @ rating_loadings / noise_variance
    )
    linear_target = (rewards - rating_rows[:, 0]) @ rating_loadings / noise_variance
    z = np.zeros(loadings.shape[1]) if mode is None else mode.copy()
    for _ in range(MAX_NEWTON_STEP_COUNT):
        probabilities = expit(take_up_rows[:, 0] + loadings @ z)
        precision = linear_precision + loadings.T * (probabilities * (1 - probabilities)) @ loadings
        if mode is not None:
            break
        gradient = (is_taken - probabilities) @ loadings + linear_target - linear_precision @ z
        step = np.linalg.solve(precision, gradient)
        change = np.sqrt(np.square(loadings @ step).mean())  # in logits
        z += step / max(1, change)
        if np.abs(step).max() < 0.01:
            break
    return UserPosterior(np.zeros(1), z[None], np.linalg.inv(precision)[None])
