"""Every rating and offer of a recommender, by index."""

import math
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recbandits._typing import CountArray, FloatArray, IntArray

# Where an entry came from.
FITTED = 0  # the table that was given to `fit`
OFFERED = 1  # `recommend`; its rating is NaN until `observe` gives one
VOLUNTEERED = 2  # `observe`, for an item that was not on offer
MOVED = 3  # an offer that was answered after a refit, and is now among the recent entries


class Entries(NamedTuple):
    """Columns of equal length."""

    users: CountArray
    items: CountArray
    ratings: FloatArray
    sources: NDArray[np.int8]

    @classmethod
    def from_columns(
        cls, users: ArrayLike, items: ArrayLike, ratings: ArrayLike, sources: ArrayLike
    ) -> Entries:
        """Copy the columns, of which `users` and `sources` may be single values."""
        length = np.size(items)
        return cls(
            users=np.broadcast_to(users, length).astype(np.int32),
            items=np.array(items, np.int32),
            ratings=np.array(ratings, np.float64),
            sources=np.broadcast_to(sources, length).astype(np.int8),
        )

    def select(self, index: Any) -> Entries:
        """Return the entries at a mask, a slice or some indices."""
        return Entries._make(column[index] for column in self)

    def sort_by_user(self) -> Entries:
        """Return the entries by user, each in their own order."""
        return self.select(np.argsort(self.users, kind="stable"))


NO_ENTRIES = Entries.from_columns(0, [], [], FITTED)


def concatenate_entries(parts: Sequence[Entries]) -> Entries:
    """Join entries end to end."""
    return Entries._make(map(np.concatenate, zip(*parts, strict=True)))


class UserLog:
    """One user's entries: those that the last fit saw, and the recent ones since."""

    def __init__(self, user: int, fitted: Entries) -> None:
        self.user = user
        self.fitted = fitted
        self.items = array("q")
        self.ratings = array("d")
        self.sources = array("b")
        self.volunteered_count = 0
        self._unanswered: dict[int, list[int]] = {}  # each item's recent entries

    def append(self, item: int, rating: float, source: int) -> None:
        """Add a recent entry."""
        if math.isnan(rating):
            self._unanswered.setdefault(item, []).append(len(self.items))
        self.items.append(item)
        self.ratings.append(rating)
        self.sources.append(source)
        self.volunteered_count += source == VOLUNTEERED

    def append_offers(self, items: list[int]) -> None:
        """Add an unanswered offer of each item."""
        for item in items:
            self.append(item, math.nan, OFFERED)

    def record_rating(self, item: int, rating: float) -> int:
        """Answer the latest offer of `item`, or else add an entry. Return its recent index."""
        if indices := self._unanswered.get(item):
            index = indices.pop()
            self.ratings[index] = rating
            if not indices:
                del self._unanswered[item]
            return index
        source = VOLUNTEERED
        if len(self.fitted.items):
            is_open = (
                (self.fitted.items == item)
                & (self.fitted.sources == OFFERED)
                & np.isnan(self.fitted.ratings)
            )
            if is_open.any():
                self.fitted.sources[np.flatnonzero(is_open)[-1]] = MOVED
                source = OFFERED
        self.append(item, rating, source)
        return len(self.items) - 1

    def get_items(self) -> IntArray:
        """Return the item of every entry."""
        items = np.array(self.items)
        return np.concatenate([self.fitted.items, items]) if len(self.fitted.items) else items

    def get_recent(self) -> Entries:
        """Return a copy of the recent entries."""
        return Entries.from_columns(self.user, self.items, self.ratings, self.sources)


class InteractionLog:
    """The entries of the last fit in arrays, sorted by user, and each active user's `UserLog`."""

    def __init__(self, fitted: Entries, recent: Entries | None = None) -> None:
        self.fitted = fitted
        self._logs: dict[int, UserLog] = {}
        for user, item, rating, source in zip(
            *(column.tolist() for column in recent or ()), strict=True
        ):
            self.get_user(user, create=True).append(item, rating, source)

    def get_user(self, user: int, create: bool) -> UserLog:
        """Return a user's log. A new one is kept only if `create`."""
        if (log := self._logs.get(user)) is None:
            fitted = NO_ENTRIES
            if len(self.fitted.users) and user <= self.fitted.users[-1]:
                bounds = np.searchsorted(self.fitted.users, np.array([user, user + 1], np.int32))
                fitted = self.fitted.select(slice(*bounds))
            log = UserLog(user, fitted)
            if create:
                self._logs[user] = log
        return log

    def get_recent(self) -> Entries:
        """Return the entries since the last fit, by user."""
        logs = [self._logs[user] for user in sorted(self._logs)]
        return Entries.from_columns(
            users=np.repeat([log.user for log in logs], [len(log.items) for log in logs]),
            items=np.frombuffer(b"".join(log.items for log in logs), np.int64),
            ratings=np.frombuffer(b"".join(log.ratings for log in logs)),
            sources=np.frombuffer(b"".join(log.sources for log in logs), np.int8),
        )

    def get_all(self) -> Entries:
        """Return every entry, by user and then in order."""
        fitted = self.fitted.select(self.fitted.sources != MOVED)
        return concatenate_entries([fitted, self.get_recent()]).sort_by_user()

    def remove_user(self, user: int) -> None:
        """Delete a user's entries."""
        self._logs.pop(user, None)
        if len(self.get_user(user, create=False).fitted.items):
            recent = self.get_recent()
            InteractionLog.__init__(self, self.fitted.select(self.fitted.users != user), recent)
