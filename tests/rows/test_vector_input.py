"""Vectors are taken as they are stored: in list columns, tensors, small types and files."""

import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zarr
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import bisectkm
from bisectkm import plot
from bisectkm._rows.data import Data

X = np.random.default_rng(0).normal(size=(60, 12)).astype(np.float32)


def lists(rows, kind=pa.list_):
    return pa.array(rows, kind(pa.float32()))


def fixed(rows):
    return pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])


VIEWS = {
    "list": lambda: lists(list(X)),
    "large list": lambda: lists(list(X), pa.large_list),
    "fixed-size list": lambda: fixed(X),
    "slice": lambda: lists([[1], None, *X, []])[2:-1],
    "fixed-size slice": lambda: fixed(np.vstack([X[:3], X]))[3:],
    "tensor": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(60, 3, 4)),
    "table": lambda: pa.table({"v": fixed(X)}),
    "polars list": lambda: pl.Series(lists(list(X))),
    "polars slice": lambda: pl.Series(lists([[1], None, *X, []]))[2:-1],
    "polars array": lambda: pl.Series(X),
    "polars tensor": lambda: pl.Series(X.reshape(60, 3, 4)),
    "polars frame": lambda: pl.DataFrame({"v": X}),
    "pandas of Arrow": lambda: pd.Series(pd.arrays.ArrowExtensionArray(fixed(X))),
    "pandas frame of Arrow": lambda: pd.DataFrame({"v": pd.arrays.ArrowExtensionArray(fixed(X))}),
}
COPIES = {
    "chunks": lambda: pa.chunked_array([fixed(X[:7]), fixed(X[:0]), fixed(X[7:])]),
    "pandas": lambda: pd.Series(list(X), index=range(5, 65)),
    "pandas frame": lambda: pd.DataFrame({"v": list(X)}),
    "objects": lambda: pd.Series(list(X)).to_numpy(),
    "beside a number": lambda: pd.DataFrame({"v": list(X[:, :-1]), "w": X[:, -1]}),
}


@pytest.mark.parametrize("kind", [*VIEWS, *COPIES])
def test_a_column_of_vectors_is_rows(kind):
    column = (VIEWS | COPIES)[kind]()
    values = Data(column).values
    assert_array_equal(values, X, strict=True)
    assert np.shares_memory(values, Data(column).values) == (kind in VIEWS)
    fit = bisectkm.kmeans(column, 4)
    assert_array_equal(fit.predict(column), bisectkm.kmeans(X, 4).labels)


@pytest.mark.parametrize(
    "make",
    [
        list,
        pd.Series,
        lists,
        lambda rows: pa.chunked_array([lists(rows[:1]), lists(rows[1:])]),
        lambda rows: pl.Series(lists(rows)),
    ],
)
@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (None, "no vector in row 2"),
        ([1.0], "row 2 has 1 values, and row 0 has 2"),
        ([], "row 2 has 0 values"),
        ([1.0, None], "NaN in row 2, column 1"),
    ],
)
def test_a_bad_vector_is_named_by_its_row(make, cell, message):
    with pytest.raises(ValueError, match=message):
        bisectkm.bisect(make([[0.0, 1.0], [2.0, 3.0], cell, [4.0, 5.0]]), 2)


@pytest.mark.parametrize("make", [pa.array, pl.Series, pd.Series])
def test_lists_of_text_are_refused(make):
    with pytest.raises(TypeError, match="real numbers"):
        bisectkm.bisect(make([["a", "b"], ["c", "d"]]), 2)


@pytest.mark.parametrize("d", [3, 8, 37])
@pytest.mark.parametrize("fit", [bisectkm.bisect, bisectkm.kmeans])
def test_int8_is_read_in_place(fit, d):
    rows = np.random.default_rng(d).integers(-128, 128, (300, d), dtype=np.int8)
    assert Data(rows).values is rows
    ours, theirs = fit(rows, 5), fit(rows.astype(np.float32), 5)
    assert_array_equal(ours.labels, theirs.labels)
    assert_array_equal(ours.centers, theirs.centers)


@pytest.mark.parametrize("kind", ["list", "pandas frame"])
def test_a_column_of_vectors_is_drawn(kind):
    column = (VIEWS | COPIES)[kind]()
    axes = plot.clusters(column, bisectkm.bisect(column, 3), ax=Figure().add_subplot())
    assert "12 columns" in axes.get_xlabel()


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        bisectkm.bisect(pl.LazyFrame({"v": X}), 2)


@pytest.mark.parametrize("make", [pa.chunked_array, lambda chunks: pl.Series(chunks[0])])
def test_a_column_without_rows_gets_no_labels(make):
    assert bisectkm.bisect(X, 2).predict(make([lists([])])).shape == (0,)


def test_bfloat16_is_widened():
    rows = X.astype(ml_dtypes.bfloat16)
    assert_array_equal(Data(rows).values, rows.astype(np.float32), strict=True)


def test_torch_tensors():
    torch = pytest.importorskip("torch")  # Too large to require.
    tensor = torch.tensor(X, requires_grad=True)
    assert Data(tensor).values.ctypes.data == tensor.data_ptr()
    assert_array_equal(Data(list(tensor)).values, X)
    assert_array_equal(Data(tensor.bfloat16()).values, X.astype(ml_dtypes.bfloat16).astype("f4"))


def test_arrays_on_disk_are_not_read_without_a_word(tmp_path):
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        for stored in file.create_dataset("X", data=X), zarr.array(X):
            with pytest.warns(bisectkm.ClusteringWarning, match="bisectkm.dask") as caught:
                tree = bisectkm.bisect(stored, 3)
            assert [warning.filename for warning in caught] == [__file__]
            assert_array_equal(tree.labels, bisectkm.bisect(X, 3).labels)
