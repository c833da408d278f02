"""The installed scikit-learn's tests of its BisectingKMeans, with ours in its place."""

import numpy as np
import pytest
from sklearn.cluster.tests import test_bisect_k_means as theirs

from bisectkm.sklearn import BisectingKMeans

THEIR_TESTS = {name: test for name, test in vars(theirs).items() if name.startswith("test_")}
globals().update(THEIR_TESTS)


@pytest.fixture(autouse=True)
def swapped_class(monkeypatch):
    monkeypatch.setattr(theirs, "BisectingKMeans", BisectingKMeans)


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


def test_their_tests_are_found_and_use_our_class():
    assert len(THEIR_TESTS) >= 9
    assert all(
        test.__globals__["BisectingKMeans"] is BisectingKMeans for test in THEIR_TESTS.values()
    )
