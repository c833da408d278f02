"""What the Dask functions take, refuse and return."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from dask_cluster import assert_same, blobs, by_passes, ragged  # noqa: F401

import bisectkm
import bisectkm.dask as on_dask

pytestmark = pytest.mark.usefixtures("by_passes")
both = pytest.mark.parametrize("fit", [on_dask.bisect, on_dask.kmeans])
X = blobs(200, 2, 4)


@pytest.mark.parametrize("fit", [bisectkm.bisect, bisectkm.kmeans])
def test_the_plain_functions_point_here(fit):
    for rows in (ragged(X), dd.from_pandas(pd.DataFrame(X), npartitions=2)):
        with pytest.raises(TypeError, match=r"bisectkm\.dask"):
            fit(rows, 2)


@pytest.mark.parametrize("weighing", ["series", "array", "numpy"])
def test_a_filtered_frame_of_mixed_columns(weighing):
    table = pd.DataFrame({"x": X[:, 0], "y": pd.array(X[:, 1].astype(int), "Int64")})
    table["flag"], table["w"] = X[:, 0] > 0, np.arange(200) % 3
    frame = dd.from_pandas(table.assign(id=np.arange(200)), npartitions=5)
    frame, kept = frame[frame.id >= 50], table[50:]  # The first partition is left empty.
    weights = {
        "series": frame.w,
        "array": da.from_array(kept.w.to_numpy(), chunks=64),
        "numpy": kept.w.to_numpy(),
    }[weighing]
    tree = on_dask.bisect(frame[["x", "y", "flag"]], 4, weights=weights)
    assert_same(tree, bisectkm.bisect(kept[["x", "y", "flag"]].astype(float), 4, weights=kept.w))
    assert tree.labels.shape == (150,)
    np.testing.assert_array_equal(tree.predict(frame[["x", "y", "flag"]]), tree.labels)


def test_blocks_of_columns_are_joined():
    assert_same(on_dask.bisect(da.from_array(X, chunks=(70, 1)), 4), bisectkm.bisect(X, 4))


def spoiled(value):
    rows = X.copy()
    rows[150, 1] = value
    return ragged(rows)


@both
@pytest.mark.parametrize(
    ("rows", "options", "error", "message"),
    [
        (spoiled(np.nan), {}, ValueError, "NaN in row 150, column 1"),
        (spoiled(np.inf), {"metric": "cosine"}, ValueError, "infinity in row 150, column 1"),
        (spoiled(400), {"metric": "haversine"}, ValueError, "longitude 400.0 in row 150"),
        (spoiled(1e200), {}, ValueError, "too large"),
        (ragged(X * 1e-170), {}, ValueError, "too small"),
        (ragged(X), {"weights": 150.0 - np.arange(200)}, ValueError, "row 151 has -1"),
        (ragged(X), {"weights": np.zeros(200)}, ValueError, "all zero"),
        (ragged(X), {"weights": np.ones(199)}, ValueError, "one value a row"),
        (ragged(X), {"on_step": print}, ValueError, "on_step"),
        (ragged(X), {"threads": 0}, ValueError, "threads"),
        (ragged(X), {"init": "best"}, ValueError, "init"),
        (ragged(X)[:0], {}, ValueError, "no rows"),
        (ragged(X)[:, 0], {}, ValueError, "2-dimensional"),
        (ragged(X).astype(complex), {}, TypeError, "real numbers"),
        (ragged(X).map_blocks(scipy.sparse.csr_array), {}, TypeError, "sparse"),
        (dd.from_dict({"x": [1, 2], "name": ["a", "b"]}, 1), {}, TypeError, "column 'name'"),
    ],
)
def test_bad_input(fit, rows, options, error, message):
    with pytest.raises(error, match=message):
        fit(rows, 2, **options)


@pytest.mark.parametrize(
    ("fit", "option"),
    [
        (on_dask.bisect, {"balanced": True}),
        (on_dask.bisect, {"init": max}),
        (on_dask.bisect, {"min_size": 2}),
        (on_dask.bisect, {"refine": True}),
        (on_dask.kmeans, {"balanced": True}),
        (on_dask.kmeans, {"min_size": 2}),
        (on_dask.kmeans, {"max_size": 150}),
        (on_dask.kmeans, {"max_radius": 9}),
    ],
)
def test_options_that_cannot_work_are_named(fit, option):
    with pytest.raises(ValueError, match=f"cannot take [a-z ]*{next(iter(option))}"):
        fit(ragged(X), 2, **option)


@both
def test_labels_and_predictions_are_lazy(fit):
    reads = []
    rows = ragged(X).map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    result = fit(rows, 4)
    reads.clear()
    lazy = [result.labels, result.predict(rows), result.distances(rows, result.labels)]
    assert "n_clusters=4, rows=200" in repr(result)
    assert all(isinstance(array, da.Array) for array in lazy)
    assert not reads
    labels = result.predict(X)
    assert (type(labels), lazy[0].dtype) == (np.ndarray, np.int32)
    for array, expected in zip(lazy, [labels, labels, result.distances(X)], strict=True):
        np.testing.assert_array_equal(array.compute(), expected)
    with pytest.raises(AttributeError, match="immutable"):
        result.labels = labels
    with pytest.raises(ValueError, match="1 columns"):
        result.predict(rows[:, :1])
    with pytest.raises(ValueError, match="NaN in row 150"):
        result.predict(spoiled(np.nan)).compute()


def test_cut_and_the_nearest_route():
    tree, plain = on_dask.bisect(ragged(X), 9), bisectkm.bisect(X, 9)
    assert_same(tree.cut(6).cut(3), plain.cut(3))
    expected = plain.predict(X, "nearest")
    np.testing.assert_array_equal(tree.predict(ragged(X), "nearest").compute(), expected)
    np.testing.assert_array_equal(on_dask.predict(plain, ragged(X), "nearest").compute(), expected)


@both
def test_saving(fit, tmp_path):
    result = fit(ragged(X).map_blocks(lambda block: block), 4)
    result.save(tmp_path / "whole")
    assert_same(result, bisectkm.load(tmp_path / "whole"))
    result.save(tmp_path / "model", labels=False)
    model = bisectkm.load(tmp_path / "model")
    assert len(model.labels) == 0
    np.testing.assert_array_equal(model.sizes, result.sizes)
    np.testing.assert_array_equal(on_dask.predict(model, ragged(X)), result.labels)
