"""Subspaces, LinUCB-s and Projected LinUCB."""

import numpy as np
import pytest
from scipy import sparse
from support import SequentialPolicy, start_policy

import recbandits as rb
from recbandits import reference
from recbandits._core.linalg import compute_top_eigenvectors
from recbandits.bounds import linear, meta
from recbandits.policies.meta import compute_ridge_estimates


def make_meta_world(dim=40, rank=2, n_users=30, horizon=8, n_items=50, episodic=True, **options):
    rng = np.random.default_rng(0)
    basis = rb.random_subspace(dim, rank, rng)
    items = rb.ball(n_items, dim, rng)
    users = rb.ball(n_users, rank, rng) @ basis.T
    arrivals = rb.arrivals.episodes(n_users, horizon) if episodic else None
    return rb.World(items, users, horizon, 0.1, arrivals=arrivals, **options), basis


def simulate_picks(world, policy, **options):
    return rb.simulate(world, {"policy": policy}, **options).log("policy")["item"].to_numpy()


@pytest.mark.parametrize("unit_vectors", [False, True])
@pytest.mark.parametrize(("dim", "horizon"), [(40, 8), (6, 10)])
def test_refitting_every_episode_makes_the_reference_picks(dim, horizon, unit_vectors):
    world, _ = make_meta_world(dim, horizon=horizon)
    policy = rb.ProjectedLinUCB(2, 0.3, 0.1, 0.5, 5, unit_vectors, refit_growth=0)
    simulated_world = world.with_unit_vectors(5) if unit_vectors else world
    shown = simulate_picks(simulated_world, policy).reshape(30, horizon)
    reference_policy = reference.ProjectedLinUCB(2, 0.3, 0.1, 0.5, 5, unit_vectors, refit_growth=0)
    expected = simulate_picks(simulated_world, reference_policy).reshape(30, horizon)
    assert np.array_equal(shown, expected)
    if unit_vectors:
        assert np.array_equal(shown[:5].ravel(), 50 + np.arange(5 * horizon) % dim)


@pytest.mark.parametrize("episodic", [True, False])
def test_batches_change_nothing_and_a_refit_uses_every_reward_once(episodic):
    world, _ = make_meta_world(episodic=episodic, budget=1)
    policy = rb.ProjectedLinUCB(2, refit_growth=0.3)
    assert np.array_equal(
        simulate_picks(world, policy), simulate_picks(world, SequentialPolicy(policy))
    )

    result = rb.simulate(world, {"policy": policy})
    arrival_index, learned = list(result.subspaces("policy").items())[2]
    estimates = [
        compute_ridge_estimates(
            world.items[user_log["item"]][None], user_log.reward.to_numpy()[None], 1.0
        )[0]
        for _, user_log in result.log("policy")[:arrival_index].groupby("user")
    ]
    assert rb.subspace_error(np.linalg.svd(estimates)[2][:2].T, learned) < 1e-9


def test_the_schedule():
    world, _ = make_meta_world()

    def list_refit_episodes(growth):
        policy = rb.ProjectedLinUCB(2, warm_up=4, refit_growth=growth)
        return [
            arrival_index // 8
            for arrival_index in rb.simulate(world, {"policy": policy}).subspaces("policy")
        ]

    assert list_refit_episodes(0.5) == [4, 6, 9, 13, 19, 28, 30]
    assert list_refit_episodes(None) == [4, 30]


def test_users_are_shown_only_their_own_item_sets():
    is_allowed = np.random.default_rng(1).random((30, 50)) < 0.3
    world, _ = make_meta_world(budget=sparse.csr_array(np.where(is_allowed, np.inf, 0)))
    shown = simulate_picks(world.with_unit_vectors(5), rb.ProjectedLinUCB(2, unit_vectors=True))
    assert is_allowed[world.arrivals[40:], shown[40:]].all()


def test_linucb_s_is_linucb_on_projected_items_whatever_the_basis():
    world, basis = make_meta_world()
    projected_world = rb.World(
        world.items @ basis, world.user_vectors @ basis, 8, 0.1, None, arrivals=world.arrivals
    )
    skewed = basis @ [[2, 1, 0, 1], [0, 3, 0, 1]]
    assert np.array_equal(
        simulate_picks(world, rb.LinUCB(0.2, 0.1, subspace=skewed)),
        simulate_picks(projected_world, rb.LinUCB(0.2, 0.1)),
    )


def test_more_dimensions_than_items_changes_no_pick():
    world, _ = make_meta_world(dim=40, n_items=12, horizon=20)
    with_prior = rb.LinUCB(2.0, prior=rb.Prior(np.zeros(40), 0.1**2))
    assert np.array_equal(simulate_picks(world, rb.LinUCB(0.2)), simulate_picks(world, with_prior))


def test_meta_regret_follows_the_order_of_arrival():
    world = rb.World(np.eye(2), [[1, 0], [0, 3], [2, 0]], 1, arrivals=[2, 1, 1, 0])
    result = rb.simulate(world, {"first": rb.Popular([1, 0]), "second": rb.Popular([0, 1])})
    assert result.meta_regret("second")["first"].tolist() == [-2, 4, 3]
    with pytest.raises(ValueError, match="learned no subspace"):
        result.subspace_error("first")


