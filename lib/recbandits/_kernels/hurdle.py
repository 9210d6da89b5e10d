"""One user's posterior under the hurdle model, and their best items.

With x = (1, z), a user takes up item i with probability sigmoid(rows[i, TAKE_UP] . x), and then
rates it rows[i, RATING] . x plus noise. The posterior of z is a mixture of Gaussians.
"""

import heapq
from typing import NamedTuple

import numpy as np

from recbandits._kernels.gaussian import compute_variance
from recbandits._kernels.jit import (
    fix_signature,
    jit_allocating,
    jit_cached,
    jit_inline,
    jit_internal,
)
from recbandits._kernels.selection import compute_dot
from recbandits._typing import BoolArray, FloatArray, IntArray

TAKE_UP = 0
RATING = 1
BOUND_BLOCK_SIZE = 64  # items that share one upper bound
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


class UserPosterior(NamedTuple):
    """A mixture with J components in d dimensions."""

    log_weights: FloatArray  # (J,), up to a constant
    means: FloatArray  # (J, d)
    covariances: FloatArray  # (J, d, d)


class Activity(NamedTuple):
    """For each component, log(expected number of items taken up) as a quadratic function of z."""

    centres: FloatArray  # (J, d)
    values: FloatArray  # (J,)
    gradients: FloatArray  # (J, d)
    hessians: FloatArray  # (J, d, d)


class Observations(NamedTuple):
    """What a user did with n items."""

    rows: FloatArray  # (n, 2, 1 + d)
    rewards: FloatArray  # (n,), NaN if the item was not taken up
    noise_variances: FloatArray  # (n,), infinite if there is no rating to learn from
    is_volunteered: BoolArray  # (n,)


class ItemIndex(NamedTuple):
    """The items to search, in order, with what the search needs of every item."""

    order: IntArray
    block_bounds: FloatArray  # (blocks, 2), the largest intercept and loading norm; may be empty
    rows: FloatArray  # (K, 2, 1 + d)
    squared_norms: FloatArray  # (K,), of the take-up loadings
    slots: IntArray  # (K,), a new item's index in `covariances`, or -1
    covariances: FloatArray  # (new items, 2, 1 + d, 1 + d)


class Objective(NamedTuple):
    """The chance of a reward above `boundary`, or if not `is_like` the expected reward."""

    is_like: bool
    boundary: float  # -inf if every take-up is a like
    noise_variance: float
    exploration: float  # a new item's bonus, in standard deviations


@jit_inline
def _compute_sigmoid(logit: float) -> float:
    return 1 / (1 + np.exp(-logit))


@jit_inline
def _shift_gaussian(
    mean: FloatArray, covariance: FloatArray, direction: FloatArray, step: float, shrinkage: float
) -> None:
    for i in range(len(mean)):
        mean[i] += step * direction[i]
        scaled = shrinkage * direction[i]
        for j in range(len(mean)):
            covariance[i, j] -= scaled * direction[j]


@jit_internal
def _condition_take_up(
    mean: FloatArray, covariance: FloatArray, row: FloatArray, sign: float, direction: FloatArray
) -> float:
    """Match the logit's moments after a yes (+1) or a no (-1). Return the log evidence."""
    variance = max(compute_variance(covariance, row[1:], direction), 1e-12)
    logit = row[0] + compute_dot(row[1:], mean)
    sd = np.sqrt(variance)
    evidence = 1e-300
    first_moment = 0.0
    second_moment = 0.0
    for k in range(len(NODES)):
        weight = NODE_WEIGHTS[k] * _compute_sigmoid(sign * (logit + sd * NODES[k]))
        evidence += weight
        first_moment += weight * NODES[k]
        second_moment += weight * NODES[k] ** 2
    shift = first_moment / evidence
    reduction = min(max(1 - second_moment / evidence + shift**2, 0.0), 0.99)
    _shift_gaussian(mean, covariance, direction, shift / sd, reduction / variance)
    return np.log(evidence)


@jit_internal
def _divide_by_activity(
    mean: FloatArray, covariance: FloatArray, activity: Activity, j: int, workspace: FloatArray
) -> float:
    """Take one linearised step for the factor 1 / activity(z), and return its logarithm.

    That a user names an item says which items they take up, and not how many.
    """
    offset = workspace[0]
    gradient = workspace[1]
    for i in range(len(mean)):
        offset[i] = mean[i] - activity.centres[j, i]
    curvature = compute_variance(activity.hessians[j], offset, gradient)
    value = activity.values[j] + compute_dot(activity.gradients[j], offset) + curvature / 2
    for i in range(len(mean)):
        gradient[i] += activity.gradients[j, i]
    for i in range(len(mean)):
        mean[i] -= compute_dot(covariance[i], gradient)
    return -value


