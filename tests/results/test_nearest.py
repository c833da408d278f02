"""`nearest` gives the n nearest centres exactly, and ties go to the lowest label."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import bisectkm
from bisectkm._rows import sparse_ranking
from bisectkm._rows.data import Data
from bisectkm._rows.finder import CenterFinder


def literal(rows, centers, n):
    squares = np.zeros((len(rows), len(centers)))
    for column in range(rows.shape[1]):
        squares += (rows[:, column, None] - centers[:, column]) ** 2
    labels = squares.argsort(kind="stable")[:, :n]
    return labels, np.take_along_axis(squares, labels, 1)


def points(kind, rng, count, d):
    if kind == "ties":
        return rng.integers(0, 2, (count, d)) * 0.1
    values = rng.normal(size=(count, d))
    if kind == "islands":  # Estimates cannot tell the centres of one island apart.
        return values + 1e7 * rng.integers(0, 3, (count, 1))
    if kind == "outliers":  # Beyond the range of floats.
        values[::7] *= 1e60
    return values * (1e-150 if kind == "tiny" else 1)


@pytest.mark.parametrize("kind", ["normal", "ties", "islands", "outliers", "tiny"])
@pytest.mark.parametrize(("k", "d"), [(1, 1), (5, 2), (33, 7), (100, 30), (640, 67)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_against_every_distance(kind, k, d, form):
    rng = np.random.default_rng([k, d])
    centers, rows = points(kind, rng, k, d), points(kind, rng, 83, d)
    rows[-1] = centers[-1]
    finder = CenterFinder(centers)
    all_labels, all_squares = literal(rows, centers, k)
    for n in {1, min(k, 3), min(k, 20), k}:
        labels, squares = finder.n_nearest(Data(form(rows)), n, None)
        assert_array_equal(labels, all_labels[:, :n])
        assert_allclose(squares, all_squares[:, :n], rtol=1e-14 if form is np.asarray else 1e-9)


@pytest.mark.parametrize("fit", [bisectkm.bisect, bisectkm.kmeans])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
def test_distances_are_the_models_own(fit, metric):
    X = np.random.default_rng(0).uniform(-80, 80, (200, 2))
    model = fit(X, 9, metric=metric)
    labels, distances = model.nearest(X, 9)
    assert_array_equal(np.sort(labels), np.tile(np.arange(9), (200, 1)))
    assert (np.diff(distances) >= 0).all()
    for place in range(9):
        assert_allclose(distances[:, place], model.distances(X, labels[:, place]), rtol=1e-12)
    assert [array.shape for array in model.nearest(X[:0], 2)] == [(0, 2), (0, 2)]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_row_without_a_direction(form, monkeypatch):
    monkeypatch.setattr(sparse_ranking, "_TABLE", 20)
    X = np.random.default_rng(0).normal(size=(50, 6))
    fit = bisectkm.kmeans(form(X), 5, metric="cosine")
    X[3] = 0
    labels, distances = fit.nearest(form(X), 3)
    assert_array_equal(labels[:, 0], fit.predict(form(X)))
    assert (labels[3].tolist(), distances[3].tolist()) == ([0, 1, 2], [1, 1, 1])


def test_a_model_is_shared_by_threads_and_pickled_after_use():
    X = np.random.default_rng(0).normal(size=(600, 64)).astype(np.float32)
    fit = bisectkm.kmeans(X, 260, max_iter=1)
    size = len(pickle.dumps(fit))
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(lambda row: fit.predict(row[None])[0], X))
    assert_array_equal(singly, fit.predict(X))
    assert len(pickle.dumps(fit)) == size
    copy = pickle.loads(pickle.dumps(fit))
    assert_array_equal(copy.nearest(X, 4, threads=1), fit.nearest(X, 4, threads=3))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_bad_input(form):
    X = np.random.default_rng(0).normal(size=(40, 30))
    fit = bisectkm.kmeans(X, 20)
    for n in 0, 21:
        with pytest.raises(ValueError, match="n must be at"):
            fit.nearest(form(X), n)
    for value, message in (np.nan, "NaN in row 5"), (np.inf, "infinity"), (1e200, "too large"):
        X[5, 1] = value
        with pytest.raises(ValueError, match=message):
            fit.nearest(form(X), 3)
