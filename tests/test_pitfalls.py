"""Inputs on which k-means implementations are known to go wrong, for every way to fit."""

import pickle
from functools import partial

import numpy as np
import pytest
import scipy.sparse
from makers import blobs, column
from oracles import same_partition

from bisectkm import ClusteringWarning, bisect, kmeans

FITS = {
    "bisect": bisect,
    "refined": partial(bisect, refine=True),
    "kmeans": kmeans,
    "quick": partial(kmeans, effort="quick"),
    "limited": partial(kmeans, max_size=10**7),
}
RANDOM_FITS = {
    f"{function.__name__} from {init}": partial(function, init=init, n_init=3, seed=0)
    for function in (bisect, kmeans)
    for init in ("k-means++", "random")
}
narrow_and_wide = pytest.mark.parametrize("d", [2, 20])


@pytest.fixture(params=[*FITS, *RANDOM_FITS])
def fit(request):
    return (FITS | RANDOM_FITS)[request.param]


def assert_true_to(X, model):
    assert model.sizes.tolist() == np.bincount(model.labels).tolist()
    assert (model.predict(X) == model.labels).all()
    assert model.sse == pytest.approx(((X - model.centers[model.labels]) ** 2).sum(), 1e-9)


@narrow_and_wide
def test_units(fit, d):
    X = blobs(1000, d, spread=3)
    labels = fit(X, 20).labels
    for factor in (2.0**-10, 2.0**-300, 2.0**300):
        assert (fit(X * factor, 20).labels == labels).all()


@narrow_and_wide
def test_far_from_the_origin(fit, d):
    noise = np.random.default_rng(0).random((2000, d))
    for X in ((48.85 + 0.05 * noise).astype(np.float32), 1.7e9 + 60 * noise):
        assert_true_to(X, fit(X, 12))


def test_a_huge_constant_column_costs_nothing(fit):
    X = blobs(3000, 2)
    beside = [np.column_stack([X, np.full(3000, value)]) for value in (0, 1.7e18)]
    near, far = (fit(rows, 9) for rows in beside)
    assert far.sse == pytest.approx(near.sse, 0.01)
    assert_true_to(beside[1], far)
    if fit is bisect:
        assert (near.labels == far.labels).all()


def test_cancellation(fit):
    X = column(0, 2, 1000, 1002) + 1.7e9
    model = fit(X, 2)
    assert model.sse == 4
    assert model.distances(X).tolist() == [1, 1, 1, 1]


def test_a_tight_cluster_beside_a_far_one(fit):
    X = np.random.default_rng(0).standard_normal((2000, 2)) * 1e-6
    X[0] = 1e9
    model = fit(X, 5)
    assert model.n_clusters == 5
    assert_true_to(X, model)


def test_centred_data(fit):
    assert fit([(1, 1), (-1, 1), (1, -1), (-1, -1)], 4).sizes.tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("function", [bisect, kmeans])
def test_long_float32_sums(function):
    X = np.tile(np.float32([0.1, 0.3, 700.1, 700.3]), 250_000)[:, None]
    assert sorted(function(X, 2).centers.ravel()) == pytest.approx([0.2, 700.2], rel=1e-7)


@pytest.mark.parametrize("d", [1, 40])
def test_float32_overflow(fit, d):
    X = np.float32([1e20, 1.1e20, 3e20, 3.1e20, -3e38])[:, None].repeat(d, axis=1)
    assert same_partition(fit(X, 3).labels, np.array([1, 1, 2, 2, 0]))


def test_weighted_root(fit):
    model = fit([[0], [10]], 1, weights=[9, 1])
    assert (model.centers.tolist(), model.sse) == ([[1]], 90)


@narrow_and_wide
@pytest.mark.parametrize("name", FITS)
def test_an_outlier_without_weight_is_as_if_absent(name, d):
    X = blobs(3000, d)
    padded = np.insert(X, 0, 1e6, axis=0)
    model, without = FITS[name](padded, 6, weights=np.arange(3001) > 0), FITS[name](X, 6)
    assert (model.labels[1:] == without.labels).all()
    assert (model.centers == without.centers).all()
    assert model.labels[0] == model.predict(padded[:1])


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 3, 24)], ids=["plain", "weighted"])
def test_duplicates(fit, weights):
    model = fit(column(*[0.1] * 20, 1, 2, 3, 4), 5, weights=weights)
    assert (sorted(model.sizes), model.sse) == ([1, 1, 1, 1, 20], 0)


def test_duplicates_split_by_size():
    tree = bisect(column(*[0] * 20, 1, 2, 3, 4), 5, select="size")
    assert (sorted(tree.sizes), tree.sse) == ([1, 1, 1, 1, 20], 0)


@pytest.mark.parametrize("k", [2, 3])
def test_a_rare_row_among_copies_gets_its_cluster(fit, k):
    X = column(*[0] * 300, *range(1, k))
    assert [fit(X, k, n_init=1, seed=seed).sse for seed in range(5)] == [0] * 5


@pytest.mark.parametrize("name", [name for name in FITS | RANDOM_FITS if name != "limited"])
def test_too_few_distinct_rows(name):
    for seed in range(5):
        with pytest.warns(ClusteringWarning) as caught:
            model = (FITS | RANDOM_FITS)[name]([[0], [5], [5], [5]], 3, seed=seed)
        assert (model.n_clusters, model.sse, len(caught)) == (2, 0, 1)
        assert caught[0].filename == __file__


@narrow_and_wide
def test_mixed_types(fit, d):
    X = blobs(500, d).astype(np.float16)
    model = fit(X.astype(np.float32), 5)
    for dtype in (np.float16, np.float64):
        assert_true_to(X.astype(dtype), model)


@narrow_and_wide
def test_read_only_memory_map(fit, d, tmp_path):
    X = blobs(1000, d).astype(np.float32)
    np.save(tmp_path / "X.npy", X)
    model = fit(np.load(tmp_path / "X.npy", mmap_mode="r"), 5)
    assert (model.labels == fit(X, 5).labels).all()
    assert (np.load(tmp_path / "X.npy") == X).all()


@pytest.mark.parametrize("name", [name for name in FITS | RANDOM_FITS if name != "limited"])
def test_sparse_entries_that_are_repeated_and_unsorted(name):
    X = blobs(200, 4)
    halves, columns = np.tile(X[:, ::-1] / 2, 2).ravel(), np.tile([3, 2, 1, 0], 400)
    untidy = scipy.sparse.csr_array((halves, columns, np.arange(201) * 8))
    untidy.indices, untidy.indptr = untidy.indices.astype("i8"), untidy.indptr.astype("i8")
    assert_true_to(X, (FITS | RANDOM_FITS)[name](untidy, 5))
    assert untidy.nnz == 1600


def test_the_date_line(fit):
    model = fit([[-17, 179.5], [-17, -179.5], [51, 1], [51, -1]], 2, metric="haversine")
    assert same_partition(model.labels, np.array([0, 0, 1, 1]))
    np.testing.assert_allclose(np.abs(model.centers[model.labels[0]]), [17, 180], atol=0.01)
    assert model.sse == pytest.approx(2 * 53.17**2 + 2 * 69.98**2, 1e-3)


@pytest.mark.parametrize("refine", [False, True])
def test_deep_tree(refine):
    X = np.diag(2.0 ** np.arange(400))
    tree = pickle.loads(pickle.dumps(bisect(X, 400, refine=refine)))
    assert sorted(tree.predict(X)) == list(range(400))
    assert tree.linkage()[:, 3].tolist() == list(range(2, 401))
    assert tree.cut(3).size_history() == [[399, 1], [398, 1, 1]]
