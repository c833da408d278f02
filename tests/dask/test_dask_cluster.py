"""Fits on worker processes."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.task_spec import Task
from dask_cluster import assert_same, blobs, client, ragged  # noqa: F401

import bisectkm
import bisectkm.dask as on_dask

pytestmark = pytest.mark.usefixtures("client")
X = blobs(40_000, 3, 10, spread=2)


@pytest.fixture(autouse=True)
def small_gathers():
    with dask.config.set({"bisectkm.gather-limit": "400kB"}):
        yield


def test_whole_numbers_in_ragged_blocks():
    rows = (X * 10).astype(int)[:12_000]
    tree = on_dask.bisect(ragged(rows), 12, init="extremes", tol=0)
    assert_same(tree, bisectkm.bisect(rows, 12, init="extremes", tol=0))


def test_parquet(tmp_path):
    table = pd.DataFrame(X, columns=list("xyz")).assign(w=np.arange(len(X)) % 3)
    dd.from_pandas(table, npartitions=3).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    tree = on_dask.bisect(frame[list("xyz")], 20, weights=frame.w)
    assert_same(tree, bisectkm.bisect(X, 20, weights=table.w))
    fit = on_dask.kmeans(frame[list("xyz")], 10, weights=frame.w)
    assert fit.sse == pytest.approx(bisectkm.kmeans(X, 10, weights=table.w).sse, rel=0.01)


def test_a_merged_frame():
    table = pd.DataFrame(X[:3000], columns=list("xyz")).assign(key=np.arange(3000) % 50)
    other = dd.from_dict({"key": range(50), "w": range(50)}, 4)
    frame = dd.from_pandas(table, npartitions=4).merge(other, on="key")
    tree = on_dask.bisect(frame[list("xyz")], 3, weights=frame.w)
    rows = frame.compute().assign(cluster=tree.labels.compute())
    np.testing.assert_array_equal(rows.cluster, tree.predict(rows))
    np.testing.assert_array_equal(rows.groupby("cluster").w.sum(), tree.weights)


def test_quick_effort_gives_the_bits_of_one_process():
    rows = da.from_array(blobs(5000, 24, 60, spread=4), chunks=(250, 24))
    fit = on_dask.kmeans(rows, 256, effort="quick")
    with dask.config.set(scheduler="sync"):
        local = on_dask.kmeans(rows, 256, effort="quick").compute()
    assert_same(fit, local)
    np.testing.assert_array_equal(fit.centers, local.centers)
    assert [len(places) for places in fit.exemplars(rows)] == [1] * 256


def test_rows_that_the_user_persisted():
    rows = ragged(X).persist()
    tree = on_dask.bisect(rows, 2)
    assert_same(tree, bisectkm.bisect(X, 2))


def test_rows_that_fit_in_memory_are_read_once(tmp_path):
    def read(block):
        with open(tmp_path / "reads", "a") as file:
            file.write("x")
        return block

    on_dask.bisect(da.from_array(X, chunks=(10_000, 3)).map_blocks(read, meta=X[:0]), 4)
    assert (tmp_path / "reads").read_text() == "xxxx"


@pytest.mark.parametrize(("fit", "persist"), [(on_dask.bisect, True), (on_dask.kmeans, False)])
def test_a_worker_ends_in_mid_fit(client, fit, persist, tmp_path, monkeypatch):  # noqa: F811
    rows = da.from_array(X, chunks=(10_000, 3))
    client.wait_for_workers(2)
    expected, get, passes = fit(rows, 8).compute(), client.get, []

    def exit_once(result):
        if not (tmp_path / "ended").exists():
            (tmp_path / "ended").touch()
            os._exit(1)
        return result

    def get_with_an_exit(self, graph, keys, **options):
        passes.append(keys)
        if len(passes) == 4:
            key = next(key for key in graph if key[0].startswith("bisectkm-block"))
            graph = {**graph, key: Task(key, exit_once, graph[key])}
        return get(graph, keys, **options)

    monkeypatch.setattr(type(client), "get", get_with_an_exit)
    with dask.config.set({"bisectkm.persist": persist}):
        result = fit(rows, 8)
    monkeypatch.undo()
    assert (tmp_path / "ended").exists()
    assert_same(result, expected)
    np.testing.assert_array_equal(result.centers, expected.centers)
