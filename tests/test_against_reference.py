"""The optimised policies select the same items as those in `recbandits.reference`."""

import dataclasses

import numpy as np
import pytest
from support import BUDGET_FORMS, make_budget, make_world, start_policy

import recbandits as rb
from recbandits import reference
from recbandits.experiment._run import start_copy
from recbandits.experiment.simulate import _spawn_seed
from recbandits.reference.bilinear import compute_entry_variances

CLUSTERS = np.repeat([[2, 2, 0], [-2, 0, 1]], 20, axis=0) + 0.3 * rb.sphere(40, 3)
PRIORS = {
    "full": rb.Prior([1, 0, -1], np.diag([1, 2, 0.5])),
    "singular": rb.Prior([1, 0, -1], np.outer([1, 2, 0], [1, 2, 0])),
    "mixture": rb.Prior.of_users(CLUSTERS, bandwidth=0.3),
}


def assert_same_picks(world, class_name, *args, **kwargs):
    policies = {
        module.__name__: getattr(module, class_name)(*args, **kwargs) for module in (rb, reference)
    }
    actual, expected = rb.simulate(world, policies).traces.values()
    assert actual.shown.tolist() == expected.shown.tolist()


def assert_best_plans(world, class_name, *args, **kwargs):
    """Plans often tie, as a, b, a does with b, a, b. Each one played must be among the best."""
    log = rb.simulate(world, {"fast": getattr(rb, class_name)(*args, **kwargs)}).log("fast")
    reference_policy = start_copy(
        getattr(reference, class_name)(*args, **kwargs), world, _spawn_seed(0, 0, 1)
    )
    for index, rows in log.groupby("user"):
        user = reference_policy.get_user(index)
        while len(user.shown) < len(rows):
            plans, values = reference_policy.evaluate_plans(user)
            played = rows[len(user.shown) :][: plans.shape[1]]
            best_plans = plans[values > values.max() - 1e-6, : len(played)]
            assert played["item"].tolist() in best_plans.tolist()
            for row in played.itertuples():
                reference_policy.update([index], [row.item], [row.reward])


@pytest.mark.parametrize("name", sorted(set(reference.__all__) & set(rb.__all__)))
def test_reference_classes_have_the_same_settings(name):
    def list_settings(dataclass_type):
        fields = dataclasses.fields(dataclass_type)
        return [(field.name, field.default, field.kw_only) for field in fields if field.init]

    if dataclasses.is_dataclass(policy_class := getattr(rb, name)):
        assert list_settings(getattr(reference, name)) == list_settings(policy_class)
    else:
        assert name in ("soft_impute", "soft_threshold")  # these take and return dense arrays


@pytest.mark.parametrize("form", BUDGET_FORMS)
@pytest.mark.parametrize(("n_items", "dim"), [(50, 1), (128, 8), (300, 11), (129, 40)])
@pytest.mark.parametrize("ridge", [0.1, 4.0])
def test_linucb(form, n_items, dim, ridge, rng):
    world = make_world(n_items, dim, horizon=25, budget=make_budget(form, 6, n_items, rng)[0])
    assert_same_picks(world, "LinUCB", 0.7, ridge)


@pytest.mark.parametrize(
    "settings",
    [
        {"exploration": rb.ConfidenceRadius(delta=0.1, norm=2.0), "ridge": 0.5},
        {"subspace": [[1, 0], [1, 1], [0, 2]]},
        *({"prior": prior} for prior in PRIORS.values()),
    ],
)
def test_linucb_with_a_radius_a_subspace_or_a_prior(settings):
    assert_same_picks(make_world(noise=0.3, horizon=30, budget=2), "LinUCB", **settings)


