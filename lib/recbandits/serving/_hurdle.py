"""Serving the hurdle model: a filter for each user, and one for each new item."""

import math
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from recbandits._kernels.hurdle import (
    BOUND_BLOCK_SIZE,
    RATING,
    TAKE_UP,
    Activity,
    ItemIndex,
    Objective,
    Observations,
    UserPosterior,
    collapse_mixture,
    condition_user,
    shortlist_items,
)
from recbandits._typing import BoolArray, FloatArray, IntArray
from recbandits.embeddings.hurdle import MAX_CORE_SIZE
from recbandits.serving._co_likes import (
    POOLED_COUNT,
    estimate_chances,
    find_favourites,
    fit_co_likes,
)
from recbandits.serving._engine import Config, Engine, TrainingSet
from recbandits.serving._hurdle_training import (
    MAX_NEW_RATING_COUNT,
    MIN_COMPLETE_COUNT,
    convert_to_rewards,
    fit_hurdle_arrays,
)
from recbandits.serving._laplace import approximate_posterior
from recbandits.serving._log import (
    FITTED,
    OFFERED,
    VOLUNTEERED,
    Entries,
    UserLog,
    concatenate_entries,
)

POSTERIOR_CACHE_BYTES = 128 * 2**20
BONUS_GROWTH = 0.4  # a bonus of 0.5 sd after one offer for each new item, and 1.5 after 300


class CachedUser:
    """A user's posterior at their last offer, and after all their entries."""

    def __init__(self, posterior: UserPosterior) -> None:
        self.stable = posterior
        self.stable_count = 0  # the recent entries that `stable` reflects
        self.current: UserPosterior | None = None
        self.current_count = 0


