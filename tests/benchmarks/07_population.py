"""PopulationUCB beside Algorithm 5, and as known users grow, on one core. Run by `make bench`."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits
from timing import measure_time, run_in_subprocess

import recbandits as rb


def time_full_size(policy):
    """Seconds, and the reward per arrival."""

    def run_simulation(n_users, horizon):
        vectors = rb.mixtures(1000, n_users, 200, 20)
        order = rb.arrivals.uniform(n_users, horizon)
        world = rb.World(*vectors, horizon, rewards="bernoulli", arrivals=order)
        return (
            rb.simulate(world, {"policy": policy}, progress=False).summary().reward.policy / horizon
        )

    run_simulation(30, 10)  # load the compiled kernels
    return measure_time(partial(run_simulation, 10_000, 100), 0.1)


def time_known_users():
    print("Microseconds a decision with modes, K=5000, d=16, T=50, 128 users")
    rng = np.random.default_rng(0)
    users = rb.sphere(8, 16, rng)[rng.integers(8, size=30_128)] + 0.1 * rb.ball(30_128, 16, rng)
    world = rb.World(rb.sphere(5000, 16), users[-128:], 50, 0.5, budget=1)
    for n_known, growth in (100, None), (500, None), (3000, None), (30_000, None), (500, 0.3):
        policy = rb.PopulationUCB(users[:n_known], refit_growth=growth)
        seconds, _ = measure_time(
            partial(rb.simulate, world, {"policy": policy}, progress=False), 1.5
        )
        print(f"{n_known:>6} known users{', with refits' * bool(growth)}: {seconds / 6400e-6:.0f}")


if __name__ == "__main__":
    print("\nK=1000, d=200, s=20, N=10,000, 1,000,000 arrivals")
    for policy in rb.LowRankLinUCB(20), rb.PopulationUCB():
        (seconds, reward), megabytes = run_in_subprocess(time_full_size, policy)
        print(
            f"{type(policy).__name__:14} {seconds:5.1f} s {megabytes:5.0f} MB, reward {reward:.3f}"
        )
    with threadpool_limits(1):
        time_known_users()
