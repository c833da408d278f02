"""Zones: `max_size`, `max_radius`, `balanced`, and distances on the globe."""

import math

import numpy as np
import pytest
from makers import blobs
from oracles import assert_consistent

from bisectkm import bisect

X = blobs(3000, 2)
LOADS = np.random.default_rng(0).integers(0, 30, len(X))


def radii(tree, rows):
    return np.linalg.norm(rows - tree.centers[tree.labels], axis=1)


def kilometres(a, b):
    (lat, lon), (other_lat, other_lon) = np.radians(a).T, np.radians(b).T
    north, east = np.sin((lat - other_lat) / 2), np.sin((lon - other_lon) / 2)
    return 2 * 6371.0088 * np.arcsin(np.sqrt(north**2 + np.cos(lat) * np.cos(other_lat) * east**2))


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize("select", ["sse", "gain", "size"])
@pytest.mark.parametrize("weights", [None, LOADS], ids=["rows", "loads"])
def test_limits_are_met(weights, select, balanced):
    options = {"weights": weights, "select": select, "balanced": balanced, "refine": False}
    tree = bisect(X, max_size=200, max_radius=2, **options)
    assert np.bincount(tree.labels, weights).max() <= 200
    assert radii(tree, X).max() <= 2


def test_splitting_stops_as_soon_as_the_limit_is_met():
    tree = bisect(X, max_size=100)
    assert tree.nodes.size[tree.nodes.children[:, 0] > 0].min() > 100 >= tree.sizes.max()
    assert_consistent(tree, X)
    assert bisect(X, max_size=3000).n_clusters == 1


def test_limits_come_before_select_when_both_are_given():
    needed = bisect(X, max_size=100).n_clusters
    for k in (needed, needed + 10):
        tree = bisect(X, k, max_size=100)
        assert tree.n_clusters == k
        assert tree.sizes.max() <= 100
    with pytest.raises(ValueError, match=f"n_clusters={needed - 1} is too small"):
        bisect(X, needed - 1, max_size=100)


def test_a_row_of_no_weight_is_still_within_the_radius():
    tree = bisect([[0], [1], [50]], weights=[1, 1, 0], max_radius=2)
    assert tree.centers[tree.labels[2]] == 50
    assert tree.weights[tree.labels[2]] == pytest.approx(0)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
def test_rows_too_light_to_show_in_the_sse_are_within_the_radius(metric):
    rng = np.random.default_rng(0)
    sites = rng.uniform(10, 40, (300, 2))
    weights = rng.choice([0, 1e-40, 1, 1e7], 300)
    limit = {"euclidean": 0.5, "cosine": 1e-3, "haversine": 50}[metric]
    tree = bisect(sites, weights=weights, max_radius=limit, metric=metric)
    assert tree.distances(sites, tree.labels).max() <= limit


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([[0], [1]], {"weights": [1, 7], "max_size": 5}, "row 1 alone weighs 7"),
        ([[0], [1], [1], [1]], {"max_size": 2}, "3 copies of one point, that of row 1"),
        ([[0], [1], [2]], {"n_clusters": 1, "max_size": 2}, "needs at least 2 clusters"),
        ([[0], [5], [10]], {"n_clusters": 2, "max_radius": 1}, "too small for max_radius"),
    ],
)
def test_a_limit_that_cannot_be_met_names_the_cause(rows, options, message):
    with pytest.raises(ValueError, match=message):
        bisect(rows, **options)


@pytest.mark.parametrize("d", [1, 2, 20])
def test_balanced_sizes_differ_by_at_most_one(d):
    rng = np.random.default_rng(d)
    for _ in range(25):
        n = int(rng.integers(1, 700))
        k, limit = rng.integers(1, n + 1, 2)
        for rows in (rng.standard_cauchy((n, d)), rng.integers(2, size=(n, d))):
            sizes = np.bincount(bisect(rows, k, balanced=True, refine=False).labels)
            assert len(sizes) == k
            assert np.ptp(sizes) <= 1
            tree = bisect(rows, max_size=limit, balanced=True, refine=False)
            assert tree.n_clusters == math.ceil(n / limit)
            assert np.ptp(tree.sizes) <= 1


def test_balanced_trees_predict_their_labels_and_share_out_weight():
    assert_consistent(bisect(X, 13, balanced=True, refine=False), X)
    tree = bisect(X, 13, weights=LOADS, balanced=True, refine=False)
    assert_consistent(tree, X, LOADS)
    assert np.ptp(tree.weights) <= 2 * LOADS.max()


def test_a_heavy_row_does_not_cost_a_balanced_tree_its_clusters():
    assert bisect(X[:9], 8, weights=[1e6] + [1] * 8, balanced=True).n_clusters == 8


def test_the_date_line_and_the_poles_are_ordinary_places():
    fiji = [(-16.8, 179.9), (-16.9, -179.9), (-17.0, 180.0)]
    pole = [(89.9, 0), (89.9, 180), (90, 77), (89.9, 270)]
    tree = bisect(fiji + pole, max_radius=30, metric="haversine")
    assert len(set(tree.labels[:3])) == len(set(tree.labels[3:])) == 1
    assert tree.n_clusters == 2
    assert kilometres(tree.centers[tree.labels[:1]], np.array([(-16.9, 180)])) < 1


def test_radii_on_the_globe_are_kilometres():
    rng = np.random.default_rng(1)
    sites = np.column_stack([rng.uniform(-90, 90, 4000), rng.uniform(-180, 180, 4000)])
    tree = bisect(sites, max_radius=1500, metric="haversine")
    distances = kilometres(sites, tree.centers[tree.labels])
    assert 1450 < distances.max() <= 1500
    np.testing.assert_allclose(tree.distances(sites), distances, atol=1e-6)
    assert tree.sse == pytest.approx((distances**2).sum(), rel=0.01)  # Chords, not arcs.
    assert (tree.predict(sites) == tree.labels).all()
    assert bisect([(0, 0), (0, 180)], max_radius=20, metric="haversine").n_clusters == 2


@pytest.mark.parametrize("site", [(91, 0), (0, 400), (np.nan, 0)])
def test_impossible_places_are_refused(site):
    with pytest.raises(ValueError, match="row 1"):
        bisect([(0, 0), site], 2, metric="haversine")


@pytest.mark.parametrize("seed", range(6))
def test_more_trials_never_make_a_balanced_tree_worse(seed):
    rows = blobs(1500, 2, seed=seed)
    options = {"balanced": True, "seed": seed, "init": ["principal", "k-means++"][seed % 2]}
    assert bisect(rows, 11, n_init=10, **options).sse <= bisect(rows, 11, **options).sse


def test_trials_of_a_balanced_split_are_judged_after_the_cut():
    """The best free split cuts off the few far rows, and halving along that line is poor."""
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 0.1, (1000, 2))
    rows[::2, 1] += 4
    rows[:20, 0] += 20
    tree = bisect(rows, 2, balanced=True, refine=False, n_init=20, seed=0)
    assert tree.sse < 0.8 * bisect(rows, 2, balanced=True, refine=False).sse
