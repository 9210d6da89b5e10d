import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import BUDGET_FORMS, make_budget, make_world

import recbandits as rb
from recbandits.worlds.arrivals import split_into_cohorts


def test_regret_by_hand():
    # The optimum is 5 + 4 + 3. Showing 1, 5 and 3 has regrets 3 - 1, 0 and 4 - 3.
    world = rb.World([[5], [4], [3], [1]], [[1]], horizon=3, budget=1)
    assert world.regrets([3, 0, 2]).tolist() == [2, 0, 1]


@given(st.integers(0, 10**6), st.sampled_from(BUDGET_FORMS))
def test_round_regrets_follow_the_lemma_and_add_up(seed, form):
    rng = np.random.default_rng(seed)
    budget, allowed = make_budget(form, 3, 40, rng)
    items = rng.integers(-2, 3, (40, 2))  # many ties
    users = rng.integers(-2, 3, (3, 2))
    world = rb.World(items, users, 5, budget=budget, arrivals=rng.integers(3, size=14))
    for user, log in rb.simulate(world, {"policy": rb.Random()}).log("policy").groupby("user"):
        remaining_means = sorted(
            np.repeat(items @ users[user], np.minimum(allowed[user], 14).astype(int))
        )
        assert log.regret.sum() == sum(remaining_means[-len(log) :]) - log["mean"].sum()
        for row in log.itertuples():
            assert row.regret == max(remaining_means[-(len(log) - row.round + 1)] - row.mean, 0)
            remaining_means.remove(row.mean)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=60), st.integers(1, 5))
def test_cohorts_hold_distinct_users_and_keep_each_users_order(arrivals, size):
    arrivals = np.array(arrivals)
    order, edges = split_into_cohorts(arrivals, size)
    assert sorted(order) == list(range(len(arrivals)))
    for batch in np.split(arrivals[order], edges[1:-1]):
        assert len(set(batch)) == len(batch) <= size
    for user in set(arrivals):
        assert (np.diff(order[arrivals[order] == user]) > 0).all()


def test_gaussian_noise_is_normal_and_independent():
    world = make_world(n_users=200, horizon=100, noise=2.0)
    log = rb.simulate(world, {"policy": rb.Random()}).log("policy")
    noise = (log.reward - log["mean"]).to_numpy().reshape(100, 200) / 2
    tolerance = 4 / np.sqrt(noise.size)
    assert noise.mean() == pytest.approx(0, abs=tolerance)
    assert noise.std() == pytest.approx(1, abs=tolerance)
    assert np.mean(noise[1:] * noise[:-1]) == pytest.approx(0, abs=tolerance)
    assert np.mean(noise[:, 1:] * noise[:, :-1]) == pytest.approx(0, abs=tolerance)


def test_bernoulli_rewards_have_the_right_means():
    world = rb.World([[0.0], [0.3], [1.0]], np.ones((3000, 1)), 3, budget=1, rewards="bernoulli")
    log = rb.simulate(world, {"policy": rb.Random()}).log("policy")
    assert set(log.reward) == {0, 1}
    assert log.groupby("item").reward.mean().tolist() == [0, pytest.approx(0.3, abs=0.034), 1]


def test_clipped_means_have_a_clipped_optimum():
    world = rb.World([[3.0], [0.25], [-1.0]], [[1.0]], 1, rewards="bernoulli", clip=True)
    assert [world.regrets([item])[0] for item in range(3)] == [0, 0.75, 1]


def test_only_eligible_pairs_need_to_be_probabilities():
    world = rb.World([[0.5], [7.0]], [[1.0]], 1, budget=[1, 0], rewards="bernoulli")
    assert world.regrets([0]).tolist() == [0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"items": [[np.nan, 0], [0, 1]]}, r"items must be finite.*\[0, 0\]"),
        ({"items": [1, 2]}, "items must be 2-dimensional"),
        ({"items": [[1, 2], [3]]}, "items must be an array of numbers"),
        ({"items": np.zeros((0, 2))}, "empty"),
        ({"user_vectors": [[np.inf, 0]]}, "user_vectors must be finite"),
        ({"user_vectors": [[1, 2, 3]]}, "3 dimensions"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 2.5}, "horizon"),
        ({"horizon": 3, "budget": 1}, "longer than the budget allows"),
        ({"budget": [[1, 1], [1, 0]]}, "user 1 has a horizon of 2 rounds"),
        ({"budget": -1}, "whole numbers"),
        ({"budget": 1.5}, "whole numbers"),
        ({"budget": [1, np.nan]}, "whole numbers"),
        ({"budget": sparse.csr_array([[1, -1], [1, 1]])}, "whole numbers"),
        ({"budget": [1, 1, 1]}, "shape"),
        ({"noise": -1}, "noise"),
        ({"rewards": "binary"}, "'gaussian', 'bernoulli'"),
        ({"rewards": "bernoulli", "user_vectors": [[0, 1.2]]}, "mean 1.2 for item 1"),
        ({"rewards": "bernoulli", "user_vectors": [[-0.1, 1]]}, "mean -0.1 for item 0"),
        ({"arrivals": [0, 2]}, "arrivals"),
        ({"clusters": [0]}, "clusters"),
    ],
)
def test_a_bad_world_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        rb.World(**{"items": np.eye(2), "user_vectors": np.eye(2), "horizon": 2} | changes)


def test_the_arrays_of_a_world_are_read_only():
    world = make_world()
    for array in world.items, world.user_vectors, world.arrivals:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_means_refuse_an_unknown_item():
    with pytest.raises(ValueError, match="item 60 for user 0 is outside"):
        make_world().means([0], [60])
