"""The overhead of `simulate`, and the speed of reading vectors. Run by `make bench`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from timing import measure_time

import recbandits as rb
from recbandits import reference
from recbandits.data.items import load_vectors


def run_bare_loop(world, policy):
    """The same `choose`, with no batches, validation or accounting around it."""
    rng = np.random.default_rng(0)
    policy.start(world.task, rng)
    for index, theta in enumerate(world.user_vectors):
        user = policy.get_user(index)
        for noise in rng.normal(size=world.task.horizon):
            item = policy.choose(user)
            user.shown.append(item)
            user.rewards.append(world.items[item] @ theta + noise)
            user.remaining_budget[item] -= 1


def time_reference_policies():
    print("Microseconds a decision for recbandits.reference: in a bare loop, and in simulate")
    for item_count, dim, user_count in (50, 3, 100), (2000, 16, 32), (50, 3, 1):
        world = rb.World(rb.sphere(item_count, dim), rb.sphere(user_count, dim, 1), 30, budget=1)
        for policy in reference.LinUCB(), reference.Thompson():
            loop_seconds, _ = measure_time(partial(run_bare_loop, world, policy), 1)
            run_simulation = partial(rb.simulate, world, {"reference": policy}, progress=False)
            simulate_seconds, _ = measure_time(run_simulation, 1)
            times = 1e6 * np.array([loop_seconds, simulate_seconds]) / len(world.arrivals)
            print(
                f"{type(policy).__name__:9} K={item_count:<5} d={dim:<3} users={user_count:<4}"
                f"{times[0]:6.0f} {times[1]:6.0f} {simulate_seconds / loop_seconds:6.2f}x"
            )


def time_vector_reading():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "vectors.csv")
        pd.DataFrame(rb.sphere(1000, 768)).rename_axis("item").to_csv(path)
        library_seconds, pandas_seconds = (
            measure_time(partial(read_file, path))[0] for read_file in (load_vectors, pd.read_csv)
        )
    print(
        f"\n1,000 x 768 vectors: load_vectors {library_seconds:.2f} s, "
        f"pandas.read_csv {pandas_seconds:.2f} s"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        time_reference_policies()
        time_vector_reading()
