"""Serving the book's linear bandit policies, on a factor model of the ratings."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from recbandits._core.prior import Prior
from recbandits._core.task import Task
from recbandits._kernels.selection import NOTHING
from recbandits._typing import BoolArray, FloatArray, IntArray
from recbandits._validation import validate_positive
from recbandits.data.rewards import add_negative_samples, tabulate_rewards
from recbandits.embeddings.factor_model import ITEM_CONSTANT_INDEX, FactorModel, fit_factor_model
from recbandits.policies.base import BeliefPolicy
from recbandits.policies.basics import Greedy, LinUCB, Popular, Random, Thompson
from recbandits.policies.population import PopulationUCB
from recbandits.serving._engine import Config, Engine, TrainingSet, fill_missing_vectors
from recbandits.serving._log import UserLog

# The keys of a saved file, each with the field that it holds. They never change with those fields.
MODEL_KEYS = {
    "items": "items",
    "mean": "mean",
    "covariance": "covariance",
    "noise": "noise",
    "from_vector": "vector_map",
}
LOG_ARRAYS = ("log_users", "log_items", "log_rewards")


class Fit(NamedTuple):
    """All that is kept of the training users: the model, and each item's record."""

    model: FactorModel
    surpluses: FloatArray  # the sum of an item's rewards, less the overall mean for each
    counts: FloatArray

    @classmethod
    def from_rewards(cls, table: sparse.csr_array, vectors: Any, rng: np.random.Generator) -> Fit:
        """Fit a users-by-items table of rewards, with the items' own vectors if they have any."""
        surpluses, counts = (
            np.bincount(table.indices, weights, table.shape[1]).astype(np.float64)
            for weights in (table.data - table.data.mean(), None)
        )
        vectors = None if vectors is None else np.asarray(vectors)
        return cls(fit_factor_model(table, vectors, rng), surpluses, counts)

    def select_items(self, items: Any) -> Fit:
        """Return the same for some of the items, in that order."""
        model = self.model._replace(items=self.model.items[items])
        return Fit(model, self.surpluses[items], self.counts[items])

    def with_items(self, rows: FloatArray) -> Fit:
        """Return the same with more items, which nobody has rated."""
        model = self.model._replace(items=np.r_[self.model.items, rows])
        return Fit(
            model, *(np.pad(column, (0, len(rows))) for column in (self.surpluses, self.counts))
        )


def _create_top_rated(fit: Fit, shrinkage: float) -> Popular:
    return Popular(fit.surpluses / (fit.counts + validate_positive("shrinkage", shrinkage)))


def _create_uninformed_linucb(fit: Fit, exploration: float) -> LinUCB:
    """Ridge regression on the centred rewards, with each feature scaled as suits it best."""
    model = fit.model
    known = model.mean * (np.arange(len(model.mean)) == ITEM_CONSTANT_INDEX)
    unknown = model.mean - known
    return LinUCB(exploration, prior=Prior(known, model.covariance + np.outer(unknown, unknown)))


POLICY_FACTORIES: dict[str, Callable[..., BeliefPolicy]] = {
    "Top rated": _create_top_rated,
    "One list": lambda fit: Popular(fit.model.items @ fit.model.mean),
    "PopulationUCB": lambda fit: PopulationUCB(fit.model.prior, refit_growth=None),
    "Greedy": lambda fit: Greedy(prior=fit.model.prior),
    "LinUCB": lambda fit, exploration: LinUCB(exploration, prior=fit.model.prior),
    "Thompson": lambda fit, exploration: Thompson(exploration, fit.model.prior, top_set=False),
    "LinUCB from scratch": _create_uninformed_linucb,
    "Random": lambda fit: Random(),
}


def pack_arrays(fit: Fit, log: Sequence[Any], copy_count: int) -> dict[str, Any]:
    """Return a `LinearEngine`'s arrays. `log` holds user indices, item indices and rewards."""
    arrays = {key: getattr(fit.model, name) for key, name in MODEL_KEYS.items()}
    arrays |= {"surpluses": fit.surpluses, "counts": fit.counts, "n_copies": copy_count}
    return arrays | dict(zip(LOG_ARRAYS, log, strict=True))


