"""Small worlds and policies that several test files use."""

import numpy as np
import pandas as pd
from scipy import sparse

import recbandits as rb

BUDGET_FORMS = ["none", "one", "three", "per item", "dense", "sparse"]


def make_budget(form, n_users, n_items, rng):
    """Return the `budget` argument in the given `form`, and its dense (n_users, n_items) array."""
    table = rng.integers(0, 3, (n_users, n_items))
    budget, dense = {
        "none": (None, np.inf),
        "one": (1, 1),
        "three": (3, 3),
        "per item": (table[0], table[0]),
        "dense": (table, table),
        "sparse": (sparse.coo_array(table), table),
    }[form]
    return budget, np.broadcast_to(dense, table.shape)


def make_world(n_items=60, dim=3, n_users=6, horizon=10, seed=0, **options):
    """Return a world whose items have unequal norms, so that no scores tie."""
    rng = np.random.default_rng(seed)
    items = rng.normal(size=(n_items, dim))
    users = rng.normal(size=(n_users, dim))
    return rb.World(items, users, horizon, **options)


def start_policy(policy, items, n_users=1, horizon=1, seed=0, **options):
    policy.start(rb.Task(items, n_users, horizon, **options), np.random.default_rng(seed))
    return policy


def make_all_policies():
    return {
        "Random": rb.Random(),
        "Popular": rb.Popular(),
        "Greedy": rb.Greedy(),
        "LinUCB": rb.LinUCB(),
        "LinUCB, radius": rb.LinUCB(rb.ConfidenceRadius()),
        "Thompson": rb.Thompson(),
        "UCBG": rb.GeneralizedLinUCB(),
        "Heuristic": rb.AlternatingHeuristic(),
        "Heuristic, ucb": rb.AlternatingHeuristic(initialisation="ucb"),
        "Heuristic, random": rb.AlternatingHeuristic(initialisation="random"),
    }


class SequentialPolicy:
    """Hides a policy's `independent_for`, so that arrivals are served singly and in order."""

    def __init__(self, policy):
        self.policy = policy

    def start(self, task, rng):
        self.policy.start(task, rng)

    def select(self, users):
        return self.policy.select(users)

    def update(self, users, shown, rewards):
        self.policy.update(users, shown, rewards)


def make_clustered_ratings(n_users=120, n_items=40, seed=0):
    """Return ratings of 4 or 5 where user and item have the same parity, and 1 or 2 elsewhere."""
    rng = np.random.default_rng(seed)
    user, item = np.nonzero(rng.random((n_users, n_items)) < 0.6)
    rating = np.where(user % 2 == item % 2, 4, 1) + rng.integers(2, size=len(user))
    return pd.DataFrame({"user": user, "item": item, "rating": rating})
