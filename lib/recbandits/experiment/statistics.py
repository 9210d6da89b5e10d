"""Standard errors for clustered and for paired observations."""

import numpy as np
from numpy.typing import ArrayLike

from recbandits._typing import IntArray


def compute_clustered_error(totals: np.ndarray, sizes: IntArray) -> float:
    """Return the standard error of a mean, from each cluster's total and size. One gives NaN."""
    cluster_count = len(sizes)
    if cluster_count < 2:
        return np.nan
    residuals = totals - totals.sum() * sizes / sizes.sum()
    return float(np.sqrt(residuals @ residuals * cluster_count / (cluster_count - 1)) / sizes.sum())


def compute_standard_error(values: ArrayLike, clusters: ArrayLike | None = None) -> float:
    """Return the standard error of the mean. `clusters` labels dependent values alike, from 0."""
    values = np.ravel(values)
    labels = np.arange(len(values)) if clusters is None else np.ravel(clusters)
    return compute_clustered_error(np.bincount(labels, values), np.bincount(labels))


def estimate_ratio(
    numerators: ArrayLike, denominators: ArrayLike, clusters: ArrayLike | None = None
) -> tuple[float, float]:
    """Return the ratio of the means of paired observations, and its delta-method standard error.

    >>> estimate_ratio([1.0, 2.0], [2.0, 4.0])
    (0.5, 0.0)
    """
    numerators = np.asarray(numerators)
    denominators = np.asarray(denominators)
    scale = denominators.mean() or np.nan
    ratio = numerators.mean() / scale
    return float(ratio), compute_standard_error(
        (numerators - ratio * denominators) / scale, clusters
    )
