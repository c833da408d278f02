"""`kmeans(init=model)`: a refit that keeps the numbers of the clusters."""

from pathlib import Path

import numpy as np
import pytest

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
    sparse = pytest.importorskip("scipy.sparse").csr_array
    for old, new in [(sparse(OLD), sparse(NEW)), (sparse(OLD), NEW), (OLD, sparse(NEW))]:
        model = bisectkm.kmeans(old, 5)
        assert (bisectkm.kmeans(new, 5, init=model).labels == model.labels).all()


def test_columns_and_scaling_are_kept():
    pd = pytest.importorskip("pandas")
    model = bisectkm.load(Path(__file__).parents[1] / "data" / "scaled-tree-v1.npz")
    new = pd.DataFrame({"income": [9400, 1400, 9100, 1100], "age": [63, 59, 23, 19]})
    refit = bisectkm.kmeans(new, init=model)
    assert refit.columns == ["age", "income"]
    assert refit.labels.tolist() == refit.predict(new).tolist() == [3, 1, 2, 0]
    assert refit.centers[3] == pytest.approx([63, 9400])


def test_a_table_of_centres_is_matched_by_name():
    pd = pytest.importorskip("pandas")
    frame, centers = (pd.DataFrame(rows, columns=["x", "y"]) for rows in (NEW, CENTERS))
    assert (bisectkm.kmeans(frame, 5, init=centers[["y", "x"]]).labels == TRUTH).all()


def test_options_that_contradict_the_model_are_refused():
    model = bisectkm.bisect(OLD, 5)
    with pytest.raises(ValueError, match="n_clusters=4, but the model"):
        bisectkm.kmeans(NEW, 4, init=model)
    with pytest.raises(ValueError, match="metric='cosine', but the model"):
        bisectkm.kmeans(NEW, init=model, metric="cosine")
    with pytest.raises(TypeError, match=r"use kmeans\(X, init=model\)"):
        bisectkm.bisect(NEW, 5, init=model)
