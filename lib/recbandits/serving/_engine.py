"""What every policy of a `Recommender` implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from recbandits._typing import BoolArray, FloatArray, IntArray
from recbandits._validation import validate_finite_array
from recbandits.data.rewards import Scale
from recbandits.data.tables import LIKE_THRESHOLD
from recbandits.serving._log import Entries, UserLog


@dataclass(frozen=True)
class Config:
    """The options that were given to `fit`, and what it found out about the ratings."""

    horizon: int
    seed: int
    policy: str
    settings: dict[str, float]
    repeats: bool
    objective: str
    like_threshold: float
    scale: Scale
    is_impressions: bool  # whether each row is a showing, with 1 for a click and 0 for none
    vector_names: list[str]
    original_count: int  # the items that `fit` was given, which come first

    @property
    def has_zero_as_ignore(self) -> bool:
        """Whether a rating of 0 means that the item was not taken up."""
        return self.is_impressions or self.scale.kind != "ratings"

    def mark_likes(self, ratings: FloatArray) -> BoolArray:
        """Return which ratings are likes. A NaN is not."""
        is_like = ratings >= self.like_threshold
        if self.scale.kind == "clicks":
            return ratings > 0
        return is_like & (ratings > 0) if self.has_zero_as_ignore else is_like


def describe_likes(
    ratings: FloatArray, scale: Scale, like_threshold: float | None
) -> tuple[float, bool]:
    """Return the lowest rating that is a like, and whether the ratings are a log of impressions.

    Ratings of 0 and 1 are impressions if most are 0, and otherwise thumbs down and up.
    """
    is_binary = (scale.low, scale.high) == (0, 1) and not (ratings % 1).any()
    is_impressions = bool(is_binary and ratings.mean() < 0.5)
    if like_threshold is None:
        top_quarter = scale.low + LIKE_THRESHOLD * (scale.high - scale.low)
        return (top_quarter if scale.kind == "ratings" else 0.0), is_impressions
    threshold = float(validate_finite_array("like_threshold", like_threshold, ndim=0))
    if threshold > scale.high:
        raise ValueError(
            f"like_threshold is {threshold:g}, but the highest rating is {scale.high:g}"
        )
    return threshold, is_impressions


class TrainingSet(NamedTuple):
    """Everything that a fit sees."""

    entries: Entries
    user_count: int
    item_count: int
    item_vectors: FloatArray | None  # (K, f), with NaN for an item that has none


def tabulate_likes(config: Config, training: TrainingSet) -> sparse.csr_array:
    """Return a users-by-items table with a 1 for each like."""
    likes = training.entries.select(config.mark_likes(training.entries.ratings))
    shape = training.user_count, training.item_count
    return sparse.csr_array((np.ones(len(likes.users)), (likes.users, likes.items)), shape).sign()


def fill_missing_vectors(config: Config, vectors: FloatArray) -> FloatArray:
    """Return the vectors, with the original items' mean for an item that has none."""
    return np.where(np.isnan(vectors), vectors[: config.original_count].mean(axis=0), vectors)


class Engine(ABC):
    """A fitted model that ranks items for a user from their log. It knows indices, not ids."""

    config: Config
    relearning_count = 10  # ratings, from which a refit replaces the vector that an item came with

    @classmethod
    @abstractmethod
    def fit(cls, config: Config, training: TrainingSet, rng: np.random.Generator) -> dict[str, Any]:
        """Return the arrays from which the engine is constructed."""

    @abstractmethod
    def __init__(self, config: Config, arrays: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def get_arrays(self) -> dict[str, Any]:
        """Return the arrays from which an engine would continue exactly as this one."""

    @abstractmethod
    def rank(
        self, log: UserLog, count: int, is_excluded: BoolArray, candidates: IntArray | None
    ) -> tuple[IntArray, Callable[[], FloatArray]]:
        """Return up to `count` items, best first, and a function that returns their scores.

        `candidates` are distinct. Call the function before any other method.
        """

    @abstractmethod
    def get_item_vectors(self) -> FloatArray:
        """Return a row for each item, which starts with how far above average it is."""

    @abstractmethod
    def add_items(self, vectors: FloatArray) -> None:
        """Append an item for each row. A row of NaN stands for no vector."""

    @property
    @abstractmethod
    def vector_size(self) -> int:
        """The number of columns that `add_items` takes."""

    def record_offers(self, log: UserLog, count: int) -> None:  # noqa: B027
        """Learn that the last `count` entries of `log` have just been offered."""

    def record_rating(self, log: UserLog, index: int) -> None:  # noqa: B027
        """Learn that recent entry `index` of `log` has just been rated."""

    def set_item_vectors(self, items: IntArray, vectors: FloatArray) -> None:  # noqa: B027
        """Overwrite some added items' rows of `get_item_vectors`."""

    def remove_user(self, user: int) -> None:  # noqa: B027
        """Forget what is kept about a user."""
