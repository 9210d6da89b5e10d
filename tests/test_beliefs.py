import copy
import pickle

import numpy as np
import pytest
from support import make_all_policies, make_world, start_policy

import recbandits as rb
from recbandits._core.chooser import CACHE_BYTES


def compute_exact_posterior(items, shown, rewards, mean, covariance, noise):
    """Every item's posterior mean and standard deviation, by conditioning a Gaussian."""
    shown_vectors = items[shown]
    gain = np.linalg.solve(
        shown_vectors @ covariance @ shown_vectors.T + noise**2 * np.eye(len(shown_vectors)),
        shown_vectors @ covariance,
    ).T
    mean = mean + gain @ (rewards - shown_vectors @ mean)
    covariance = covariance - gain @ shown_vectors @ covariance
    return items @ mean, np.sqrt(np.sum(items @ covariance * items, axis=1))


def test_one_observation_by_hand():
    # V = diag(4 + 1, 4), so the estimate is (3/5, 0). The unseen item's width is 1/sqrt(4).
    policy = start_policy(rb.LinUCB(ridge=4.0), np.eye(2))
    policy.update([0], [0], [3.0])
    view = policy.posteriors([0])
    assert view.means[0] == pytest.approx([0.6, 0])
    assert view.sds[0] == pytest.approx([5**-0.5, 0.5])
    assert view.log_det[0] == pytest.approx(np.log(5 / 4))


@pytest.mark.parametrize("rank", [2, 5])
@pytest.mark.parametrize("n_seen", [1, 3, 5, 6, 40])
@pytest.mark.parametrize("selects_each_round", [True, False])
def test_posterior_under_a_prior(rank, n_seen, selects_each_round, rng):
    items = rng.normal(size=(20, 5))
    root = rng.normal(size=(5, rank))
    mean = rng.normal(size=5)
    policy = start_policy(rb.LinUCB(prior=rb.Prior(mean, root @ root.T)), items, noise=0.7)
    shown = rng.integers(20, size=n_seen)
    rewards = rng.normal(size=n_seen)
    for item, reward in zip(shown, rewards, strict=True):
        policy.update([0], [item], [reward])
        if selects_each_round:
            policy.select([0])
    means, sds = compute_exact_posterior(items, shown, rewards, mean, root @ root.T, 0.7)
    assert policy.posteriors([0]).means[0] == pytest.approx(means, abs=1e-9)
    assert policy.posteriors([0]).sds[0] == pytest.approx(sds, abs=1e-9)


def test_a_long_history_accumulates_no_rounding_error(rng):
    items = rng.normal(size=(30, 4))
    policy = start_policy(rb.LinUCB(), items)
    shown = rng.integers(30, size=20_000)
    rewards = rng.normal(size=20_000)
    for item, reward in zip(shown, rewards, strict=True):
        policy.update([0], [item], [reward])
        view = policy.posteriors([0])
    inverse = np.linalg.inv(np.eye(4) + items[shown].T @ items[shown])
    assert view.means[0] == pytest.approx(items @ inverse @ items[shown].T @ rewards, abs=1e-10)
    assert view.sds[0] == pytest.approx(np.sqrt(np.sum(items @ inverse * items, axis=1)), rel=1e-7)


@pytest.mark.parametrize("n_seen", [0, 2, 7])
def test_draws_have_the_posterior_covariance(n_seen, rng):
    items = rng.normal(size=(10, 3))
    users = np.arange(20_000)
    policy = start_policy(rb.Thompson(), items, n_users=len(users), noise=0.5)
    for item in range(n_seen):
        policy.update(users, np.full(len(users), item), np.ones(len(users)))
    covariance = np.linalg.inv(np.eye(3) + items[:n_seen].T @ items[:n_seen] / 0.25)
    mean = covariance @ items[:n_seen].sum(axis=0) / 0.25
    whitened = np.linalg.solve(
        np.linalg.cholesky(covariance), (policy.posteriors(users).draw(1) - mean).T
    )
    assert whitened.mean(axis=1) == pytest.approx(np.zeros(3), abs=4 / 141)
    assert np.cov(whitened) == pytest.approx(np.eye(3), abs=4 / 100)


def test_noiseless_rewards_identify_the_user():
    world = make_world(noise=0.0)
    log = rb.simulate(world, {"policy": rb.Thompson()}).log("policy")
    assert log[log["round"] > 7].regret.max() < 1e-3


def test_a_tiny_cache_changes_nothing(monkeypatch):
    world = make_world(n_items=20, horizon=8, budget=1)
    policies = make_all_policies()
    expected = rb.simulate(world, policies)
    monkeypatch.setattr("recbandits._core.chooser.CACHE_BYTES", 6000)
    assert start_policy(rb.LinUCB(), world.items, n_users=6).beliefs.chooser.capacity == 2
    actual = rb.simulate(world, policies)
    for name in policies:
        assert actual.log(name).equals(expected.log(name))


def test_the_cache_is_bounded_whatever_the_number_of_users():
    policy = start_policy(rb.LinUCB(), rb.sphere(5000, 4), n_users=10**6)
    arrays = *policy.beliefs._store.cache, policy.beliefs.chooser.table.remaining_budgets
    assert sum(array.nbytes for array in arrays) < 1.1 * CACHE_BYTES


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda policy: pickle.loads(pickle.dumps(policy))]
)
@pytest.mark.parametrize("name", make_all_policies())
def test_a_copy_continues_as_the_original_does(clone, name, rng):
    policy = start_policy(
        make_all_policies()[name], rng.normal(size=(12, 3)), 4, horizon=6, budget=1
    )
    users = np.arange(4)
    rewards = rng.normal(size=(6, 4))

    def run_rounds(policy, rewards):
        for row in rewards:
            policy.update(users, policy.select(users), row)
        return policy.beliefs.history.items.tolist()

    run_rounds(policy, rewards[:3])
    policy_copy = clone(policy)
    assert run_rounds(policy_copy, rewards[3:]) == run_rounds(policy, rewards[3:])


@pytest.mark.parametrize("covariance", [[[1, 2], [2, 1]], [[1, 0.5], [0, 1]], -1, np.eye(3)])
def test_a_bad_covariance_is_refused(covariance):
    with pytest.raises(ValueError, match="covariance"):
        rb.Prior([0, 0], covariance)


@pytest.mark.parametrize("noise", [1.0, 0.01])
def test_after_100_000_updates_the_posterior_agrees_with_a_direct_solve(noise, rng):
    items = rng.normal(size=(50, 8)) * np.geomspace(1, 0.01, 8)
    policy = rb.LinUCB(prior=rb.Prior(np.zeros(8), 1.0))
    policy.start(rb.Task(items, 1, 100_000, noise), rng)
    shown = rng.integers(50, size=100_000)
    user = np.zeros(1, np.int64)
    rewards = items[shown] @ rng.normal(size=8) + noise * rng.normal(size=len(shown))
    for item, reward in zip(shown[:, None], rewards[:, None], strict=True):
        policy.update(user, item, reward)
        posterior = policy.posteriors(user)  # so that it is updated each time, and never rebuilt
    covariance = np.linalg.inv(np.eye(8) + items[shown].T @ items[shown] / noise**2)
    means = items @ covariance @ (rewards @ items[shown]) / noise**2
    sds = np.sqrt(np.sum(items @ covariance * items, axis=1))
    assert (abs(posterior.means[0] - means) < 1e-3 * sds).all()
    assert posterior.sds[0] == pytest.approx(sds, rel=1e-3)
