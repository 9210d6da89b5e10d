"""The index of every item of a catalogue after a window of items.

A window is an array of m items, oldest first, with NOTHING for a round that has not happened. If
the base is a number and m < d, then A = rest I + W' C W, where W has the window's vectors and C is
m x m. The scores then need only each window item's products with the catalogue. Those are cached,
because the windows of a search share their items, so a window costs K m^2 and not K m d.
"""

from typing import Any, NamedTuple

import numpy as np

from recbandits._kernels.jit import jit_strict, jit_strict_internal
from recbandits._kernels.selection import NOTHING, compute_dot
from recbandits._kernels.spectrum import (
    ConfidenceEllipsoid,
    MemoryParameters,
    Spectrum,
    create_spectrum,
    decompose_square,
    decompose_window,
)
from recbandits._typing import FloatArray, IntArray

WINDOW_CHUNK_SIZE = 32  # windows whose items are multiplied by the catalogue together
PRODUCT_CACHE_BYTES = 2**24


class Catalogue(NamedTuple):
    """Item vectors, in the layouts that scoring needs."""

    items: FloatArray  # (K, d)
    columns: FloatArray  # (d, K)
    squared_lengths: FloatArray  # (K,)


class Scorer(NamedTuple):
    """One user's confidence ellipsoid under one memory, projected onto a catalogue."""

    parameters: MemoryParameters
    ellipsoid: ConfidenceEllipsoid
    catalogue: Catalogue
    means: FloatArray  # (K,), a . mean
    variances: FloatArray  # (K,), a' P a for the covariance P


class ProductCache(NamedTuple):
    """For a cached item w, w . a and w' P a for every item a."""

    products: FloatArray  # (capacity, 2, K), or (capacity, 1, K) if the radius is 0
    row_of_item: IntArray  # (K,), or -1
    used_count: IntArray  # (1,)
    actions: FloatArray  # (m, d), a workspace


