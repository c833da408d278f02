"""The splitter on blocks against the one in memory."""

import itertools

import dask
import dask.array as da
import numpy as np
import pytest
from dask_cluster import assert_same, blobs, by_passes, ragged  # noqa: F401

import bisectkm
import bisectkm.dask as on_dask
from bisectkm.dask._splitter import DaskSplitter

pytestmark = pytest.mark.usefixtures("by_passes")


def compare(X, k=None, weights=None, chunking=0, **options):
    tree = on_dask.bisect(ragged(X, chunking), k, weights=weights, **options)
    plain = bisectkm.bisect(X, k, weights=weights, **options)
    assert_same(tree, plain)
    np.testing.assert_array_equal(tree.nodes.parent, plain.nodes.parent)
    np.testing.assert_array_equal(tree.nodes.size, plain.nodes.size)
    return tree, plain


@pytest.mark.parametrize("seed", range(18))
def test_whole_numbers_give_the_same_tree_for_any_chunking(seed):
    rng = np.random.default_rng(seed)
    d, top = [1, 2, 9][seed % 3], [12, 1000][seed % 2]
    X = rng.integers(0, top, (150, d)) + [0, 10**9][seed // 9]
    if d > 1 and seed % 4 == 0:
        X[:, 0] = 7  # Both extremes are then one row, and a side starts empty.
    weights = rng.integers(0, 4, 150) if seed % 5 == 0 else None
    with dask.config.set({"bisectkm.gather-limit": [0, 0, 0, 2000][seed % 4]}):
        tree, plain = compare(X, 10, weights, seed, init="extremes", tol=0)
    np.testing.assert_array_equal(tree.centers, plain.centers)


def test_one_row_in_every_block():
    X = np.random.default_rng(0).integers(0, 9, (40, 2))
    tree = on_dask.bisect(da.from_array(X, chunks=1), 5, init="extremes", tol=0)
    assert_same(tree, bisectkm.bisect(X, 5, init="extremes", tol=0))


@pytest.mark.parametrize("kind", ["narrow", "wide", "heavy tails", "weighted", "float32"])
def test_default_fit_makes_the_same_splits(kind):
    rng = np.random.default_rng(1)
    X = blobs(50_000, {"narrow": 2, "wide": 40}.get(kind, 9), 30, spread=3)
    if kind == "heavy tails":
        X *= rng.pareto(1.5, (len(X), 1))
    weights = rng.exponential(size=len(X)) if kind == "weighted" else None
    compare(X.astype("f4") if kind == "float32" else X, 40, weights)


@pytest.mark.parametrize(
    "options",
    [
        {"init": "k-means++", "seed": 3},
        {"init": "random", "seed": 3, "max_iter": 2},
        {"n_init": 3},
        {"select": "gain"},
        {"select": "size"},
        {"metric": "cosine"},
        {"metric": "haversine"},
        {"max_size": 5000},
        {"max_radius": 9},
    ],
    ids=str,
)
def test_options(options):
    compare(blobs(24_000, 2, 12), 8, **options)


@pytest.mark.parametrize("limit", [{"max_size": 60}, {"max_radius": 4}], ids=str)
@pytest.mark.parametrize("gathered", [0, 5000])
def test_limits_alone_with_rows_of_no_weight(limit, gathered):
    weights = np.random.default_rng(0).integers(0, 3, 400)
    with dask.config.set({"bisectkm.gather-limit": gathered}):
        compare(blobs(400, 2, 5), None, weights, init="extremes", **limit)


@pytest.mark.parametrize("init", ["principal", "extremes"])
def test_a_limit_that_copies_break_names_their_row(init):
    X = np.array([[0.0], [9], [5], [5], [5], [5]])
    with pytest.raises(ValueError, match="4 copies of one point, that of row 2"):
        on_dask.bisect(ragged(X), max_size=3, init=init)
    with pytest.raises(ValueError, match="row 4 alone weighs 7"):
        on_dask.bisect(ragged(X), max_size=3, weights=[1, 1, 1, 1, 7, 1], init=init)


def test_rows_without_a_direction_get_label_0():
    X = blobs(300, 3, 4)
    X[[120, 250]] = 0
    with pytest.warns(bisectkm.ClusteringWarning, match="2 all-zero rows, the first at 120"):
        compare(X, 4, metric="cosine", init="extremes")


def test_tight_groups_far_apart_keep_their_sse():
    X = np.array([[0], [2], [1e9], [1e9 + 2]]) + 1.7e9
    assert on_dask.bisect(ragged(X), 2, init="extremes").sse == 4


@pytest.mark.parametrize("init", ["principal", "extremes", "random"])
def test_too_few_distinct_rows(init):
    X = np.repeat([[0.1], [0.7]], 9000, axis=0)
    with pytest.warns(bisectkm.ClusteringWarning, match="only 2 distinct"):
        tree = on_dask.bisect(ragged(X), 3, init=init, seed=0)
    assert tree.sse == 0
    assert sorted(tree.centers[:, 0]) == [0.1, 0.7]


def test_one_cluster():
    compare(blobs(50, 2, 2), 1)


def test_declined_splits_are_never_in_the_result(monkeypatch):
    needless, declined = DaskSplitter._needless, []

    def watched(splitter, node):
        declined.append(needless(splitter, node))
        return declined[-1]

    monkeypatch.setattr(DaskSplitter, "_needless", watched)
    for seed, select, limit in itertools.product(range(3), ["sse", "size"], [0, "40kB"]):
        X = np.random.default_rng(seed).lognormal(0, 1.5, (6000, 2))
        X[:1500] = X[0]  # Heavy, and cannot be split.
        with dask.config.set({"bisectkm.gather-limit": limit}):
            compare(X, 30, select=select, init="extremes")
    assert any(declined)


def test_passes_grow_with_depth_and_not_with_clusters():
    X = da.from_array(blobs(200_000, 2, 50, spread=2), chunks=(50_000, 2))
    passes = []

    def counting(graph, keys, **options):
        passes[-1] += 1
        return dask.get(graph, keys)

    for k in (16, 1024):
        passes.append(0)
        with dask.config.set({"scheduler": counting, "bisectkm.gather-limit": "200kB"}):
            assert on_dask.bisect(X, k).n_clusters == k
    assert passes[1] <= 4 * passes[0]
