"""k-means under limits on size and radius."""

import math
import pickle

import numpy as np
import pytest
import scipy.sparse
from makers import blobs
from oracles import same_partition
from scipy.optimize import linprog

import bisectkm
from bisectkm import ClusteringWarning, kmeans

X = blobs(1500, 2)
LOADS = np.random.default_rng(0).integers(0, 30, len(X))


def assert_within(fit, rows, weights=None, min_size=0, max_size=math.inf, max_radius=math.inf):
    loads = np.bincount(fit.labels, weights, fit.n_clusters)
    assert min_size <= loads.min() <= loads.max() <= max_size
    assert fit.distances(rows, fit.labels).max() <= max_radius
    assert fit.sizes.tolist() == np.bincount(fit.labels, minlength=fit.n_clusters).tolist()
    np.testing.assert_allclose(fit.weights, loads, atol=1e-20)


def assert_means(fit, rows, weights=None):
    weights = np.ones(len(rows)) if weights is None else weights + 1e-30
    for label, center in enumerate(fit.centers):
        own = fit.labels == label
        np.testing.assert_allclose(center, np.average(rows[own], 0, weights[own]), atol=1e-9)
    assert fit.sse == pytest.approx(weights @ ((rows - fit.centers[fit.labels]) ** 2).sum(axis=1))


def least_cost(squares, low, high, reach):
    """The optimum of the linear program, or None if it has no solution."""
    n, k = squares.shape
    by_row = scipy.sparse.kron(scipy.sparse.eye(n), np.ones((1, k)))
    by_center = scipy.sparse.kron(np.ones((1, n)), scipy.sparse.eye(k))
    bounds = np.column_stack([np.zeros(n * k), squares.ravel() <= reach])
    limits = scipy.sparse.vstack([by_center, -by_center]), np.repeat([high, -low], k)
    return linprog(squares.ravel(), *limits, by_row, np.ones(n), bounds).fun


