"""Planning over a catalogue of any size, by beam search."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from recbandits._arrays import split_rows
from recbandits._kernels.beam import CHILD_COUNT, JITTER, search_beam, select_distinct
from recbandits._kernels.scoring import Catalogue, Scorer, score_windows
from recbandits._kernels.selection import NOTHING
from recbandits._kernels.spectrum import ConfidenceEllipsoid, MemoryParameters, compute_features
from recbandits._typing import FloatArray, IntArray

CONSTANT_PLAN_COUNT = 4  # items tried as the only one for the whole plan
MIN_POOL_SIZE = 32  # items taken for the current window, and for the empty one
SCAN_CHUNK_SIZE = 8  # windows whose scores for the whole catalogue are held at once


def build_catalogue(items: FloatArray) -> Catalogue:
    """Return the items in the layouts that the kernels read."""
    return Catalogue(items.copy(), items.T.copy(), np.einsum("ij,ij->i", items, items))


def compute_variances(vectors: FloatArray, covariance: FloatArray) -> FloatArray:
    """Return a' covariance a for each row a of `vectors`."""
    if np.count_nonzero(covariance) == np.count_nonzero(covariance.diagonal()):
        return np.square(vectors) @ covariance.diagonal()
    return np.einsum("ij,ij->i", vectors @ covariance, vectors)


def build_scorer(
    parameters: MemoryParameters,
    ellipsoid: ConfidenceEllipsoid,
    catalogue: Catalogue,
    variances: FloatArray | None = None,
) -> Scorer:
    """Project an ellipsoid onto a catalogue. Pass the items' `variances` if they are known."""
    ellipsoid = ConfidenceEllipsoid(
        np.ascontiguousarray(ellipsoid.mean),
        np.ascontiguousarray(ellipsoid.covariance),
        float(ellipsoid.radius),
    )
    if not ellipsoid.radius:
        variances = np.zeros(len(catalogue.items))
    elif variances is None:
        variances = compute_variances(catalogue.items, ellipsoid.covariance)
    return Scorer(parameters, ellipsoid, catalogue, ellipsoid.mean @ catalogue.columns, variances)


def search_plan(
    scorer: Scorer,
    rng: np.random.Generator,
    *,
    rounds: int,
    remaining_budget: ArrayLike,
    width: int,
    past: Sequence[int] = (),
    extension_length: int = 0,
) -> IntArray:
    """Return up to `rounds` items of high total index, to follow the items in `past`.

    A beam cannot see past a dip, so its plan must also beat some periodic ones: a cycle of the last
    few items of `past`, or one item that would be among the best without memory. All are compared
    over `extension_length` more rounds, in which each repeats its own ending.
    """
    m = scorer.parameters.window
    budget = np.array(remaining_budget, np.int64)
    window = _get_window(past, m)
    tie_breaks = rng.uniform(size=len(budget) + rounds)
    plan = search_beam(scorer, window, budget, int(rounds), int(width), tie_breaks)
    # One round is searched exactly, unless it is to be extended.
    if m == 0 or len(plan) < rounds or rounds + extension_length == 1 or budget.max() < 2:
        return plan
    indices = scorer.means + scorer.ellipsoid.radius * np.sqrt(scorer.variances.clip(0))
    indices += JITTER * abs(indices).max() * tie_breaks[: len(budget)]
    best_items = np.argsort(np.where(budget >= rounds, -indices, np.inf))[:CONSTANT_PLAN_COUNT]
    cycles = [past[-period:] for period in range(1, min(len(past), _get_max_period(m)) + 1)]
    plans = [plan, *(np.resize(cycle, rounds) for cycle in [*cycles, *best_items])]
    plans = [plan for plan in plans if (np.bincount(plan, minlength=len(budget)) <= budget).all()]
    sequences = [
        np.concatenate([window, plan, np.resize(plan[-m - 1 :], extension_length)])
        for plan in plans
    ]
    totals = _sum_indices(scorer, np.array(sequences))
    return plans[np.argmax(totals >= totals.max() - JITTER * abs(totals).max())]


def search_plan_in_pool(
    scorer: Scorer,
    rng: np.random.Generator,
    *,
    rounds: int,
    remaining_budget: ArrayLike,
    past: Sequence[int],
    **options: int,
) -> IntArray:
    """Approximate `search_plan` on a large catalogue, by searching a pool of items.

    The pool starts with the recent items, and the best for the current window and for the empty
    one. Each window on its best plan then adds its own best items, and the search is repeated.
    """
    m = scorer.parameters.window
    budget = np.array(remaining_budget, np.int64)
    recent_items = np.array(past[-_get_max_period(m) :], np.int64)
    tie_breaks = rng.uniform(size=len(budget))

    def extend_pool(pool: IntArray, windows: IntArray, size: int) -> IntArray:
        parts = [pool]
        for chunk in split_rows(windows, SCAN_CHUNK_SIZE):
            for scores in score_windows(scorer, chunk):
                best = np.empty(size, np.int64)
                count = select_distinct(scores, tie_breaks, scorer.catalogue.items, budget, best)
                parts.append(best[:count])
        return np.unique(np.concatenate(parts))

    def search_pool(pool: IntArray) -> IntArray:
        pool_scorer = scorer._replace(
            catalogue=build_catalogue(scorer.catalogue.items[pool]),
            means=scorer.means[pool],
            variances=scorer.variances[pool],
        )
        pool_past = np.searchsorted(pool, recent_items).tolist()
        return pool[
            search_plan(
                pool_scorer,
                rng,
                rounds=rounds,
                remaining_budget=budget[pool],
                past=pool_past,
                **options,
            )
        ]

    window = _get_window(past, m)
    first_windows = np.unique([window, _get_window((), m)], axis=0) if m else window[None]
    pool = extend_pool(recent_items, first_windows, max(MIN_POOL_SIZE, 2 * rounds))
    if np.minimum(budget[pool], rounds).sum() < rounds:  # few distinct vectors, or little budget
        return search_plan(
            scorer, rng, rounds=rounds, remaining_budget=budget, past=past, **options
        )
    plan = search_pool(pool)
    if m == 0 or rounds == 1:
        return plan
    later_windows = np.lib.stride_tricks.sliding_window_view(np.r_[window, plan][1:-1], m)
    return search_pool(extend_pool(pool, np.unique(later_windows, axis=0), CHILD_COUNT))


def _get_max_period(m: int) -> int:
    return 4 * m + 4


def _get_window(past: Sequence[int], m: int) -> IntArray:
    recent_items = past[max(len(past) - m, 0) :]
    return np.array([*[NOTHING] * (m - len(recent_items)), *recent_items], np.int64)


def _sum_indices(scorer: Scorer, sequences: IntArray) -> FloatArray:
    """Return the total index of each row of items, after its first m, which are a window."""
    mean, covariance, radius = scorer.ellipsoid
    m = scorer.parameters.window
    items = sequences.ravel()
    features = compute_features(
        scorer.parameters, scorer.catalogue.items[items] * (items != NOTHING)[:, None]
    )
    indices = features @ mean
    if radius:
        indices += radius * np.sqrt(compute_variances(features, covariance).clip(0))
    return np.r_[np.zeros(m), indices].reshape(sequences.shape)[:, m:].sum(axis=1)
