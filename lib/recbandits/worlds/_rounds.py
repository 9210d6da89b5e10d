"""Worlds whose best item changes from round to round: by what is on offer, or by what it pays."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from recbandits._core.task import Task
from recbandits._kernels.selection import NOTHING
from recbandits._typing import FloatArray, IntArray
from recbandits._validation import validate_finite_array
from recbandits.worlds.arrivals import group_by_user

CELL_CHUNK_SIZE = 2**20  # expected rewards that are held at once

type RewardFunction = Callable[
    [IntArray, IntArray], FloatArray
]  # users and rounds to rewards, shape (B, K)


def split_into_chunks(arrival_count: int, width: int) -> Iterator[slice]:
    """Yield slices of the arrivals that are small enough to hold `width` numbers for each."""
    step = max(1, CELL_CHUNK_SIZE // width)
    return (slice(start, start + step) for start in range(0, arrival_count, step))


def advance_rounds(round_counts: Any, users: IntArray) -> IntArray:
    """Return the round of each arrival in `users`, and add them to each user's `round_counts`."""
    order, _, repeats = group_by_user(users)
    rounds = round_counts[users]
    rounds[order] += repeats
    np.add.at(round_counts, users, 1)
    return rounds


def evaluate_rewards(
    compute: RewardFunction, task: Task, users: IntArray, rounds: IntArray
) -> FloatArray:
    """Return what a subclass's `compute_expected_rewards` does, if it is finite and fits."""
    rewards = validate_finite_array(
        "the result of compute_expected_rewards", compute(users, rounds), 2
    )
    if rewards.shape != (len(users), task.n_items):
        raise ValueError(
            f"compute_expected_rewards must return shape {(len(users), task.n_items)}, "
            f"not {rewards.shape}"
        )
    return rewards


def mark_eligible(task: Task, users: IntArray, items: IntArray) -> np.ndarray:
    """Return which of each user's row of `items` are real, and allowed by their budget."""
    pair_users = np.broadcast_to(users[:, None], items.shape)
    allowed = task.budget.get_max_counts(pair_users.ravel(), items.clip(0).ravel())
    return (items != NOTHING) & (allowed.reshape(items.shape) > 0)
