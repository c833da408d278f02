"""From given centres, kmeans follows Lloyd's trajectory, whatever work it skips."""

import math

import numpy as np
import pytest
import scipy.sparse
from makers import overlapping_blobs
from sklearn.cluster import KMeans

from bisectkm import kmeans
from bisectkm._rows.data import Data
from bisectkm._rows.nearest import nearest


def squares(X, centers):
    """The literal distance: squares added column by column."""
    total = np.zeros((len(X), len(centers)))
    for x, c in zip(np.asarray(X, float).T, centers.T, strict=True):
        total += (x[:, None] - c) ** 2
    return total


def plain_lloyd(X, centers, max_iter=300, weights=None):
    """Every assignment and the last centres, with no shortcut and no empty cluster."""
    w = np.ones(len(X)) if weights is None else weights
    history = [squares(X, centers).argmin(axis=1)]
    for _ in range(max_iter):
        members = [history[-1] == c for c in range(len(centers))]
        centers = np.array([np.average(X[m], axis=0, weights=w[m]) for m in members])
        history.append(squares(X, centers).argmin(axis=1))
        if (history[-1] == history[-2]).all():
            break
    return history, centers


def assignments(X, start, **options):
    steps = []
    fit = kmeans(X, len(start), init=start, tol=0, on_step=steps.append, **options)
    return fit, [step for step in steps if step.kind == "assign"]


SHAPES = [
    (1, 9),
    (2, 40),
    (3, 70),
    (4, 17),
    (5, 3),
    (6, 20),
    (24, 3),
    (8, 16),
    (13, 50),
    (33, 130),
    (200, 33),
    (65, 300),
]


@pytest.mark.parametrize(("d", "k"), SHAPES)
@pytest.mark.parametrize("weighted", [False, True])
def test_every_assignment_is_the_plain_one(d, k, weighted):
    X = overlapping_blobs(2500, d, spread=3 / math.sqrt(d))
    weights = np.random.default_rng(1).uniform(0.1, 5, len(X)) if weighted else None
    history, centers = plain_lloyd(X, X[:k], 25, weights)
    fit, steps = assignments(X, X[:k], weights=weights, max_iter=25)
    np.testing.assert_array_equal([step.labels for step in steps], history)
    np.testing.assert_allclose(fit.centers, centers, atol=1e-12)
    nearest_squares = squares(X, fit.centers).min(axis=1)
    assert fit.sse == pytest.approx((nearest_squares * (weights if weighted else 1)).sum(), 1e-12)


