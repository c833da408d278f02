"""The cluster that the Dask tests share, and small tools for them."""

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster


def new_cluster():
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        memory_limit="1GB",
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def client():
    """Worker processes. They end with the module, so that later tests can fork."""
    with new_cluster() as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def by_passes():
    """Small data takes the route of large data, on the quick scheduler of this process."""
    with dask.config.set({"bisectkm.gather-limit": 0, "scheduler": "sync"}):
        yield


def blobs(n, d, k, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    return rng.uniform(-10, 10, (k, d))[rng.integers(k, size=n)] + rng.normal(0, spread, (n, d))


def ragged(X, seed=0, blocks=4):
    """X in blocks of any length, some of them with no row or one."""
    cuts = np.random.default_rng(seed).integers(1, len(X) + 1, blocks - 1).tolist()
    edges = sorted([0, 0, 1, *cuts, cuts[0], len(X), len(X)])
    return da.from_array(X, chunks=(tuple(np.diff(edges).tolist()), *X.shape[1:]))


def assert_same(lazy, plain):
    np.testing.assert_array_equal(lazy.labels.compute(), plain.labels)
    np.testing.assert_array_equal(lazy.sizes, plain.sizes)
    np.testing.assert_allclose(lazy.weights, plain.weights, rtol=1e-10)
    np.testing.assert_allclose(lazy.centers, plain.centers, rtol=1e-10, atol=1e-10)
    assert lazy.sse == pytest.approx(plain.sse, rel=1e-9, abs=0)
