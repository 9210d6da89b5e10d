import tracemalloc

import numpy as np
import pytest
from support import BUDGET_FORMS, SequentialPolicy, make_all_policies, make_budget, make_world

import recbandits as rb
from recbandits.experiment import simulate as simulate_module


class ConstantPolicy:
    """A minimal custom policy, with only `start`, `select` and `update`."""

    def __init__(self, item):
        self.item = item

    def start(self, task, rng):
        pass

    def select(self, users):
        return [self.item] * len(users)

    def update(self, users, shown, rewards):
        pass


def assert_same_picks(first, second):
    for name, trace in first.traces.items():
        assert (trace.shown == second.traces[name].shown).all(), name


@pytest.mark.parametrize("form", BUDGET_FORMS)
def test_the_result_is_that_of_serving_arrivals_one_at_a_time(form, rng):
    budget, _ = make_budget(form, 7, 20, rng)
    arrivals = rng.permutation(np.repeat(np.arange(7), [0, 1, 2, 3, 5, 7, 9]))
    world = make_world(20, 2, n_users=7, horizon=4, budget=budget, arrivals=arrivals)
    sequential_result = rb.simulate(
        world, {name: SequentialPolicy(policy) for name, policy in make_all_policies().items()}
    )
    for batch_size in (None, 1, 3):
        assert_same_picks(
            sequential_result, rb.simulate(world, make_all_policies(), batch_size=batch_size)
        )


def test_workers_and_shards_change_nothing(monkeypatch):
    world = make_world(n_users=100, budget=1)
    policies = make_all_policies()
    del policies["UCBG"]
    serial_result = rb.simulate(world, policies, runs=2)
    monkeypatch.setattr(simulate_module, "MIN_SHARD_SIZE", 100)
    assert_same_picks(serial_result, rb.simulate(world, policies, runs=2, n_jobs=2))


def test_runs_and_seeds_differ_but_other_policies_do_not_matter():
    world = make_world()
    single_policy_result = rb.simulate(world, {"policy": rb.Thompson()}, runs=2)
    assert_same_picks(
        single_policy_result,
        rb.simulate(world, {"other": rb.Random(), "policy": rb.Thompson()}, runs=2),
    )
    assert not single_policy_result.log("policy", 0).equals(single_policy_result.log("policy", 1))
    assert not single_policy_result.log("policy").equals(
        rb.simulate(world, {"policy": rb.Thompson()}, seed=1).log("policy")
    )


def test_policies_receive_the_same_noise():
    result = rb.simulate(make_world(), {"a": rb.Random(), "b": ConstantPolicy(0)})
    a, b = (result.log(name).eval("reward - mean").to_numpy() for name in "ab")
    assert a == pytest.approx(b, abs=1e-12)


@pytest.mark.parametrize("form", ["one", "per item", "sparse"])
def test_an_exceeded_budget_is_an_error(form, rng):
    world = make_world(budget=make_budget(form, 6, 60, rng)[0])
    with pytest.raises(ValueError, match="budget exceeded: user 0 was shown item 4 10 time"):
        rb.simulate(world, {"policy": ConstantPolicy(4)})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policies": {"policy": ConstantPolicy(60)}}, "item 60"),
        ({"policies": {"policy": ConstantPolicy(0.5)}}, "integer"),
        ({"policies": {"policy": rb.LinUCB}}, r"LinUCB\(\)"),
        ({"policies": {"policy": "LinUCB"}}, "start method"),
        ({"policies": [rb.LinUCB()]}, "map names"),
        ({"runs": 0}, "runs"),
        ({"seed": -1}, "seed"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        rb.simulate(make_world(), **{"policies": {"policy": rb.Random()}} | arguments)


def test_memory_does_not_grow_with_users_times_items(monkeypatch):
    monkeypatch.setattr("recbandits._core.chooser.CACHE_BYTES", 2**23)
    rb.simulate(make_world(), {"policy": rb.LinUCB()})  # compile first
    tracemalloc.start()
    rb.simulate(
        make_world(n_items=5000, n_users=10_000, horizon=2, budget=1), {"policy": rb.LinUCB()}
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 10_000  # less than a byte for each pair


def test_tune_finds_the_best_setting_on_independent_noise():
    world = make_world(n_users=40, budget=1)
    tuning = rb.tune(world, rb.LinUCB, {"exploration": [100.0, 0.5], "ridge": [1.0, 2.0]})
    assert len(tuning.table) == 4
    assert vars(tuning.policy) == vars(rb.LinUCB(**tuning.settings))
    best = tuning.table.loc[tuning.table.regret.idxmin()]
    assert tuning.settings == {"exploration": 0.5, "ridge": best.ridge}
    assert rb.simulate(world, {"policy": tuning.policy}).summary().regret["policy"] != best.regret


@pytest.mark.parametrize("grid", [{}, {"ridge": []}, {"ridge": 1.0}])
def test_a_bad_grid_is_named(grid):
    with pytest.raises(ValueError, match="grid"):
        rb.tune(make_world(), rb.LinUCB, grid)


@pytest.mark.parametrize(
    "call",
    [
        lambda: rb.World(np.eye(2), np.ones((10**4, 2)), horizon=10**9),
        lambda: rb.arrivals.uniform(10**8, 10**6),
        lambda: rb.Task(np.eye(2), n_users=10**13, horizon=5),
        lambda: rb.sphere(10**9, 10**4),
        lambda: rb.simulate(make_world(), {"a": rb.LinUCB()}, runs=10**11),
    ],
)
def test_a_request_too_large_for_memory_is_refused_with_its_size(call):
    with pytest.raises(ValueError, match=r"would need about [\d,.]+ GB"):
        call()


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: rb.LinUCB().start(make_world(), np.random.default_rng(0)), "task"),
        (lambda: rb.simulate(make_world().task, {"a": rb.LinUCB()}), "world"),
        (lambda: rb.simulate(make_world(), {"a": rb.LinUCB()}, n_jobs="2"), "n_jobs"),
        (lambda: rb.tune(make_world(), rb.LinUCB, [0.1, 1]), "grid"),
        (lambda: rb.sphere(3, 2, seed=0.5), "seed"),
        (lambda: rb.arrivals.from_log("log.csv", [1]), "log"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, name):
    with pytest.raises(ValueError, match=f"{name} must be"):
        call()
