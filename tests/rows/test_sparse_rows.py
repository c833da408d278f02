"""`bisect` on sparse rows, and by cosine."""

import tracemalloc

import numpy as np
import pytest
from makers import blobs
from oracles import assert_consistent, extremes, same_partition
from scipy import sparse

from bisectkm import ClusteringWarning, bisect


def documents(n=600, d=300, topics=6, seed=0):
    rng = np.random.default_rng(seed)
    topic = rng.integers(topics, size=n)
    rates = rng.gamma(0.05, 4, (topics, d))[topic]
    return sparse.csr_array(rng.poisson(rates).astype(float)), topic


X, TOPIC = documents()


@pytest.mark.parametrize("init", ["principal", "extremes", "k-means++", "random"])
def test_sparse_results_are_consistent(init):
    weights = np.random.default_rng(0).integers(0, 4, X.shape[0])
    for options in ({}, {"weights": weights}, {"n_init": 2}):
        tree = bisect(X, 20, init=init, seed=0, **options)
        assert_consistent(tree, X, options.get("weights"))
        assert (tree.predict(X.toarray()) == tree.labels).all()
        np.testing.assert_allclose(tree.distances(X), tree.distances(X.toarray()), atol=1e-6)


def test_balanced_sparse_rows():
    assert bisect(X, 20, balanced=True).sizes.tolist() == [30] * 20


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("init", ["extremes", lambda rows, k, rng: rows[[0, -1]]])
def test_sparse_is_as_its_dense_equivalent(metric, init):
    rows = X.copy()
    rows.data *= np.random.default_rng(0).uniform(1, 2, rows.nnz)
    rows = sparse.hstack([np.arange(1.0, 601)[:, None] / 600, rows]).tocsr()
    options = {"init": init, "tol": 0, "metric": metric}
    tree, expected = bisect(rows, 9, **options), bisect(rows.toarray(), 9, **options)
    assert (tree.labels == expected.labels).all()
    assert (expected.predict(rows) == expected.labels).all()
    np.testing.assert_allclose(tree.centers, expected.centers, atol=1e-13)
    assert tree.sse == pytest.approx(expected.sse, rel=1e-12)


def test_sparse_extremes_are_the_dense_ones():
    rows = np.random.default_rng(0).integers(-1, 2, (50, 9))
    steps = []
    bisect(sparse.csr_array(rows), 2, init="extremes", on_step=steps.append)
    assert (steps[0].centers == extremes(rows)).all()


def test_every_spelling_of_a_sparse_matrix_gives_one_result():
    wide = X.copy()
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    backwards = np.concatenate([np.arange(*X.indptr[i : i + 2])[::-1] for i in range(X.shape[0])])
    halves = (X.data[backwards] / 2).repeat(2), X.indices[backwards].repeat(2), 2 * X.indptr
    repeated = sparse.csr_matrix(halves, X.shape)
    before = repeated.indices.copy()
    expected = bisect(X, 8)
    for form in (wide, repeated, X.tocsc(), X.tocoo(), X.astype("f4"), X.astype("i2")):
        assert (bisect(form, 8).centers == expected.centers).all()
    assert (repeated.indices == before).all()


def test_sparse_copies_and_empty_rows():
    rows = sparse.csr_array(np.array([[0, 0.1, 0], [0, 0, 0], [0.3, 0, 0.7]]).repeat(3, axis=0))
    with pytest.warns(ClusteringWarning, match="only 3 distinct"):
        assert bisect(rows, 5).sse == 0
    assert bisect(sparse.csr_array((4, 3)), 1).centers.tolist() == [[0, 0, 0]]


def test_a_heavy_sparse_row_does_not_hide_a_light_one():
    assert bisect(sparse.csr_array(np.eye(2)), 1, weights=[1e20, 1]).sse == pytest.approx(2)


def test_sparse_nan_is_named():
    rows = sparse.csr_array(([1, np.nan], ([0, 2], [0, 4])), shape=(3, 5))
    for call in (lambda rows: bisect(rows, 2), bisect(np.eye(5), 2).predict):
        with pytest.raises(ValueError, match="NaN in row 2, column 4"):
            call(rows)


def test_a_million_columns_take_little_memory():
    rng = np.random.default_rng(0)
    entries = rng.random(60_000), rng.integers(10**6, size=60_000), np.arange(0, 60_001, 20)
    rows = sparse.csr_array(entries, shape=(3000, 10**6))
    tracemalloc.start()
    tree = bisect(rows, 100, metric="cosine")
    labels = tree.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (labels == tree.labels).all()
    assert peak < 80e6  # A dense centre for each cluster would be 800 MB.


@pytest.mark.parametrize("rows", [X, X.toarray()], ids=["sparse", "dense"])
def test_cosine_finds_the_topics(rows):
    assert same_partition(bisect(rows, 6, metric="cosine", select="gain").labels, TOPIC)


@pytest.mark.parametrize("d", [2, 5, 30])
def test_cosine_sees_only_directions(d):
    rows = blobs(2000, d)
    tree = bisect(rows, 10, metric="cosine")
    stretched = rows * 2.0 ** np.random.default_rng(0).integers(-20, 20, (2000, 1))
    assert (bisect(stretched, 10, metric="cosine").labels == tree.labels).all()
    assert (tree.predict(stretched) == tree.labels).all()
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    sums = np.array([units[tree.labels == label].sum(axis=0) for label in range(10)])
    np.testing.assert_allclose(tree.centers, sums / np.linalg.norm(sums, axis=1, keepdims=True))
    assert tree.sse == pytest.approx(((units - tree.centers[tree.labels]) ** 2).sum(), rel=1e-10)


def test_parallel_rows_are_one_direction():
    rows = np.outer(np.arange(1, 30) / 7, [0.3, 0.1, 0.9])
    with pytest.warns(ClusteringWarning, match="only 1 distinct"):
        assert bisect(rows, 2, metric="cosine").sse == 0


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_zero_rows_are_reported_and_count_for_nothing(form):
    rows = blobs(50, 4)
    padded = form(np.insert(rows, 7, 0, axis=0))
    with pytest.warns(ClusteringWarning, match="1 all-zero rows, the first at 7"):
        tree = bisect(padded, 4, metric="cosine")
    assert tree.labels[7] == tree.predict(padded)[7] == 0
    assert (tree.centers == bisect(form(rows), 4, metric="cosine").centers).all()
