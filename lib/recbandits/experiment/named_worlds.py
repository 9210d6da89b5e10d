"""The benchmark's worlds. They are frozen: changing one makes the stored results meaningless."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from recbandits._core.memory import Memory
from recbandits._typing import FloatArray
from recbandits.data import synthetic
from recbandits.data.ratings import movielens
from recbandits.embeddings.factorise import factorise
from recbandits.worlds import World, arrivals

STREAM = 7007  # keeps these worlds apart from the other chapters' at the same seed


class Instance(NamedTuple):
    """A world, earlier users that any policy may see, and a subspace that only the oracle may."""

    world: World
    known_users: FloatArray | None = None
    subspace: FloatArray | None = None


def _build_disposable(seed: int) -> Instance:
    factors = factorise(movielens(), "nmf", seed=STREAM + seed)
    world = World(factors.items, factors.test_users, 50, budget=1, rewards="bernoulli")
    return Instance(world, known_users=factors.train_users)


def _build_meta(noise: float, seed: int) -> Instance:
    rng = np.random.default_rng([STREAM, seed])
    items = synthetic.ball(500, 100, rng)
    basis = synthetic.random_subspace(100, 4, rng)
    users = synthetic.ball(2000, 4, rng) @ basis.T
    order = arrivals.episodes(2000, 30)
    return Instance(World(items, users, 30, noise, arrivals=order), subspace=basis)


def _build_bilinear(dim: int, seed: int) -> Instance:
    rng = np.random.default_rng([STREAM, seed])
    order = arrivals.uniform(1000, 50, rng)
    vectors = synthetic.mixtures(500, 1000, dim, 5, rng)
    world = World(*vectors, 50, rewards="bernoulli", arrivals=order)
    return Instance(world, subspace=np.eye(dim, 5))


def _build_isotropic(dim: int, seed: int) -> Instance:
    rng = np.random.default_rng([STREAM, seed])
    items = synthetic.sphere(1000, dim, rng)
    users = synthetic.sphere(400, dim, rng)
    return Instance(World(items, users, 50, noise=0.3))


def _build_memory(seed: int) -> Instance:
    rng = np.random.default_rng([STREAM, seed])
    items = synthetic.sphere(12, 8, rng)[rng.integers(12, size=200)] + 0.5 * synthetic.sphere(
        200, 8, rng
    )
    items /= np.linalg.norm(items, axis=1, keepdims=True)
    users = synthetic.sphere(16, 8, rng)
    return Instance(World(items, users, 100, noise=0.3, memory=Memory(window=2, exponent=-2)))


WORLDS: dict[str, Callable[[int], Instance]] = {
    "disposable": _build_disposable,
    "meta 0.1": partial(_build_meta, 0.1),
    "meta 0.5": partial(_build_meta, 0.5),
    "bilinear 1": partial(_build_bilinear, 5),
    "bilinear 10": partial(_build_bilinear, 50),
    "bilinear 100": partial(_build_bilinear, 500),
    "isotropic 16": partial(_build_isotropic, 16),
    "isotropic 100": partial(_build_isotropic, 100),
    "memory": _build_memory,
}
