"""Time per decision, beside the textbook and the fastest library peer. Run by `make bench`.

Everything runs on one core unless it says otherwise. The peers get bare loops, while recbandits
goes through `simulate` on a new world each time, so its time includes the noise, the optimum, the
budget checks and the heuristic's table of neighbours. Each time is the minimum over repeats.
"""

import tracemalloc
from functools import partial

import numpy as np
from contextualbandits.linreg import LinearRegression
from support import SequentialPolicy
from textbook import EXPLORATION, run_textbook_linucb
from threadpoolctl import threadpool_limits
from timing import measure_time

import recbandits as rb
from recbandits._solvers.neighbours import _last_table

USER_COUNT = 256
MAIN_SHAPES = [(5000, 16, 50), (1000, 200, 100)]
OTHER_SHAPES = [(100, 2, 20), (700, 37, 300), (20_000, 64, 10)]


def run_contextualbandits(items, users, noise, dtype):
    shown = np.empty(noise.shape, int)
    features = items.astype(dtype)
    for user, vector in enumerate(users):
        model = LinearRegression(fit_intercept=False, method="sm", use_float=dtype is np.float32)
        is_shown = np.zeros(len(items), bool)
        for round_ in range(len(noise)):
            index = model.predict_ucb(features, EXPLORATION)
            index[is_shown] = -np.inf
            shown[round_, user] = item = index.argmax()
            is_shown[item] = True
            reward = items[item] @ vector + noise[round_, user]
            model.partial_fit(features[item : item + 1], np.array([reward], dtype))
    return shown


def run_recbandits(items, users, horizon, policy, **options):
    _last_table.clear()
    world = rb.World(items, users, horizon, budget=1)
    return rb.simulate(world, {"policy": policy}, progress=False, **options)


def make_problem(n_items, dim, n_users):
    """Items of slightly unequal length, so that there are no ties."""
    rng = np.random.default_rng(0)
    items = rb.sphere(n_items, dim, rng) * rng.uniform(0.9, 1, (n_items, 1))
    return items, rng.normal(size=(n_users, dim))


def compare_implementations(n_items, dim, horizon, n_users, includes_all_policies):
    items, users = make_problem(n_items, dim, n_users)
    run_once = partial(run_recbandits, items, users, horizon)
    linucb = rb.LinUCB(EXPLORATION)
    log = run_once(linucb).log("policy")
    noise = (log.reward - log["mean"]).to_numpy().reshape(horizon, n_users)
    implementations = {
        "textbook NumPy": partial(run_textbook_linucb, items, users, noise),
        "contextualbandits, float64": partial(
            run_contextualbandits, items, users, noise, np.float64
        ),
        "contextualbandits, float32": partial(
            run_contextualbandits, items, users, noise, np.float32
        ),
        "LinUCB": partial(run_once, linucb),
        "LinUCB, batches of one": partial(run_once, linucb, batch_size=1),
        "LinUCB, singly in round-robin": partial(run_once, SequentialPolicy(linucb)),
    }
    other_policies = [rb.AlternatingHeuristic(), rb.Thompson(), rb.Random(), rb.Popular()]
    other_policies = {
        type(policy).__name__: partial(run_once, policy)
        for policy in other_policies
        if includes_all_policies
    }
    print(f"\nK={n_items}, d={dim}, T={horizon}, {n_users} users")
    print(f"{'':31} {'us/decision':>11} {'x textbook':>11} {'same picks':>11}")
    for name, function in (implementations | other_policies).items():
        seconds, result = measure_time(function)
        picks = result.traces["policy"].shown if isinstance(result, rb.Result) else result
        if name == "textbook NumPy":
            base_seconds = seconds
            base_picks = picks
        agreement = (
            f"{np.mean(picks.ravel() == base_picks.ravel()):.2%}" if name in implementations else ""
        )
        microseconds = 1e6 * seconds / picks.size
        speedup = base_seconds / seconds
        print(f"{name:31} {microseconds:11.1f} {speedup:11.1f} {agreement:>11}")
    seconds, _ = measure_time(partial(np.matmul, users[:32], np.ascontiguousarray(items.T)), 0.3)
    print(f"{'floor: one product, 32 users':31} {1e6 * seconds / len(users[:32]):11.1f}")


def time_two_cores():
    run_once = partial(run_recbandits, *make_problem(5000, 16, 8192), 50, rb.LinUCB(EXPLORATION))
    world = rb.World(*make_problem(5000, 16, 1024), 50, budget=1)
    run_repeatedly = partial(
        rb.simulate, world, {"policy": rb.LinUCB(EXPLORATION)}, runs=10, progress=False
    )
    print("\nK=5000, d=16, T=50, with the workers started")
    for name, function in {
        "8192 users, 1 run": run_once,
        "1024 users, 10 runs": run_repeatedly,
    }.items():
        serial_seconds, parallel_seconds = (
            measure_time(partial(function, n_jobs=n_jobs), 12)[0] for n_jobs in (1, 2)
        )
        print(
            f"{name:31} one core {serial_seconds:.2f} s, two {parallel_seconds:.2f} s: "
            f"{serial_seconds / parallel_seconds:.2f}x"
        )


def measure_peak_memory():
    print("\nPeak memory allocated, K=5000, d=16, T=10")
    for n_users in (10_000, 100_000):
        tracemalloc.start()
        run_recbandits(*make_problem(5000, 16, n_users), 10, rb.LinUCB(EXPLORATION))
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"{n_users:>7} users: {peak:.0f} MB; a users-by-items table is {n_users * 0.04:.0f} MB"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        for policy in rb.LinUCB(), rb.AlternatingHeuristic(), rb.Thompson():
            run_recbandits(*make_problem(100, 2, 2), 5, policy)  # compile
        for shape in MAIN_SHAPES:
            compare_implementations(*shape, USER_COUNT, includes_all_policies=True)
        for shape in OTHER_SHAPES:
            compare_implementations(*shape, 64, includes_all_policies=False)
        time_two_cores()
        measure_peak_memory()
