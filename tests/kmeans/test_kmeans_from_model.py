"""`kmeans(init=model)`: a refit that keeps the numbers of the clusters."""

import numpy as np
import pytest
import scipy.sparse

import bisectkm

RNG = np.random.default_rng(0)
CENTERS = np.array([[10, 60], [30, 10], [50, 80], [70, 5], [5, 5]])
TRUTH = RNG.integers(5, size=300)
OLD, NEW = (CENTERS[TRUTH] + RNG.normal(0, 0.3, (300, 2)) for _ in range(2))


@pytest.mark.parametrize("fit", [bisectkm.bisect, bisectkm.kmeans])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
def test_cluster_numbers_are_kept(fit, metric):
    model = fit(OLD, 5, metric=metric)
    refit = bisectkm.kmeans(NEW[::-1], init=model)
    assert refit.metric == metric
    assert (refit.labels[::-1] == model.labels).mean() > 0.95
    assert refit.sse == pytest.approx(
        bisectkm.kmeans(NEW[::-1], 5, init=model.centers, metric=metric).sse
    )


def test_sparse_models_start_sparse_and_dense_fits():
    sparse = scipy.sparse.csr_array
    for old, new in [(sparse(OLD), sparse(NEW)), (sparse(OLD), NEW), (OLD, sparse(NEW))]:
        model = bisectkm.kmeans(old, 5)
        assert (bisectkm.kmeans(new, 5, init=model).labels == model.labels).all()


def test_options_that_contradict_the_model_are_refused():
    model = bisectkm.bisect(OLD, 5)
    with pytest.raises(ValueError, match="n_clusters=4, but the model"):
        bisectkm.kmeans(NEW, 4, init=model)
    with pytest.raises(ValueError, match="metric='cosine', but the model"):
        bisectkm.kmeans(NEW, init=model, metric="cosine")
    with pytest.raises(TypeError, match=r"use kmeans\(X, init=model\)"):
        bisectkm.bisect(NEW, 5, init=model)
