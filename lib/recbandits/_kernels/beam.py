"""Beam search for a sequence of catalogue items with a high total index."""

from typing import Any, NamedTuple

import numpy as np

from recbandits._kernels.jit import fix_signature, jit_strict, jit_strict_internal
from recbandits._kernels.scoring import (
    Scorer,
    cache_products,
    create_product_cache,
    measure_mean,
    score_window,
)
from recbandits._kernels.selection import compute_dot
from recbandits._kernels.spectrum import create_spectrum
from recbandits._typing import FloatArray, IntArray

JITTER = 1e-9  # the size of the noise that breaks ties, relative to the scores
CHILD_COUNT = 16  # items tried after each partial plan


class Beam(NamedTuple):
    """The partial plans of one length, a row each."""

    windows: IntArray  # (beam, m + 1), the last m items, then the item being tried
    totals: FloatArray  # the sum of the indices so far
    fingerprints: FloatArray  # a hash of the multiset of items, or 0 if items are not scarce


class Tree(NamedTuple):
    """Row t has each plan's item in round t, and its row in the beam of the round before."""

    items: IntArray  # (rounds, beam)
    parents: IntArray  # (rounds, beam)


class Children(NamedTuple):
    """The extensions of a beam by one item."""

    parents: IntArray
    items: IntArray
    totals: FloatArray
    priorities: FloatArray  # the total, plus an estimate of the next round's reward


@jit_strict
def _create_beam(width: int, m: int) -> Beam:
    return Beam(np.empty((width, m + 1), np.int64), np.zeros(width), np.zeros(width))


@jit_strict_internal
def _are_equal(x: Any, y: Any) -> bool:
    j = 0
    while j < len(x) and x[j] == y[j]:
        j += 1
    return j == len(x)


@jit_strict
def select_distinct(
    scores: FloatArray,
    tie_breaks: FloatArray,
    items: FloatArray,
    remaining_budget: IntArray,
    out: IntArray,
) -> int:
    """Fill `out` with the best available items, best first, and return their count.

    Items with equal vectors count once. `tie_breaks`, scaled down, are added to `scores` in place.
    """
    jitter = JITTER * np.sqrt(compute_dot(scores[::8], scores[::8]))
    for i in range(len(scores)):
        scores[i] += jitter * tie_breaks[i]
    count = 0
    threshold = -np.inf
    for i in range(len(scores)):
        if scores[i] > threshold and remaining_budget[i] > 0:
            position = min(count, len(out) - 1)
            for j in range(count):
                if abs(scores[out[j]] - scores[i]) <= 2 * jitter and _are_equal(
                    items[out[j]], items[i]
                ):
                    position = j if scores[i] > scores[out[j]] else -1
            count = max(count, position + 1)
            while position > 0 and scores[out[position - 1]] < scores[i]:
                out[position] = out[position - 1]
                position -= 1
            if position >= 0:
                out[position] = i
            threshold = scores[out[count - 1]] if count == len(out) else -np.inf
    return count


@jit_strict_internal
def _charge_budget(
    remaining_budget: IntArray, tree: Tree, length: int, node: int, amount: int
) -> None:
    """Subtract `amount` for each item of the plan of `length` items that ends at `node`."""
    for t in range(length - 1, -1, -1):
        remaining_budget[tree.items[t, node]] -= amount
        node = tree.parents[t, node]


