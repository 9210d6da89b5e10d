"""A policy written on `Posteriors` gets the picks that its scores describe."""

import numpy as np
import pytest
from support import make_world, start_policy

import recbandits as rb
from recbandits.policies.base import BeliefPolicy, ridge_model

USERS = np.arange(6)
WIDTHS = np.full(6, 0.7)


class ScoredPolicy(BeliefPolicy):
    def __init__(self, compute_scores):
        self.compute_scores = compute_scores

    def model(self, task):
        return ridge_model(task.items, 1.0)

    def choose(self, posteriors):
        return posteriors.best_of(self.compute_scores(posteriors))


def train_policy(policy, world, round_count):
    rng = np.random.default_rng(0)
    policy.start(world.task, rng)
    for _ in range(round_count):
        shown = policy.select(USERS)
        policy.update(USERS, shown, world.means(USERS, shown) + 0.1 * rng.normal(size=6))
    return policy


@pytest.mark.parametrize(
    "compute_scores",
    [
        lambda view: view.means + view.sds,
        lambda view: 1e-20 * (view.means + view.sds),
        lambda view: 1e200 * (view.means + view.sds),
        lambda view: np.where(view.left > 0, view.means + view.sds, np.nan),
        lambda view: np.where(view.left > 0, view.means + view.sds, np.inf),
        lambda view: np.where(view.sds > view.sds.min(), view.means + view.sds, -1e30),
    ],
)
@pytest.mark.parametrize("budget", [None, 1, 2])
def test_the_textbook_index_makes_the_picks_of_linucb(compute_scores, budget):
    items = np.r_[make_world().items, np.zeros((1, 3))]
    world = rb.World(items, make_world().user_vectors, 10, budget=budget)
    result = rb.simulate(world, {"scored": ScoredPolicy(compute_scores), "fast": rb.LinUCB()})
    assert np.array_equal(result.traces["scored"].shown, result.traces["fast"].shown)


def test_infinite_scores_rank_first_and_tie_with_each_other():
    view = start_policy(rb.LinUCB(), np.eye(4), n_users=200).posteriors(np.arange(200))
    assert set(view.best_of(np.tile([5, np.inf, -np.inf, np.inf], (200, 1)))) == {1, 3}


@pytest.mark.parametrize(
    "choose",
    [
        lambda view: view.best_of(np.array([[1, np.nan]])),
        lambda view: view.best(np.array([np.nan])),
        lambda view: view.best(np.array([np.inf])),
        lambda view: view.top_along(np.array([[1, np.nan]]), np.array([1])),
    ],
)
def test_a_nan_is_refused(choose):
    with pytest.raises(ValueError, match="NaN"):
        choose(start_policy(rb.LinUCB(), np.eye(2)).posteriors([0]))


@pytest.mark.parametrize("kind", ["mixture", "entrywise", "linucb"])
@pytest.mark.parametrize("round_count", [2, 6])
def test_every_way_to_choose_agrees_with_the_means_and_sds(kind, round_count, rng):
    clusters = rng.choice([-2, 2], (60, 1)) + 0.2 * rng.normal(size=(60, 3))
    if kind == "mixture":
        policy = rb.LinUCB(prior=rb.Prior.of_users(clusters, bandwidth=0.3))
    else:
        policy = rb.LowRankLinUCB(2, bonus=kind, shrinkage=0.1)
    view = train_policy(policy, make_world(budget=1), round_count).posteriors(USERS)
    ranking = np.argsort(-(view.means + 0.7 * view.sds), axis=1)
    available = np.where(view.left > 0, np.arange(60), rb.NOTHING)
    assert np.array_equal(view.best(WIDTHS), ranking[:, 0])
    assert np.array_equal(view.best_among(available, WIDTHS), ranking[:, 0])
    assert np.array_equal(
        np.sort(view.top_by_index(WIDTHS, np.full(6, 3))), np.sort(ranking[:, :3])
    )
    if kind == "mixture":
        features = policy.beliefs.model.features
        assert np.linalg.norm(features @ view.roots(), axis=2) == pytest.approx(view.sds)
        expected = (view.means + 0.7 * view.sds).max(axis=1)
        assert view.optimistic_value(ranking[:, :1], WIDTHS) == pytest.approx(expected)
    else:
        with pytest.raises(ValueError, match="no Gaussian posterior"):
            view.draw(1.0)


def test_a_low_rank_policy_reports_its_real_predictions():
    world = make_world(n_items=20, horizon=60, noise=0.1)
    policy = train_policy(rb.LowRankLinUCB(3, warm_up=0.5), world, 60)
    expected = world.user_vectors @ world.items.T
    assert policy.posteriors(USERS).means == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize("initialisation", ["similarity", "ucb", "random"])
def test_the_heuristic_is_uniform_among_equal_items(initialisation):
    policy = rb.AlternatingHeuristic(initialisation=initialisation)
    picks = start_policy(policy, np.eye(8), 8000, horizon=3, budget=1).select(np.arange(8000))
    # Each count is binomial, with mean 1,000 and standard deviation 30.
    assert np.bincount(picks) == pytest.approx(1000, abs=120)


def test_tune_finds_the_least_regret_when_it_is_negative():
    class PessimisticWorld(rb.World):
        def regrets(self, shown):
            return super().regrets(shown) - 5

    world = PessimisticWorld(np.eye(2), [[1, 0]], horizon=1)
    tuning = rb.tune(world, rb.Popular, {"scores": [[0, 1], [1, 0]]})
    assert tuning.table.regret.tolist() == [-4, -5]
    assert tuning.settings == {"scores": [1, 0]}