def test_the_confidence_radius_by_hand():
    policy = rb.LinUCB(rb.ConfidenceRadius(delta=0.1, norm=2.0), ridge=0.5)
    start_policy(policy, np.eye(2), noise=0.3).update([0], [0], [1.0])
    # V = diag(1.5, 0.5), whose determinant has tripled.
    expected = 0.3 * np.sqrt(np.log(3) + 2 * np.log(10)) + np.sqrt(0.5) * 2
    assert policy.widths(policy.posteriors([0])) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Random", {}),
        ("Greedy", {}),
        ("LinUCB", {}),
        ("Thompson", {"exploration": 0}),
        *(
            ("AlternatingHeuristic", {"initialisation": initialisation})
            for initialisation in ("similarity", "ucb", "random")
        ),
    ],
)
@pytest.mark.parametrize("budget", [None, 1, 2])
def test_ties_are_broken_as_in_the_reference(name, settings, budget, rng):
    duplicate_items = rb.sphere(20, 4, rng)[rng.integers(20, size=50)]
    world = rb.World(duplicate_items, rb.sphere(8, 4, rng), horizon=7, budget=budget)
    assert_same_picks(world, name, **settings)


@pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)
def test_thompson_has_the_same_distribution(prior):
    users = np.arange(2000)
    shares = []
    for module in rb, reference:
        policy = start_policy(module.Thompson(0.8, prior), make_world(5).items, 2000, 3, budget=1)
        policy.update(users, np.zeros(2000, int), np.ones(2000))
        shares.append(np.bincount(policy.select(users), minlength=5) / 2000)
    assert shares[0] == pytest.approx(shares[1], abs=0.05)  # over three standard errors


@pytest.mark.parametrize("form", BUDGET_FORMS)
@pytest.mark.parametrize("initialisation", ["similarity", "ucb"])
@pytest.mark.parametrize(("n_items", "dim"), [(40, 2), (300, 9)])
def test_heuristic_also_past_the_horizon(form, initialisation, n_items, dim, rng):
    budget = make_budget(form, 6, n_items, rng)[0]
    world = make_world(n_items, dim, horizon=12, budget=budget, arrivals=np.tile(range(6), 16))
    assert_same_picks(
        world, "AlternatingHeuristic", 0.8, 2.0, similarity=0.05, initialisation=initialisation
    )


@pytest.mark.parametrize("budget", [1, 3])
@pytest.mark.parametrize("exploration", [0.02, 0.3, 3.0])
def test_heuristic_whether_few_or_many_items_can_join_the_set(budget, exploration):
    world = make_world(500, 5, n_users=2, horizon=20, budget=budget)
    assert_same_picks(world, "AlternatingHeuristic", exploration, similarity=0.01)


@pytest.mark.parametrize("budget", [None, 1, 3])
@pytest.mark.parametrize("dim", [2, 7])
def test_generalized_linucb_shows_a_member_of_the_best_set(budget, dim, rng):
    world = make_world(8, dim, horizon=4, budget=budget)
    reference_policy = reference.GeneralizedLinUCB(1.5, 0.5)
    reference_policy.start(world.task, rng)
    for row in (
        rb.simulate(world, {"fast": rb.GeneralizedLinUCB(1.5, 0.5)}).log("fast").itertuples()
    ):
        members = reference_policy.find_best_set(reference_policy.get_user(row.user))
        assert row.item in members
        assert reference_policy.select([row.user]) in members
        reference_policy.update([row.user], [row.item], [row.reward])


@pytest.mark.parametrize("growth", [0, 0.3, None])
def test_projected_linucb_with_users_in_any_order(growth):
    world = make_world(dim=6, n_users=30, budget=1, arrivals=rb.arrivals.uniform(30, 10))
    assert_same_picks(world, "ProjectedLinUCB", 2, 0.3, warm_up=5, refit_growth=growth)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("LowRankLinUCB", {"bonus": "entrywise", "exploration": 0.5}),
        ("LowRankLinUCB", {"bonus": "linucb"}),
        ("MatrixCompletion", {"step": 1.0, "exploration": 0.1}),
    ],
)
def test_the_low_rank_policies_once_their_fits_converge(name, settings):
    items, users = rb.mixtures(12, 10, 5, 2)
    world = rb.World(items, users, 20, noise=0.2, arrivals=rb.arrivals.uniform(10, 20))
    schedule = {"warm_up": 0.5, "refit_growth": 0.5, "iterations": 600}
    assert_same_picks(world, name, 2, **schedule, **settings)


