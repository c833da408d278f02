"""The public tree: cuts, curves, nodes, linkage, prediction and steps."""

import pickle

import numpy as np
import pytest
from makers import blobs
from oracles import assert_consistent
from scipy.cluster import hierarchy

from bisectkm import bisect, split_sizes

X = blobs(2000, 3, k=20)
TREE = bisect(X, 30)


@pytest.mark.parametrize(
    "options",
    [{}, {"select": "gain"}, {"select": "size"}, {"init": "random", "seed": 4, "n_init": 2}],
)
@pytest.mark.parametrize("data", [X, np.indices((16, 16)).reshape(2, -1).T], ids=["blobs", "grid"])
def test_a_cut_is_a_fresh_fit(data, options):
    tree = bisect(data, 30, **options)
    for k in range(1, 31):
        cut, fresh = tree.cut(k), bisect(data, k, **options)
        assert (cut.labels == fresh.labels).all()
        assert (cut.centers == fresh.centers).all()
        assert cut.sse == fresh.sse == pytest.approx(tree.sse_curve[k - 1], rel=1e-12)
        assert_consistent(cut, data)


def test_one_more_cluster_changes_only_its_own_rows():
    for k in range(1, 30):
        before, after = TREE.cut(k).labels, TREE.cut(k + 1).labels
        assert ((before != after) == (after == k)).all()


@pytest.mark.parametrize("k", [0, 31])
def test_cuts_outside_the_tree_are_refused(k):
    with pytest.raises(ValueError, match="k must be"):
        TREE.cut(k)


def test_nodes():
    nodes = bisect([[0], [1], [10], [12], [14]], 3).nodes
    assert nodes.parent.tolist() == [-1, 0, 0, 2, 2]
    assert nodes.children.tolist() == [[1, 2], [-1, -1], [3, 4], [-1, -1], [-1, -1]]
    assert nodes.label.tolist() == [0, 0, 1, 1, 2]
    assert nodes.size[:3].tolist() == nodes.weight[:3].tolist() == [5, 2, 3]
    assert nodes.sse[:3].tolist() == pytest.approx([167.2, 0.5, 8])
    assert nodes.center[:3, 0].tolist() == [7.4, 0.5, 12]


def test_size_history_is_what_split_sizes_gives():
    points = (blobs(500, 2) * 1000).astype(int)
    assert bisect(points, 12, init="extremes", tol=0).size_history() == split_sizes(points, 12)


@pytest.mark.parametrize("select", ["sse", "gain", "size"])
def test_scipy_cuts_the_linkage_as_the_tree_does(select):
    tree = bisect(X, 30, select=select)
    linkage = tree.linkage()
    assert hierarchy.is_valid_linkage(linkage, throw=True)
    assert hierarchy.is_monotonic(linkage)
    assert sorted(hierarchy.dendrogram(linkage, no_plot=True)["leaves"]) == list(range(30))
    for k in (2, 7, 29):
        groups = hierarchy.fcluster(linkage, k, "maxclust")[tree.labels]
        assert len(set(zip(groups, tree.cut(k).labels, strict=True))) == len(set(groups)) == k


def test_nearest_route_and_distances():
    new = blobs(500, 3, seed=5)
    distances = np.linalg.norm(new[:, None] - TREE.centers, axis=2)
    assert (TREE.predict(new, route="nearest") == distances.argmin(axis=1)).all()
    np.testing.assert_allclose(TREE.distances(new), distances[np.arange(500), TREE.predict(new)])
    assert TREE.predict(new[:0]).shape == (0,)
    with pytest.raises(ValueError, match="2 columns"):
        TREE.predict(new[:, :2])
    with pytest.raises(ValueError, match="between 0 and 29"):
        TREE.distances(new, np.full(500, 30))


def test_results_are_immutable_and_picklable():
    for tree in (TREE, pickle.loads(pickle.dumps(TREE))):
        assert (tree.predict(X) == TREE.labels).all()
        assert "n_clusters=30" in repr(tree)
        with pytest.raises(AttributeError, match="immutable"):
            tree.labels = None
        arrays = tree.labels, tree.centers, tree.sizes, tree.sse_curve, tree.nodes.center
        assert not any(array.flags.writeable for array in arrays)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"init": "random", "seed": 2, "n_init": 2},
        {"balanced": True, "refine": False},
        {"metric": "cosine"},
    ],
)
def test_steps_end_in_the_same_tree(options):
    steps = []
    tree = bisect(X, 6, on_step=steps.append, **options)
    assert (tree.labels == bisect(X, 6, **options).labels).all()
    splits = [step for step in steps if step.kind == "split"]
    assert [sorted(step.sizes, reverse=True) for step in splits] == tree.size_history()
    assert (splits[-1].centers == tree.centers).all()


def test_steps_are_lloyds():
    steps = []
    bisect(X, 4, init="extremes", tol=0, on_step=steps.append)
    assert [step.kind for step in steps[:4]] == ["start", "assign", "update", "assign"]
    for before, step in zip(steps, steps[1:], strict=False):  # noqa: RUF007
        pair, rows = list(step.pair), np.isin(step.labels, step.pair)
        if step.kind == "assign":
            nearest = np.linalg.norm(X[rows, None] - before.centers[pair], axis=2).argmin(axis=1)
            assert (step.labels[rows] == np.array(pair)[nearest]).all()
        elif step.kind == "update":
            means = [X[step.labels == label].mean(axis=0) for label in pair]
            np.testing.assert_allclose(step.centers[pair], means)
        elif step.kind == "split":
            assert (step.labels == before.labels).all()


def test_an_error_in_on_step_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        bisect(X, 4, on_step=lambda step: 1 / 0)
