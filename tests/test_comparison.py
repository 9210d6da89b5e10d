"""Replay, and the comparison on held-out users."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import make_clustered_ratings

import recbandits as rb
from recbandits.data.rewards import RewardMatrix
from recbandits.embeddings.factor_model import fit_factor_model
from recbandits.evaluation import _folds, holdout


@pytest.mark.parametrize("repeats", [False, True])
def test_replay_returns_the_stored_ratings_including_zeros(repeats):
    ratings = sparse.csr_array(([1, 4, 3, 0, -1, 4.0], [0, 2, 3, 0, 1, 3], [0, 3, 6]))
    world = rb.Replay(np.eye(4), ratings, horizon=2, repeats=repeats)
    result = rb.simulate(world, {"list": rb.Popular([3, 4, 2, 1])})
    # The list shows user 0 the items 0 and 2, and user 1 the items 1 and 0; or each first twice.
    assert result.log("list").reward.tolist() == ([1, -1, 1, -1] if repeats else [1, -1, 4, 0])
    assert result.per_user()["list"].tolist() == ([6, 10] if repeats else [2, 5])


def test_a_fitted_user_is_the_policys_posterior(rng):
    table = RewardMatrix.from_ratings(make_clustered_ratings()).table
    factor_model = fit_factor_model(table, None, rng)
    policy = rb.Greedy()
    policy.prior = factor_model.prior
    policy.start(rb.Task(factor_model.items, 1, 5, factor_model.noise), rng)
    for item, reward in zip(table[[0]].indices, table[[0]].data, strict=True):
        policy.update([0], [item], [reward])
    posterior = policy.posteriors([0])
    assert factor_model.noise == pytest.approx(0.5, rel=0.05)
    assert factor_model.infer_users(table[[0]]) @ factor_model.items.T == pytest.approx(
        posterior.means
    )
    draws = factor_model.infer_users(table[[0] * 4000], rng) @ factor_model.items.T
    assert draws.std(axis=0) == pytest.approx(posterior.sds[0], rel=0.06)


def test_no_fit_includes_its_test_users(monkeypatch):
    ratings = make_clustered_ratings()
    fits = []
    original_from_rewards = _folds.Fit.from_rewards
    original_create_engines = _folds._create_engines
    ratings["rating"] += ratings.user / 1000  # so that the fractional part encodes the user

    def record_fit(table, *rest):
        fits.append(set((table.data % 1 * 1000).round().astype(int)))
        return original_from_rewards(table, *rest)

    def check_training_set(config, training, fit):
        assert set(training.entries.users.tolist()) == fits[-1]
        return original_create_engines(config, training, fit)

    monkeypatch.setattr(_folds.Fit, "from_rewards", record_fit)
    monkeypatch.setattr(_folds, "_create_engines", check_training_set)
    comparison = rb.compare_on(ratings, horizon=4)
    assert sorted(user for fitted_users in fits for user in set(range(120)) - fitted_users) == list(
        range(120)
    )
    assert comparison.table("replay").high[["PopulationUCB", "Hurdle"]].max() < 60
    assert comparison.table().high["Hurdle"] < 100
    assert comparison.winner not in ("Top rated", "Most liked")
    assert comparison.like_threshold == pytest.approx(4.09, abs=0.01)


def test_the_list_is_best_when_all_users_are_identical(rng):
    ratings = make_clustered_ratings()
    ratings["rating"] = ratings["item"] / 10 + rng.normal(size=len(ratings))
    assert rb.compare_on(ratings, horizon=4).winner == "Most liked"


@pytest.mark.parametrize("repeats", [False, True])
def test_clicks_with_custom_item_vectors(repeats):
    clicks = make_clustered_ratings(n_items=100).query("rating > 3").drop(columns="rating")
    vectors = pd.DataFrame({"parity": np.arange(100) % 2})
    table = rb.compare_on(clicks, 10, repeats, vectors).table("replay")
    assert table.high["PopulationUCB"] < 100
    assert table.reward.between(0, 1).all()


def test_the_table_has_simultaneous_intervals_that_are_widened():
    regrets = pd.DataFrame({"Top rated": [2, 4, 6], "a": [2, 1, 3], "b": [2, 4, 6]}, dtype=float)
    tables = {"catalogue": regrets.rename(columns={"Top rated": "Most liked"})}
    comparison = rb.Comparison(tables, tables, {}, horizon=2, n_fits=5, widening=1.25)
    # The ratio is 1/2, and a - top / 2 is (1, -1, 0), with standard error 1 / sqrt(3). Over the
    # baseline's mean of 4 that is 14.434%. Two policies share 5%, so Student's t with 2 degrees of
    # freedom is taken at p = 1 - 0.0125, where it is (2p - 1) / sqrt(2p (1 - p)) = 6.2053.
    margin = 6.2053 * 1.25 * 14.434
    expected = {"reward": 1, "regret": 2, "percent": 50, "low": 50 - margin, "high": 50 + margin}
    assert comparison.table().loc["a"].to_dict() == pytest.approx(expected, rel=1e-4)
    assert comparison.winner == "Most liked"


def test_each_half_is_reported_with_the_setting_that_the_other_half_chose(monkeypatch):
    def run_fake_trial(config, entries, table, vectors, users):
        """The two halves have regrets 1 and 5 with setting 0, and 4 and 2 with setting 1."""
        halves = np.arange(len(users)) % 2
        return pd.concat(
            pd.DataFrame(
                {"evaluation": evaluation, "policy": policy, "setting": setting, "user": users}
            ).assign(regret=np.take(regrets, halves), reward=0)
            for evaluation in holdout.BASELINES
            for policy, candidate in holdout.CANDIDATES.items()
            for setting, regrets in enumerate([(1, 5), (4, 2)][: len(candidate.list_settings())])
        )

    monkeypatch.setattr(holdout, "evaluate_fold", run_fake_trial)
    comparison = rb.compare_on(make_clustered_ratings(), horizon=4)
    assert comparison.regrets["replay"].LinUCB.value_counts().to_dict() == {4: 60, 5: 60}
    # Every user is tested, in one of five folds: sqrt(1 + (1/5) * 4 / (4/5)).
    assert comparison.widening == pytest.approx(2**0.5)