class HurdleEngine(Engine):
    """Ranks by the chance of a like, or by the expected rating. It explores only new items."""

    relearning_count = MAX_NEW_RATING_COUNT + 1  # until then, an item learns as it is served

    @classmethod
    def fit(cls, config: Config, training: TrainingSet, rng: np.random.Generator) -> dict[str, Any]:
        return fit_hurdle_arrays(config, training, rng) | fit_co_likes(config, training)

    def __init__(self, config: Config, arrays: Mapping[str, Any]) -> None:
        self.config = config
        self._arrays = {name: np.array(value, order="C") for name, value in arrays.items()}
        arrays = self._arrays
        self._noise_variance = float(arrays["noise_variance"])
        self._objective = Objective(
            is_like=config.objective == "like",
            boundary=float(arrays["boundary"]),
            noise_variance=self._noise_variance,
            exploration=0.0,
        )
        self._offer_count = int(arrays.pop("offer_count"))
        self._prior = UserPosterior(
            np.log(arrays["weights"]), arrays["means"], arrays["covariances"]
        )
        self._activity = Activity(
            arrays["means"],
            arrays["activity_values"],
            arrays["activity_gradients"],
            arrays["activity_hessians"],
        )
        # A new item's vectors change, so each of its entries keeps them as they were at the time.
        self._snapshots: dict[int, dict[int, tuple[FloatArray, float]]] = {}
        for (user, index), rows, variance in zip(
            arrays.pop("snapshot_entries").tolist(),
            arrays.pop("snapshot_rows"),
            arrays.pop("snapshot_variances"),
            strict=True,
        ):
            self._snapshots.setdefault(user, {})[index] = rows, variance
        self._cache: OrderedDict[int, CachedUser] = OrderedDict()
        self._capacity = POSTERIOR_CACHE_BYTES // (2 * arrays["covariances"].nbytes + 2000)
        self._workspace = np.empty((2, arrays["means"].shape[1]))
        self._build_index()

    def get_arrays(self) -> dict[str, Any]:
        snapshots = [
            (user, index, *snapshot)
            for user, entries in self._snapshots.items()
            for index, snapshot in entries.items()
        ]
        return self._arrays | {
            "offer_count": self._offer_count,
            "snapshot_entries": np.array([row[:2] for row in snapshots], np.int64).reshape(-1, 2),
            "snapshot_rows": np.reshape(
                [row[2] for row in snapshots], (-1, *self._index.rows.shape[1:])
            ),
            "snapshot_variances": np.array([row[3] for row in snapshots], np.float64),
        }

    def rank(
        self, log: UserLog, count: int, is_excluded: BoolArray, candidates: IntArray | None
    ) -> tuple[IntArray, Callable[[], FloatArray]]:
        index = self._index
        if candidates is not None:
            order = index.order[np.sort(self._positions[candidates])]
            index = index._replace(order=order, block_bounds=index.block_bounds[:0])
        items, scores = self._shortlist
        favourites, weight = find_favourites(self.config, log)
        searched_count = min(max(count, POOLED_COUNT if weight else 1), len(items))
        length = shortlist_items(
            self._get_posterior(log),
            index,
            self._get_objective(),
            is_excluded,
            searched_count,
            items,
            scores,
        )
        best = (-scores[:length]).argsort(kind="stable")[:searched_count]
        if weight:
            old = best[index.slots[items[best]] < 0]
            scores[old] = (
                scores[old] ** (1 - weight)
                * estimate_chances(self._arrays, favourites, items[old]) ** weight
            )
            best = best[(-scores[best]).argsort(kind="stable")[:count]]
        return items[best], lambda: scores[best]

    def record_offers(self, log: UserLog, count: int) -> None:
        self._offer_count += count
        start = len(log.items) - count
        cached = self._cache.get(log.user)
        if cached is not None and cached.current is not None and cached.current_count == start:
            cached.stable = cached.current
            cached.stable_count = start
        if len(self._index.covariances):
            for index in range(start, len(log.items)):
                if self._index.slots[log.items[index]] >= 0:
                    self._learn_offer(log, index)

    def record_rating(self, log: UserLog, index: int) -> None:
        item = log.items[index]
        is_new = self._index.slots[item] >= 0
        self._invalidate(log.user, index)
        if is_new:
            self._learn_rating(log, index)
            self._invalidate(log.user, index)

    def remove_user(self, user: int) -> None:
        self._cache.pop(user, None)
        self._snapshots.pop(user, None)
        self._arrays["user_means"][user : user + 1] = 0

    def get_item_vectors(self) -> FloatArray:
        rows = (
            self._index.rows[:, ::-1] if self._noise_variance < np.inf else self._index.rows[:, :1]
        )
        vectors = rows.reshape(len(rows), -1).copy()
        vectors[:, 0] -= self._arrays["average_intercept"]
        return vectors

    @property
    def vector_size(self) -> int:
        return self._arrays["vector_map"].shape[1] - 1

    def add_items(self, vectors: FloatArray) -> None:
        arrays = self._arrays
        has_vector = ~np.isnan(vectors).any(axis=1)
        covariances = np.where(
            has_vector[:, None, None, None], arrays["vector_covariance"], arrays["bare_covariance"]
        )
        rows = np.tile(arrays["bare_rows"], (len(vectors), 1, 1))
        rows[has_vector] = self._map_vectors(vectors[has_vector])
        new_items = len(arrays["rows"]) + np.arange(len(vectors))
        arrays["new_items"] = np.r_[arrays["new_items"], new_items]
        arrays["new_covariances"] = np.concatenate([arrays["new_covariances"], covariances])
        arrays["rows"] = np.concatenate([arrays["rows"], rows])
        self._build_index()

    def set_item_vectors(self, items: IntArray, vectors: FloatArray) -> None:
        self._arrays["rows"][items] = self._map_vectors(vectors)
        self._build_index()

    def _map_vectors(self, vectors: FloatArray) -> FloatArray:
        return (np.c_[np.ones(len(vectors)), vectors] @ self._arrays["vector_map"]).swapaxes(0, 1)

    def _build_index(self) -> None:
        """Put the new items first, the newest winning a tie, and then the rest by popularity."""
        arrays = self._arrays
        rows = arrays["rows"]
        new_items = arrays["new_items"]
        order = np.r_[new_items[::-1], arrays["old_items"]].astype(np.int64)
        slots = np.full(len(rows), -1)
        slots[new_items] = np.arange(len(new_items))
        squared_norms = np.square(rows[:, TAKE_UP, 1:]).sum(axis=1)
        bounds = np.c_[np.where(slots < 0, rows[:, TAKE_UP, 0], np.inf), np.sqrt(squared_norms)]
        self._index = ItemIndex(
            order=order,
            block_bounds=np.maximum.reduceat(
                bounds[order], np.arange(0, len(order), BOUND_BLOCK_SIZE)
            ),
            rows=rows,
            squared_norms=squared_norms,
            slots=slots,
            covariances=arrays["new_covariances"],
        )
        self._positions = np.argsort(order)
        self._shortlist = np.empty(len(rows), np.int64), np.empty(len(rows))

    def _get_objective(self) -> Objective:
        """As in UCB1, the bonus grows with the traffic that can repay a new item's trial."""
        if not (new_count := len(self._index.covariances)):
            return self._objective
        width = math.sqrt(BONUS_GROWTH * math.log1p(self._offer_count / new_count))
        return self._objective._replace(exploration=self.config.settings["exploration"] * width)

    def _invalidate(self, user: int, index: int) -> None:
        """Drop the cached posteriors that reflect a user's recent entry `index`."""
        if (cached := self._cache.get(user)) is not None:
            cached.current = None
            if index < cached.stable_count:
                del self._cache[user]

    def _get_posterior(self, log: UserLog) -> UserPosterior:
        if not len(log.items) and not len(log.fitted.items):
            return self._prior
        if (cached := self._cache.get(log.user)) is None:
            cached = self._cache[log.user] = CachedUser(self._get_fitted_posterior(log))
            if len(self._cache) > self._capacity:
                self._cache.popitem(last=False)
        self._cache.move_to_end(log.user)
        if cached.current is None or cached.current_count != len(log.items):
            cached.current = None
            cached.current_count = len(log.items)
            cached.current = self._condition(cached.stable, log, cached.stable_count)
        return cached.current

    def _get_fitted_posterior(self, log: UserLog) -> UserPosterior:
        """Return the user's posterior as of the last fit."""
        fitted = log.fitted
        if not len(fitted.items):
            return self._prior
        if len(fitted.items) < MIN_COMPLETE_COUNT and FITTED not in fitted.sources:
            # New items are left out here and below, because their vectors have since changed.
            old = fitted.select(self._index.slots[fitted.items] < 0)
            return self._filter(self._prior, old.items, old.ratings, old.sources)
        return self._approximate(
            fitted, self._arrays["is_complete_user"][log.user], self._arrays["user_means"][log.user]
        )

    def _approximate(
        self, entries: Entries, is_complete: bool, mode: FloatArray | None = None
    ) -> UserPosterior:
        """If `is_complete`, the popular items that are not among `entries` count as ignored."""
        entries = entries.select(self._index.slots[entries.items] < 0)
        rewards = convert_to_rewards(self.config, entries.ratings)
        is_rated = ~np.isnan(rewards)
        rated, groups = np.unique(entries.items[is_rated], return_inverse=True)
        tried = entries.items
        if is_complete:
            tried = np.union1d(self._arrays["old_items"][:MAX_CORE_SIZE], tried)
        return approximate_posterior(
            self._index.rows[tried, TAKE_UP],
            np.isin(tried, rated),
            self._index.rows[rated, RATING],
            np.bincount(groups, rewards[is_rated]) / np.bincount(groups),
            noise_variance=self._noise_variance,
            mode=mode,
        )

    def _condition(
        self, posterior: UserPosterior, log: UserLog, start: int, skipped: int = -1
    ) -> UserPosterior:
        """Return `posterior` after the recent entries from `start` on, except `skipped`."""
        if not self.config.is_impressions and log.volunteered_count >= MIN_COMPLETE_COUNT:
            # So many ratings are a whole history, and what it leaves out is evidence too.
            return self._approximate(
                concatenate_entries([log.fitted, log.get_recent()]), is_complete=True
            )
        items, ratings, sources = (
            np.array(column[start:]) for column in (log.items, log.ratings, log.sources)
        )
        return self._filter(
            posterior,
            items,
            ratings,
            sources,
            snapshots=self._snapshots.get(log.user),
            start=start,
            skipped=skipped,
        )

    def _filter(
        self,
        posterior: UserPosterior,
        items: Any,
        ratings: FloatArray,
        sources: Any,
        *,
        snapshots: Mapping[int, tuple[FloatArray, float]] | None = None,
        start: int = 0,
        skipped: int = -1,
    ) -> UserPosterior:
        """Return `posterior` after some entries, which are numbered from `start`."""
        rewards = convert_to_rewards(self.config, ratings)
        is_volunteered = sources == VOLUNTEERED
        observations = Observations(
            rows=self._index.rows[items],
            rewards=rewards,
            noise_variances=np.full(len(items), self._noise_variance),
            is_volunteered=is_volunteered,
        )
        if snapshots:
            for position in np.flatnonzero(self._index.slots[items] >= 0).tolist():
                if (snapshot := snapshots.get(start + position)) is not None:
                    observations.rows[position] = snapshot[0]
                    observations.noise_variances[position] += snapshot[1]
        # Ratings between two offers go in order of item, so arrival order is irrelevant.
        order = np.lexsort(
            (rewards, items * is_volunteered, is_volunteered, (~is_volunteered).cumsum())
        )
        if not self._objective.is_like:  # an unanswered offer is then only waiting for its rating
            order = order[~np.isnan(ratings[order])]
        if skipped >= 0:
            order = order[order != skipped - start]
        posterior = UserPosterior._make([array.copy() for array in posterior])
        activity = (
            self._activity if len(posterior.means) == len(self._prior.means) else self._no_activity
        )
        condition_user(
            posterior,
            activity,
            Observations._make([column[order] for column in observations]),
            self._workspace,
        )
        return posterior

    @cached_property
    def _no_activity(self) -> Activity:
        """The fit has measured an old user's activity, so no correction is needed."""
        return Activity._make(array[:0] for array in self._activity)

    def _learn_offer(self, log: UserLog, index: int) -> None:
        """Count a new item's offer as a failed trial. A take-up later adds a linear term."""
        item = log.items[index]
        rows = self._index.rows[item]
        self._snapshots.setdefault(log.user, {})[index] = rows.copy(), 0.0
        if self._objective.is_like or self._noise_variance == np.inf:
            cached = self._cache.get(log.user)
            x, _ = collapse_mixture(self._prior if cached is None else cached.stable)
            covariance = self._index.covariances[self._index.slots[item], TAKE_UP]
            probability = expit(rows[TAKE_UP] @ x)
            curvature = probability * (1 - probability)
            direction = covariance @ x
            scale = 1 + curvature * (x @ direction)
            covariance -= curvature / scale * np.outer(direction, direction)
            rows[TAKE_UP] -= probability / scale * direction

    def _learn_rating(self, log: UserLog, index: int) -> None:
        """Update a new item by a Kalman step, with the user's uncertainty added to the noise."""
        item = log.items[index]
        rows = self._index.rows[item]
        covariances = self._index.covariances[self._index.slots[item]]
        cached = self._cache.get(log.user)
        posterior, start = (
            (cached.stable, cached.stable_count) if cached else (self._get_fitted_posterior(log), 0)
        )
        x, user_covariance = collapse_mixture(self._condition(posterior, log, start, skipped=index))
        direction = covariances[RATING] @ x
        self._snapshots.setdefault(log.user, {})[index] = rows.copy(), float(x @ direction)
        (reward,) = convert_to_rewards(self.config, np.array([log.ratings[index]]))
        if np.isnan(reward):
            return
        if log.sources[index] == OFFERED and (
            self._objective.is_like or self._noise_variance == np.inf
        ):
            rows[TAKE_UP] += covariances[TAKE_UP] @ x
        if self._noise_variance < np.inf:
            loadings = rows[RATING, 1:]
            variance = self._noise_variance + x @ direction + loadings @ user_covariance @ loadings
            rows[RATING] += direction * (reward - rows[RATING] @ x) / variance
            covariances[RATING] -= np.outer(direction, direction) / variance
