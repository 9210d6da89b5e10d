"""A policy's beliefs for one run, built from its model of a new user."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from recbandits._core.chooser import Chooser
from recbandits._core.mixture import Mixture
from recbandits._kernels.random import FINAL_STAGE, SET_STAGE
from recbandits._typing import FloatArray, IntArray
from recbandits._validation import validate_finite_array
from recbandits.beliefs._gaussian import GaussianPosteriors
from recbandits.beliefs._mixed import MixedPosteriors
from recbandits.beliefs._posteriors import Posteriors
from recbandits.beliefs._store import GaussianStore


class Model(NamedTuple):
    """Item i pays offsets[i] + features[i] . z plus noise, where z has the prior N(0, I).

    With `modes`, z is instead standard normal around one of their rows, each equally likely.
    """

    offsets: FloatArray  # (K,)
    features: FloatArray  # (K, r)
    noise: float
    modes: FloatArray | None = None  # (J, r)


class FixedScores(NamedTuple):
    """Every user ranks the items by `scores`, and no reward changes that."""

    scores: FloatArray  # (K,)


class Beliefs:
    """The `model` of a new user, the `history` of all users, and a cache of their posteriors."""

    def __init__(self, chooser: Chooser, model: Model | FixedScores) -> None:
        self._store: GaussianStore | None = None
        if isinstance(model, FixedScores):
            self.model: Any = FixedScores(_validate_by_item("scores", model.scores, chooser, 1))
            self._max_score = abs(self.model.scores).max()
            self.chooser = chooser
            self.rank = 0
        else:
            offsets, features, noise, modes = Model(*model)
            offsets = _validate_by_item("offsets", offsets, chooser, ndim=1)
            features = _validate_by_item("features", features, chooser, ndim=2)
            self.model = Model(offsets, features, noise, modes)
            self._store = GaussianStore(chooser, offsets, features, noise)
            self._mixture = None if modes is None else Mixture(modes)
            self.chooser = self._store.chooser
            self.rank = features.shape[1]
        self.history = chooser.history
        self.keys = chooser.keys

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A copy or a pickle takes the history, and rebuilds the cache from it."""
        return Beliefs, (self.chooser, self.model)

    def get_posteriors(self, users: IntArray) -> Posteriors:
        """Return a view of at most `chooser.capacity` valid users, until the next call."""
        if self._store is None:
            return FixedPosteriors(self.chooser, users, self.model.scores, self._max_score)
        posteriors = GaussianPosteriors(self._store, users, self._store.load_slots(users))
        return posteriors if self._mixture is None else MixedPosteriors(posteriors, self._mixture)


class FixedPosteriors(Posteriors):
    """The view under `FixedScores`. Nothing is uncertain, so z has no coordinates."""

    def __init__(
        self, chooser: Chooser, users: IntArray, scores: FloatArray, max_score: float
    ) -> None:
        super().__init__(chooser, users, chooser.load_slots(users))
        self._scores = scores
        self._max_score = max_score

    @property
    def sds(self) -> FloatArray:
        return np.zeros((len(self.users), len(self._scores)))

    def best(self, widths: FloatArray) -> IntArray:
        self._validate_rows("widths", widths)
        return self._select_by_scores(self._scores, self._max_score)[:, 0]

    def draw(self, scale: float) -> FloatArray:
        return np.empty((len(self.users), 0))

    def top_along(self, vectors: FloatArray, sizes: IntArray, *, is_final: bool = True) -> IntArray:
        self._validate_rows("vectors", vectors, 0)
        stage = FINAL_STAGE if is_final else SET_STAGE
        return self._select_by_scores(
            self._scores, self._max_score, self._validate_sizes(sizes), stage
        )

    def _compute_means(self) -> FloatArray:
        return np.tile(self._scores, (len(self.users), 1))


def _validate_by_item(name: str, values: ArrayLike, chooser: Chooser, ndim: int) -> FloatArray:
    array = validate_finite_array(f"the model's {name}", values, ndim)
    if len(array) != chooser.item_count:
        raise ValueError(
            f"the model has {len(array)} rows of {name} for {chooser.item_count} items"
        )
    return array
