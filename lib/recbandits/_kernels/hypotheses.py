"""One user's Gaussian posterior under each of several candidate memories."""

from typing import NamedTuple

import numpy as np

from recbandits._kernels.gaussian import condition_covariance
from recbandits._kernels.jit import fix_signature, jit_strict
from recbandits._kernels.selection import compute_dot
from recbandits._kernels.spectrum import MemoryParameters, compute_features
from recbandits._typing import FloatArray, IntArray


class MemoryStack(NamedTuple):
    """The fields of H `MemoryParameters`, as arrays."""

    windows: IntArray
    exponents: FloatArray
    bases: FloatArray


class PosteriorStack(NamedTuple):
    """H posteriors. Each has the log evidence -(log_det + squared_residuals) / 2 + a constant."""

    means: FloatArray  # (H, d)
    covariances: FloatArray  # (H, d, d)
    log_dets: FloatArray  # (H,)
    squared_residuals: FloatArray  # (H,), each in units of its predictive variance


@fix_signature
@jit_strict
def condition_hypotheses(
    memories: MemoryStack,
    posteriors: PosteriorStack,
    sequence: FloatArray,
    reward: float,
    noise_variance: float,
) -> FloatArray:
    """Condition each posterior on the reward for the last action of `sequence`.

    Return a direction for each, shape (H, d), by whose outer product its covariance fell.
    """
    directions = np.empty(posteriors.means.shape)
    for h, direction in enumerate(directions):
        parameters = MemoryParameters(memories.windows[h], memories.exponents[h], memories.bases[h])
        x = compute_features(parameters, sequence[-parameters.window - 1 :])[0]
        mean = posteriors.means[h]
        residual = reward - compute_dot(x, mean)
        variance = condition_covariance(
            mean, posteriors.covariances[h], x, residual, noise_variance, direction
        )
        posteriors.log_dets[h] += np.log(variance / noise_variance)
        posteriors.squared_residuals[h] += residual * residual / variance
        for k in range(len(direction)):
            direction[k] /= np.sqrt(variance)
    return directions