@pytest.mark.parametrize("d", [1, 2, 4, 6, 20])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_ties_on_whole_numbers_go_to_the_first_centre(d, form):
    X = np.random.default_rng(d).integers(0, 2 + 30 // d**2, (3000, d)).astype(float)
    start = np.random.default_rng(0).permutation(np.unique(X, axis=0))[:20]
    history, centers = plain_lloyd(X, start)
    fit = kmeans(form(X), len(start), init=start, tol=0)
    np.testing.assert_array_equal(fit.labels, history[-1])
    np.testing.assert_array_equal(fit.centers, centers)


def hard_data(kind, d):
    rng = np.random.default_rng(d)
    X = overlapping_blobs(1500, d, spread=1)
    if kind == "far":
        return X + 1.7e9
    if kind == "islands":
        return X + 1e7 * rng.integers(-2, 3, (len(X), 1))
    if kind == "tails":
        return X * np.exp(8 * rng.normal(size=(len(X), 1)))
    if kind == "outliers":
        X[-5:] *= 1e80
    if kind == "copies":
        return X[rng.integers(90, size=len(X))]
    return X * {"tiny": 1e-120, "huge": 1e120}.get(kind, 1)


@pytest.mark.parametrize("kind", ["far", "islands", "tails", "outliers", "copies", "tiny", "huge"])
@pytest.mark.parametrize(("d", "k"), [(2, 40), (4, 40), (5, 8), (7, 40), (70, 40)])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_hard_data_gets_nearest_centres_and_true_means(kind, d, k, form):
    X = hard_data(kind, d)
    fit, steps = assignments(form(X), X[:k])
    for step in steps:
        np.testing.assert_array_equal(step.labels, squares(X, step.centers).argmin(axis=1))
    np.testing.assert_array_equal(fit.predict(X), fit.labels)
    assert fit.n_clusters == k
    for c, center in enumerate(fit.centers):
        rows = X[fit.labels == c]
        means = [math.fsum(column) / len(rows) for column in rows.T]
        np.testing.assert_allclose(center, means, rtol=1e-15)


@pytest.mark.parametrize("d", [2, 6, 30])
def test_many_rows_in_few_clusters_have_true_means(d):
    X, weights = overlapping_blobs(20_000, d, spread=0.5) + 1e6, 2.0 ** (np.arange(20_000) % 40)
    fit = kmeans(X, 4, init=X[:4], weights=weights, tol=0)
    np.testing.assert_array_equal(fit.labels, squares(X, fit.centers).argmin(axis=1))
    for c, center in enumerate(fit.centers):
        rows, w = X[fit.labels == c], weights[fit.labels == c]
        means = [math.fsum(column * w) / math.fsum(w) for column in rows.T]
        np.testing.assert_allclose(center, means, rtol=5e-16)


@pytest.mark.filterwarnings("ignore::bisectkm.ClusteringWarning")
@pytest.mark.parametrize("seed", range(60))
def test_sparse_rows_take_the_steps_of_dense_ones(seed):
    rng = np.random.default_rng(seed)
    d, k = rng.choice([4, 60, 900]), rng.choice([2, 9, 50])
    X = rng.random((700, d)) < 3 / np.arange(3, d + 3)
    X = X * [1.0, rng.random(X.shape), rng.normal(size=X.shape)][seed % 3]
    options = {
        "init": X[:k] + 0.01 * rng.random((k, d)),
        "metric": "cosine" if seed % 4 == 0 else "euclidean",
        "weights": [None, rng.integers(3, size=700), np.exp(9 * rng.normal(size=700))][seed // 20],
        "tol": rng.choice([0, 1e-4, 0.1]),
    }
    fit, expected = kmeans(scipy.sparse.csr_array(X), k, **options), kmeans(X, k, **options)
    np.testing.assert_array_equal(fit.labels, expected.labels)
    np.testing.assert_allclose(fit.centers, expected.centers, atol=1e-14)
    assert fit.n_iter == expected.n_iter


@pytest.mark.parametrize("kind", ["islands", "tails", "outliers"])
def test_integer_estimates_give_way_on_hard_data(kind):
    X = hard_data(kind, 64)
    for step in assignments(X, X[:260], max_iter=2)[1]:
        np.testing.assert_array_equal(step.labels, squares(X, step.centers).argmin(axis=1))


@pytest.mark.parametrize(("d", "k"), [(2, 30), (10, 8), (60, 40)])
@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
def test_agrees_with_scikit_learn(d, k, tol):
    X = overlapping_blobs(3000, d, spread=1)
    peer = KMeans(k, init=X[:k], n_init=1, tol=tol).fit(X)
    fit = kmeans(X, k, init=X[:k], tol=tol)
    np.testing.assert_array_equal(fit.labels, peer.labels_)
    assert fit.n_iter == peer.n_iter_
    assert fit.sse == pytest.approx(peer.inertia_, 1e-10)


@pytest.mark.parametrize(
    ("d", "k"), [(1, 5), (2, 500), (3, 17), (9, 8), (9, 300), (40, 70), (99, 600)]
)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_nearest_decides_near_ties_literally(d, k, form):
    rng = np.random.default_rng(d)
    centers = rng.normal(size=(k, d))
    centers[-1] = centers[0]
    apart = squares(centers, centers)
    first = rng.integers(k, size=4000 if d < 5 else 600)
    second = np.where(apart > 0, apart, np.inf).argmin(axis=1)[first]
    nudge = rng.normal(size=(len(first), 1)) * 10.0 ** rng.integers(-18, -1, (len(first), 1))
    X = centers[first] * (0.5 + nudge) + centers[second] * (0.5 - nudge)
    expected = squares(X, centers).argmin(axis=1)
    np.testing.assert_array_equal(nearest(Data(form(X)), centers, None), expected)


@pytest.mark.parametrize("d", [3, 21])
def test_any_type_or_layout_of_the_same_values_gives_the_same_bits(d):
    X = np.random.default_rng(0).integers(0, 200, (1500, d)).astype(float)
    expected = kmeans(X, 20)
    forms = [X.astype(t) for t in ("f4", "f2", "u1", "i4", "i8", "u2")]
    forms += [np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]]
    for form in [*forms, X.tolist()]:
        fit = kmeans(form, 20)
        np.testing.assert_array_equal(fit.labels, expected.labels)
        np.testing.assert_array_equal(fit.centers, expected.centers)
        assert fit.sse == expected.sse


@pytest.mark.parametrize("seed", range(24))
def test_one_pass_is_literal_for_any_layout_and_scale(seed):
    rng = np.random.default_rng(seed)
    d, k = rng.choice([1, 2, 3, 7, 8, 15, 23, 24, 31, 70]), rng.choice([1, 2, 5, 9, 17, 100, 256])
    X = rng.integers(-3, 4, (333, d)) + rng.choice([0, 1e-7, 0.3]) * rng.normal(size=(333, d))
    X[::3] += rng.choice([0, 1e3, 1e7])
    X[5] *= rng.choice([1, 1e15])
    X = (X * rng.choice([1e-30, 1, 1e12])).astype(rng.choice(["f4", "f8"]))
    centers = (X[rng.integers(333, size=k)].astype(float) + X[rng.integers(333, size=k)]) / 2
    expected = squares(X, centers)
    for rows in X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]:
        fit = kmeans(rows, init=centers, max_iter=0)
        for labels in fit.labels, fit.predict(rows):
            np.testing.assert_array_equal(labels, expected.argmin(axis=1))
        assert fit.sse == pytest.approx(expected.min(axis=1).sum(), rel=1e-13, abs=0)
