"""`partial_fit`, columns of vectors, and limits on threads."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import bisectkm
from bisectkm._base import machine
from bisectkm.sklearn import BisectingKMeans, KMeans

X = np.random.default_rng(0).normal(size=(400, 6))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("container", [np.asarray, np.float32, scipy.sparse.csr_array])
def test_partial_fit_is_fit_and_then_update(metric, container):
    model, result, weights = KMeans(7, metric=metric), None, np.arange(100) % 3
    for batch in map(container, np.split(X, 4)):
        model = pickle.loads(pickle.dumps(model)).partial_fit(batch, sample_weight=weights)
        if result is None:
            result = bisectkm.kmeans(batch, 7, weights=weights, metric=metric)
        else:
            result = result.update(batch, weights)
        assert_array_equal(model.labels_, result.labels)
        assert_array_equal(model.labels_, model.predict(batch))
        assert_array_equal(model.cluster_centers_, result.centers.astype(batch.dtype), strict=True)
        assert model.inertia_ == pytest.approx(-model.score(batch, sample_weight=weights))
    assert_array_equal(model.fit(X).labels_, KMeans(7, metric=metric).fit(X).labels_)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_centres_that_were_spare_are_given_to_later_rows(container):
    with pytest.warns(ConvergenceWarning):
        model = KMeans(3).partial_fit(container([[0.0], [5], [5]]))
    model.partial_fit(container([[5.0], [100], [102]]))
    assert model.cluster_centers_.tolist() == [[0], [5], [101]]
    assert model.labels_.tolist() == [1, 2, 2]


def test_a_refused_batch_changes_nothing():
    model = KMeans(3).partial_fit(X)
    before = pickle.dumps(model)
    for batch in X * np.nan, X[:, 1:], X[:0]:
        with pytest.raises(ValueError, match=r"NaN|features|0 sample"):
            model.partial_fit(batch)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("Estimator", [BisectingKMeans, KMeans])
def test_columns_of_vectors(Estimator):
    expected = Estimator(4).fit(X)
    for column in pa.array(list(X)), pd.Series(list(X)), pd.DataFrame({"v": list(X)}):
        model = Estimator(4).fit(column)
        assert_array_equal(model.predict(column), expected.labels_)
        assert_allclose(model.transform(column), expected.transform(X))


@pytest.mark.parametrize("Estimator", [BisectingKMeans, KMeans])
@pytest.mark.parametrize(("n_jobs", "most"), [(None, 1), (-1, 1), (2, 2)])
def test_threadpoolctl_limits_the_threads(Estimator, n_jobs, most, monkeypatch):
    sizes, team = [], machine.Team
    monkeypatch.setattr(machine, "WORK_PER_THREAD", 1)
    monkeypatch.setattr(machine, "Team", lambda size: sizes.append(size) or team(size))
    with threadpool_limits(1):
        model = Estimator(3, n_jobs=n_jobs, metric="cosine").fit(X)
        for method in model.predict, model.transform, model.score:
            method(X)
    assert max(sizes) == most
