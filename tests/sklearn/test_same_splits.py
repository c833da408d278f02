"""From the same start, `bisect` makes the splits that scikit-learn does."""

import pytest
from makers import blobs
from oracles import extremes, same_partition
from sklearn import cluster

from bisectkm import bisect


@pytest.mark.parametrize("d", [2, 12])
def test_equals_scikit_learn_from_the_same_start(d):
    X = blobs(20_000, d, spread=3)
    peer = cluster.BisectingKMeans(12, init=lambda rows, k, random_state: extremes(rows), tol=0)
    assert same_partition(bisect(X, 12, init="extremes", tol=0).labels, peer.fit(X).labels_)
