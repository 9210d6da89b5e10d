"""How often each user may be shown each item."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recbandits._kernels.budgets import BudgetArrays, fill_budget
from recbandits._typing import CountArray, IntArray

UNLIMITED = np.iinfo(np.int32).max


class Budget:
    """The showings allowed for each pair of a user and an item.

    `budget` is None (no limit), a number, one number per item, or a dense or sparse
    (users, items) table in which 0 means not eligible. Infinity means no limit.
    """

    def __init__(self, budget: Any, n_users: int, n_items: int) -> None:
        self.n_users = n_users
        self.n_items = n_items
        budget = np.inf if budget is None else budget
        shape = np.shape(budget)
        if shape in ((), (n_items,)):
            max_counts = np.broadcast_to(_validate_counts(budget), n_items).copy()
            empty = np.zeros(0, np.int32)
            self.arrays = BudgetArrays(max_counts, np.zeros(0, np.int64), empty, empty)
        elif shape == (n_users, n_items):
            from scipy import sparse

            table = sparse.csr_array(
                budget if sparse.issparse(budget) else _validate_counts(budget)
            )
            table = table.astype(np.float64)
            table.sum_duplicates()
            items = table.indices.astype(np.int32)
            counts = _validate_counts(table.data)
            max_counts = np.zeros(n_items, np.int32)
            np.maximum.at(max_counts, items, counts)
            self.arrays = BudgetArrays(max_counts, table.indptr.astype(np.int64), items, counts)
        else:
            raise ValueError(
                f"budget must be None, a number, or of shape ({n_items},) or "
                f"({n_users}, {n_items}), but has shape {shape}"
            )

    @property
    def max_counts(self) -> CountArray:
        """For each item, the most showings that any user is allowed."""
        return self.arrays.max_counts

    def get_row(self, user: int) -> CountArray:
        """Return one user's allowed showings of every item, shape (K,)."""
        if not 0 <= user < self.n_users:
            raise ValueError(f"user {user} is outside range({self.n_users})")
        row = np.empty(self.n_items, np.int32)
        fill_budget(self.arrays, int(user), row)
        return row

    def to_sparse(self) -> Any:
        """Return every user's allowed showings, as a sparse array of shape (users, K)."""
        from scipy import sparse

        max_counts, starts, items, counts = self.arrays
        if len(starts) == 0:
            return sparse.csr_array(max_counts[None])[np.zeros(self.n_users, np.int64)]
        return sparse.csr_array((counts, items, starts), (self.n_users, self.n_items))

    def list_patterns(self) -> list[CountArray]:
        """Return the distinct budgets, each as its positive counts, largest first."""
        max_counts, starts, _, counts = self.arrays
        rows = np.split(counts, starts[1:-1]) if len(starts) else [max_counts]
        ordered = (-np.sort(-row[row > 0]) for row in rows)
        return list({row.tobytes(): row for row in ordered}.values())

    def can_run_out(self, rounds: int) -> bool:
        """Return whether some eligible item is allowed fewer showings than `rounds`."""
        max_counts, starts, _, counts = self.arrays
        allowed = counts if len(starts) else max_counts
        return bool(((allowed > 0) & (allowed < rounds)).any())

    def compute_capacities(self) -> IntArray:
        """Return how many rounds each user can be served, shape (users,)."""
        max_counts, starts, _, counts = self.arrays
        if len(starts) == 0:
            return np.full(self.n_users, max_counts.sum(dtype=np.int64))
        return np.diff(np.r_[0, np.cumsum(counts, dtype=np.int64)][starts])

    def get_max_counts(self, users: IntArray, items: IntArray) -> CountArray:
        """Return the showings allowed for each pair of a user and an item."""
        if len(self.arrays.starts) == 0:
            return self.max_counts[items]
        return self.to_sparse()[users, items]

    def check_showings(self, users: IntArray, shown: IntArray) -> None:
        """Raise if these showings, taken together, exceed the budget."""
        pairs, showings = np.unique(users * self.n_items + shown, return_counts=True)
        allowed = self.get_max_counts(*np.divmod(pairs, self.n_items))
        if (showings > allowed).any():
            pair = np.argmax(showings > allowed)
            user, item = divmod(pairs[pair], self.n_items)
            raise ValueError(
                f"budget exceeded: user {user} was shown item {item} {showings[pair]} time(s), "
                f"and the budget allows {allowed[pair]}"
            )


def _validate_counts(budget: ArrayLike) -> CountArray:
    try:
        values = np.asarray(budget, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"budget must hold numbers: {error}") from None
    invalid_values = values[~((values >= 0) & (values == np.floor(values)))]
    if invalid_values.size:
        raise ValueError(f"budget must hold whole numbers of at least 0, not {invalid_values[0]}")
    return np.minimum(values, UNLIMITED).astype(np.int32)
