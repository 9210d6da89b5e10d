"""Behaviour that users rely on, including faults that other libraries have had."""

import copy
import pickle

import numpy as np
import pytest
from support import make_all_policies, make_world, start_policy

import recbandits as rb

each_policy = pytest.mark.parametrize("name", make_all_policies())


@each_policy
def test_ties_are_broken_uniformly_and_depend_on_the_seed(name):
    angles = np.arange(5) * 2 * np.pi / 5  # lengths that are 1 only up to rounding
    items = np.c_[np.cos(angles), np.sin(angles)]
    users = np.arange(500)
    first, repeated, other = (
        start_policy(make_all_policies()[name], items, 500, seed=seed).select(users)
        for seed in (0, 0, 1)
    )
    assert np.bincount(first, minlength=5) == pytest.approx(np.full(5, 100), abs=4 * 9)
    assert (first == repeated).all()
    assert (first != other).any()


@each_policy
def test_rounding_errors_in_the_items_change_no_pick(name, rng):
    items = np.repeat(rb.sphere(8, 3), 2, axis=0)  # duplicates, as rarely rated items often are
    picks = []
    for error in (0, 1e-14):
        world = rb.World(
            items + error * rng.normal(size=items.shape), rb.sphere(20, 3, 1), 5, budget=1
        )
        picks.append(rb.simulate(world, {name: make_all_policies()[name]}).log(name)["item"])
    assert picks[0].equals(picks[1])


@each_policy
def test_a_user_with_an_exhausted_budget_does_not_stop_the_batch(name):
    policy = start_policy(make_all_policies()[name], np.eye(2), n_users=2, horizon=2, budget=1)
    for item in (0, 1):
        policy.update([0], [item], [1.0])
    policy.update([1], [0], [1.0])
    assert policy.select([0, 1]).tolist() == [rb.NOTHING, 1]
    assert policy.select([0]).tolist() == [rb.NOTHING]


@each_policy
def test_fewer_items_than_rounds_left(name):
    budget = [[1, 1, 1, 1], [0, 1, 0, 0]]
    policy = start_policy(make_all_policies()[name], np.eye(4), n_users=2, horizon=4, budget=budget)
    assert policy.select([1]).tolist() == [1]


@each_policy
def test_select_changes_no_state_and_start_resets_it(name, rng):
    items = rng.normal(size=(10, 3))
    policy = start_policy(make_all_policies()[name], items, n_users=3, horizon=3, budget=1)
    first = policy.select([0, 1, 2])
    assert (policy.select([2, 0]) == first[[2, 0]]).all()
    assert policy.select([]).shape == (0,)
    policy.update([0, 1, 2], first, [1, 0, 1])
    assert (start_policy(policy, items, 3, 3, budget=1).select([0, 1, 2]) == first).all()


@each_policy
def test_zero_vectors_and_zero_rewards_give_valid_picks(name):
    world = rb.World(np.zeros((6, 2)), np.zeros((2, 2)), horizon=6, noise=0.0, budget=1)
    log = rb.simulate(world, {name: make_all_policies()[name]}).log(name)
    assert sorted(log[log.user == 0]["item"]) == list(range(6))


def test_the_order_of_rewards_does_not_matter(rng):
    items = rng.normal(size=(9, 3))
    rewards = rng.normal(size=6)
    means = []
    for order in (range(6), rng.permutation(6)):
        policy = start_policy(rb.LinUCB(), items, budget=1)
        for item in order:
            policy.update([0], [item], [rewards[item]])
        means.append(policy.posteriors([0]).means[0])
    assert means[0] == pytest.approx(means[1], abs=1e-12)


BAD_UPDATES = [
    (([0, 1], [0, 1], [1, np.nan]), "NaN"),
    (([0, 1], [0, 1], [1, np.inf]), "finite"),
    (([0, 1], [0, 1], [1, 0.5]), "0 or 1"),
    (([0, 1], [0, 1], [1]), "2 users but 1 rewards"),
    (([0, 1], [0], [1, 1]), "2 users but 1 items"),
    (([1, 1], [0, 1], [1, 1]), "user 1 is repeated"),
    (([0, 2], [0, 1], [1, 1]), "user 2 is outside"),
    (([0, -1], [0, 1], [1, 1]), "user -1 is outside"),
    (([0, 1], [0, 3], [1, 1]), "item 3 for user 1 is outside"),
    (([0, 1], [0, rb.NOTHING], [1, 1]), "NOTHING"),
    (([0.0, 1.0], [0, 1], [1, 1]), "integer"),
    ((["a", "b"], [0, 1], [1, 1]), "integer"),
    (([0, 1], [0, 1], [[1], [1]]), "1-dimensional"),
    (([0, 1], [0, 1], ["yes", "no"]), "numbers"),
]