@pytest.mark.parametrize("seed", range(40))
def test_one_assignment_is_the_optimum_of_the_linear_program(seed):
    rng = np.random.default_rng(seed)
    k, d = rng.integers(1, 14), rng.choice([1, 2, 9])
    n = rng.integers(k, 200)
    rows = rng.integers(3, size=(n, d)) if seed % 4 == 0 else blobs(n, d, 3, seed)
    centers = rng.normal(size=(k, d)) * 6 if seed % 2 else rows[rng.integers(n, size=k)]
    squares = ((rows[:, None] - centers) ** 2).sum(axis=2)
    low, high = rng.integers(n // k + 1), -(-n // k) + rng.integers(3) ** 3
    radius = np.sqrt(squares.min(axis=1).max()) * 1.5 + 0.1 if seed % 3 == 0 else None
    best = least_cost(squares, low, high, math.inf if radius is None else radius**2)
    options = {"min_size": low, "max_size": high, "max_radius": radius, "max_iter": 0}
    if best is None:
        with pytest.raises(ValueError, match="cannot be met with these centres"):
            kmeans(rows, k, init=centers, **options)
        return
    fit = kmeans(rows, k, init=centers, **options)
    assert (fit.centers == centers).all()
    assert_within(fit, rows, None, low, high, radius or math.inf)
    assert fit.sse == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_limits_hold_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(20, 400), rng.choice([1, 2, 20])
    rows = rng.integers(4, size=(n, d)) if seed % 5 == 0 else rng.standard_t(3, (n, d))
    weights = [None, rng.integers(0, 9, n), rng.lognormal(size=n)][seed % 3]
    total, heaviest = (n, 1) if weights is None else (weights.sum(), weights.max())
    limits = {"max_size": max(total / rng.uniform(1, 15), 3 * heaviest)}
    if seed % 2:
        limits["max_radius"] = np.sqrt(d) * rng.uniform(0.5, 3)
    else:
        limits["min_size"] = limits["max_size"] / 3
    fit = kmeans(rows, weights=weights, **limits)
    assert_within(fit, rows, weights, **limits)
    assert fit.sizes.min() > 0
    if seed % 2:
        assert_means(fit, rows, weights)
        assert (
            fit.n_clusters
            <= bisectkm.bisect(
                rows + (seed % 5 == 0) * rng.random((n, d)) * 1e-9, weights=weights, **limits
            ).n_clusters
        )
    else:
        assert fit.n_clusters <= math.ceil(1.05 * math.ceil(total / limits["max_size"]))
    for k in fit.n_clusters, min(fit.n_clusters + 2 * (seed % 2), n):
        again = kmeans(rows, k, weights=weights, **limits)
        assert again.n_clusters == k
        assert_within(again, rows, weights, **limits)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
@pytest.mark.parametrize("init", ["bisect", "k-means++"])
def test_balanced_sizes_differ_by_at_most_one(metric, init):
    fit = kmeans(X, 7, balanced=True, metric=metric, init=init, seed=0)
    assert sorted(set(fit.sizes)) == [214, 215]
    assert (fit.predict(X) == fit.labels).all()


@pytest.mark.parametrize("weights", [LOADS, 1 + LOADS**3 / 7, np.full(len(X), 0.1)])
@pytest.mark.parametrize("k", [5, 40])
def test_balanced_loads_are_within_a_hundredth(weights, k):
    fit = kmeans(X, k, weights=weights, balanced=True)
    slack = max(weights.sum() / k / 100, 0.1)
    assert_within(fit, X, weights, weights.sum() / k - slack, weights.sum() / k + slack)
    assert fit.sse < bisectkm.bisect(X, k, weights=weights, balanced=True, refine=False).sse


def test_a_row_heavier_than_a_share_gets_a_cluster_and_the_rest_are_balanced():
    fit = kmeans(X[:301], 4, weights=[1e6] + [1] * 300, balanced=True)
    assert sorted(fit.weights) == pytest.approx([100, 100, 100, 1e6], abs=1)


def test_many_rows_are_balanced_by_way_of_samples():
    rows = blobs(20_000, 2, 3)
    fit = kmeans(rows, 4, balanced=True, tol=0)
    assert fit.sizes.tolist() == [5000] * 4
    assert_means(fit, rows)
    again = kmeans(rows, 4, init=fit.centers, balanced=True, max_iter=0)
    assert again.sse == pytest.approx(fit.sse, rel=1e-12)


def test_limits_that_do_not_bind_change_nothing():
    free = kmeans(X, 8, tol=0)
    fit = kmeans(X, 8, min_size=1, max_size=len(X), max_radius=100, tol=0)
    assert same_partition(fit.labels, free.labels)


def test_copies_of_a_row_are_separated():
    assert kmeans(np.ones((10, 2)), max_size=4).n_clusters == 3
    assert kmeans(np.ones((10, 2)), 5, balanced=True).sizes.tolist() == [2] * 5
    assert kmeans([[0.1]] * 3 + [[0.7]] * 3, max_radius=0).sizes.tolist() == [3, 3]
    with pytest.warns(ClusteringWarning, match="only 3"):
        assert kmeans(X[:3], 5, balanced=True).n_clusters == 3


def test_rows_without_weight_or_direction_take_no_room():
    fit = kmeans([[0, 0], [1, 0], [9, 1], [0, 1], [1, 9]], weights=[0, 1, 1, 1, 1], max_size=2)
    assert fit.weights.tolist() == [2, 2]
    with pytest.warns(ClusteringWarning, match="all-zero"):
        fit = kmeans([[0, 0], [1, 0], [9, 1], [0, 1], [1, 9]], max_size=2, metric="cosine")
    assert (fit.labels[0], fit.weights.tolist()) == (0, [2, 2])


def test_heavy_rows_without_a_direction_are_left_out_of_the_mending():
    rows, weights = X[:150].copy(), np.random.default_rng(0).lognormal(0, 2, 150)
    rows[np.argsort(weights)[-3:]] = 0
    with pytest.warns(ClusteringWarning, match="all-zero"):
        fit = kmeans(rows, 3, weights=weights, metric="cosine", balanced=True)
    assert fit.weights == pytest.approx(np.sort(weights)[:-3].sum() / 3, rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_weights_of_very_different_sizes(seed):
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(200, 3)), rng.choice([0, 1e-40, 1, 1e7], 200)
    limits = {"max_size": 4.5e7, "max_radius": 1.5}
    assert_within(kmeans(rows, weights=weights, **limits), rows, weights, **limits)


def test_a_radius_comes_before_balance():
    rows = np.vstack([X[:200], [[500, 500]]])
    with pytest.warns(ClusteringWarning, match="not balanced"):
        assert_within(kmeans(rows, max_radius=30, balanced=True), rows, max_radius=30)
    fit = kmeans(X, max_radius=9, balanced=True)
    assert_within(fit, X, max_radius=9)
    assert np.ptp(fit.sizes) <= 1


@pytest.mark.parametrize("limits", [{}, {"max_size": 3}])
def test_fixed_centres_stay_even_without_rows(limits):
    depots = [[0.0], [1000.0], [10.0]]
    fit = kmeans([[1], [2], [3], [4], [9]], init=depots, max_iter=0, **limits)
    assert (fit.centers.tolist(), fit.n_iter) == (depots, 0)
    assert fit.sizes.tolist() == ([3, 0, 2] if limits else [4, 0, 1])
    assert fit.predict([[3.2], [4.5], [900]]).tolist() == [0, 2 if limits else 0, 1]


def test_fixed_depots_share_out_weights_within_reach():
    depots = kmeans(X, 12).centers
    limits = {"max_size": LOADS.sum() / 11, "max_radius": 15}
    fit = kmeans(X, init=depots, weights=LOADS, max_iter=0, **limits)
    assert_within(fit, X, LOADS, **limits)
    assert (fit.predict(X) == fit.labels).mean() > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give n_clusters"),
        ({"min_size": 2}, "give n_clusters"),
        ({"min_size": 3, "max_size": 2}, "min_size=3 is above max_size=2"),
        ({"max_size": 5, "weights": [1, 7, 1, 1, 1]}, "row 1 alone weighs 7"),
        ({"n_clusters": 2, "max_size": 2}, "needs at least 3 clusters"),
        ({"n_clusters": 3, "min_size": 2}, "fills at most 2 clusters"),
        ({"n_clusters": 1, "min_size": 6}, "the total is only 5"),
        ({"min_size": 3, "max_size": 4}, "cannot both be met"),
        ({"n_clusters": 2, "max_radius": 1}, "too small for max_radius=1.* are 3"),
        ({"n_clusters": 3, "max_size": 5, "weights": [3] * 4 + [2.9]}, "too small for max_size=5"),
        ({"min_size": 2, "max_radius": 3}, "the cluster of row [34] stays too wide"),
        ({"init": [[0]], "max_iter": 0, "max_radius": 20}, "row 4 is farther"),
        ({"max_size": 2, "max_iter": 0}, "max_iter=0 cannot find"),
        ({"n_clusters": 2, "max_size": -1}, "max_size must be"),
    ],
)
def test_a_limit_that_cannot_be_met_names_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        kmeans([[0], [1], [10], [11], [50]], **options)