def test_algorithm_5_as_listed_by_hand():
    policy = reference.ListedLowRankLinUCB(exploration=0.1, threshold=0.1, gamma=3.0, warm_up=2)
    start_policy(policy, np.eye(2), n_users=1, horizon=5)
    assert policy.select([0]) == [0]
    policy.update([0], [0], [0.8])
    # The step gives 0.8 * gamma / (1 + gamma), and the threshold subtracts 0.1.
    assert policy.Theta == pytest.approx(np.array([[0.5, 0]]))
    assert policy.select([0]) == [1]
    policy.update([0], [1], [0.0])
    assert policy.Theta == pytest.approx(np.array([[0.5 + 0.75 * 0.3 - 0.1, 0]]))
    # With U = 1, V = (1, 0) and p = 1, the first entry has v + v, and the second only its own v.
    expected = [[2 * 0.625 * 0.375, 0.02 * 0.98]]
    assert compute_entry_variances(policy.Theta, share=1) == pytest.approx(np.array(expected))
    assert policy.select([0]) == [0]


@pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)
@pytest.mark.parametrize("budget", [None, 1])
def test_population_ucb_without_refits(prior, budget):
    assert_same_picks(make_world(budget=budget), "PopulationUCB", prior, refit_growth=None)


def test_the_reference_population_ucb_learns_the_prior(rng):
    users = [1, -1, 0] + rng.normal(size=(150, 3)) * [0.5, 0.1, 0.1]
    policy = start_policy(reference.PopulationUCB(), rb.sphere(40, 3), 150, horizon=6, noise=0.1)
    for user in np.arange(150).repeat(6):
        shown = policy.select([user])
        policy.update([user], shown, policy.items[shown] @ users[user] + 0.1 * rng.normal())
    assert policy.prior.mean == pytest.approx([1, -1, 0], abs=0.15)
    assert np.linalg.norm(policy.prior.root, axis=1) == pytest.approx([0.5, 0.1, 0.1], abs=0.08)


@pytest.mark.parametrize("memory", [rb.Memory(1, -1.5), rb.Memory(1, 1, np.diag([1, 2, 3]))])
def test_the_memory_policies(memory):
    world = make_world(5, horizon=13, noise=0.3, memory=memory)
    assert_best_plans(world, "OFULMemory", memory, block=2)
    assert_same_picks(world, "OFUL")
    assert_same_picks(world, "OracleGreedy", memory, world.user_vectors)


@pytest.mark.parametrize("prior", [None, PRIORS["mixture"]])
def test_lookahead_when_the_beam_holds_every_plan(prior):
    memories = [rb.Memory(1, -1), rb.Memory(2, -2)]
    world = make_world(4, horizon=12, noise=0.3, memory=memories[1])
    assert_best_plans(world, "Lookahead", memories, prior=prior, depth=2, beam=256)


@pytest.mark.parametrize("width", [0, 0.02, 1])
def test_the_combiner(width):
    memory = rb.Memory(1, -1)
    bases = [rb.OFULMemory(memory, block=2), rb.LinUCB(), rb.Random()]
    world = make_world(5, horizon=60, memory=memory)
    assert_same_picks(world, "BanditCombiner", bases, [1, 2, 0.5], reward_range=3, width=width)


@pytest.mark.parametrize("budget", [1, 2])
def test_the_table_of_neighbours_changes_no_set_and_no_tie(budget, rng):
    duplicate_items = rb.sphere(40, 4, rng)[rng.integers(40, size=200)]
    policy = start_policy(
        rb.AlternatingHeuristic(), duplicate_items, n_users=30, horizon=12, budget=budget
    )
    users = np.arange(30)
    for _ in range(12):
        view = policy.posteriors(users)
        expected = view.top_along(
            duplicate_items[policy.anchors(view)], view.set_sizes, is_final=False
        )
        assert np.array_equal(policy.starting_sets(view), expected)
        policy.update(users, policy.select(users), rng.normal(size=30))


def test_a_reference_policy_rejects_an_invalid_setting():
    with pytest.raises(ValueError, match="ridge must be a positive"):
        start_policy(reference.LinUCB(ridge=-1), np.eye(2))
