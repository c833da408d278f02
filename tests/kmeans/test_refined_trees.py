"""Trees whose leaves are the clusters of k-means."""

import numpy as np
import pytest
import scipy.sparse
from makers import blobs
from oracles import assert_consistent, same_partition
from scipy.cluster.hierarchy import is_valid_linkage

import bisectkm
from bisectkm import bisect, kmeans

X = blobs(1200, 3, spread=2)
LOADS = np.random.default_rng(0).integers(0, 30, len(X))


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": LOADS}, {"balanced": True}, {"min_size": 80}, {"max_size": 110}],
    ids=lambda options: next(iter(options), "free"),
)
def test_the_leaves_are_those_of_kmeans_and_every_cut_is_true(options):
    tree = bisect(X, 12, refine=True, **options)
    assert same_partition(tree.labels, kmeans(X, 12, **options).labels)
    assert is_valid_linkage(tree.linkage())
    for k in range(1, 13):
        cut = tree.cut(k)
        assert_consistent(cut, X, options.get("weights"))
        assert cut.sse == pytest.approx(tree.sse_curve[k - 1])
        assert len(set(zip(tree.labels, cut.labels, strict=True))) == 12


@pytest.mark.parametrize("metric", ["cosine", "haversine"])
def test_cuts_on_a_sphere_have_the_centres_and_sse_of_their_rows(metric):
    rows = X[:, :2] * 4
    cut = bisect(rows, 9, metric=metric, weights=LOADS, refine=True).cut(3)
    assert (cut.predict(rows) == cut.labels).all()
    parts = [cut.labels == label for label in range(3)]
    alone = [bisect(rows[part], 1, metric=metric, weights=LOADS[part]) for part in parts]
    np.testing.assert_allclose(cut.centers, [one.centers[0] for one in alone], atol=1e-9)
    assert cut.sse == pytest.approx(sum(one.sse for one in alone))


def test_sparse_rows_are_refined_only_without_limits():
    rows = scipy.sparse.random(200, 30, 0.2, "csr", random_state=0)
    assert_consistent(bisect(rows, 6, refine=True).cut(4), rows)
    with pytest.raises(TypeError, match="dense rows"):
        bisect(rows, 6, balanced=True, refine=True)


def test_balance_and_a_minimum_refine_by_default():
    assert bisect(X, 12, balanced=True).sse < bisect(X, 12, balanced=True, refine=False).sse
    assert bisect(X, 12, min_size=90).sizes.min() == 90
    with pytest.raises(ValueError, match="min_size needs a refined tree"):
        bisect(X, 12, min_size=90, refine=False)


def test_clusters_with_one_centre_are_leaves_of_their_own():
    tree = bisect([[0]] * 9 + [[5]] * 3, max_size=3, refine=True)
    assert (tree.sizes.tolist(), tree.sse) == ([3] * 4, 0)
    assert sorted(tree.cut(2).sizes) == [3, 9]


def test_a_start_of_bisect_is_the_start_of_kmeans():
    plain = bisect(X, 20, init="random", seed=3)
    refined = bisect(X, 20, init="random", seed=3, refine=True)
    assert same_partition(refined.labels, kmeans(X, init=plain).labels)


def test_a_refined_tree_is_saved_and_split(tmp_path):
    bisect(X, 6, balanced=True).cut(5).split(X, 1, 3).save(tmp_path / "tree.npz")
    tree = bisectkm.load(tmp_path / "tree.npz")
    assert tree.n_clusters == 7
    assert_consistent(tree, X)
    assert_consistent(bisect(X, 1, refine=True).split(X, 0, 4), X)
