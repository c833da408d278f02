"""Probed steps and `effort="quick"` on blocks."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from dask_cluster import blobs, by_passes, ragged  # noqa: F401

import bisectkm
import bisectkm.dask as on_dask
from bisectkm.dask import _assignment, _blocks, _lloyd, _search

pytestmark = pytest.mark.usefixtures("by_passes")
X = blobs(9000, 24, 60, spread=4).astype("f4")
K = 300


def checked_labels(fit, rows, weights=None):
    labels = fit.labels.compute()
    np.testing.assert_array_equal(np.bincount(labels), fit.sizes)
    squares = np.square(fit.distances(rows, labels))
    assert fit.sse == pytest.approx(squares.sum() if weights is None else squares @ weights)
    assert fit.weights.all()
    assert (labels == fit.predict(rows)).mean() >= 0.97
    return labels


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("gathered", [0, "300kB", "64MB"])
def test_the_result_is_true_of_its_labels(metric, gathered):
    rows = da.from_array(X, chunks=(500, -1)) if gathered else ragged(X)
    weights = np.arange(len(X)) % 3 if metric == "euclidean" else None
    options = {"effort": "quick", "metric": metric, "weights": weights}
    with dask.config.set({"bisectkm.gather-limit": gathered}):
        fit = on_dask.kmeans(rows, K, **options)
    assert (fit.n_clusters, fit.labels.chunks[0]) == (K, rows.chunks[0])
    labels = checked_labels(fit, X, weights)
    assert (labels != fit.predict(rows).compute()).any()
    assert fit.sse <= 1.03 * bisectkm.kmeans(X, K, **options).sse


def test_empty_clusters_get_rows():
    start = np.concatenate([X[: K - 40], X[:20], X[:20] + 500])
    fit = on_dask.kmeans(ragged(X), K, init=start, effort="quick", max_iter=1)
    assert fit.n_clusters == K
    checked_labels(fit, X)


def test_too_few_distinct_rows():
    rows = X[np.arange(5000) % 280]
    with pytest.warns(bisectkm.ClusteringWarning, match="only 280 distinct"):
        fit = on_dask.kmeans(ragged(rows), K, effort="quick")
    checked_labels(fit, rows)


def test_a_row_that_floats_cannot_hold():
    rows = X.astype("f8")
    rows[4000] *= 1e60
    checked_labels(on_dask.kmeans(ragged(rows), K, effort="quick"), rows)


def test_narrow_rows_take_a_short_exact_run():
    fit = on_dask.kmeans(ragged(X[:, :3]), 20, effort="quick", init=X[:20, :3])
    assert fit.n_iter == bisectkm.kmeans(X[:, :3], 20, effort="quick", init=X[:20, :3]).n_iter
    np.testing.assert_array_equal(checked_labels(fit, X[:, :3]), fit.predict(X[:, :3]))


def test_a_block_forms_no_groups_and_sends_only_its_own_clusters(monkeypatch):
    formed, sent = [], []
    group, of_block = _search.probed.group_centers, _assignment._of_block

    def watched(block, search):
        part = of_block(block, search)
        sent.append(len(pickle.dumps(part)))
        return part

    monkeypatch.setattr(_search.probed, "group_centers", lambda *a: formed.append(1) or group(*a))
    monkeypatch.setattr(_assignment, "_of_block", watched)
    rows = da.from_array(X, chunks=(300, -1))
    on_dask.kmeans(rows, 2000, init=X[:2000], effort="quick", max_iter=2)
    assert 1 <= len(formed) <= 3  # Again only after a step that refilled a cluster.
    assert max(sent) < 300 * 8 * (24 + 10)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("tol", [1e-4, 1e-300])
def test_full_effort_probes_in_its_steps_and_ends_exactly(metric, tol, monkeypatch):
    searches, assign = [], _lloyd.assign
    monkeypatch.setattr(_lloyd, "assign", lambda *a: searches.append(a[1]) or assign(*a))
    monkeypatch.setattr("bisectkm.dask._sample._SAMPLE_BYTES", 0)
    fit = on_dask.kmeans(ragged(X), K, metric=metric, tol=tol)
    assert searches[0].probe
    assert fit.n_iter < 50
    np.testing.assert_array_equal(checked_labels(fit, X), fit.predict(X))
    assert fit.sse <= 1.03 * bisectkm.kmeans(X, K, metric=metric).sse


def test_a_probe_leaves_no_row_at_a_far_centre():
    rows = blobs(12_000, 32, 200).astype("f4")
    start = bisectkm.kmeans(rows, 1000, effort="quick")
    blocks = _blocks.Blocks(ragged(rows), None, "euclidean", 1)
    engine = _lloyd.BlockEngine(blocks, start.centers, _search.Tuner.of(blocks, 0.05))
    assert engine.search.probe
    assert engine.assignment.sse <= 1.01 * np.square(start.distances(rows)).sum()
