"""`choose_k`: its scores against scikit-learn's, its answers, and its verdict on noise."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from sklearn.metrics import calinski_harabasz_score, silhouette_score

import bisectkm
from bisectkm import ClusteringWarning, choose_k

pytestmark = pytest.mark.filterwarnings("error")


def separated(k, d, seed=0, most=60):
    """Unit Gaussians of unequal sizes, whose centres are at least 7 apart."""
    rng = np.random.default_rng(seed)
    centers = []
    while len(centers) < k:
        center = rng.uniform(-9, 9, d) * k ** (1 / d)
        if all(np.linalg.norm(center - other) > 7 for other in centers):
            centers.append(center)
    X = np.repeat(centers, rng.integers(most // 3, most, k), axis=0)
    return X + rng.normal(size=X.shape)


@pytest.mark.parametrize("seed", range(15))
def test_separated_blobs_are_counted(seed):
    k, d = 2 + seed % 7, (1, 2, 3, 10, 200)[seed % 5]
    choice = choose_k(separated(k, d, seed), range(2, 13))
    assert (choice.k, choice.model.n_clusters, choice.clustered) == (k, k, True)


def test_the_scores_are_those_of_real_fits():
    X = separated(4, 3)
    choice = choose_k(X, [6, 2, 4, 3, 3])
    assert list(choice.scores) == [2, 3, 4, 6]
    for k, scores in choice.scores.items():
        fit = bisectkm.kmeans(X, k)
        peers = calinski_harabasz_score(X, fit.labels), silhouette_score(X, fit.labels)
        assert scores == pytest.approx((k, fit.sse, *peers))
    assert_array_equal(choice.model.labels, bisectkm.kmeans(X, 4).labels)
    ranked = sorted(choice.scores.values(), key=lambda s: s[2] * s[3] / (s[3] - 1))
    assert [choice.k, *choice.runners_up] == [each.k for each in ranked[:3]]


def test_many_rows_are_sampled_alike_on_any_threads():
    X = separated(3, 2, most=1600)
    assert len(X) > 2000
    one, two = (choose_k(X, range(2, 5), threads=threads) for threads in (1, 2))
    assert one.scores == two.scores
    assert one.scores[3].silhouette == pytest.approx(
        silhouette_score(X, one.model.labels), abs=0.01
    )


@pytest.mark.parametrize("most", [60, 1600])
def test_weights_count_and_their_unit_does_not(most):
    X = separated(3, 2, most=most)
    weights = np.random.default_rng(0).uniform(1, 3, len(X))
    choice = choose_k(X, range(2, 6), weights=weights)
    far = np.vstack([X, X[:30] + 500])
    for extra, k in [(0, 3), (1e-9, 3), (most, 4)]:
        other = choose_k(far, range(2, 6), weights=np.append(weights, [extra] * 30) / 1024)
        assert other.k == k
        if extra == 0:
            assert other.scores[3][2:] == pytest.approx(choice.scores[3][2:])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("container", [scipy.sparse.csr_array, pd.DataFrame, np.float32])
def test_other_containers(container, metric):
    X = separated(4, 300)
    choice, dense = (choose_k(rows, range(3, 6), metric=metric) for rows in (container(X), X))
    assert (choice.k, choice.model.metric) == (4, metric)
    assert choice.scores[4] == pytest.approx(dense.scores[4], rel=1e-5)


def test_places_across_the_date_line():
    towns = np.repeat([(-17, 180), (-20, 175), (-14, -174)], 30, axis=0)
    X = towns + np.random.default_rng(0).normal(0, 0.3, towns.shape)
    X[:, 1] = (X[:, 1] + 180) % 360 - 180
    assert choose_k(X, range(2, 7), metric="haversine").k == 3


NOISES = {
    "line": lambda rng: (rng.uniform(size=(400, 1)), "euclidean"),
    "square": lambda rng: (rng.uniform(size=(400, 2)), "euclidean"),
    "oblong": lambda rng: (rng.uniform(size=(400, 3)) * (100, 10, 1), "euclidean"),
    "cloud": lambda rng: (rng.normal(size=(400, 6)) @ rng.normal(size=(6, 6)), "euclidean"),
    "directions": lambda rng: (rng.normal(size=(400, 3)), "cosine"),
    "county": lambda rng: (rng.uniform(50, 51, size=(400, 2)), "haversine"),
    "words": lambda rng: (scipy.sparse.csr_array(rng.poisson(0.05, (100, 500))), "cosine"),
}


@pytest.mark.parametrize("name", NOISES)
def test_noise_is_called_noise(name):
    X, metric = NOISES[name](np.random.default_rng(0))
    with pytest.warns(ClusteringWarning, match="noise") as caught:
        choice = choose_k(X, range(2, 8), metric=metric)
    assert [warning.filename for warning in caught] == [__file__]
    assert not choice.clustered
    assert "no more clustered than noise" in str(choice)


def test_one_cluster_is_the_answer_only_for_noise():
    assert choose_k(separated(3, 2), range(1, 6)).k == 3
    for X in (np.random.default_rng(0).normal(size=(200, 2)), np.ones((9, 2))):
        with pytest.warns(ClusteringWarning, match="noise"):
            assert choose_k(X, range(1, 6)).model.n_clusters == 1


def test_candidates_end_where_the_rows_do():
    choice = choose_k(np.repeat([[0.1], [0.7], [5]], 20, axis=0), range(2, 10**12))
    assert (choice.k, list(choice.scores), choice.clustered) == (3, [2, 3], True)
    assert list(choose_k(separated(2, 2, most=12)[:12]).scores) == [2, 3, 4]


def test_a_random_start_gives_the_model_that_was_scored():
    choice = choose_k(separated(5, 2), range(2, 9), init="random", max_iter=1, n_init=20)
    assert choice.model.sse == choice.scores[choice.k].sse


def test_a_choice_is_shown_and_pickled():
    choice = choose_k(separated(4, 2), range(2, 5))
    lines = str(choice).splitlines()
    assert "more may fit better" in lines[1]
    assert [line.split()[-1] for line in lines[-3:]] == ["runner-up", "runner-up", "chosen"]
    assert choice._repr_html_().count("<tr>") == 4
    assert str(pickle.loads(pickle.dumps(choice))) == str(choice)


def test_the_picture_marks_the_choice():
    choice = choose_k(separated(4, 2), range(1, 8))
    ax = bisectkm.plot.elbow(choice, ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    curve, mark = ax.lines
    assert curve.get_xydata().tolist() == [[k, each.sse] for k, each in choice.scores.items()]
    assert (mark.get_xdata()[0], ax.get_title()) == (4, "Recommended: k = 4")


@pytest.mark.parametrize(
    ("X", "ks", "message"),
    [
        (np.eye(9), 5, "such as range"),
        (np.eye(9), [2.5], "whole number"),
        (np.eye(9), range(5), "at least 1"),
        (np.eye(9), [], "above 1"),
        (np.eye(9), [9, 10], "X has 9"),
        (np.eye(2), None, "X has 2"),
        (np.ones((9, 2)), None, "too few distinct rows"),
        (np.full((9, 2), np.nan), None, "NaN"),
    ],
)
def test_bad_input(X, ks, message):
    with pytest.raises((TypeError, ValueError), match=message):
        choose_k(X, ks)


def test_many_small_groups_are_not_noise_although_few_large_ones_are():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(60, 8)) * np.arange(1, 9), 10, axis=0)
    assert choose_k(X + rng.normal(0, 0.1, X.shape), [2, 3, 4, 25]).clustered
