"""O3M, Lookahead and the Bandit Combiner."""

import numpy as np
import pytest
from scipy import stats
from support import SequentialPolicy, start_policy

import recbandits as rb

ROTTING = rb.Memory(2, -3)
CANDIDATES = [rb.Memory(0, 0), rb.Memory(1, -1), ROTTING, rb.Memory(2, 1, np.diag([1, 0, 2]))]
POLICIES = {
    "O3M": rb.OFULMemory(ROTTING, 4),
    "optimistic": rb.OFULMemory(ROTTING, 4, index="optimistic"),
    "OFUL": rb.OFUL(),
    "Lookahead": rb.Lookahead(CANDIDATES),
    "Combiner": rb.BanditCombiner([rb.OFULMemory(memory, 3) for memory in CANDIDATES], width=0.01),
}
ACTIONS = {"ball": rb.UnitBall(3), "few": rb.sphere(6, 3), "many": rb.sphere(150, 3)}


def simulate_picks(world, policy, **options):
    return rb.simulate(world, {"policy": policy}, **options).traces["policy"].shown


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("actions", ACTIONS)
def test_batches_change_nothing(policy, actions):
    world = rb.World(ACTIONS[actions], rb.sphere(3, 3, 1), 25, 0.1, memory=ROTTING)
    assert np.array_equal(
        simulate_picks(world, POLICIES[policy]),
        simulate_picks(world, SequentialPolicy(POLICIES[policy])),
    )


def test_workers_change_nothing_on_the_ball():
    world = rb.World(rb.UnitBall(3), rb.sphere(1, 3), 30, 0.1, memory=ROTTING)
    serial_picks, parallel_picks = (
        simulate_picks(world, POLICIES["Lookahead"], runs=2, n_jobs=n) for n in (1, 2)
    )
    assert np.array_equal(serial_picks, parallel_picks)
    assert not np.array_equal(serial_picks[0], serial_picks[1])


@pytest.mark.parametrize("policy", ["O3M", "optimistic", "OFUL", "Lookahead"])
def test_budgets_are_enforced_until_exhausted(policy):
    policy = start_policy(
        POLICIES[policy], rb.sphere(7, 3), horizon=5, budget=[2, 2, 1, 1, 0, 3, 1]
    )
    picks = []
    while (item := policy.select([0])[0]) != rb.NOTHING:
        policy.update([0], [item], [0.3])
        picks.append(item)
    assert np.bincount(picks).tolist() == [2, 2, 1, 1, 0, 3, 1]


def test_oful_on_a_catalogue_is_linucb():
    world = rb.World(rb.ball(40, 3), rb.sphere(3, 3, 1), 30, 0.3)
    assert np.array_equal(
        simulate_picks(world, rb.OFUL()),
        simulate_picks(world, rb.LinUCB(rb.ConfidenceRadius(0.01))),
    )


def test_o3m_learns_from_scored_rounds_alone_and_then_plays_the_best_block():
    items = rb.ball(5, 3, 2)
    user = np.array([0.2, -0.7, 0.5])
    world = rb.World(items, [user], 70, 0.1, memory=ROTTING)
    log = rb.simulate(world, {"policy": rb.OFULMemory(ROTTING, 5, exploration=0.0, ridge=0.1)}).log(
        "policy"
    )
    is_scored = np.arange(63) % 7 >= 2
    x = ROTTING.features(items[log["item"][:63]])[is_scored]
    estimate = np.linalg.solve(x.T @ x + 0.1 * np.eye(3), log.reward[:63][is_scored] @ x)
    value = (ROTTING.features(items[log["item"][63:]]) @ estimate)[2:].sum()
    assert value == pytest.approx(rb.optimal_block(items, estimate, ROTTING, 5).value)


@pytest.mark.parametrize("actions", ["ball", "many"])
def test_regret_increases_from_lookahead_to_o3m_to_oful(actions):
    world = rb.World(ACTIONS[actions], rb.sphere(2, 3, 1), 200, 0.1, memory=ROTTING)
    policies = {
        "Lookahead": rb.Lookahead(ROTTING),
        "O3M": rb.OFULMemory(ROTTING),
        "OFUL": rb.OFUL(),
    }
    regret = rb.simulate(world, policies).summary().regret
    assert 3 * regret.Lookahead < regret.O3M < regret.OFUL


