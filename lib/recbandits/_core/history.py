"""Everything that each user was shown, and what it paid. This is a policy's whole state."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recbandits._arrays import split_rows
from recbandits._core.task import Task
from recbandits._kernels.log import (
    Log,
    append_batch,
    extend_log,
    find_invalid_user,
    find_out_of_range,
    list_entries,
)
from recbandits._typing import FloatArray, IntArray
from recbandits._validation import validate_array, validate_finite_array, validate_indices

INITIAL_CAPACITY = 64


class History:
    """An append-only log of observations. A refused batch leaves it unchanged."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.log = Log(
            items=np.zeros(INITIAL_CAPACITY, np.int64),
            rewards=np.zeros(INITIAL_CAPACITY),
            next_entries=np.zeros(INITIAL_CAPACITY, np.int64),
            first_entries=np.zeros(task.n_users, np.int64),
            last_entries=np.zeros(task.n_users, np.int64),
            rounds=np.zeros(task.n_users, np.int64),
            size=np.zeros(1, np.int64),
            is_in_batch=np.zeros(task.n_users, np.bool_),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copy the log, which joblib passes to a worker as read-only memory maps."""
        self.task = state["task"]
        self.log = Log._make(np.array(column) for column in state["log"])

    @property
    def size(self) -> int:
        """The number of observations."""
        return self.log.size.item()

    @property
    def items(self) -> IntArray:
        """The item of every observation so far."""
        return self.log.items[: self.size]

    @property
    def rewards(self) -> FloatArray:
        """The reward of every observation so far."""
        return self.log.rewards[: self.size]

    @property
    def rounds(self) -> IntArray:
        """The number of observations of each user."""
        return self.log.rounds

    def sort_by_user(self) -> tuple[IntArray, IntArray, FloatArray]:
        """Return the users, items and rewards of the whole log, sorted by user and then by time."""
        users = np.arange(self.task.n_users)
        entries = self._list_entries(users)
        return users.repeat(self.rounds), self.log.items[entries], self.log.rewards[entries]

    def group_by_length(
        self, users: IntArray, max_observation_count: int
    ) -> Iterator[tuple[IntArray, IntArray, FloatArray]]:
        """Yield groups of users whose histories have one length t, with their items and rewards.

        Those have shape (users, t), and at most `max_observation_count` entries if t allows.
        """
        rounds = self.rounds[users]
        for length in np.unique(rounds[rounds > 0]):
            for group in split_rows(users[rounds == length], max_observation_count // length):
                entries = self._list_entries(group).reshape(-1, length)
                yield group, self.log.items[entries], self.log.rewards[entries]

    def validate_users(self, users: ArrayLike) -> IntArray:
        """Return `users` as an array, if they are known and distinct."""
        users = validate_indices("users", users)
        invalid_index = find_invalid_user(users, self.log.is_in_batch)
        if invalid_index < 0:
            return users
        user = users[invalid_index]
        if 0 <= user < self.task.n_users:
            raise ValueError(f"user {user} is repeated: a batch holds distinct users")
        raise ValueError(f"user {user} is outside range({self.task.n_users})")

    def validate_batch(
        self, users: ArrayLike, shown: ArrayLike, rewards: ArrayLike
    ) -> tuple[IntArray, Any, FloatArray]:
        """Return a batch as arrays, or raise an error that names its fault. Nothing is recorded."""
        users = self.validate_users(users)
        actions = self.task.as_shown(shown, users)
        rewards = validate_finite_array("rewards", rewards, ndim=1)
        if len(rewards) != len(users):
            raise ValueError(f"got {len(users)} users but {len(rewards)} rewards")
        if self.task.rewards == "bernoulli":
            invalid_rewards = rewards[(rewards != 0) & (rewards != 1)]
            if len(invalid_rewards):
                raise ValueError(f"Bernoulli rewards must be 0 or 1, not {invalid_rewards[0]}")
        return users, actions, rewards

    def append(
        self, users: ArrayLike, shown: ArrayLike, rewards: ArrayLike
    ) -> tuple[IntArray, IntArray, FloatArray]:
        """Record one observation for each user of a batch, and return the batch as arrays."""
        users = validate_indices("users", users)
        shown = validate_indices("shown", shown)
        rewards = validate_array("rewards", rewards, ndim=1)
        size = self.log.size.item() + len(users)
        if size > len(self.log.items):
            self._resize(2 * size)
        is_binary = self.task.rewards == "bernoulli"
        if not append_batch(self.log, users, shown, rewards, self.task.n_items, is_binary):
            self.validate_batch(users, shown, rewards)  # slower, but it names the fault
        return users, shown, rewards

    def extend(self, users: IntArray, shown: IntArray, rewards: FloatArray) -> None:
        """Record a whole earlier log, in which users may repeat."""
        users = validate_indices("users", users)
        rewards = validate_finite_array("rewards", rewards, ndim=1)
        if len(rewards) != len(users) or find_out_of_range(users, self.task.n_users) >= 0:
            raise ValueError(f"each reward needs one user from range({self.task.n_users})")
        shown = self.task.as_shown(shown, users)
        self._resize(self.size + len(users) * 9 // 8)
        extend_log(self.log, users, shown, rewards)

    def _list_entries(self, users: IntArray) -> IntArray:
        entries = np.empty(self.rounds[users].sum(), np.int64)
        list_entries(self.log, users, entries)
        return entries

    def _resize(self, capacity: int) -> None:
        self.log = self.log._replace(
            items=np.resize(self.log.items, capacity),
            rewards=np.resize(self.log.rewards, capacity),
            next_entries=np.resize(self.log.next_entries, capacity),
        )
