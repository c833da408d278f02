"""`update` learns from more rows, without the earlier ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import bisectkm


def groups(n, d, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    return 9 * np.eye(6, d)[rng.integers(min(6, d), size=n)] + spread * rng.normal(size=(n, d))


def by_hand(fit, X, weights):
    """Lloyd's loop, with each old centre as a fixed row of its cluster."""
    centers = fit.centers
    for _ in range(6):
        labels, last = ((X[:, None] - centers) ** 2).sum(2).argmin(1), centers
        shares = (labels == np.arange(fit.n_clusters)[:, None]) * weights
        totals = fit.weights + shares.sum(1)
        centers = (fit.centers * fit.weights[:, None] + shares @ X) / totals[:, None]
    return last, labels, totals


@pytest.mark.parametrize("d", [2, 7, 40])
@pytest.mark.parametrize("first", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("then", [np.asarray, sparse.csr_array])
def test_against_a_plain_loop(d, first, then):
    old, X = bisectkm.kmeans(first(groups(100, d)), 9), groups(300, d, 1) + 1.5
    weights = np.random.default_rng(2).integers(0, 4, 300)
    before = pickle.dumps(old)
    new = old.update(then(X), weights)
    centers, labels, totals = by_hand(old, X, weights)
    assert_allclose(new.centers, centers, atol=1e-12)
    assert_array_equal(new.labels, labels)
    assert_array_equal(new.labels, new.predict(then(X)))
    assert_array_equal(new.weights, totals)
    assert_array_equal(new.sizes, old.sizes + np.bincount(labels, minlength=9))
    assert pickle.dumps(old) == before


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
def test_one_cluster_is_that_of_all_the_rows(metric):
    X = groups(90, 2) * 5
    whole = bisectkm.kmeans(X, 1, metric=metric)
    fit = bisectkm.kmeans(X[:10], 1, metric=metric).update(X[10:11]).update(X[11:])
    assert_allclose(fit.centers, whole.centers, rtol=1e-12)
    assert fit.sse == pytest.approx(whole.sse, rel=1e-12)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_batches_come_near_a_full_fit(offset):
    X = groups(3000, 8) + offset
    first, *batches = np.array_split(X, 10)
    fit = start = bisectkm.kmeans(first, 12)
    for batch in batches:
        fit = fit.update(batch)
    sse = (fit.distances(X) ** 2).sum()
    assert sse < 1.02 * bisectkm.kmeans(X, 12).sse
    assert fit.sse == pytest.approx(sse, rel=0.01)
    assert_array_equal(start.predict(fit.centers), np.arange(12))


def test_a_cluster_without_new_rows_stays_to_the_bit():
    old = bisectkm.kmeans(groups(200, 6), 6)
    new = old.update(old.centers[[2]] + 0.1)
    assert (new.centers != old.centers).any(axis=1).tolist() == [0, 0, 1, 0, 0, 0]
    nothing = old.update(np.empty((0, 6)))
    assert_array_equal(nothing.centers, old.centers)
    assert (len(nothing.labels), nothing.sse) == (0, old.sse)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_row_without_a_direction_teaches_nothing(form):
    old, X = bisectkm.kmeans(groups(100, 6), 5, metric="cosine"), groups(50, 6, 1)
    with pytest.warns(bisectkm.ClusteringWarning, match="all-zero rows"):
        new = old.update(form(np.vstack([X, np.zeros(6)])))
    assert_allclose(new.centers, old.update(X).centers, atol=1e-14)
    assert (new.labels[-1], new.weights.sum()) == (0, 150)


def test_columns_are_kept_and_the_result_is_saved(tmp_path):
    frame = pd.DataFrame(groups(200, 3), columns=["a", "b", "c"])
    old = bisectkm.kmeans(frame[:80], 3)
    old.update(frame[80:][["c", "a", "b"]]).save(tmp_path / "model.npz")
    loaded, new = bisectkm.load(tmp_path / "model.npz"), old.update(frame[80:].to_numpy())
    assert loaded.columns == ["a", "b", "c"]
    assert_array_equal(loaded.labels, new.labels)
    assert_array_equal(loaded.update(frame).centers, new.update(frame).centers)


def test_threads_change_no_bit():
    old, X = bisectkm.kmeans(groups(500, 64), 40), groups(6000, 64, 1)
    assert_array_equal(old.update(X, threads=1).centers, old.update(X, threads=3).centers)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN in row 4"), (1e200, "too large")])
def test_bad_rows_are_refused(form, value, message):
    X = groups(30, 6)
    fit = bisectkm.kmeans(X, 3)
    X[4, 0] = value
    with pytest.raises(ValueError, match=message):
        fit.update(form(X))
    with pytest.raises(ValueError, match="5 columns"):
        fit.update(form(X[:, 1:]))
