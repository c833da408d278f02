"""Seeded data for the tests."""

import numpy as np
import scipy.sparse


def cloud(n=600, d=3, seed=0):
    """One round cloud, with no clusters in it."""
    return np.random.default_rng(seed).normal(size=(n, d))


def blobs(n, d, k=8, seed=0, spread=1.0):
    """Round clusters, whose centres are spread evenly between -10 and 10."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform(-10, 10, (k, d))
    return centers[rng.integers(k, size=n)] + spread * rng.standard_normal((n, d))


def overlapping_blobs(n, d, spread):
    """Twelve round clusters of deviation 1, whose centres have the deviation `spread`."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)) + spread * rng.normal(size=(12, d))[rng.integers(12, size=n)]


def four_groups(d=3, n=240):
    """Round clusters of equal size, to which the rows go in turn."""
    rng = np.random.default_rng(0)
    return 8 * rng.normal(size=(4, d))[np.arange(n) % 4] + rng.normal(size=(n, d))


def column(*values):
    return np.array(values, float)[:, None]


def topics(n, k=6, d=3000, seed=0):
    """Sparse unit rows of 30 words. Row i draws a third of them from topic i % k."""
    rng = np.random.default_rng(seed)
    words = (d * rng.random((n, 30)) ** 2).astype(np.int32)
    words[:, :10] = d - 1 - np.arange(n)[:, None] % k * 60 - rng.integers(60, size=(n, 10))
    X = scipy.sparse.csr_array((np.ones(30 * n), (np.arange(n).repeat(30), words.ravel())), (n, d))
    return scipy.sparse.csr_array(X / np.sqrt(X.multiply(X).sum(axis=1))[:, None])
