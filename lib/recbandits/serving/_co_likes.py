"""A second estimate of the chance of a like, for a user who has only named a few favourites.

A few likes hardly locate a user in the hurdle model, above all on sparse data. Counting what the
fans of those items liked errs in other ways, so the geometric mean of the two is better than both.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from recbandits._typing import FloatArray, IntArray
from recbandits.serving._engine import Config, TrainingSet, tabulate_likes
from recbandits.serving._log import VOLUNTEERED, UserLog, concatenate_entries

TABLE_SIZE = 1000  # the most liked items
PSEUDO_COUNT = 10  # added to an item's number of fans
POOLED_COUNT = 100  # the hurdle model's best items, which are reranked
FADE_LENGTHS = (3, 8)  # entries in a user's log, between which the weight falls to 0


def fit_co_likes(config: Config, training: TrainingSet) -> dict[str, Any]:
    """Return the share of all users, and of each popular item's fans, who liked an item."""
    likes = tabulate_likes(config, training)
    counts = likes.sum(axis=0)
    popular = np.argsort(-counts, kind="stable")[:TABLE_SIZE]
    positions = np.full(len(counts), -1)
    positions[popular] = np.arange(len(popular))
    table = (likes[:, popular].T @ likes[:, popular]).toarray() / (
        counts[popular, None] + PSEUDO_COUNT
    )
    return {
        "like_shares": (counts + 0.5) / (training.user_count + 1),
        "co_like_positions": positions,
        "co_likes": table.astype(np.float32),
    }


def find_favourites(config: Config, log: UserLog) -> tuple[list[int], float]:
    """Return the likes that a new user has volunteered, and the weight of the second estimate."""
    length = len(log.fitted.items) + len(log.items)
    start, end = FADE_LENGTHS
    if length >= end or config.objective != "like" or config.is_impressions:
        return [], 0.0
    if not log.volunteered_count and not len(log.fitted.items):
        return [], 0.0
    entries = concatenate_entries([log.fitted, log.get_recent()])
    favourites = entries.items[
        (entries.sources == VOLUNTEERED) & config.mark_likes(entries.ratings)
    ]
    fade = min(1, (end - length) / (end - start))
    return sorted(favourites.tolist()), 0.5 * fade * len(favourites) / length


def estimate_chances(
    arrays: Mapping[str, Any], favourites: list[int], items: IntArray
) -> FloatArray:
    """Return the mean of the shares among all users and among each favourite's fans."""
    positions = arrays["co_like_positions"]
    rows = [
        positions[item] for item in favourites if item < len(positions) and positions[item] >= 0
    ]
    shares = arrays["like_shares"][items]
    pooled = (shares + arrays["co_likes"][rows][:, positions[items]].sum(axis=0)) / (1 + len(rows))
    return np.where(positions[items] >= 0, pooled, shares)
