import os
import signal
import subprocess
import sys
import threading

import dask.array as da
import numpy as np
import pytest
import striate
from distributed import Client, LocalCluster
from striate import _dask, _shards


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **_dask.ON_LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def short_tasks(monkeypatch):
    """Has even a small fit divided among workers and shards."""
    monkeypatch.setattr(_dask, "TASK_SECONDS", 1e-6)
    monkeypatch.setattr(_dask, "FEWEST_STEPS", 50)
    monkeypatch.setattr(_dask, "MOST_STEPS", 50)
    monkeypatch.setattr(_shards, "SHARD_BYTES", 50_000)


def sorted_clusters():
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((12, 20))
    rows = np.repeat(centres, 500, axis=0) + 0.2 * rng.standard_normal((6000, 20))
    return centres, da.from_array(rows, chunks=(700, 11))


def test_shards_hold_each_row_once_and_mix_the_chunks(client, short_tasks):
    X = da.arange(60_000, chunks=1000)[:, None]
    dealt = _shards.deal(client, X, 50_000, list(client.nthreads()), 0)
    shards = [(shard.count, shard.rows.result()) for shard in dealt]
    assert len(np.unique(np.concatenate([rows for _, rows in shards]))) == 50_000
    assert all(count == len(rows) and abs(rows[:999].mean() - 3e4) < 2e3 for count, rows in shards)


@pytest.mark.parametrize("merged_at_once", [8, 1])
def test_sorted_clusters_are_found_and_labelled_lazily(
    client, short_tasks, monkeypatch, merged_at_once
):
    centres, X = sorted_clusters()
    if merged_at_once == 1:
        # Three workers' worth of lanes, merged in pairs.
        monkeypatch.setattr(_dask, "MERGED_AT_ONCE", 2)
        monkeypatch.setattr(client, "nthreads", lambda own=client.nthreads: own() | {"gone": 1})
    model = striate.SphericalClustering(12, n_draws=60_000, random_state=0).fit(X)
    assert model.node_.usage["offered"] == 60_000
    assert striate.nearest(centres, model.cluster_centers_)[1].min() > 0.999
    assert isinstance(model.labels_, da.Array)
    np.testing.assert_array_equal(model.labels_.compute(), model.predict(X.compute()))
    np.testing.assert_array_equal(model.transform(X).compute(), model.transform(X.compute()))


def test_a_lost_worker_changes_nothing(client, short_tasks, patches, monkeypatch):
    X = da.from_array(patches, chunks=(500, -1))
    model = striate.DictionaryLearning(32, 3, n_draws=100_000, random_state=0)
    in_one_process = model.fit(patches).score(patches)
    undisturbed = model.fit(X).components_
    assert model.score(patches) > 1.02 * in_one_process

    victim, tasks = next(iter(client.run(os.getpid).values())), _dask._tasks

    def kill_on_the_way(plan, shards, step):
        if step == 20:
            threading.Thread(target=os.kill, args=(victim, signal.SIGKILL)).start()
        return tasks(plan, shards, step)

    monkeypatch.setattr(_dask, "_tasks", kill_on_the_way)
    np.testing.assert_array_equal(model.fit(X).components_, undisturbed)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_ica_ends_where_one_process_does(client, short_tasks):
    rng = np.random.default_rng(0)
    rows = rng.laplace(size=(60_000, 5)) @ rng.standard_normal((5, 5))
    alone = striate.ICA(random_state=0).fit(rows)
    shared = striate.ICA(random_state=0).fit(da.from_array(rows, chunks=(9000, 5)))
    assert shared.converged_ and shared.objective_ == pytest.approx(alone.objective_, abs=1e-5)
    assert np.abs(shared.components_ @ alone.mixing_).max(axis=1).min() > 0.9999


def test_a_short_fit_is_one_task_and_bad_rows_are_named(client):
    centres, X = sorted_clusters()
    model = striate.SphericalClustering(12, random_state=0).fit(X[X[:, 0] < 9])
    assert striate.nearest(centres, model.cluster_centers_)[1].min() > 0.999
    assert model.transform(X[X[:, 0] > 0]).compute().shape[1] == 12
    X[4321, 7] = np.nan
    with pytest.raises(ValueError, match="row 4321, column 7"):
        model.fit(X)
    with pytest.raises(ValueError, match="mask"):
        striate.DictionaryLearning(3).fit(X, mask=np.ones(20, bool))


def test_a_lazy_result_is_of_the_model_as_it_was():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 6))
    model = striate.SphericalClustering(4).partial_fit(X)
    before, lazy = model.predict(X), model.predict(da.from_array(X, chunks=(500, 6)))
    model.partial_fit(rng.random((20_000, 6)))
    assert (model.predict(X) != before).any()
    assert (lazy.compute(scheduler="threads") == before).all()


def test_doubles_far_from_zero_are_centred_on_the_cluster(client):
    rng = np.random.default_rng(0)
    planted = rng.laplace(size=(8000, 4))
    X = da.from_array(0.01 * planted @ rng.standard_normal((4, 4)) + 1e6, chunks=(1000, 4))
    sources = striate.ICA(random_state=0).fit(X).transform(X).compute()
    assert np.abs(np.corrcoef(planted.T, sources.T)[:4, 4:]).max(axis=1).min() > 0.99


def test_with_no_client_nothing_listens_beyond_loopback():
    script = """
import sys, dask.array, striate
bound = []
sys.addaudithook(lambda event, given: event == "socket.bind" and bound.append(given[1][0]))
striate.SphericalClustering(3, n_draws=1000).fit(dask.array.random.random((500, 4)))
assert set(bound) == {"127.0.0.1"}, bound
"""
    subprocess.run([sys.executable, "-c", script], check=True)
