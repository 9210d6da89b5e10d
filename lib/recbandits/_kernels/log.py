"""The interaction log: observations in order of arrival, with a linked list for each user."""

from typing import Any, NamedTuple

import numpy as np

from recbandits._kernels.jit import fix_signature, jit_cached, jit_inline
from recbandits._typing import BoolArray, FloatArray, IntArray


class Log(NamedTuple):
    """Entry n is the nth observation."""

    items: IntArray  # (entries,)
    rewards: FloatArray  # (entries,)
    next_entries: IntArray  # (entries,), the same user's next entry
    first_entries: IntArray  # (users,)
    last_entries: IntArray  # (users,)
    rounds: IntArray  # (users,), the number of entries
    size: IntArray  # (1,), updated with the entries so that no interrupt can come between them
    is_in_batch: BoolArray  # (users,), a workspace that is all false between calls


@jit_cached
def find_out_of_range(values: IntArray, stop: int) -> int:
    """Return the index of the first value outside range(stop), or -1."""
    for b in range(len(values)):
        if not 0 <= values[b] < stop:
            return b
    return -1


@jit_cached
def find_invalid_user(users: IntArray, is_in_batch: BoolArray) -> int:
    """Return the index of the first unknown or repeated user, or -1."""
    invalid_index = find_out_of_range(users, len(is_in_batch))
    if invalid_index < 0:
        for b in range(len(users)):
            if is_in_batch[users[b]] and invalid_index < 0:
                invalid_index = b
            is_in_batch[users[b]] = True
        for b in range(len(users)):
            is_in_batch[users[b]] = False
    return invalid_index


@jit_inline
def _link_entries(log: Log, users: IntArray, items: IntArray, rewards: FloatArray) -> None:
    for b in range(len(users)):
        user = users[b]
        entry = log.size[0] + b
        log.items[entry] = items[b]
        log.rewards[entry] = rewards[b]
        if log.rounds[user] == 0:
            log.first_entries[user] = entry
        else:
            log.next_entries[log.last_entries[user]] = entry
        log.last_entries[user] = entry
        log.rounds[user] += 1
    log.size[0] += len(users)


@fix_signature
@jit_cached
def append_batch(
    log: Log,
    users: IntArray,
    items: IntArray,
    rewards: FloatArray,
    item_count: int,
    is_binary: bool,
) -> bool:
    """Append a batch of distinct users if all of it is valid, and return whether it was."""
    if not len(users) == len(items) == len(rewards):
        return False
    if find_invalid_user(users, log.is_in_batch) >= 0 or find_out_of_range(items, item_count) >= 0:
        return False
    for b in range(len(rewards)):
        if not (rewards[b] == 0 or rewards[b] == 1 if is_binary else abs(rewards[b]) < np.inf):
            return False
    _link_entries(log, users, items, rewards)
    return True


@jit_cached
def extend_log(log: Log, users: IntArray, items: IntArray, rewards: FloatArray) -> None:
    """Append valid observations, in which users may repeat."""
    _link_entries(log, users, items, rewards)


@jit_inline
def get_next_entry(log: Log, cursor: Any) -> int:
    """Return the entry that follows a cursor: a record with a user, rounds and an entry."""
    return log.next_entries[cursor.entry] if cursor.rounds else log.first_entries[cursor.user]


@jit_cached
def list_entries(log: Log, users: IntArray, out: IntArray) -> None:
    """Fill `out` with the entries of `users`, concatenated."""
    count = 0
    for user in users:
        entry = log.first_entries[user]
        for _ in range(log.rounds[user]):
            out[count] = entry
            entry = log.next_entries[entry]
            count += 1
