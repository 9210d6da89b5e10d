"""Ratings, play counts and clicks, as rewards that a linear model can follow."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from recbandits._typing import CountArray, FloatArray
from recbandits.data.items import load_vectors
from recbandits.data.ratings import load_ratings

UNCLICKED_PER_CLICK = 4
MAX_REFUND_SHARE = 0.05  # of counts that may be negative


class Scale(NamedTuple):
    """What the numbers are, and the least and the greatest of them."""

    kind: str  # "ratings", "counts" or "clicks"
    low: float
    high: float

    @classmethod
    def from_ratings(cls, ratings: FloatArray) -> Scale:
        """Clicks are all alike. Counts are skewed, often pass 10, and are rarely negative."""
        low = float(ratings.min())
        high = float(ratings.max())
        if high == low <= 0:
            raise ValueError(f"every rating is {low:g}, so nothing was clicked or liked")
        if low == high:
            return cls("clicks", low, high)
        counts = ratings[ratings >= 0]
        is_counts = (
            len(counts) >= (1 - MAX_REFUND_SHARE) * len(ratings)
            and len(np.unique(counts[counts > 10])) > 3
            and np.mean(((counts - counts.mean()) / counts.std()) ** 3) > 3
        )
        return cls("counts" if is_counts else "ratings", low, high)

    def to_rewards(self, ratings: FloatArray) -> FloatArray:
        """Ratings stay as they are, a count n is log(1 + n), and a click is 1."""
        if self.kind == "clicks":
            return 1.0 * (ratings != 0)
        return np.log1p(ratings.clip(0)) if self.kind == "counts" else ratings

    def validate_rating(self, rating: float) -> None:
        """Refuse a number that is clearly on another scale."""
        margin = self.high - self.low
        low = self.low - margin
        high = self.high + margin
        if self.kind != "ratings":
            low = 0
            high = np.inf
        if not low <= rating <= high:
            raise ValueError(
                f"{rating:g} is not on the scale of the {self.kind} that were fitted, "
                f"which run from {self.low:g} to {self.high:g}"
            )


class RewardMatrix(NamedTuple):
    """A reward for each rated pair, with the ids of the rows and columns."""

    table: sparse.csr_array  # a stored 0 is a reward of 0
    users: pd.Index
    items: pd.Index
    scale: Scale
    rows: tuple[CountArray, CountArray, FloatArray]  # the input's user index, item index and rating

    @classmethod
    def read(cls, ratings: Any, item_vectors: Any) -> tuple[RewardMatrix, pd.DataFrame | None]:
        """From what `load_ratings` and `load_vectors` take. The vectors are in the items' order."""
        if item_vectors is None:
            return cls.from_ratings(load_ratings(ratings)), None
        vectors = load_vectors(item_vectors)
        return cls.from_ratings(load_ratings(ratings), vectors.index), vectors

    @classmethod
    def from_ratings(cls, ratings: pd.DataFrame, items: pd.Index | None = None) -> RewardMatrix:
        """Repeats of a pair are averaged, or added if they are counts. `items` is the catalogue."""
        scale = Scale.from_ratings(ratings.rating.to_numpy())
        rows, users = pd.factorize(ratings.user, sort=True)
        columns, rated = pd.factorize(ratings["item"], sort=True)
        if items is None:
            items = rated
        else:
            item_indices = items.get_indexer(rated)
            if (item_indices < 0).any():
                item = rated[item_indices < 0].tolist()[0]
                raise ValueError(
                    f"item {item!r} is rated but has no vector, "
                    f"like {np.sum(item_indices < 0) - 1} "
                    f"others; the vectors' ids look like {items[:1].tolist()[0]!r}"
                )
            columns = item_indices[columns]
        indexed = rows.astype(np.int32), columns.astype(np.int32), ratings.rating.to_numpy()
        table = tabulate_rewards(*indexed, (len(users), len(items)), scale)
        return cls(table, users, items, scale, indexed)


def tabulate_rewards(
    users: CountArray, items: CountArray, ratings: FloatArray, shape: tuple[int, int], scale: Scale
) -> sparse.csr_array:
    """Return a reward for each rated pair. Repeats are averaged, or added if they are counts."""
    table = sparse.csr_array((ratings, (users, items)), shape)
    if table.nnz < len(ratings) and scale.kind != "counts":
        table.data /= sparse.csr_array((np.ones(len(users)), (users, items)), shape).data
    table.data = scale.to_rewards(table.data)
    return table


def add_negative_samples(
    table: sparse.csr_array, scale: Scale, rng: np.random.Generator
) -> sparse.csr_array:
    """Return the table, and for clicks a 0 for a few random other items."""
    if scale.kind != "clicks":
        return table
    clicks = table.tocoo()
    rows = np.r_[clicks.row, clicks.row[clicks.data > 0].repeat(UNCLICKED_PER_CLICK)]
    sampled_items = rng.integers(table.shape[1], size=len(rows) - clicks.nnz, dtype=np.int32)
    values = np.r_[clicks.data, np.zeros(len(sampled_items))]
    return sparse.csr_array((values, (rows, np.r_[clicks.col, sampled_items])), clicks.shape)