def test_enough_random_rounds_find_the_subspace():
    world, basis = make_meta_world(dim=6, horizon=200)
    result = rb.simulate(world, {"policy": rb.ProjectedLinUCB(2, warm_up=25)}, runs=2, n_jobs=2)
    errors = result.subspace_error("policy")
    assert 0 < errors.iloc[0, 0] != errors.iloc[0, 1] < 0.1
    arrival_index, learned = next(iter(result.subspaces("policy", run=1).items()))
    difference = basis @ basis.T - learned @ learned.T
    assert errors.loc[arrival_index, 1] == pytest.approx(np.linalg.norm(difference, 2))


def test_with_zero_rewards_the_picks_stay_random():
    world = rb.World(
        rb.ball(50, 40), np.zeros((30, 40)), 8, noise=0, arrivals=rb.arrivals.episodes(30, 8)
    )
    assert len(set(simulate_picks(world, rb.ProjectedLinUCB(2))[-80:])) > 25


@pytest.mark.parametrize("dim", [5, 60])
def test_directions_outside_the_span_of_the_data_are_zero(dim):
    vectors = rb.sphere(2, dim)
    actual = compute_top_eigenvectors(vectors.T @ vectors, 4)
    assert not actual[:, 2:].any()
    assert rb.subspace_error(vectors.T, actual) < 1e-9
    assert rb.principal_axes(vectors, 4).shape == (dim, 2)


@pytest.mark.parametrize(
    ("make_policy", "message"),
    [
        (lambda: rb.ProjectedLinUCB(0), "rank must be a whole number of at least 1"),
        (lambda: rb.ProjectedLinUCB(41), "rank 41 is more than the 40 dimensions"),
        (lambda: rb.ProjectedLinUCB(2, warm_up=30), "too few users: the warm-up takes 30"),
        (lambda: rb.ProjectedLinUCB(2, meta_ridge=1e-18), "meta_ridge 1e-18 is too small"),
        (lambda: rb.ProjectedLinUCB(35), "too few users"),
        (lambda: rb.ProjectedLinUCB(3, warm_up=2), "cannot span rank 3"),
        (lambda: rb.ProjectedLinUCB(2, unit_vectors=True), r"with_unit_vectors\(5\)"),
        (lambda: rb.LinUCB(subspace=np.zeros((40, 2))), "rank 0"),
        (lambda: rb.LinUCB(subspace=np.eye(2, 40)), r"shape \(40, rank\)"),
    ],
)
def test_bad_settings_are_named(make_policy, message):
    with pytest.raises(ValueError, match=message):
        start_policy(make_policy(), rb.ball(50, 40), n_users=30, horizon=8)


def test_the_literal_warm_up_refuses_other_orders_and_missing_vectors():
    policy = rb.ProjectedLinUCB(2, unit_vectors=True)
    with pytest.raises(ValueError, match="to come first"):
        simulate_picks(make_meta_world(episodic=False)[0].with_unit_vectors(5), policy)
    with pytest.raises(ValueError, match="for the first 5 users"):
        simulate_picks(make_meta_world()[0].with_unit_vectors(4), policy)


def test_single_precision_adds_no_direction():
    world, basis = make_meta_world()
    assert rb.subspace_error(world.user_vectors.T.astype(np.float32), basis) < 1e-5


def test_rates_by_hand():
    sizes = {"dim": 9, "rank": 2, "horizon": 25}
    assert meta.episode_rate(4, **sizes) == 9 + 2 * 5 + 2 * 5 / 2
    assert meta.meta_rate(4, **sizes) == 2 * 10
    assert meta.meta_rate_in_abstract(4, **sizes) == 9 + 2 * 30
    with pytest.raises(ValueError, match="episodes must be at least 1"):
        meta.lower_rate(0, **sizes)


def test_projection_bound_by_hand():
    # The gain is 2 * 1 / (1 + 1) = 1 and the logarithm is 4, so x = 2 * 2 * 2 / sqrt(N).
    constants = {"dim": 1, "delta": 2 * np.exp(-4), "noise": 2, "weakest_design": 1}
    bounds = meta.projection_bound([4, 64], weakest_signal=3, **constants)
    assert bounds.tolist() == pytest.approx([np.inf, 1 / (3 - 1)])


def test_radius_and_regret_bounds_by_hand():
    exact = linear.worst_case_radius(1, dim=1, delta=0.1)
    assert meta.leakage_bound(1, rank=1) == pytest.approx(1)  # gamma cancels the logarithm
    assert meta.projected_radius(1, 0.5, rank=1, delta=0.1) == pytest.approx(exact + 0.5)
    episode_bounds = [
        2 * error + 2 * (exact + error) * np.sqrt(2 * np.log(2)) for error in (0.5, 0)
    ]
    total = meta.total_regret_bound([0.5, 0], horizon=1, rank=1, delta=0.1)
    assert total == pytest.approx(np.cumsum(episode_bounds))
