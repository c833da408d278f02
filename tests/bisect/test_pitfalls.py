"""Inputs on which k-means implementations are known to go wrong, for `bisect`."""

import pickle

import numpy as np
import pytest
from oracles import assert_consistent, blobs

from bisectkm import ClusteringWarning, bisect


@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("factor", [2.0**-10, 2.0**-300, 2.0**300])
def test_units(d, factor):
    X = blobs(5000, d, spread=3)
    assert (bisect(X * factor, 20).labels == bisect(X, 20).labels).all()


@pytest.mark.parametrize("d", [2, 10])
def test_far_from_the_origin(d):
    noise = np.random.default_rng(0).random((5000, d))
    for X in ((48.85 + 0.05 * noise).astype(np.float32), 1.7e9 + 60 * noise):
        assert_consistent(bisect(X, 30), X)


def test_a_huge_constant_column_changes_nothing():
    X = blobs(3000, 2)
    beside = [np.column_stack([X, np.full(3000, value)]) for value in (0, 1.7e18)]
    assert (bisect(beside[0], 9).labels == bisect(beside[1], 9).labels).all()


def test_cancellation():
    X = np.array([[0], [2], [1000], [1002]]) + 1.7e9
    tree = bisect(X, 2)
    assert tree.sse == 4
    assert tree.distances(X).tolist() == [1, 1, 1, 1]


def test_a_tight_cluster_beside_a_far_one():
    X = np.random.default_rng(0).standard_normal((2000, 2)) * 1e-6
    X[0] = 1e9
    assert_consistent(bisect(X, 5), X)


def test_centred_data():
    assert bisect([(1, 1), (-1, 1), (1, -1), (-1, -1)], 4).sizes.tolist() == [1, 1, 1, 1]


def test_long_float32_sums():
    X = np.tile(np.float32([0.1, 0.3, 700.1, 700.3]), 250_000)[:, None]
    assert bisect(X, 2).centers.ravel().tolist() == pytest.approx([0.2, 700.2], rel=1e-7)


@pytest.mark.parametrize("d", [1, 40])
def test_float32_overflow(d):
    X = np.float32([1e20, 1.1e20, 3e20, 3.1e20, -3e38])[:, None].repeat(d, axis=1)
    assert bisect(X, 3).labels.tolist() == [1, 1, 2, 2, 0]


def test_weighted_root():
    tree = bisect([[0], [10]], 1, weights=[9, 1])
    assert (tree.centers.tolist(), tree.sse) == ([[1]], 90)


@pytest.mark.parametrize("d", [2, 20])
def test_zero_weight(d):
    X = blobs(3000, d)
    padded = np.insert(X, 0, 1e6, axis=0)
    weights = np.arange(3001) > 0
    tree, without = bisect(padded, 6, weights=weights), bisect(X, 6)
    assert (tree.labels[1:] == without.labels).all()
    assert (tree.centers == without.centers).all()
    assert_consistent(tree, padded, weights)


def test_duplicates():
    tree = bisect([[0]] * 20 + [[1], [2], [3], [4]], 5, select="size")
    assert (sorted(tree.sizes), tree.sse) == ([1, 1, 1, 1, 20], 0)


@pytest.mark.parametrize("seed", range(10))
def test_too_few_distinct_rows(seed):
    with pytest.warns(ClusteringWarning) as caught:
        tree = bisect([[0], [5], [5], [5]], 3, init="random", seed=seed)
    assert (tree.n_clusters, tree.sse, len(caught)) == (2, 0, 1)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("d", [2, 20])
def test_read_only_memory_map(tmp_path, d):
    X = blobs(2000, d).astype(np.float32)
    np.save(tmp_path / "X.npy", X)
    tree = bisect(np.load(tmp_path / "X.npy", mmap_mode="r"), 5)
    assert (tree.labels == bisect(X, 5).labels).all()
    assert (np.load(tmp_path / "X.npy") == X).all()


def test_deep_tree():
    X = np.diag(2.0 ** np.arange(400))
    tree = pickle.loads(pickle.dumps(bisect(X, 400)))
    assert sorted(tree.predict(X)) == list(range(400))
    assert tree.linkage()[:, 3].tolist() == list(range(2, 401))
    assert tree.cut(3).size_history() == [[399, 1], [398, 1, 1]]
