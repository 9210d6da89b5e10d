"""Algorithm 5 and SoftImpute beside dense SVDs, on one core. Run by `make bench`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits
from timing import measure_time, run_in_subprocess

import recbandits as rb
from recbandits import reference


def time_policy(policy, n_items, dim, n_users, horizon, arrivals=rb.arrivals.uniform):
    """Seconds for one run, with building its world."""

    def run_simulation(n_users, horizon):
        vectors = rb.mixtures(n_items, n_users, dim, 20)
        order = arrivals(n_users, horizon)
        world = rb.World(*vectors, horizon, rewards="bernoulli", arrivals=order)
        return rb.simulate(world, {"policy": policy}, progress=False)

    run_simulation(30, 10)  # load the compiled kernels
    return measure_time(partial(run_simulation, n_users, horizon), 0.1)[0]


def time_algorithm_5():
    print("\nAlgorithm 5, s=20")
    vectors = np.random.default_rng(0).normal(size=(10_000, 200))
    with threadpool_limits(1):
        svd_seconds, _ = measure_time(partial(np.linalg.svd, vectors, full_matrices=False))
    print(
        f"One SVD at N=10,000 and d=200 takes {svd_seconds:.3f} s: "
        f"{svd_seconds / 3.6e-3:.0f} h a million"
    )
    default_policy = rb.LowRankLinUCB(20)
    cases = {
        "K=1000, d=200, N=10,000, 1,000,000 arrivals": (default_policy, 1000, 200, 10_000, 100),
        "  LinUCB bonus": (rb.LowRankLinUCB(20, bonus="linucb"), 1000, 200, 10_000, 100),
        "  heavy-tailed arrivals": (
            default_policy,
            1000,
            200,
            10_000,
            100,
            rb.arrivals.heavy_tailed,
        ),
        "  a tenth of the arrivals, N=1000": (default_policy, 1000, 200, 1000, 100),
        "  a tenth of the arrivals, N=10,000": (default_policy, 1000, 200, 10_000, 10),
        "  K=2000, d=2000": (default_policy, 2000, 2000, 10_000, 100),
    }
    for index, (name, case) in enumerate(cases.items()):
        seconds, megabytes = run_in_subprocess(time_policy, *case)
        speedup = f"{svd_seconds * 1e6 / seconds:,.0f}x one SVD per arrival" if index < 2 else ""
        print(f"{name:45} {seconds:5.1f} s {megabytes:5.0f} MB  {speedup}")


def time_soft_impute():
    ratings = rb.movielens()
    users = ratings.user.factorize()[0]
    items = ratings["item"].factorize()[0]
    fold = np.random.default_rng(0).permutation(len(users)) % 10  # 0 is held out; 1 validates

    def compute_residuals(is_used):
        """Residuals from a mean and shrunken offsets, and a table of those that may be used."""
        residuals = ratings.rating.to_numpy() - ratings.rating[is_used].mean()
        offsets = [np.zeros(len(users)), np.zeros(len(users))]
        for side in [0, 1] * 10:
            ids = (items, users)[side]
            totals = np.bincount(ids, is_used * (residuals - offsets[1 - side]))
            offsets[side] = (totals / (np.bincount(ids, is_used) + 10))[ids]
        residuals = residuals - sum(offsets)
        coordinates = (users[is_used], items[is_used])
        shape = (users.max() + 1, items.max() + 1)
        return residuals, sparse.coo_array((residuals[is_used], coordinates), shape)

    def compute_rmse(fitted, residuals, is_held_out):
        return np.sqrt(np.mean((fitted[users, items] - residuals)[is_held_out] ** 2))

    thresholds = [25, 20, 16, 13, 10]
    residuals, table = compute_residuals(fold > 1)
    path = rb.soft_impute(table, thresholds, 16, 1e-4)
    threshold = thresholds[
        np.argmin([compute_rmse(fit.dense(), residuals, fold == 1) for fit in path])
    ]
    residuals, table = compute_residuals(fold > 0)
    is_seen = np.zeros(table.shape, bool)
    is_seen[table.coords] = True
    print(f"\nSoftImpute on MovieLens, rank 16, threshold {threshold}")
    print(
        f"offsets only: held-out RMSE "
        f"{compute_rmse(np.zeros(table.shape), residuals, fold == 0):.3f}"
    )
    dense_seconds, (fitted,) = measure_time(
        partial(reference.soft_impute, table.toarray(), is_seen, [threshold], 16, 1e-4)
    )
    print(
        f"dense SVD, tolerance 1e-4: {dense_seconds:.1f} s, "
        f"RMSE {compute_rmse(fitted, residuals, fold == 0):.3f}"
    )
    for tolerance in 1e-4, 1e-8:
        sparse_seconds, (fit,) = measure_time(
            partial(rb.soft_impute, table, threshold, 16, tolerance)
        )
        rmse = compute_rmse(fit.dense(), residuals, fold == 0)
        print(
            f"recbandits, tolerance {tolerance:g}: {sparse_seconds:.2f} s "
            f"({dense_seconds / sparse_seconds:.0f}x), RMSE {rmse:.3f}"
        )


def time_loading(path):
    return measure_time(partial(rb.load_impressions, path), 0.1)[0]


def time_impressions():
    print("\nReading generated impressions, by 2,000,000 users of 250,000 cards")
    rng = np.random.default_rng(0)
    size = 10**6
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "impressions.csv")
        for millions in range(1, 7):
            ids = {"userId": rng.integers(2e6, size=size), "mlogId": rng.zipf(1.1, size) % 250_000}
            flags = dict.fromkeys(["isClick", "isComment", "isLike", "isShare", "isViewComment"], 0)
            chunk = pd.DataFrame(ids | flags | {"impressTime": rng.integers(1e12, size=size)})
            chunk.to_csv(path, mode="a", header=millions == 1, index=False)
            if millions in (2, 6):
                print(
                    f"{millions},000,000 rows: {{:.0f}} s, {{:.0f}} MB".format(
                        *run_in_subprocess(time_loading, path)
                    )
                )


if __name__ == "__main__":
    time_algorithm_5()
    with threadpool_limits(1):
        time_soft_impute()
    time_impressions()
