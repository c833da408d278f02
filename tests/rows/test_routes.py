"""Rows go down a tree by the literal side test, whichever kernel takes them."""

import numpy as np
import pytest

from bisectkm import bisect


def literal_labels(tree, X):
    routes, labels = tree._routes, []
    for row in X.astype(float):
        split = 0
        while split >= 0:
            pair = routes._pivots[2 * split : 2 * split + 2]
            first, second = np.square(row - pair).cumsum(axis=1)[:, -1]
            split = routes._onward[2 * split + (first - second > routes._offsets[split])]
        labels.append(~split)
    return labels


@pytest.mark.parametrize("d", [1, 2, 7, 8, 32, 33])
@pytest.mark.parametrize("k", [2, 17, 33, 65, 66])
@pytest.mark.parametrize("far", [0, 1e9])
def test_rows_on_and_beside_the_planes(d, k, far):
    rng = np.random.default_rng([d, k])
    tree = bisect(rng.integers(200, size=(300, d)) + far, k)
    middles = tree._routes._pivots.reshape(-1, 2, d).mean(axis=1)
    beside = [np.nextafter(middles, end) for end in (-np.inf, np.inf)]
    X = np.vstack([middles, *beside, rng.integers(200, size=(70, d)) + far])
    for rows in X, np.asfortranarray(X):
        np.testing.assert_array_equal(tree.predict(rows), literal_labels(tree, X))