@pytest.mark.parametrize(("arguments", "message"), BAD_UPDATES)
def test_a_bad_update_is_named_and_changes_nothing(arguments, message):
    policy = start_policy(rb.LinUCB(), np.eye(3), n_users=2, budget=1, rewards="bernoulli")
    policy.update([0], [2], [1])
    before = policy.posteriors([0, 1]).means
    with pytest.raises(ValueError, match=message):
        policy.update(*arguments)
    assert policy.beliefs.history.size == 1
    assert (policy.posteriors([0, 1]).means == before).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rb.LinUCB(ridge=0), "ridge"),
        (lambda: rb.Greedy(ridge=-1), "ridge"),
        (lambda: rb.LinUCB(np.nan), "exploration"),
        (lambda: rb.Thompson(-1), "exploration"),
        (lambda: rb.ConfidenceRadius(delta=1), "delta"),
        (lambda: rb.AlternatingHeuristic(initialisation="best"), "'similarity', 'ucb', 'random'"),
        (lambda: rb.LinUCB(ridge=2, prior=rb.Prior([0], 1)), "one or the other"),
        (lambda: rb.LinUCB().select([0]), "start"),
        (lambda: start_policy(rb.LinUCB(), np.eye(2), 2).select([1, 1]), "repeated"),
        (lambda: start_policy(rb.LinUCB(ridge=1e-14), np.eye(2)), "too small"),
        (lambda: start_policy(rb.LinUCB(prior=rb.Prior([0], 1)), np.eye(2)), "dimensions"),
        (lambda: start_policy(rb.Popular([1, 2, 3]), np.eye(2)), "3 scores for 2 items"),
        (
            lambda: start_policy(
                rb.AlternatingHeuristic(), np.ones((10**5, 1)), 1, 10**4, budget=1
            ),
            "20.0 GB",
        ),
        (lambda: rb.LinUCB().start(rb.Task(np.eye(2), 1, 1), 0), "Generator"),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_popular_with_scores_selects_in_descending_order():
    world = make_world(n_items=5, horizon=4, budget=[1, 1, 2, 1, 1])
    log = rb.simulate(world, {"policy": rb.Popular([0, 3, 5, 1, 4])}).log("policy")
    assert log[log.user == 3]["item"].tolist() == [2, 2, 4, 1]


def test_popular_without_scores_learns_from_other_users():
    world = rb.World([[-1.0], [1.0], [0.0]], np.ones((200, 1)), horizon=1, noise=0.1)
    assert (rb.simulate(world, {"policy": rb.Popular()}).log("policy")["item"][100:] == 1).all()


def test_the_true_user_vector_as_a_prior_gives_zero_regret():
    world = make_world(n_users=1, budget=1)
    truth = rb.Prior(world.user_vectors[0], 0)
    oracles = {"Greedy": rb.Greedy(prior=truth), "Thompson": rb.Thompson(prior=truth)}
    assert (rb.simulate(world, oracles).summary().regret == 0).all()


@pytest.mark.parametrize(("top_set", "shares"), [(True, [0, 2 / 3, 1 / 3]), (False, [0, 0, 1])])
def test_thompson_picks_uniformly_among_the_copies_in_its_top_set(top_set, shares):
    policy = rb.Thompson(prior=rb.Prior([1.0], 0), top_set=top_set)
    start_policy(policy, [[1], [2], [3]], n_users=900, horizon=3, budget=[5, 5, 1])
    picks = np.bincount(policy.select(np.arange(900)), minlength=3)
    assert picks / 900 == pytest.approx(shares, abs=4 * 0.016)


def test_one_very_low_score_does_not_change_the_order_of_the_rest():
    policy = start_policy(rb.Popular([5, 4, 3, -1e12]), np.eye(4), n_users=20)
    assert not policy.select(np.arange(20)).any()


@pytest.mark.parametrize("policy", [rb.Thompson(), rb.AlternatingHeuristic()])
def test_without_a_budget_a_decision_does_not_grow_with_the_horizon(policy):
    assert start_policy(policy, [[1.0], [0.5]], horizon=10**9).select([0])[0] in (0, 1)
    assert policy.posteriors([0]).set_sizes.tolist() == [1]


@pytest.mark.parametrize(
    "call",
    [
        lambda view: view.best(np.ones(1)),
        lambda view: view.best_among(np.array([[0], [3]]), np.ones(2)),
        lambda view: view.top_along(np.ones((2, 9)), np.ones(2, int)),
        lambda view: view.top_by_index(np.ones(2), np.zeros(2, int)),
        lambda view: view.ascend(np.zeros((2, 1), int), np.ones(2)),
    ],
)
def test_a_view_refuses_arrays_of_the_wrong_shape(call):
    view = start_policy(rb.LinUCB(), np.eye(3), n_users=2, horizon=2, budget=1).posteriors([0, 1])
    with pytest.raises(ValueError, match="shape|range|size"):
        call(view)


@pytest.mark.parametrize(
    "policy", [rb.LowRankLinUCB(2), rb.PopulationUCB(rb.Prior.of_users(rb.sphere(20, 8), 0.5))]
)
def test_a_copy_continues_as_the_original_does(policy):
    policy = start_policy(policy, rb.mixtures(30, 1, 8, 2)[0], n_users=20, horizon=5)
    users = np.arange(20)
    rng = np.random.default_rng(0)
    policy.update(users, policy.select(users), rng.normal(size=20))
    policy_copies = [policy, copy.deepcopy(policy), pickle.loads(pickle.dumps(policy))]
    for rewards in rng.normal(1, size=(5, 20)):
        shown = [policy_copy.select(users) for policy_copy in policy_copies]
        assert np.array_equal(shown, [shown[0]] * 3)
        for policy_copy in policy_copies:
            policy_copy.update(users, shown[0], rewards)
