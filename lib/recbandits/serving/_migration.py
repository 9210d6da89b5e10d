"""From a saved recommender of format 1 to the header and arrays of format 2."""

from typing import Any

import numpy as np

from recbandits.data.rewards import Scale
from recbandits.serving._engine import describe_likes
from recbandits.serving._log import FITTED, OFFERED, Entries
from recbandits.serving._storage import join_arrays


def migrate_format_1(
    header: dict[str, Any], arrays: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Keep the linear policy whole, and rebuild the history from its log of rewards."""
    rules = dict(header["rules"])
    copy_count = rules.pop("n_copies")
    scale = Scale(*header["scale"])
    item_count = len(header["items"])
    is_real = arrays["log_items"] >= copy_count  # the rest are sampled zeros
    ratings = arrays["log_rewards"][is_real]
    if scale.kind == "counts":
        ratings = np.expm1(ratings).round(6)
    rated = Entries.from_columns(
        arrays["log_users"][is_real], arrays["log_items"][is_real] - copy_count, ratings, FITTED
    )
    users, items = arrays["unanswered"].reshape(-1, 2).T
    offers = Entries.from_columns(users, items - copy_count, np.full(len(users), np.nan), OFFERED)
    like_threshold, is_impressions = describe_likes(ratings, scale, None)
    rules |= {
        "objective": "rating",
        "like_threshold": like_threshold,
        "is_impressions": is_impressions,
        "original_count": item_count,
    }
    # Format 1 kept only the map from the items' own vectors, so take the least vectors that fit.
    vectors = np.empty((item_count, 0))
    if rules["vector_names"]:
        vector_map = arrays["from_vector"]
        vectors = (arrays["items"] - vector_map[0]) @ np.linalg.pinv(vector_map[1:])
    model = {name: array for name, array in arrays.items() if name != "unanswered"}
    parts = {
        "fitted": rated._asdict(),
        "recent": offers._asdict(),
        "model": model | {"n_copies": copy_count},
    }
    migrated = join_arrays(parts) | {
        "item_vectors": vectors,
        "is_removed": np.zeros(item_count, bool),
        "has_fitted_vector": np.zeros(item_count, bool),
    }
    return header | {"rules": rules}, migrated