def test_a_zero_variance_prior_at_depth_zero_is_oracle_greedy():
    world = rb.World(rb.ball(30, 3), [[0.2, -0.7, 0.5]], 8, memory=ROTTING)
    informed_policy = rb.Lookahead(ROTTING, prior=rb.Prior(world.user_vectors[0], 0), depth=0)
    assert np.array_equal(
        simulate_picks(world, informed_policy),
        simulate_picks(world, rb.OracleGreedy(ROTTING, world.user_vectors)),
    )


def test_evidence_is_the_marginal_likelihood_even_of_actions_not_selected():
    prior = rb.Prior([0.1, 0.2, 0.3], np.diag([1.0, 0.5, 0.0]))
    policy = start_policy(rb.Lookahead(CANDIDATES, prior=prior), rb.UnitBall(3), noise=2.0)
    actions = rb.ball(8, 3)
    rewards = np.random.default_rng(0).normal(size=8)
    for action, reward in zip(actions, rewards, strict=True):
        assert np.array_equal(policy.select([0]), policy.select([0]))
        policy.update([0], [action], [reward])
    densities = []
    for memory in CANDIDATES:
        offsets, features = prior.whiten(memory.features(actions))
        covariance = features @ features.T + 4 * np.eye(8)
        densities.append(stats.multivariate_normal.pdf(rewards, offsets, covariance))
    assert policy.probabilities(0) == pytest.approx(densities / np.sum(densities))


def test_the_combiner_finds_the_better_policy_and_drops_one_that_decays():
    base_policies = [rb.Popular([1, 0]), rb.Popular([0, 1])]
    world = rb.World(np.eye(2), [[0.2, 0.6], [0.6, 0.2]], 100, 0.05)
    picks = simulate_picks(world, rb.BanditCombiner(base_policies, width=0.01)).reshape(100, 2)
    assert picks.mean(axis=0) == pytest.approx([1, 0], abs=0.05)

    policy = start_policy(rb.BanditCombiner(base_policies, width=0.01), np.eye(2), horizon=100)
    for reward in 1.0, 0.1, 1.0, 0.0, 0.0, 0.0:
        policy.update([0], policy.select([0]), [reward])
    assert policy.is_dropped.tolist() == [[True, False]]  # though its mean is still the higher
    assert policy.select([0]).tolist() == [1]


def test_at_the_theoretical_width_the_larger_regret_constant_gets_every_turn():
    policy = rb.BanditCombiner([rb.Popular([1, 0]), rb.Popular([0, 1])], constants=[1, 5])
    assert simulate_picks(rb.World(np.eye(2), [[0.1, 0.9]], 100, 0.1), policy).sum() == 1


@pytest.mark.parametrize("policy", POLICIES)
def test_a_refused_batch_changes_nothing(policy):
    policy = start_policy(POLICIES[policy], rb.UnitBall(3), n_users=2, horizon=9)
    before = policy.select([0, 1])
    for users, actions, rewards, message in [
        ([0, 1], before, [1.0, np.nan], "finite"),
        ([0, 0], before, [1.0, 1.0], "repeated"),
        ([0, 1], np.ones((2, 3)), [1.0, 1.0], "outside the unit ball"),
    ]:
        with pytest.raises(ValueError, match=message):
            policy.update(users, actions, rewards)
    assert np.array_equal(policy.select([0, 1]), before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rb.OFULMemory(ROTTING, block=0), "block must be"),
        (lambda: rb.OFULMemory(2), "expected a Memory"),
        (lambda: rb.Lookahead([]), "at least one candidate"),
        (lambda: rb.Lookahead(ROTTING).select([0]), "start"),
        (lambda: rb.BanditCombiner([]), "one or more policies"),
        (lambda: rb.BanditCombiner([rb.Random()], constants=[1, 2]), "2 constants for 1"),
        (lambda: start_policy(POLICIES["Combiner"], np.eye(3), horizon=2, budget=3), "budget"),
        (
            lambda: start_policy(rb.OFULMemory(rb.Memory(2, 3)), 30 * np.eye(3)),
            "ridge 1 is too small",
        ),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
