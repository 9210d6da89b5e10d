"""What Algorithm 4 needs to know about each user, kept up to date one reward at a time."""

from typing import Any

import numpy as np
from scipy import sparse

from recbandits._kernels.lowrank import (
    ITEM,
    MEAN,
    PairArrays,
    add_observations,
    build_normal_equations,
    compute_noise_energy,
    concatenate_tables,
    flush_updates,
    multiply_inverses,
    unpack_users,
    update_regressions,
)
from recbandits._system.interrupts import defer_interrupts
from recbandits._typing import FloatArray, IntArray

MAX_GRAM_SIZE = 4096  # up to this many items, their inner products are tabulated (134 MB)


class Pairs:
    """Each user's distinct items A and mean rewards, with W = (A A' + diag(1 / (gamma count)))^-1.

    Algorithm 4 moves a user by A' W e, where e is their residuals. A user with k distinct items
    takes 4 k^2 bytes, and a reward costs k^2. With `items` of no columns, A holds unit vectors.
    """

    def __init__(self, user_count: int, items: FloatArray, gamma: float) -> None:
        empty_tables = np.zeros(user_count + 1, np.int64), np.empty((0, 3)), np.empty(0)
        self.__setstate__((items, gamma, *empty_tables))

    @defer_interrupts
    def add(
        self, users: IntArray, shown: IntArray, rewards: FloatArray, features: FloatArray
    ) -> Any:
        """Record valid observations, and return their innovations: see `add_observations`."""
        return add_observations(self._arrays, np.ascontiguousarray(features), users, shown, rewards)

    @defer_interrupts
    def get_means(self) -> sparse.csr_array:
        """Return the mean reward of every pair seen, shape (users, K)."""
        starts, rows = concatenate_tables(self._arrays.tables)
        entries = rows[:, MEAN].copy(), rows[:, ITEM].astype(np.int64), starts
        return sparse.csr_array(entries, (self.user_count, len(self._arrays.items)))

    @defer_interrupts
    def apply_weights(self, starts: IntArray, residuals: FloatArray) -> FloatArray:
        """Return W e, for residuals in the order of `get_means`."""
        return multiply_inverses(self._get_inverses(), starts, residuals)

    @defer_interrupts
    def measure_noise(self) -> float:
        """Return the squared size of the step that unit noise alone would cause, over all users."""
        return compute_noise_energy(self._arrays.tables, self._get_inverses(), self._arrays.ridge)

    @defer_interrupts
    def build_systems(self, features: FloatArray, users: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return F' W F and F' W y for some users, where F has their items' rows of `features`."""
        systems = build_normal_equations(
            self._arrays.tables, self._get_inverses(users), features, users
        )
        return systems[:, :-1, :-1], systems[:, :-1, -1]

    def _get_inverses(self, users: IntArray | None = None) -> Any:
        """Return every user's W, up to date for `users`, or by default for all."""
        users = np.arange(self.user_count) if users is None else users
        flush_updates(self._arrays.inverses, self._arrays.pending_updates, users)
        return self._arrays.inverses

    @defer_interrupts
    def __getstate__(self) -> tuple[Any, ...]:
        starts, rows = concatenate_tables(self._arrays.tables)
        return (
            self._arrays.items,
            self._gamma,
            starts,
            rows,
            np.concatenate(list(self._get_inverses())),
        )

    @defer_interrupts
    def __setstate__(self, state: tuple[Any, ...]) -> None:
        items, self._gamma, starts, rows, packed_inverses = state
        items = np.array(items, order="C")
        self.user_count = len(starts) - 1
        tables, inverses, pending_updates = unpack_users(starts, rows, packed_inverses)
        is_tabulated = items.size and len(items) <= MAX_GRAM_SIZE
        gram = items @ items.T if is_tabulated else np.empty((0, 0))
        self._arrays = PairArrays(
            tables, inverses, pending_updates, gram, items, ridge=1 / self._gamma
        )


class UserRegressions:
    """Each user's own row of Algorithm 4's fixed point, with the shared directions held fixed.

    For a fit U D V' at threshold t, the row is C A'(A C A' + W^-1)^-1 y, where C = V D V' / t. That
    is a ridge regression on the `features` A V sqrt(D / t), so a reward updates it in rank^2 steps.
    """

    def __init__(self, pairs: Pairs, features: FloatArray) -> None:
        self.pairs = pairs
        self.features = np.ascontiguousarray(features)
        self._columns = np.ascontiguousarray(features.T)  # BLAS reads this layout faster
        user_count = pairs.user_count
        rank = features.shape[1]
        self._covariances = np.zeros((user_count, rank, rank))
        self._estimates = np.zeros((user_count, rank))
        self._is_current = np.zeros(user_count, np.bool_)

    def predict(self, users: IntArray) -> FloatArray:
        """Return some users' predicted rewards for every item, shape (B, K)."""
        self._refresh_users(users)
        return self._estimates.take(users, axis=0) @ self._columns

    def add(self, users: IntArray, shown: IntArray, rewards: FloatArray) -> None:
        """Record valid observations of distinct users."""
        self._refresh_users(users)
        innovations = self.pairs.add(users, shown, rewards, self.features)
        update_regressions(self._covariances, self._estimates, users, *innovations)

    def _refresh_users(self, users: IntArray) -> None:
        stale_users = users[~self._is_current[users]]
        if len(stale_users):
            designs, moments = self.pairs.build_systems(self.features, stale_users)
            covariances = np.linalg.inv(designs + np.eye(self.features.shape[1]))
            self._covariances[stale_users] = covariances
            self._estimates[stale_users] = (covariances @ moments[..., None])[..., 0]
            self._is_current[stale_users] = True