@jit_strict
def create_product_cache(scorer: Scorer, window_count: int) -> ProductCache:
    """Allocate a cache that holds at least the items of `window_count` windows."""
    item_count = len(scorer.means)
    min_capacity = scorer.parameters.window * window_count
    capacity = min(item_count, max(min_capacity, PRODUCT_CACHE_BYTES // (16 * item_count)))
    products = np.empty((capacity, 2 if scorer.ellipsoid.radius else 1, item_count))
    actions = np.empty((scorer.parameters.window, len(scorer.ellipsoid.mean)))
    return ProductCache(products, np.full(item_count, -1), np.zeros(1, np.int64), actions)


@jit_strict
def cache_products(
    scorer: Scorer, windows: IntArray, spectrum: Spectrum, cache: ProductCache
) -> None:
    """Cache the first m items of each row of `windows`, with one matrix product."""
    m, dim = spectrum.axes.shape
    if m == dim:
        return
    capacity, kind_count, item_count = cache.products.shape
    if capacity < item_count and cache.used_count[0] + m * len(windows) > capacity:
        cache.row_of_item[:] = -1
        cache.used_count[0] = 0
    start = cache.used_count[0]
    vectors = np.empty((m * len(windows), dim))
    count = 0
    for window in windows:
        for item in window[:m]:
            if item != NOTHING and cache.row_of_item[item] < 0:
                cache.row_of_item[item] = start + count
                for k in range(dim):
                    vectors[count, k] = scorer.catalogue.items[item, k]
                count += 1
    if count == 0:
        return
    directions = vectors[:count]
    if kind_count == 2:
        directions = np.empty((2 * count, dim))
        transformed = np.dot(vectors[:count], scorer.ellipsoid.covariance)
        for row in range(count):
            for k in range(dim):
                directions[2 * row, k] = vectors[row, k]
                directions[2 * row + 1, k] = transformed[row, k]
    out = cache.products[start : start + count].reshape(-1, item_count)
    np.dot(directions, scorer.catalogue.columns, out)
    cache.used_count[0] += count


@jit_strict_internal
def _decompose_items(
    scorer: Scorer, window: IntArray, cache: ProductCache, spectrum: Spectrum
) -> None:
    """Fill `spectrum` for a window. If r < d, all but the last item must be cached."""
    r, dim = spectrum.axes.shape
    if r == dim:
        for s, item in enumerate(window):
            for k in range(dim):
                cache.actions[s, k] = 0.0 if item == NOTHING else scorer.catalogue.items[item, k]
        decompose_window(scorer.parameters, cache.actions, np.int64(0), spectrum)
        return
    for i in range(r):
        for j in range(i + 1):
            if window[i] == NOTHING or window[j] == NOTHING:
                product = 0.0
            elif window[i] == window[j]:
                product = scorer.catalogue.squared_lengths[window[i]]
            else:
                product = cache.products[cache.row_of_item[window[j]], 0, window[i]]
            spectrum.square[i, j] = spectrum.square[j, i] = product
    decompose_square(scorer.parameters, spectrum)


@jit_strict_internal
def measure_mean(
    scorer: Scorer, window: IntArray, squared_norm: float, cache: ProductCache, spectrum: Spectrum
) -> float:
    """Return |A mean| after a window, given the `squared_norm` of the mean."""
    _decompose_items(scorer, window, cache, spectrum)
    r, dim = spectrum.axes.shape
    rest = spectrum.powers[r] ** 2
    total: Any = rest * squared_norm
    for j in range(r):
        along = 0.0
        if r == dim:
            for k in range(dim):
                along += spectrum.axes[j, k] * scorer.ellipsoid.mean[k]
        else:
            for s in range(r):
                if window[s] != NOTHING:
                    along += spectrum.eigenvectors[j, s] * scorer.means[window[s]]
            along *= spectrum.scales[j]
        total += (spectrum.powers[j] ** 2 - rest) * along * along
    return np.sqrt(max(total, 0.0))


@jit_strict
def _project_dense(
    scorer: Scorer, spectrum: Spectrum, means: FloatArray, variances: FloatArray
) -> None:
    """Fill in each item's mean and variance, by forming the d x d matrix A."""
    dim = len(spectrum.axes)
    mean, covariance, radius = scorer.ellipsoid
    columns = scorer.catalogue.columns
    A = np.zeros((dim, dim))
    AP = np.empty((dim, dim))
    for j in range(dim):
        for i in range(dim):
            for k in range(dim):
                A[i, k] += spectrum.powers[j] * spectrum.axes[j, i] * spectrum.axes[j, k]
    directions = np.zeros((dim + 1 if radius else 1, dim))  # A mean, then the rows of A P A
    for i in range(dim):
        directions[0, i] = compute_dot(A[i], mean)
    for i in range(dim if radius else 0):
        for k in range(dim):
            AP[i, k] = compute_dot(A[i], covariance[k])
        for k in range(dim):
            directions[i + 1, k] = compute_dot(AP[i], A[k])
    products = np.dot(directions, columns)
    for i in range(len(means)):
        means[i] = products[0, i]
        variances[i] = 0.0
    for k in range(dim if radius else 0):
        for i in range(len(variances)):
            variances[i] += products[k + 1, i] * columns[k, i]


@jit_strict
def _project_low_rank(
    scorer: Scorer,
    window: IntArray,
    cache: ProductCache,
    spectrum: Spectrum,
    means: FloatArray,
    variances: FloatArray,
) -> None:
    """Fill in each item's mean and variance. With g = W a and h = W P a, they are

    rest a . mean + (C W mean) . g,  and  rest^2 a' P a + 2 rest g' C h + g' (C W P W' C) g.
    """
    m = len(window)
    rest = spectrum.powers[m]
    C = np.zeros((m, m))
    for j in range(m):
        weight = (spectrum.powers[j] - rest) * spectrum.scales[j] ** 2
        for s in range(m):
            for t in range(m):
                C[s, t] += weight * spectrum.eigenvectors[j, s] * spectrum.eigenvectors[j, t]
    first = 0  # the rounds that have not happened come first
    while first < m and window[first] == NOTHING:
        first += 1
    for i in range(len(means)):
        means[i] = rest * scorer.means[i]
        variances[i] = rest * rest * scorer.variances[i]
    for s in range(first, m):
        g_s = cache.products[cache.row_of_item[window[s]], 0]
        weight = 0.0
        for t in range(first, m):
            weight += C[s, t] * scorer.means[window[t]]
        for i in range(len(means)):
            means[i] += weight * g_s[i]
        for t in range(first, m if scorer.ellipsoid.radius else 0):
            g_t = cache.products[cache.row_of_item[window[t]], 0]
            h_t = cache.products[cache.row_of_item[window[t]], 1]
            g_weight = 0.0
            for u in range(first, m):
                for v in range(first, m):
                    covariance = cache.products[cache.row_of_item[window[u]], 1, window[v]]
                    g_weight += C[s, u] * covariance * C[v, t]
            h_weight = 2 * rest * C[s, t]
            for i in range(len(variances)):
                variances[i] += g_s[i] * (g_weight * g_t[i] + h_weight * h_t[i])


@jit_strict_internal
def score_window(
    scorer: Scorer,
    window: IntArray,
    cache: ProductCache,
    spectrum: Spectrum,
    variances: FloatArray,
    out: FloatArray,
) -> None:
    """Fill `out` with every item's index after a cached window. `variances` is a workspace."""
    _decompose_items(scorer, window, cache, spectrum)
    if spectrum.axes.shape[0] == spectrum.axes.shape[1]:
        _project_dense(scorer, spectrum, out, variances)
    else:
        _project_low_rank(scorer, window, cache, spectrum, out, variances)
    radius = scorer.ellipsoid.radius
    for i in range(len(out) if radius else 0):
        out[i] += radius * np.sqrt(max(variances[i], 0.0))


@jit_strict
def score_windows(scorer: Scorer, windows: IntArray) -> FloatArray:
    """Return every item's index after each window, shape (windows, K)."""
    item_count, dim = scorer.catalogue.items.shape
    spectrum = create_spectrum(scorer.parameters, dim)
    cache = create_product_cache(scorer, min(len(windows), WINDOW_CHUNK_SIZE))
    variances = np.empty(item_count)
    out = np.empty((len(windows), item_count))
    for w in range(len(windows)):
        if w % WINDOW_CHUNK_SIZE == 0:
            cache_products(scorer, windows[w : w + WINDOW_CHUNK_SIZE], spectrum, cache)
        score_window(scorer, windows[w], cache, spectrum, variances, out[w])
    return out
