"""The start by Hartigan's method, for sparse rows that are nearly orthogonal."""

import numpy as np
import pytest
from makers import blobs, topics
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bisectkm import kmeans
from bisectkm._base.native import Team
from bisectkm._kmeans.sparse_start import hartigan_labels
from bisectkm._rows.data import Data

METRICS = pytest.mark.parametrize("metric", ["euclidean", "cosine"])


def labels_of(X, k, weights=None, metric="euclidean"):
    data = Data(X, weights, metric)
    return hartigan_labels(data, data.fitted_rows(), k, 32, Team(1))


@METRICS
def test_the_default_finds_the_topics(metric):
    fit = kmeans(topics(900), 6, metric=metric)
    assert len(set(zip(np.arange(900) % 6, fit.labels, strict=True))) == 6


@METRICS
@pytest.mark.parametrize("k", [2, 9, 17, 40])
def test_no_single_move_lowers_the_sse(k, metric):
    X, weights = topics(500, 30), np.random.default_rng(k).uniform(0.2, 3, 500)
    labels = labels_of(X, k, weights, metric)
    rows, own = X.toarray() * weights[:, None], labels[:, None] == np.arange(k)
    sums, totals = own.T @ rows, weights @ own
    assert totals.all()

    def explained(squares, totals):
        return 2 * np.sqrt(np.abs(squares)) if metric == "cosine" else squares / (totals + 1e-9)

    signs, squares = np.where(own, -1, 1), np.square(sums).sum(axis=1)
    moved = squares + 2 * signs * (rows @ sums.T) + np.square(weights)[:, None]
    gains = explained(moved, totals + signs * weights[:, None]) - explained(squares, totals)
    assert (gains + gains[own][:, None])[~own].max() < 1e-4


@METRICS
@pytest.mark.parametrize("k", [3, 12, 30])
def test_it_beats_ten_drawn_runs_and_is_exact(k, metric):
    X = topics(800, 20)
    X = X[np.append(np.arange(800), np.repeat([0, 1, 2], [10, 20, 30]))]
    fit = kmeans(X, k, metric=metric)
    assert fit.sse < 1.005 * kmeans(X, k, metric=metric, init="k-means++", n_init=10, seed=0).sse
    again = kmeans(X.toarray(), init=fit.centers, metric=metric)
    assert_array_equal(fit.labels, again.labels)
    assert_allclose(fit.centers, again.centers, atol=1e-15)
    assert fit.sse == pytest.approx(again.sse, rel=1e-12)


def test_rows_without_weight_and_unused_columns_change_nothing():
    X, weights = topics(600), np.arange(600) % 7 > 0
    wide = sparse.csr_array((X.data, X.indices * 100_000, X.indptr), (600, 2**31 - 1))
    assert_array_equal(labels_of(wide, 5, weights)[weights], labels_of(X[weights], 5))


@pytest.mark.parametrize(
    "X",
    [
        sparse.csr_array(blobs(400, 20)),
        sparse.hstack([topics(400), np.full((400, 1), 1.7e9)]).tocsr(),
        sparse.vstack([topics(400), 30 * topics(2)]).tocsr(),
        topics(400)[np.arange(400) % 3],
        topics(400) * 1e60,
        topics(400) * 1e-60,
        topics(12),
    ],
    ids=["groups", "far", "long rows", "copies", "huge", "tiny", "few"],
)
def test_other_rows_are_left_to_the_tree(X):
    assert labels_of(X, 3) is None
    assert kmeans(X, 3).n_clusters == 3
