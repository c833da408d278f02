"""The quality of the default start of kmeans."""

import numpy as np
import pytest
from makers import cloud
from scipy.cluster.hierarchy import cut_tree, ward
from sklearn.cluster import KMeans

import bisectkm
from bisectkm import kmeans
from bisectkm._base.native import Team
from bisectkm._bisect.fit import grow_tree
from bisectkm._kmeans import starts
from bisectkm._kmeans.plan import Shape, make_plan
from bisectkm._rows.data import Data


def test_default_finds_every_true_cluster_and_ignores_the_seed():
    grid = 8.0 * np.indices((7, 7)).reshape(2, -1).T
    truth = np.repeat(np.arange(49), np.random.default_rng(0).integers(20, 200, 49))
    X = grid[truth] + cloud(len(truth), 2)
    fit = kmeans(X, 49)
    assert len(set(fit.predict(grid))) == 49
    np.testing.assert_array_equal(kmeans(X, 49, seed=5, n_init=3).labels, fit.labels)


def test_a_small_max_iter_on_embeddings_is_good_and_notices_outliers():
    X = (cloud(4000, 128) + cloud(300, 128, 1)[np.arange(4000) % 300]).astype(np.float32)
    full = KMeans(256, init="random", random_state=0, n_init=1).fit(X).inertia_
    assert kmeans(X, 256, max_iter=1).sse < 1.05 * full
    X[[5, 1234]] *= 1000
    assert kmeans(X, 256, max_iter=1).sse < 1.05 * full


def test_thousands_of_clusters_merge_in_batches():
    X = cloud(9000, 2)
    fit = kmeans(X, 1500)
    assert fit.n_clusters == 1500
    assert fit.sse < kmeans(X, 1500, init=bisectkm.bisect(X, 1500).centers).sse