class LinearEngine(Engine):
    """Runs a policy from `POLICY_FACTORIES`. It learns from ratings, and not from ignored offers.

    A log of clicks is fitted with sampled zeros. They are recorded on copies of the items, which
    come first in the policy's catalogue and are never shown, so the real ones stay available.
    """

    @classmethod
    def fit(cls, config: Config, training: TrainingSet, rng: np.random.Generator) -> dict[str, Any]:
        rated = training.entries.select(~np.isnan(training.entries.ratings))
        shape = training.user_count, training.item_count
        table = add_negative_samples(
            tabulate_rewards(rated.users, rated.items, rated.ratings, shape, config.scale),
            config.scale,
            rng,
        )
        vectors = (
            None
            if training.item_vectors is None
            else fill_missing_vectors(config, training.item_vectors)
        )
        copy_count = training.item_count if config.scale.kind == "clicks" else 0
        cells = table.tocoo()
        log = cells.row, cells.col + copy_count * (cells.data > 0), cells.data
        return pack_arrays(Fit.from_rewards(table, vectors, rng), log, copy_count)

    def __init__(self, config: Config, arrays: Mapping[str, Any]) -> None:
        self.config = config
        self._copy_count = int(arrays["n_copies"])
        fields: Any = {name: np.array(arrays[key])[()] for key, name in MODEL_KEYS.items()}
        fit = Fit(FactorModel(**fields), arrays["surpluses"], arrays["counts"])
        self._start_policy(fit, [np.asarray(arrays[key]) for key in LOG_ARRAYS])

    def get_arrays(self) -> dict[str, Any]:
        return pack_arrays(self._fit, self._get_log(), self._copy_count)

    def rank(
        self, log: UserLog, count: int, is_excluded: BoolArray, candidates: IntArray | None
    ) -> tuple[IntArray, Callable[[], FloatArray]]:
        self._reserve_user(log.user)
        if candidates is not None:
            is_outside = np.ones_like(is_excluded)
            is_outside[candidates] = False
            is_excluded = is_excluded | is_outside
        withheld = self._copy_count + is_excluded.nonzero()[0]
        posteriors = self._policy.posteriors([log.user])
        picks: list[int] = []
        with ExitStack() as exit_stack:  # each pick is made with the earlier ones withheld
            while len(picks) < count:
                if len(withheld):
                    exit_stack.enter_context(posteriors.withholding(withheld))
                withheld = self._policy.choose(posteriors)
                if withheld[0] == NOTHING:
                    break
                picks.append(int(withheld[0]))
        return np.array(picks, np.int64) - self._copy_count, lambda: posteriors.means[0, picks]

    def record_rating(self, log: UserLog, index: int) -> None:
        self._reserve_user(log.user)
        rewards = self.config.scale.to_rewards(np.array([log.ratings[index]]))
        self._policy.update([log.user], [self._copy_count + log.items[index]], rewards)

    def remove_user(self, user: int) -> None:
        log = self._get_log()
        self._start_policy(self._fit, [column[log[0] != user] for column in log])

    def get_item_vectors(self) -> FloatArray:
        return np.delete(self._fit.model.items, ITEM_CONSTANT_INDEX, axis=1)

    def set_item_vectors(self, items: IntArray, vectors: FloatArray) -> None:
        self._fit.model.items[items] = self._map_vectors(vectors)
        self._start_policy(self._fit, self._get_log())

    @property
    def vector_size(self) -> int:
        return len(self._fit.model.vector_map) - 1

    def add_items(self, vectors: FloatArray) -> None:
        rows = self._map_vectors(vectors)
        rows[np.isnan(vectors).any(axis=1)] = self._fit.model.items.mean(axis=0)
        self._start_policy(self._fit.with_items(rows), self._get_log())

    def _map_vectors(self, vectors: FloatArray) -> FloatArray:
        return self._fit.model.vector_map[0] + vectors @ self._fit.model.vector_map[1:]

    def _get_log(self) -> Sequence[Any]:
        return self._policy.beliefs.history.sort_by_user()

    def _reserve_user(self, user: int) -> None:
        if user >= self._user_capacity:
            self._start_policy(self._fit, self._get_log(), user)

    def _start_policy(self, fit: Fit, log: Sequence[Any], last_user: int = 0) -> None:
        """Restart from the log, which is a policy's whole state, with capacity for more users."""
        config = self.config
        item_count = len(fit.counts)
        extended_fit = fit.select_items(np.r_[: self._copy_count, :item_count])
        budget = np.r_[
            np.zeros(self._copy_count), np.full(item_count, np.inf if config.repeats else 1)
        ]
        horizon = config.horizon if config.repeats else min(config.horizon, item_count)
        user_capacity = 2 * int(log[0].max(initial=last_user)) + 1024
        policy = POLICY_FACTORIES[config.policy](extended_fit, **config.settings)
        task = Task(extended_fit.model.items, user_capacity, horizon, fit.model.noise, budget)
        policy.start(task, np.random.default_rng(config.seed))
        policy.beliefs.history.extend(*log)
        self._fit = fit
        self._policy = policy
        self._user_capacity = user_capacity
