"""Playing a held-out user against a recommender's engine, one pick at a time."""

from collections.abc import Mapping

import numpy as np

from recbandits._typing import IntArray
from recbandits.serving._engine import Engine
from recbandits.serving._log import NO_ENTRIES, UserLog


def play_user(
    engine: Engine,
    user: int,
    ratings: Mapping[int, float],
    item_count: int,
    candidates: IntArray | None = None,
) -> list[int]:
    """Return the picks for a new user, who ignores every offer that is not in `ratings`."""
    log = UserLog(user, NO_ENTRIES)
    is_excluded = np.zeros(item_count, bool)
    for _ in range(engine.config.horizon):
        items = engine.rank(log, 1, is_excluded, candidates)[0].tolist()
        log.append_offers(items)
        engine.record_offers(log, len(items))
        for item in items:
            is_excluded[item] = not engine.config.repeats
            if item in ratings:
                engine.record_rating(log, log.record_rating(item, ratings[item]))
    return log.items.tolist()
