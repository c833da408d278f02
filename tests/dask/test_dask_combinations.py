"""The options of `kmeans` in seeded combinations: each result is true of its own labels."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from dask_cluster import blobs, ragged
from numpy.testing import assert_allclose, assert_array_equal

import bisectkm
import bisectkm.dask as on_dask


@pytest.mark.filterwarnings("ignore::bisectkm.ClusteringWarning")
@pytest.mark.parametrize("seed", range(24))
def test_a_fit_is_true_of_its_labels(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    n, d, k = pick((300, 2, 7), (300, 2, 1), (500, 30, 9), (4500, 24, 256))
    metric = pick("euclidean", "cosine", "haversine" if d == 2 else "euclidean")
    X = (4 * blobs(n, d, 20, seed)).astype(pick("f8", "f4", "f2", "i1"))
    X[pick([], [0, 77], slice(n // 3))] = 0
    some = X[n // 2 :]
    init = pick(
        lambda: pick("bisect", "k-means++", "random"),
        lambda: some[:k] + 0.5,
        lambda: bisectkm.bisect(some, k, metric=metric, refine=pick(True, False)),
        lambda: bisectkm.kmeans(some, k, metric=metric, max_iter=1, balanced=k < 10),
        lambda: bisectkm.kmeans(scipy.sparse.csr_array(1.0 * some.astype("f4")), k, max_iter=1),
    )()
    k, metric = getattr(init, "n_clusters", k), getattr(init, "metric", metric)
    weights = pick(None, rng.integers(8, size=n), rng.exponential(size=n))
    options = {"effort": pick("full", "quick"), "max_iter": pick(0, 1, 20), "tol": pick(0, 1e-4)}
    frame = pd.DataFrame(X).add_prefix("x")
    rows = pick(ragged(X, seed), dd.from_pandas(frame, npartitions=3))
    settings = {"bisectkm.gather-limit": pick(0, "9MB"), "bisectkm.persist": pick(True, False)}
    with dask.config.set(settings, scheduler=pick("sync", "threads")):
        fit = on_dask.kmeans(rows, k, init=init, metric=metric, weights=weights, seed=0, **options)
        labels, nearest = dask.compute(fit.labels, fit.predict(rows))
    loads = np.ones(n) if weights is None else weights
    if metric == "cosine":
        loads = loads * X.any(axis=1)
    assert_array_equal(np.bincount(labels, minlength=fit.n_clusters), fit.sizes)
    assert_allclose(np.bincount(labels, loads, fit.n_clusters), fit.weights)
    assert_array_equal(nearest, fit.predict(X))
    assert (labels == nearest).mean() >= (0.97 if options["effort"] == "quick" else 1)
    same = bisectkm.kmeans(X, init=fit, weights=weights, max_iter=0)
    assert same.sse * (1 - 1e-9) <= fit.sse <= same.sse * (1.02 if k > 10 else 1 + 1e-9)
    assert fit.n_iter <= options["max_iter"]
    if options["max_iter"]:
        assert fit.weights.all()
        assert fit.n_clusters == k
    elif not isinstance(init, str):
        assert_allclose(
            fit.centers, bisectkm.kmeans(X, init=init, metric=metric, max_iter=0).centers
        )
