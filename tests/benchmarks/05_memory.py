"""Planning under memory, beside general-purpose code, on one core. Run by `make bench`."""

from functools import partial

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits
from timing import measure_time

import recbandits as rb
from recbandits._kernels.scoring import score_windows
from recbandits._kernels.spectrum import ConfidenceEllipsoid
from recbandits._solvers.planning.ball import search_sequence
from recbandits._solvers.planning.catalogue import build_catalogue, build_scorer

ROTTING = rb.Memory(2, -3)


def time_block_search():
    """SciPy stops once it reaches `target`, and restarts at random if it converges below it."""
    rng = np.random.default_rng(0)
    ellipsoid = mean, covariance, width = ConfidenceEllipsoid(
        rb.sphere(1, 3)[0], np.diag([0.02, 0.01, 0.03]), 1.0
    )

    def run_recbandits():
        run_ascent = partial(
            search_sequence, ROTTING.law(3), ellipsoid, rng, window=None, rounds=20, max_steps=20
        )
        return max(run_ascent()[1] for _ in range(4))  # as OFULMemory does

    def compute_loss(flat_block):
        block = flat_block.reshape(22, 3)
        block = block / np.linalg.norm(block, axis=1, keepdims=True).clip(1)
        outer = block[:, :, None] * block[:, None]
        values, vectors = np.linalg.eigh(np.eye(3) + outer[:-2] + outer[1:-1])
        x = np.einsum("tij,tj,tkj,tk->ti", vectors, values**-3, vectors, block[2:])
        return -np.sum(x @ mean + width * np.sqrt(np.sum(x @ covariance * x, axis=1)))

    def stop_at_target(intermediate_result):
        if -intermediate_result.fun >= target:
            raise StopIteration

    def run_scipy(start_count=8):
        best = -np.inf
        while start_count and best < target:
            solution = minimize(
                compute_loss,
                rb.sphere(22, 3, rng).ravel(),
                method="L-BFGS-B",
                callback=stop_at_target,
            )
            best = max(best, -solution.fun)
            start_count = start_count - 1
        return best

    run_recbandits()
    target = np.median([run_recbandits() for _ in range(51)])
    library_seconds = measure_time(lambda: [run_recbandits() for _ in range(50)], 1)[0] / 50
    scipy_seconds, best = measure_time(run_scipy, 0.1)
    print(
        f"\nOne O3M block, d=3, m=2, L=20, to an index of {target:.3f}: "
        f"recbandits {1e3 * library_seconds:.1f} ms"
    )
    print(
        f"scipy.optimize, up to 8 starts: {best:.3f} in {scipy_seconds:.1f} s "
        f"({scipy_seconds / library_seconds:,.0f}x)"
    )


def time_scoring():
    print("\nMicroseconds to score a catalogue after one window, with the bonus, m=3")
    for n_items, dim in (1000, 64), (1000, 256), (4000, 256):
        items = rb.sphere(n_items, dim)  # no item is shared
        windows = np.arange(300).reshape(100, 3)
        ellipsoid = mean, covariance, _ = ConfidenceEllipsoid(
            rb.sphere(1, dim, 2)[0], np.eye(dim) / dim, 1.0
        )
        arguments = (
            build_scorer(rb.Memory(3, -2).law(dim), ellipsoid, build_catalogue(items)),
            windows,
        )

        def score_densely(window=items[windows[0]], items=items, mean=mean, covariance=covariance):
            values, vectors = np.linalg.eigh(np.eye(len(mean)) + window.T @ window)
            x = items @ (vectors * values**-2 @ vectors.T)
            return x @ mean + np.sqrt(np.sum(x @ covariance * x, axis=1))

        library_seconds, actual = measure_time(partial(score_windows, *arguments), 1)
        dense_seconds, expected = measure_time(score_densely, 1)
        print(
            f"K={n_items}, d={dim}: recbandits {1e4 * library_seconds:.0f} "
            f"({1e7 * library_seconds / items.size:.2f} ns a K d)"
            f", dense {1e6 * dense_seconds:.0f}, same scores: {np.allclose(actual[0], expected)}"
        )


def time_full_runs():
    print("\nSeconds for one user's 1,200 rounds, m=2")
    candidates = [rb.Memory(m, exponent) for m in range(1, 6) for exponent in range(-5, 0)]
    policies = {
        "OFULMemory": rb.OFULMemory(ROTTING),
        "Lookahead": rb.Lookahead(ROTTING),
        "Lookahead, 25 candidates": rb.Lookahead(candidates),
    }
    shapes = {"ball, d=3": rb.UnitBall(3), "ball, d=32": rb.UnitBall(32)}
    shapes |= {f"K={k}, d={d}": rb.sphere(k, d) for k, d in ((1000, 10), (5000, 32))}
    for name, actions in shapes.items():
        dim = actions.dim if isinstance(actions, rb.UnitBall) else actions.shape[1]
        world = rb.World(actions, rb.sphere(1, dim, 1), 1200, 0.1, memory=ROTTING)
        rb.World(actions, world.user_vectors, 5, memory=ROTTING).optimum()
        timings = {"the optimum": measure_time(world.optimum, 1e-9)[0]}
        for policy in policies:
            run_simulation = partial(
                rb.simulate, world, {"policy": policies[policy]}, progress=False
            )
            timings[policy] = measure_time(run_simulation, 0.5)[0]
        print(
            f"{name:14}", "; ".join(f"{label} {seconds:.2f}" for label, seconds in timings.items())
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        time_block_search()
        time_scoring()
        time_full_runs()
