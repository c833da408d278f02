"""Sparse rows with a large column, and sparse rows of enormous width."""

import tracemalloc

import numpy as np
import pytest
from oracles import assert_consistent, same_partition
from scipy import sparse

from bisectkm import ClusteringWarning, bisect, kmeans
from bisectkm._base.csr_check import is_canonical
from bisectkm.sklearn import BisectingKMeans, KMeans


def with_timestamps(kind, n=600):
    rng = np.random.default_rng(0)
    X = (rng.random((n, 12)) < 0.3) * 1.0
    X[:, 5] = 1.7e9 + rng.integers(0, 3, n)
    if kind == "missing in some rows":
        X[::7, 5] = 0
    elif kind == "several scales":
        X[:, 0], X[::2, 9] = -(2.0**60), 3e4 + rng.random(n // 2)
    elif kind == "another column for each half":
        X[::2, [5, 8]] = X[::2, [8, 5]]
    return X


KINDS = ["in every row", "missing in some rows", "several scales", "another column for each half"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("fit", "options"),
    [(bisect, {}), (bisect, {"init": "k-means++"}), (kmeans, {}), (kmeans, {"init": "k-means++"})],
)
def test_a_large_column_spoils_no_distance(kind, fit, options):
    X = with_timestamps(kind)
    rows = sparse.csr_array(X)
    model = fit(rows, 8, seed=0, **options)
    true = np.linalg.norm(X - model.centers[model.labels], axis=1)
    np.testing.assert_allclose(model.distances(rows), true, rtol=1e-10)
    assert model.sse == pytest.approx((true**2).sum(), rel=1e-9)
    assert (model.predict(rows) == model.labels).all()
    assert model.sse < 1.15 * fit(X, 8, seed=0, **options).sse


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_column_breaks_no_radius(kind):
    X = with_timestamps(kind)
    weights = np.arange(len(X)) % 7  # The rows that may lack the column have no weight.
    for options in ({}, {"weights": weights}):
        tree = bisect(sparse.csr_array(X), max_radius=1.2, **options)
        assert np.linalg.norm(X - tree.centers[tree.labels], axis=1).max() <= 1.2 + 1e-15


@pytest.mark.parametrize("estimator", [BisectingKMeans, KMeans])
def test_a_large_column_spoils_neither_score_nor_transform(estimator):
    X = with_timestamps("missing in some rows")
    rows = sparse.csr_array(X)
    model = estimator(6).fit(rows)
    true = np.linalg.norm(X[:, None] - model.cluster_centers_, axis=2)
    np.testing.assert_allclose(model.transform(rows), true, rtol=1e-9)
    own = true[np.arange(len(X)), model.labels_]
    assert model.score(rows) == pytest.approx(-(own**2).sum(), rel=1e-9)


def test_a_large_column_by_cosine():
    X = with_timestamps("in every row")
    X[:, 5] = 1e6
    tree, expected = (bisect(form(X), 8, metric="cosine") for form in (sparse.csr_array, np.array))
    np.testing.assert_allclose(tree.distances(sparse.csr_array(X)), tree.distances(X), rtol=1e-8)
    assert tree.sse == pytest.approx((tree.distances(X) ** 2).sum(), rel=1e-8)
    assert tree.sse < 1.1 * expected.sse


def hashed(width):
    rng = np.random.default_rng(0)
    columns = np.sort(rng.integers(0, 300, (200, 5))) * (width // 300)
    entries = rng.random(1000), (np.arange(200).repeat(5), columns.ravel())
    return sparse.csr_array(entries, shape=(200, width))


@pytest.mark.parametrize("fit", [bisect, kmeans])
@pytest.mark.parametrize("init", [None, "k-means++", "random", lambda X, k, rng: X[np.arange(k)]])
def test_cost_does_not_follow_the_width(fit, init):
    options = {"init": init, "seed": 0} if init else {}
    expected, rows = fit(hashed(300), 5, **options), hashed(2**31 - 1)
    tracemalloc.start()
    model = fit(rows, 5, **options)
    labels, distances = model.predict(rows), model.distances(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6
    assert (labels == expected.labels).all()
    assert (distances**2).sum() == pytest.approx(expected.sse)


@pytest.mark.parametrize("fit", [bisect, kmeans])
def test_copies_of_one_wide_row_are_recognised(fit):
    values, columns = np.tile([0.0, 2.0], 500), np.c_[np.arange(500), np.full(500, 2**30)]
    rows = sparse.csr_array(
        (values, columns.ravel(), np.arange(0, 1001, 2)), shape=(500, 2**31 - 1)
    )
    with pytest.warns(ClusteringWarning, match="only 1 distinct"):
        assert fit(rows, 2).sse == 0
    rows.data *= 1e-200
    rows.data[-1] *= 2
    with pytest.raises(ValueError, match="underflow"):
        fit(rows, 2)


def test_a_given_start_may_use_columns_that_its_node_lacks():
    rows = hashed(300)
    start = np.random.default_rng(1).random((2, 300)) / 50
    options = {"init": lambda rows, k, rng: start, "tol": 0}
    tree = bisect(rows, 7, **options)
    assert (tree.labels == bisect(rows.toarray(), 7, **options).labels).all()
    assert_consistent(tree, rows)


def test_a_sample_of_unevenly_weighted_rows():
    rng = np.random.default_rng(0)
    side = np.arange(40_000) % 2
    entries = 5 + rng.random(40_000), side, np.arange(40_001)
    tree = bisect(sparse.csr_array(entries), 2, weights=rng.pareto(1, 40_000))
    assert same_partition(tree.labels, side)


def test_the_default_start_keeps_no_vectors_for_each_level():
    rng = np.random.default_rng(0)
    entries = rng.random(50_000) + 0.1, (np.arange(5000).repeat(10), rng.permutation(50_000))
    rows = sparse.csr_array(entries)
    kmeans(rows[:50], 2)
    tracemalloc.start()
    kmeans(rows, 50, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 130 * rows.nnz


@pytest.mark.parametrize(
    ("part", "place", "value"),
    [("indices", 0, -1), ("indices", 3, 4), ("indices", 3, 2**32 + 3), ("indptr", 1, 9)],
)
def test_a_damaged_matrix_is_refused(part, place, value):
    rows = sparse.csr_array(np.eye(4))
    rows.indices = rows.indices.astype(np.int64)
    getattr(rows, part)[place] = value
    with pytest.raises(ValueError, match="ind"):
        bisect(rows, 2)


@pytest.mark.parametrize("seed", range(3))
def test_the_check_of_order_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        indptr = np.r_[0, rng.integers(0, 3, 4).cumsum()].astype(np.int64)
        columns = rng.integers(0, 4, indptr[-1]).astype(np.int32)
        matrix = sparse.csr_array((np.ones(len(columns)), columns, indptr), shape=(4, 4))
        assert is_canonical(indptr, columns, 4) == matrix.has_canonical_format
