"""The quality of the default start's splits."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from bisectkm import bisect


@pytest.mark.parametrize("d", [5, 20])
def test_a_square_is_not_cut_along_its_diagonal(d):
    """Its principal axis is arbitrary, and 2-means is slow to leave the diagonal."""
    for seed in range(70):
        rng = np.random.default_rng(seed)
        plane = np.linalg.qr(rng.normal(size=(d, 2)))[0].T
        X = rng.uniform(-1, 1, (2000, 2)) @ plane
        assert bisect(X, 4).sse < 1.15 * len(X) / 6  # The quadrants leave 1 / 6 a row.


def test_a_row_with_a_fifth_of_the_sse_is_not_missed_by_the_sample():
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(8000, 15))
        X[seed, 0] = np.sqrt(X.size / 4)
        assert sorted(bisect(X, 2).sizes) == [1, 7999]


def test_many_small_clusters_of_wide_rows_are_not_cut_into_fragments():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((200, 512), "f4")[rng.integers(200, size=12_000)]
    X += rng.standard_normal(X.shape, "f4")
    assert bisect(X, 200).sse < 1.05 * bisect(X, 200, tol=0).sse


def test_short_documents_whose_words_the_sample_lacks():
    n = 40_000
    words = np.random.default_rng(0).integers(30_000, size=2 * n)
    X = csr_array((np.ones(2 * n), (np.arange(2 * n) // 2, words)))
    tree = bisect(X, 3, metric="cosine", max_iter=1)
    assert (tree.predict(X) == tree.labels).all()
