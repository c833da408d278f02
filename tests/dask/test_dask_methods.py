"""The methods of a result that was fitted on Dask, beside those in memory."""

import copy
import pickle

import dask
import dask.array as da
import pytest
from dask_cluster import assert_same, blobs, by_passes, ragged  # noqa: F401
from numpy.testing import assert_array_equal

import bisectkm
import bisectkm.dask as on_dask

pytestmark = pytest.mark.usefixtures("by_passes")
X = blobs(200, 2, 4).round()


@pytest.fixture(scope="module")
def tree():
    with dask.config.set(scheduler="sync"):
        return on_dask.bisect(ragged(X), 5)


@pytest.fixture(scope="module")
def flat():
    with dask.config.set(scheduler="sync"):
        return on_dask.kmeans(ragged(X), 5)


def test_a_pickle_has_no_rows(tree, flat):
    for model in tree, flat:
        pickled = pickle.dumps(model)
        assert len(pickled) < len(pickle.dumps(model.compute(labels=False))) + 50
        loaded = pickle.loads(pickled)
        assert len(loaded.labels) == len(loaded.compute().labels) == 0
        assert_array_equal(loaded.predict(ragged(X)).compute(), model.labels)
        assert_array_equal(copy.deepcopy(model).labels, model.labels)
    with pytest.raises(ValueError, match="without labels"):
        pickle.loads(pickle.dumps(tree)).members(1)


def test_nearest(flat):
    for lazy, plain in zip(flat.nearest(ragged(X), 3), flat.compute().nearest(X, 3), strict=True):
        assert (lazy.shape, lazy.dtype) == (plain.shape, plain.dtype)
        assert_array_equal(lazy.compute(), plain)


@pytest.mark.parametrize("n", [1, 4, 500])
def test_exemplars(tree, n):
    expected = [rows.tolist() for rows in tree.compute().exemplars(X, n)]
    for given in (da.from_array(X, chunks=5),), (ragged(X), tree.labels), (X, tree.labels):
        assert [rows.tolist() for rows in tree.exemplars(given[0], n, *given[1:])] == expected


def test_members(tree):
    for node in 0, 2, tree.leaves[3]:
        assert_array_equal(tree.members(node).compute(), tree.compute().members(node))


def test_methods_that_need_the_rows_in_memory(tree, flat):
    assert_array_equal(tree.split(X, 1, 3).labels, tree.compute().split(X, 1, 3).labels)
    assert_array_equal(flat.update(X + 1).centers, flat.compute().update(X + 1).centers)
    assert str(tree.describe(X, tree.labels)) == str(tree.compute().describe(X))
    for method, more in (tree.split, [1]), (tree.describe, []), (flat.update, []):
        with pytest.raises(TypeError, match=f"{method.__name__} cannot take a Dask collection"):
            method(ragged(X), *more)


def test_a_model_as_the_start(tree):
    plain = bisectkm.kmeans(X, init=tree)
    assert_same(on_dask.kmeans(ragged(X), init=tree), plain)
    with pytest.raises(TypeError, match="cannot start from a model"):
        on_dask.bisect(ragged(X), 5, init=tree)


def test_route_nearest_ignores_the_territories_of_k_means():
    model = bisectkm.kmeans([[0], [1], [3], [9]], init=[[0], [10]], max_iter=0, max_size=2)
    row = da.from_array([[3.5]])
    assert bisectkm.dask.predict(model, row).compute().tolist() == [1]
    assert bisectkm.dask.predict(model, row, "nearest").compute().tolist() == [0]
