"""The quality of the default start of kmeans."""

import numpy as np
import pytest
from makers import cloud
from sklearn.cluster import KMeans

import bisectkm
from bisectkm import kmeans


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


def test_thousands_of_clusters_merge_in_runs():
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