@fix_signature
@jit_cached
def condition_user(
    posterior: UserPosterior, activity: Activity, observations: Observations, workspace: FloatArray
) -> None:
    """Update `posterior` in place by assumed density filtering. `workspace` has shape (2, d)."""
    direction = workspace[0]
    for j in range(len(posterior.means)):
        mean = posterior.means[j]
        covariance = posterior.covariances[j]
        log_weight = posterior.log_weights[j]
        for n in range(len(observations.rewards)):
            reward = observations.rewards[n]
            sign = -1.0 if np.isnan(reward) else 1.0
            row = observations.rows[n, TAKE_UP]
            log_weight += _condition_take_up(mean, covariance, row, sign, direction)
            if sign > 0 and observations.is_volunteered[n] and len(activity.values):
                log_weight += _divide_by_activity(mean, covariance, activity, j, workspace)
            if sign > 0 and observations.noise_variances[n] < np.inf:
                row = observations.rows[n, RATING]
                residual = reward - row[0] - compute_dot(row[1:], mean)
                variance = compute_variance(covariance, row[1:], direction)
                variance += observations.noise_variances[n]
                _shift_gaussian(mean, covariance, direction, residual / variance, 1 / variance)
                log_weight -= (residual**2 / variance + np.log(variance)) / 2
        posterior.log_weights[j] = log_weight


@jit_allocating
def collapse_mixture(posterior: UserPosterior) -> tuple[FloatArray, FloatArray]:
    """Return the mixture's x = (1, mean of z), and the covariance of z."""
    component_count, dim = posterior.means.shape
    weights = np.exp(posterior.log_weights - posterior.log_weights.max())
    weights /= weights.sum()
    x = np.zeros(dim + 1)
    x[0] = 1.0
    covariance = np.zeros((dim, dim))
    for j in range(component_count):
        for i in range(dim):
            x[i + 1] += weights[j] * posterior.means[j, i]
    for j in range(component_count):
        for i in range(dim):
            offset = posterior.means[j, i] - x[i + 1]
            for k in range(dim):
                between = offset * (posterior.means[j, k] - x[k + 1])
                covariance[i, k] += weights[j] * (posterior.covariances[j, i, k] + between)
    return x, covariance


@jit_inline
def _can_reach(logit: float, max_variance: float, min_logit: float) -> bool:
    """Test whether the logit, shrunk by any variance up to `max_variance`, reaches `min_logit`."""
    if logit >= 0 or min_logit >= 0:
        return logit >= min_logit
    return logit * logit <= min_logit * min_logit * (1 + np.pi / 8 * max_variance)


@jit_internal
def _score_item(
    index: ItemIndex,
    item: int,
    x: FloatArray,
    covariance: FloatArray,
    objective: Objective,
    workspace: FloatArray,
) -> float:
    rows = index.rows[item]
    slot = index.slots[item]
    reward = compute_dot(rows[RATING], x)
    logit = compute_dot(rows[TAKE_UP], x)
    if slot >= 0:
        for head in range(2):
            variance = compute_variance(index.covariances[slot, head], x, workspace)
            bonus = objective.exploration * np.sqrt(variance)
            reward += bonus * (head == RATING)
            logit += bonus * (head == TAKE_UP)
    if not objective.is_like and objective.noise_variance < np.inf:
        return reward
    variance = compute_variance(covariance, rows[TAKE_UP, 1:], workspace)
    chance = _compute_sigmoid(logit / np.sqrt(1 + np.pi / 8 * variance))
    if objective.boundary > -np.inf:
        variance = objective.noise_variance + compute_variance(
            covariance, rows[RATING, 1:], workspace
        )
        chance *= _compute_sigmoid(1.7 * (reward - objective.boundary) / np.sqrt(variance))
    return chance


@fix_signature
@jit_allocating
def shortlist_items(
    posterior: UserPosterior,
    index: ItemIndex,
    objective: Objective,
    is_excluded: BoolArray,
    count: int,
    items: IntArray,
    scores: FloatArray,
) -> int:
    """Fill `items` and `scores` with a list that holds the best `count`, and return its length.

    A chance of a like is at most the chance of a take-up, so bounds on that skip most items.
    """
    x, covariance = collapse_mixture(posterior)
    squared = covariance @ covariance
    fourth_power = (squared @ squared).ravel()
    max_eigenvalue = compute_dot(fourth_power, fourth_power) ** 0.125  # an upper bound
    norm = np.sqrt(compute_dot(x[1:], x[1:]))
    is_chance = objective.is_like or objective.noise_variance == np.inf
    workspace = np.empty(len(x))
    best_scores = [-np.inf] * count  # a min-heap
    min_logit = -np.inf
    length = 0
    for start in range(0, len(index.order), BOUND_BLOCK_SIZE):
        if len(index.block_bounds):
            max_intercept = index.block_bounds[start // BOUND_BLOCK_SIZE, 0]
            max_norm = index.block_bounds[start // BOUND_BLOCK_SIZE, 1]
            if not _can_reach(
                max_intercept + max_norm * norm, max_eigenvalue * max_norm**2, min_logit
            ):
                continue
        for position in range(start, min(start + BOUND_BLOCK_SIZE, len(index.order))):
            item = np.uint64(index.order[position])
            if is_excluded[item]:
                continue
            if is_chance and index.slots[item] < 0:
                logit = 0.0
                for i in range(len(x)):
                    logit += index.rows[item, TAKE_UP, i] * x[i]
                if not _can_reach(logit, max_eigenvalue * index.squared_norms[item], min_logit):
                    continue
            score = _score_item(index, np.int64(item), x, covariance, objective, workspace)
            if score > best_scores[0]:
                items[length] = item
                scores[length] = score
                length += 1
                heapq.heapreplace(best_scores, score)
                if is_chance and best_scores[0] > 0:
                    min_logit = np.log(best_scores[0] / (1 - best_scores[0]))
    return length