def test_bad_rows_are_refused():
    with pytest.raises(TypeError, match="balanced=True needs dense rows"):
        kmeans(scipy.sparse.eye(4), 2, balanced=True)
    for init in "bisect", [[0], [1]]:
        with pytest.raises(ValueError, match="NaN in row 1"):
            kmeans([[0], [np.nan], [2]], 2, balanced=True, init=init)


def test_territories_survive_saving_and_are_dropped_by_an_update(tmp_path):
    fit = kmeans(X, 6, balanced=True)
    fit.save(tmp_path / "zones.npz")
    for copy in bisectkm.load(tmp_path / "zones.npz"), pickle.loads(pickle.dumps(fit)):
        assert (copy.predict(X) == fit.labels).all()
    assert (fit.predict(scipy.sparse.csr_array(X)) == fit.labels).all()
    assert (fit.nearest(X, 1)[0][:, 0] != fit.labels).any()
    updated = fit.update(X)
    assert (updated.predict(X) == updated.nearest(X, 1)[0][:, 0]).all()


def test_steps_end_at_the_result_and_threads_change_nothing():
    steps, options = [], {"weights": LOADS, "max_size": 2000, "max_radius": 3}
    fit = kmeans(X, on_step=steps.append, threads=1, **options)
    assert steps[0].kind == "start"
    assert (steps[-1].labels == fit.labels).all()
    assert (steps[-1].centers == fit.centers).all()
    assert (kmeans(X, threads=3, **options).centers == fit.centers).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("d", [2, 9])
@pytest.mark.parametrize("weights", [LOADS[:400] % 2, LOADS[:400] // 9 * 0.7])
def test_rows_without_weight_act_as_if_absent(metric, d, weights):
    rows, kept, steps = blobs(400, d), weights > 0, []
    options = {"metric": metric, "max_size": weights.sum() / 8.8}
    fit = kmeans(rows, weights=weights, on_step=steps.append, **options)
    without = kmeans(rows[kept], weights=weights[kept], **options)
    assert (fit.centers == without.centers).all()
    assert (fit.labels[kept] == without.labels).all()
    assert (fit.labels[~kept] == fit.predict(rows[~kept])).all()
    assert (steps[-1].labels == fit.labels).all()


@pytest.mark.parametrize("unit", [0.1, 0.25])
def test_sums_that_round_at_the_limit_cost_few_zones(unit):
    weights = np.round((1 + LOADS[:800]) * unit, 2)
    fit = kmeans(X[:800], weights=weights, max_size=300 * unit)
    assert_within(fit, X[:800], weights, max_size=300 * unit)
    assert fit.n_clusters <= math.ceil(weights.sum() / (300 * unit)) + 1