@jit_strict
def _prune_children(
    children: Children,
    child_count: int,
    item_hashes: FloatArray,
    beam: Beam,
    next_beam: Beam,
    tree: Tree,
    t: int,
) -> int:
    """Fill `next_beam` and round `t` of `tree` with the best children, and return their count.

    Of children that have the same window and the same fingerprint, only the best is kept.
    """
    m = beam.windows.shape[1] - 1
    count = 0
    for _ in range(child_count):
        if count == len(next_beam.totals):
            break
        best = children.priorities[:child_count].argmax()
        children.priorities[best] = -np.inf
        parent = children.parents[best]
        item = children.items[best]
        beam.windows[parent, m] = item
        window = beam.windows[parent, 1:]
        fingerprint = beam.fingerprints[parent] + (item_hashes[item] if len(item_hashes) else 0.0)
        is_new = True
        for other in range(count):
            if abs(next_beam.fingerprints[other] - fingerprint) < 1e-9:
                is_new &= not _are_equal(next_beam.windows[other, :m], window)
        if is_new:
            for s in range(m):
                next_beam.windows[count, s] = window[s]
            next_beam.totals[count] = children.totals[best]
            next_beam.fingerprints[count] = fingerprint
            tree.items[t, count] = item
            tree.parents[t, count] = parent
            count += 1
    return count


@fix_signature
@jit_strict
def search_beam(
    scorer: Scorer,
    window: IntArray,
    remaining_budget: IntArray,
    rounds: int,
    width: int,
    tie_breaks: FloatArray,
) -> IntArray:
    """Return a plan of `rounds` items after `window`, or fewer if the budget runs out.

    Each of `width` partial plans tries its CHILD_COUNT best items. The children are ranked by their
    total plus |A mean| times the longest item, which is the most that the next round could pay.
    `tie_breaks` holds K + `rounds` numbers in (0, 1).
    """
    m = len(window)
    items = scorer.catalogue.items
    max_length = np.sqrt(scorer.catalogue.squared_lengths.max())
    squared_norm = compute_dot(scorer.ellipsoid.mean, scorer.ellipsoid.mean)
    can_run_out = False
    for budget in remaining_budget:
        can_run_out |= 0 < budget < rounds
    is_scarce = can_run_out and remaining_budget.sum() < 4 * rounds
    item_hashes = tie_breaks if is_scarce else tie_breaks[:0]

    spectrum = create_spectrum(scorer.parameters, items.shape[1])
    cache = create_product_cache(scorer, width)
    scores = np.empty(len(items))
    variances = np.empty(len(items))
    best_items = np.empty(CHILD_COUNT, np.int64)
    size = width * CHILD_COUNT
    children = Children(
        np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size), np.empty(size)
    )
    tree = Tree(np.empty((rounds, width), np.int64), np.empty((rounds, width), np.int64))
    beam = _create_beam(width, m)
    next_beam = _create_beam(width, m)
    for s in range(m):
        beam.windows[0, s] = window[s]
    node_count = np.int64(1)
    length = np.int64(0)
    while length < rounds:
        cache_products(scorer, beam.windows[:node_count], spectrum, cache)
        charged_length = length if can_run_out else 0
        child_count = np.int64(0)
        for node in range(node_count):
            score_window(scorer, beam.windows[node, :m], cache, spectrum, variances, scores)
            _charge_budget(remaining_budget, tree, charged_length, node, np.int64(1))
            count = select_distinct(
                scores, tie_breaks[length:], items, remaining_budget, best_items
            )
            _charge_budget(remaining_budget, tree, charged_length, node, np.int64(-1))
            for item in best_items[:count]:
                priority = total = beam.totals[node] + scores[item]
                if length + 1 < rounds:
                    beam.windows[node, m] = item
                    next_window = beam.windows[node, 1:]
                    norm = measure_mean(scorer, next_window, squared_norm, cache, spectrum)
                    priority += max_length * norm
                children.parents[child_count] = node
                children.items[child_count] = item
                children.totals[child_count] = total
                children.priorities[child_count] = priority
                child_count += 1
        if child_count == 0:
            break
        node_count = _prune_children(
            children, child_count, item_hashes, beam, next_beam, tree, length
        )
        beam, next_beam = next_beam, beam
        length += 1

    plan = np.empty(length, np.int64)
    node = 0
    for t in range(length - 1, -1, -1):
        plan[t] = tree.items[t, node]
        node = tree.parents[t, node]
    return plan
