"""A node's rows and depth, and dividing one cluster further."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import bisectkm
import bisectkm.dask

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.uniform(-60, 60, (300, 2)), RNG.integers(0, 4, 300)


def check_nodes(tree):
    nodes = tree.nodes
    assert nodes.depth[0] == 0
    assert_array_equal(nodes.depth[1:], nodes.depth[nodes.parent[1:]] + 1)
    for node, children in enumerate(nodes.children):
        if children[0] < 0:
            expected = np.flatnonzero(tree.labels == nodes.label[node])
        else:
            expected = np.union1d(*map(tree.members, children))
        assert_array_equal(tree.members(node), expected)
        assert len(expected) == nodes.size[node]


@pytest.mark.parametrize(("rows", "k"), [(X, 1), (X, 17), (np.diag(1.5 ** np.arange(40)), 40)])
def test_members_and_depth(rows, k):
    check_nodes(bisectkm.bisect(rows, k))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    ("form", "options"),
    [
        (np.asarray, {}),
        (np.asarray, {"metric": "cosine"}),
        (np.asarray, {"metric": "haversine"}),
        (np.asarray, {"max_radius": 60}),
        (np.asarray, {"refine": True}),
        (np.asarray, {"refine": True, "metric": "cosine"}),
        (np.asarray, {"balanced": True, "metric": "haversine"}),
        (sparse.csr_array, {}),
        (sparse.csr_array, {"refine": True}),
    ],
)
def test_split_divides_one_cluster_as_bisect_would(form, options, weights, tmp_path):
    old = bisectkm.bisect(form(X), 6, weights=weights, **options)
    tree, inside = old.split(form(X), 2, 4, weights=weights), old.labels == 2
    own_weights = None if weights is None else weights[inside]
    alone = bisectkm.bisect(form(X[inside]), 4, weights=own_weights, metric=old.metric)
    parts = np.array([2, 6, 7, 8])
    assert_array_equal(tree.labels[~inside], old.labels[~inside])
    assert_array_equal(tree.labels[inside], parts[alone.labels])
    assert_allclose(tree.centers[parts], alone.centers)
    assert tree.sse == pytest.approx(old.sse - old.nodes.sse[old.leaves[2]] + alone.sse)
    assert_array_equal(tree.cut(6).labels, old.labels)
    check_nodes(tree)
    tree.split(form(X), 7, weights=weights).save(tmp_path / "tree.npz")
    again = bisectkm.load(tmp_path / "tree.npz")
    free = old.predict(form(X)) == old.labels  # Limits may keep a few rows from their territory.
    assert free.all() or "balanced" in options
    assert_array_equal(again.predict(form(X))[free], again.labels[free])
    assert_array_equal(again.cut(9).predict(form(X))[free], tree.labels[free])


def test_a_tree_saved_without_labels(tmp_path):
    tree = bisectkm.bisect(X, 5)
    tree.save(tmp_path / "tree.npz", labels=False)
    loaded = bisectkm.load(tmp_path / "tree.npz")
    assert_array_equal(loaded.split(X, 3).labels, tree.split(X, 3).labels)
    with pytest.raises(ValueError, match="without labels"):
        loaded.members(0)


def test_results_of_dask_go_on_in_memory():
    rows = da.from_array(X, (100, 2))
    tree, fit = bisectkm.dask.bisect(rows, 4), bisectkm.dask.kmeans(rows, 4)
    assert_array_equal(tree.members(1), tree.compute().members(1))
    assert_array_equal(tree.split(X, 1).cut(4).labels, tree.labels.compute(), strict=True)
    assert type(fit.update(X)) is bisectkm.KMeansResult


@pytest.mark.parametrize("offset", [1e9, 1e15])
def test_rows_far_from_zero_are_known_as_the_fitted_ones(offset):
    rows = np.random.default_rng(0).normal(size=(2500, 7)) + offset
    tree = bisectkm.bisect(rows, 17)
    assert [tree.split(rows, label).n_clusters for label in range(17)] == [18] * 17


def test_too_few_distinct_rows():
    rows = [[0], [0], [1], [50]]
    tree = bisectkm.bisect(rows, 2)
    with pytest.warns(bisectkm.ClusteringWarning, match="cluster 0 has only 2"):
        assert tree.split(rows, 0, 3).labels.tolist() == [0, 0, 2, 1]
    assert_array_equal(tree.split(rows, 1, 1).labels, tree.labels)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tree: tree.members(9), "node must be at most 8"),
        (lambda tree: tree.split(X, 5), "label must be at most 4"),
        (lambda tree: tree.split(X, 0, 0), "n must be at least 1"),
        (lambda tree: tree.split(X[1:], 0), "299 rows"),
        (lambda tree: tree.split(X[::-1], 0), "same order"),
        (lambda tree: tree.split(X + 1, 0), "fitted on"),
        (lambda tree: tree.split(X, 0, weights=WEIGHTS), "give the weights"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(bisectkm.bisect(X, 5))
