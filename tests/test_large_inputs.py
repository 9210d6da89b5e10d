"""The optimisations for large catalogues and long horizons agree with direct computations."""

import numpy as np
import pytest
from support import start_policy

import recbandits as rb
from recbandits import reference
from recbandits._solvers import neighbours


@pytest.mark.parametrize("kind", ["sphere", "duplicates", "budgets", "huge", "zeros"])
@pytest.mark.parametrize("depth", [1, 14])
def test_screening_finds_the_exact_neighbours(kind, depth, rng, monkeypatch):
    monkeypatch.setattr(neighbours, "MIN_SCREENED_COUNT", 0)
    items = {"huge": 1e30, "zeros": 0}.get(kind, 1) * rb.ball(1100, 11)
    if kind == "duplicates":  # with differences that single precision cannot represent
        items = items[rng.integers(40, size=1100)] + 1e-9 * items
    counts = rng.integers(4, size=1100) if kind == "budgets" else np.ones(1100, int)
    table = neighbours.get_neighbours(items, counts.astype(np.int32), depth)
    products = items @ items.T
    expected = -np.sort(-products.repeat(counts, axis=1))[:, :depth]
    assert table.products == pytest.approx(expected, rel=1e-13, abs=0)
    assert np.take_along_axis(products, table.items, axis=1) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("budget", [1, 2])
def test_the_heuristic_is_exact_while_users_exhaust_most_budgets(budget):
    arrivals = rb.arrivals.uniform(3, 50)  # so that some users exceed the horizon
    world = rb.World(
        rb.ball(80 // budget, 4), rb.ball(3, 4, 1), 50, budget=budget, arrivals=arrivals
    )
    policies = {
        "reference": reference.AlternatingHeuristic(0.5),
        "fast": rb.AlternatingHeuristic(0.5),
    }
    result = rb.simulate(world, policies)
    assert result.log("fast").equals(result.log("reference"))


def test_similarity_bounds_stay_valid_with_candidates_withholding_and_other_items(rng):
    items = rb.ball(60, 3)
    policy, reference_policy = (
        start_policy(module.AlternatingHeuristic(), items, horizon=30, budget=1)
        for module in (rb, reference)
    )
    for _ in range(30):
        policy.select([0], rng.integers(60, size=(1, 40)))
        with (view := policy.posteriors([0])).withholding(rng.permutation(60)[:20]):
            policy.choose(view)
        assert policy.select([0]) == reference_policy.select([0])
        for _ in range(rng.integers(1, 3)):
            batch = [0], rng.integers(60, size=1), rng.normal(size=1)  # its budget may be 0
            policy.update(*batch)
            reference_policy.update(*batch)


@pytest.mark.parametrize("exponent", [-2, 1])
@pytest.mark.parametrize("budget", [None, 1])
def test_lookahead_keeps_its_reward_with_a_candidate_pool(exponent, budget, monkeypatch):
    memory = rb.Memory(2, exponent)
    items = rb.sphere(800, 6)
    user = rb.sphere(1, 6, 1)[0]

    def compute_reward():
        policy = start_policy(
            rb.Lookahead(memory, prior=rb.Prior(user, 0)), items, 1, 30, budget=budget
        )
        shown = []
        for _ in range(30):
            shown += policy.select([0]).tolist()
            policy.update([0], shown[-1:], [0.0])
        assert budget is None or len(set(shown)) == 30
        return (memory.features(items[shown]) @ user).sum()

    expected = compute_reward()
    monkeypatch.setattr("recbandits.policies.lookahead.MAX_UNPOOLED_COUNT", 0)
    assert compute_reward() > 0.98 * expected


@pytest.mark.parametrize("window", [0, 2])
def test_a_pool_of_duplicates_still_serves_every_round(window, monkeypatch):
    monkeypatch.setattr("recbandits.policies.lookahead.MAX_UNPOOLED_COUNT", 0)
    memory = rb.Memory(window, -1)
    world = rb.World(np.eye(3)[[0] * 19 + [1]], [[1, 0.5, 0]], 20, budget=1, memory=memory)
    log = rb.simulate(world, {"pooled": rb.Lookahead(memory)}).log("pooled")
    assert sorted(log["item"]) == list(range(20))


def test_variances_from_directions_are_those_of_the_covariance(rng):
    items = rb.ball(30, 20)
    root = rng.normal(size=(20, 20))
    policy = rb.Lookahead(
        [rb.Memory(1, -1), rb.Memory(2, 1)], prior=rb.Prior(np.zeros(20), root @ root.T)
    )
    start_policy(policy, items)
    for item in range(4):
        policy.update([0], [item], [0.5])
    (state,) = policy._get_states([0])
    for hypothesis, covariance in enumerate(state.posteriors.covariances):
        expected = np.sum(items @ covariance * items, axis=1)
        assert policy._compute_item_variances(state, hypothesis) == pytest.approx(expected)
