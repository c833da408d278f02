"""k-means on blocks against k-means in memory."""

import dask
import numpy as np
import pytest
from dask_cluster import assert_same, blobs, by_passes, ragged  # noqa: F401

import bisectkm
import bisectkm.dask as on_dask

pytestmark = pytest.mark.usefixtures("by_passes")


def compare(X, k, **options):
    fit, plain = on_dask.kmeans(ragged(X), k, **options), bisectkm.kmeans(X, k, **options)
    assert_same(fit, plain)
    assert fit.n_iter == plain.n_iter
    return fit, plain


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
@pytest.mark.parametrize("stop", [{"tol": 0}, {"tol": 1e-3}, {"max_iter": 2}], ids=str)
def test_lloyd_from_given_centres(metric, stop):
    X = blobs(1500, 2, 6, spread=2)
    weights = np.random.default_rng(0).integers(0, 3, len(X))
    compare(X, 7, init=X[:7], metric=metric, weights=weights, **stop)


@pytest.mark.parametrize("offset", [0, 1_700_000_000])
def test_whole_numbers_give_the_same_bits(offset):
    X = np.random.default_rng(0).integers(0, 20, (500, 3)) + offset
    fit, plain = compare(X, 9, init=X[:9], tol=0)
    np.testing.assert_array_equal(fit.centers, plain.centers)


@pytest.mark.parametrize("max_iter", [1, 300])
def test_empty_clusters_move_to_far_rows(max_iter):
    X = blobs(400, 2, 5)
    start = np.array([X[0], X[0], [1e3, 1e3], [-1e3, 1e3], X[1]])
    fit, _ = compare(X, 5, init=start, max_iter=max_iter)
    assert fit.sizes.all()


@pytest.mark.parametrize("init", ["bisect", "k-means++", "random"])
def test_data_that_one_task_may_gather_gives_the_fit_of_memory(init):
    with dask.config.set({"bisectkm.gather-limit": "1MB"}):
        compare(blobs(2000, 3, 8), 10, init=init, n_init=2, seed=5)


@pytest.mark.parametrize("kind", ["blobs", "rare far rows", "weighted"])
def test_a_sampled_start_is_within_a_percent(kind):
    X = blobs(600_000, 2, 12, spread=0.7)
    if kind == "rare far rows":
        X[[7, 300_001, 599_000]] = [[4e3, 0], [0, -4e6], [3e9, 3e9]]  # Each hides the one before.
    weights = np.random.default_rng(0).exponential(size=len(X)) if kind == "weighted" else None
    fit = on_dask.kmeans(ragged(X), 12, weights=weights)
    assert fit.sse <= 1.01 * bisectkm.kmeans(X, 12, weights=weights).sse
    squares = np.square(X - fit.centers[fit.labels.compute()]).sum(axis=1)
    assert fit.sse == pytest.approx(squares @ (np.ones(len(X)) if weights is None else weights))


def test_rows_that_no_sample_can_draw_still_get_clusters():
    X = np.repeat([[0.1], [0.7], [5]], [500, 500, 1], axis=0)
    fit = on_dask.kmeans(ragged(X), 3, weights=[1] * 1000 + [1e-30])
    assert sorted(fit.centers[:, 0]) == [0.1, 0.7, 5]


@pytest.mark.parametrize("init", ["bisect", [[0], [1], [2]]], ids=str)
def test_too_few_distinct_rows(init):
    X = np.repeat([[0.1], [0.7]], 300, axis=0)
    with pytest.warns(bisectkm.ClusteringWarning, match="only 2 distinct") as caught:
        fit = on_dask.kmeans(ragged(X), 3, init=init)
    assert (len(caught), fit.sse, sorted(fit.centers[:, 0])) == (1, 0, [0.1, 0.7])


@pytest.mark.parametrize("gathered", [0, "1MB"])
def test_no_iteration_keeps_the_centres_that_get_no_row(gathered):
    X = blobs(100, 2, 3)
    with dask.config.set({"bisectkm.gather-limit": gathered}):
        fit, _ = compare(X, None, init=[X[0], [1e3, 1e3], X[1]], max_iter=0)
    assert fit.sizes[1] == 0


def test_a_callable_start():
    X = blobs(500, 2, 3, spread=0.1)
    start = bisectkm.kmeans(X, 3).centers[::-1]
    fit = on_dask.kmeans(ragged(X), 3, init=lambda rows, k, rng: start)
    np.testing.assert_allclose(fit.centers, start)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_small_sample_of_wide_rows_costs_no_sse(metric, monkeypatch):
    X = blobs(4000, 300, 40)
    monkeypatch.setattr("bisectkm.dask._sample._SAMPLE_BYTES", X.nbytes // 5)
    fit = on_dask.kmeans(ragged(X), 20, metric=metric)
    assert fit.sse <= 1.01 * bisectkm.kmeans(X, 20, metric=metric).sse


def test_a_sampled_start_stops_when_little_is_gained(monkeypatch):
    X = blobs(6000, 10, 1)
    monkeypatch.setattr("bisectkm.dask._sample._SAMPLE_BYTES", X.nbytes // 5)
    early, settled = (on_dask.kmeans(ragged(X), 5, tol=tol) for tol in (1e-4, 0))
    assert 3 * early.n_iter < settled.n_iter < 300
    assert settled.sse < early.sse < 1.02 * settled.sse


@pytest.mark.parametrize("effort", ["full", "quick"])
def test_separate_clusters_get_the_means_of_all_their_rows(effort, monkeypatch):
    X = blobs(3000, 5, 4, spread=0.1)
    monkeypatch.setattr("bisectkm.dask._sample._SAMPLE_BYTES", X.nbytes // 5)
    fit = on_dask.kmeans(ragged(X), 4, effort=effort)
    labels = fit.labels.compute()
    np.testing.assert_allclose(fit.centers, [X[labels == c].mean(axis=0) for c in range(4)])