@pytest.mark.parametrize(("d", "k"), [(2, 4), (2, 40), (12, 25), (400, 21)])
def test_default_is_about_as_good_as_ten_runs_of_scikit_learn(d, k):
    X = cloud(2000, d) ** 3
    assert kmeans(X, k).sse <= 1.01 * KMeans(k, n_init=10, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_default_is_as_good_as_ten_drawn_runs_on_varied_data(metric):
    ratios = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        n, d, k = rng.choice([60, 700, 9000]), rng.choice([3, 9, 40]), rng.choice([2, 5, 20])
        X = rng.normal(0, 2, (30, d))[rng.integers(30, size=n)] + rng.standard_t(5, (n, d))
        options = {"metric": metric, "weights": rng.integers(4, size=n) if seed % 2 else None}
        drawn = kmeans(X, k, init="k-means++", n_init=10, seed=seed, **options)
        ratios.append(kmeans(X, k, **options).sse / drawn.sse)
    assert np.log(ratios).mean() < 0
    assert max(ratios) < 1.01


@pytest.mark.parametrize("apart", [1e3, 1e5, 1e8, 1e12])
@pytest.mark.parametrize("n", [600, 12_000])
def test_default_sees_clusters_that_floats_would_blur(apart, n):
    truth = np.arange(n) % 12
    centers = np.stack([truth // 6 * apart + truth % 3 * 20, truth // 3 % 2 * 20], axis=1)
    fit = kmeans(centers + np.random.default_rng(0).normal(size=(n, 2)), 12)
    assert len(set(zip(truth, fit.labels, strict=True))) == 12


def start_for(shape, k, effort="full"):
    plan = make_plan(shape, k, effort, 300)
    summary = "rows" if not plan.leaves else "float leaves" if plan.in_floats else "leaves"
    search = "breathe on" if plan.rounds else "merge" if plan.leaves > k else "take"
    return f"{search} {summary}" + (", probed" if plan.probed else "")


@pytest.mark.parametrize(
    ("shape", "k", "effort", "start"),
    [
        (Shape(5000, 2), 1, "full", "take leaves"),
        (Shape(5000, 2), 100, "full", "breathe on rows"),
        (Shape(30_000, 30), 10, "full", "breathe on rows"),
        (Shape(4000, 128), 256, "full", "breathe on rows"),
        (Shape(6000, 64), 300, "full", "breathe on rows"),
        (Shape(20_000, 2), 513, "full", "breathe on leaves"),
        (Shape(10**6, 8), 100, "full", "breathe on leaves"),
        (Shape(20_000, 2), 1500, "full", "merge leaves"),
        (Shape(10_000, 784), 10, "full", "merge leaves"),
        (Shape(5000, 2, even_weights=False), 100, "full", "merge leaves"),
        (Shape(20_000, 5000, sparse=True), 300, "quick", "merge leaves"),
        (Shape(20_000, 128), 255, "full", "merge float leaves"),
        (Shape(20_000, 128), 256, "full", "merge float leaves, probed"),
        (Shape(6000, 64), 300, "quick", "take float leaves, probed"),
    ],
)
def test_which_start_runs(shape, k, effort, start):
    assert start_for(shape, k, effort) == start


def test_breathing_fades_into_one_merge():
    plans = [make_plan(Shape(20_000, 2), k, "full", 300) for k in range(128, 700)]
    leaves = np.array([plan.leaves for plan in plans])
    cycles = np.array([plan.cycles for plan in plans])
    assert plans[0].rounds and not plans[-1].rounds
    assert np.abs(np.diff(leaves) / leaves[1:]).max() < 0.05
    assert np.abs(np.diff(cycles)).max() < 0.02 * cycles.max()


def blobs(n, d, k):
    return 3 * cloud(k, d, 1)[np.arange(n) % k] + cloud(n, d)


@pytest.mark.parametrize(("n", "d", "k"), [(1500, 8, 20), (9000, 24, 40)])
@pytest.mark.parametrize(
    ("heavy", "weight"),
    [(3, 9e4), (3, 1e8), (3, 1e15), (3, 1e40), (10, 1e15), (80, 1e15), (1200, 1e15), (3, 1e-15)],
)
def test_uneven_weights_do_not_spoil_the_default(n, d, k, heavy, weight):
    X, weights = blobs(n, d, k), np.where(np.arange(n) < heavy, weight, 1)
    drawn = kmeans(X, k, weights=weights, init="k-means++", seed=0)
    assert kmeans(X, k, weights=weights).sse < 1.01 * drawn.sse


@pytest.mark.parametrize(("n", "d"), [(1000, 3), (9000, 2), (9000, 30)])
def test_weights_of_one_are_as_good_as_none(n, d):
    X = blobs(n, d, 70)
    assert kmeans(X, 70, weights=np.ones(n)).sse == pytest.approx(kmeans(X, 70).sse, rel=0.005)


def test_few_rows_a_cluster_end_well_below_lloyds_optimum():
    X = cloud(4200, 24)
    assert kmeans(X, 400).sse < 0.96 * kmeans(X, 400, init="k-means++", seed=0).sse


@pytest.mark.parametrize("d", [1, 2, 8, 9, 40])
@pytest.mark.parametrize("m", [8, 32, 33, 150])
def test_merging_is_wards(m, d):
    points, weights = cloud(m, d), np.arange(m) % 3 + 1
    with Team(2) as team:
        labels, costs = starts.ward_merges(team, points, 1.0 * weights, np.array([0, m], np.int64))
    tree = ward(points.repeat(weights, axis=0))
    np.testing.assert_allclose(np.sort(costs)[:-1], tree[1 - m :, 2] ** 2 / 2)
    starts.keep_cheapest(labels, costs, 5)
    np.testing.assert_array_equal(labels.repeat(weights), cut_tree(tree, 5)[:, 0])


@pytest.mark.parametrize("d", [2, 9])
def test_merging_ends_among_ties(d):
    points = 0.1 * np.random.default_rng(0).integers(3, size=(300, d))
    with Team(1) as team:
        into, costs = starts.ward_merges(team, points, np.ones(300), np.array([0, 300], np.int64))
    assert (into[1:] < np.arange(1, 300)).all()
    assert costs[1:].sum() == pytest.approx(300 * points.var(axis=0).sum())


@pytest.mark.parametrize("d", [2, 10, 60])
def test_a_summary_stops_at_separate_groups_but_keeps_small_ones_apart(d):
    truth = np.append(np.arange(12_000) % 3, np.repeat([3, 4], 40))
    X = 40 * np.outer(truth, np.ones(d)) + cloud(len(truth), d)
    tree = grow_tree(Data(X), 256, Team(1), tol=1, summary_for=5)
    assert 5 <= tree.n_clusters < 200
    assert len(set(zip(truth, tree.labels, strict=True))) == tree.n_clusters
    assert grow_tree(Data(cloud(9000, 10)), 256, Team(1), tol=1, summary_for=5).n_clusters == 256


@pytest.mark.parametrize(("effort", "most"), [("full", 1.0), ("quick", 1.1)])
def test_a_long_thin_group_does_not_starve_the_others_of_leaves(effort, most):
    # Its SSE is vast, but a few leaves take nearly all of it away.
    X = cloud(12_000, 24) * 0.01
    X[:4000, 0] = 1000 + 300 * (np.arange(4000) % 9)
    X[4000:, :3] = cloud(8000, 3, 1)
    drawn = kmeans(X, 260, init="k-means++", seed=0)
    assert kmeans(X, 260, effort=effort).sse < most * drawn.sse
