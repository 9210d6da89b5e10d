"""Finding out whether a few of the items' features matter far more than the rest."""

import numpy as np
from scipy.special import logsumexp, softmax

from recbandits._typing import FloatArray

RELEVANT_COUNTS = np.array([4, 16])  # features that may stand out
RELEVANT_VARIANCE_SHARES = np.array([0.5, 0.75, 0.9])  # of the users' variance
SPARSITY_PENALTY_NATS = 12.0  # nats against there being such features
MEDIAN_SQUARE = 0.455  # of a standard normal


def compute_relevance(
    precisions: FloatArray, gradients: FloatArray, variances: FloatArray
) -> FloatArray:
    """Return a factor for each feature's prior variance, with mean 1.

    With the other features integrated out, the data's log likelihood for entry w of (m, W) is
    gradient * w - precision * w^2 / 2. Both have shape (d, columns), and `variances` (columns,).
    We average over "all features are alike" and "a few have most of the variance", by evidence.
    """
    feature_shares, variance_shares = (
        grid.reshape(-1, 1)
        for grid in np.meshgrid(
            (RELEVANT_COUNTS / len(gradients)).clip(max=0.5), RELEVANT_VARIANCE_SHARES
        )
    )

    # These likelihoods are approximate. A typical feature's squared z-score shows by how much.
    squares = gradients**2 / (precisions * (1 + precisions * variances)).clip(1e-300)
    gradients = gradients / np.sqrt(np.clip(np.median(squares, axis=0) / MEDIAN_SQUARE, 1, None))

    def compute_log_evidence(factors: FloatArray) -> FloatArray:
        priors = factors[..., None] * variances
        variance_ratios = 1 + priors * precisions
        return (priors * gradients**2 / variance_ratios - np.log(variance_ratios)).sum(axis=-1) / 2

    low_factors = 1 - variance_shares
    high_factors = 1 - variance_shares + variance_shares / feature_shares
    log_joints = np.array(
        [
            np.log1p(-feature_shares) + compute_log_evidence(low_factors),
            np.log(feature_shares) + compute_log_evidence(high_factors),
        ]
    )
    totals = (
        logsumexp(log_joints, axis=0).sum(axis=1)
        - SPARSITY_PENALTY_NATS
        - np.log(len(feature_shares))
    )
    uniform_weight, *weights = softmax(np.r_[compute_log_evidence(np.ones(1)).sum(), totals])
    factors = uniform_weight + weights @ (
        low_factors + (high_factors - low_factors) * softmax(log_joints, axis=0)[1]
    )
    # The log holds our own picks, so a feature that we rule out could never prove us wrong.
    return (1 + factors / factors.mean()) / 2
