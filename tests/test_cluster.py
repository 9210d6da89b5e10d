"""On a real Dask cluster, with worker processes on this machine."""

import joblib
import numpy as np
from distributed import Client, LocalCluster, get_task_stream
from support import make_clustered_ratings, make_world

import recbandits as rb


def test_a_cluster_gives_the_numbers_of_a_serial_run():
    world = make_world(n_users=40, budget=1)
    policies = {
        "LinUCB": rb.LinUCB(),
        "Thompson": rb.Thompson(),
        "PopulationUCB": rb.PopulationUCB(),
    }

    def run_experiments(n_jobs):
        result = rb.simulate(world, policies, runs=3, n_jobs=n_jobs)
        tuning = rb.tune(world, rb.LinUCB, {"exploration": [0.1, 1]}, runs=2, n_jobs=n_jobs)
        return [trace.shown for trace in result.traces.values()], tuning.table

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), get_task_stream() as stream, joblib.parallel_config("dask"):
        shown, table = run_experiments(-1)
    assert len({task["worker"] for task in stream.data}) == 2
    assert np.array_equal(shown, run_experiments(1)[0])
    assert table.equals(run_experiments(1)[1])


def test_one_job_runs_in_this_process_inside_a_dask_block():
    world = make_world(n_users=40, budget=1)
    expected = rb.simulate(world, {"LinUCB": rb.LinUCB()}).summary()
    with (
        Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None),
        get_task_stream() as stream,
        joblib.parallel_config("dask"),
    ):
        assert rb.simulate(world, {"LinUCB": rb.LinUCB()}).summary().equals(expected)
        rb.compare_on(make_clustered_ratings(), horizon=2)
    assert stream.data == []
