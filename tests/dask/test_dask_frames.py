"""Data frames: their names, their index, the order of their rows, and columns of vectors."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dask_cluster import assert_same, blobs, by_passes, ragged  # noqa: F401
from numpy.testing import assert_allclose, assert_array_equal

import bisectkm
import bisectkm.dask as on_dask
from bisectkm._rows.preparation import Category, Number, Preparation

pytestmark = pytest.mark.usefixtures("by_passes")
both = pytest.mark.parametrize("fit", [on_dask.bisect, on_dask.kmeans])
X = blobs(200, 2, 4)
TABLE = pd.DataFrame(X, columns=["a", "b"]).assign(w=1.0 + (X[:, 0] > 0), key=np.arange(200) % 7)
FRAME = dd.from_pandas(TABLE, npartitions=4)
AB = ["a", "b"]


def merged():
    return FRAME.merge(dd.from_dict({"key": range(7), "z": [0] * 7}, 3), on="key")


@pytest.mark.parametrize(
    "shuffled",
    [
        lambda: merged()[AB],
        lambda: FRAME.shuffle("key")[AB].to_dask_array(),
        lambda: FRAME.sort_values("key")[AB],
        lambda: FRAME.set_index("key")[AB],
    ],
)
def test_rows_whose_order_may_change_are_refused(shuffled):
    with pytest.raises(ValueError, match=r"another order.*persist"):
        on_dask.bisect(shuffled(), 2)
    with pytest.raises(ValueError, match="another order"):
        on_dask.predict(bisectkm.bisect(X, 2), shuffled()).compute()


@pytest.mark.parametrize("cure", ["persist", "tasks", "unique index"])
def test_weights_and_labels_stay_on_their_rows_after_a_shuffle(cure):
    with dask.config.set({"dataframe.shuffle.method": "tasks" if cure == "tasks" else "disk"}):
        frame = merged().persist() if cure == "persist" else merged()
        if cure == "unique index":
            frame = FRAME.assign(id=FRAME.a + 1).set_index("id")
        tree = on_dask.bisect(frame[AB], 3, weights=frame.w)
        rows = frame.compute().assign(cluster=tree.labels.compute())
    assert_array_equal(rows.cluster, tree.predict(rows))
    assert_array_equal(tree.distances(frame, tree.labels), tree.distances(rows))
    assert_array_equal(rows.groupby("cluster").w.sum(), tree.weights)


@both
def test_labels_go_back_into_a_parquet_frame(fit, tmp_path):
    FRAME.to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = fit(frame[AB], 4, weights=frame.w)
    rows = frame.assign(own=model.labels, new=model.predict(frame))
    for cut in rows, rows[["a", "own", "new"]]:
        assert_array_equal(cut.compute()[["own", "new"]].T, [model.predict(X)] * 2)


@both
def test_columns_are_matched_by_name(fit, tmp_path):
    model = fit(FRAME[AB], 4)
    model.save(tmp_path / "model", labels=False)
    assert model.columns == bisectkm.load(tmp_path / "model").columns == AB
    assert pickle.loads(pickle.dumps(model)).columns == AB
    other = FRAME[["key", "b", "a"]]
    assert_array_equal(model.predict(other), model.labels)
    assert_array_equal(model.predict(other.compute()), model.labels)
    assert_array_equal(model.distances(other), model.distances(X))
    with pytest.raises(ValueError, match="lacks the fitted columns 'b'"):
        model.predict(FRAME[["a", "w"]])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_errors_name_the_column(metric):
    spoiled = dd.from_pandas(TABLE[AB].assign(b=TABLE.b.where(TABLE.index != 120)), npartitions=4)
    with pytest.raises(ValueError, match="NaN in row 120, column 'b'"):
        on_dask.bisect(spoiled, 2, metric=metric)
    with pytest.raises(ValueError, match="NaN in row 20 of block 2, column 'b'"):
        on_dask.predict(bisectkm.bisect(X, 2, metric=metric), spoiled).compute()


@pytest.mark.parametrize(
    ("frame", "weights"),
    [
        (FRAME, TABLE.w[::-1]),
        (FRAME, dd.from_pandas(TABLE.w, npartitions=3)),
        (FRAME.loc[30:150], FRAME.w),
        (FRAME[FRAME.key > 1], FRAME.w),
        (FRAME.clear_divisions(), TABLE.w),
        (FRAME.clear_divisions(), dd.from_pandas(TABLE.w, npartitions=3).clear_divisions()),
    ],
)
def test_a_series_of_weights_is_matched_by_its_index(frame, weights):
    rows = frame.compute()
    tree = on_dask.bisect(frame[AB], 3, weights=weights)
    assert_same(tree, bisectkm.bisect(rows[AB], 3, weights=rows.w))


@pytest.mark.parametrize(
    ("frame", "weights"),
    [
        (FRAME, TABLE.w.set_axis(TABLE.index + 1)),
        (FRAME, TABLE.w.set_axis(TABLE.index + 1000)),
        (FRAME, TABLE.w.set_axis(TABLE.index.astype(str))),
        (FRAME.clear_divisions(), TABLE.w[::-1]),
        (FRAME.reset_index(drop=True), TABLE.w),  # Each partition counts from 0.
    ],
)
def test_a_series_with_another_index_is_refused(frame, weights):
    with pytest.raises(ValueError, match=r"index of weights does not match.*weights\.values"):
        on_dask.bisect(frame[AB], 3, weights=weights)


def prepared_model():
    steps = Number(1, 2), Number(0, 9, log_unit=1), Category(("x", "y"), 0.5)
    preparation = Preparation(("a", "b", "kind"), steps, scaled=True)
    table = TABLE.assign(kind=np.where(TABLE.key > 2, "x", "y"))
    fit = bisectkm.kmeans(preparation.rows(table, 3), 4, max_iter=1, init="random", seed=0)
    return fit._with(_preparation=preparation), table


@pytest.mark.parametrize("gathered", [0, "1MB"])
def test_a_model_as_the_start_keeps_its_preparation(gathered):
    model, table = prepared_model()
    frame = dd.from_pandas(table[table.columns[::-1]], npartitions=3)
    assert_array_equal(on_dask.predict(model, frame), model.labels)
    with dask.config.set({"bisectkm.gather-limit": gathered}):
        fit = on_dask.kmeans(frame, init=model, weights=frame.w)
    assert_same(fit, bisectkm.kmeans(table, init=model, weights=table.w))
    assert_array_equal(fit.predict(frame), fit.labels)
    assert fit.columns == model.columns


def write_vectors(folder, rows, kind):
    for number, part in enumerate([rows[:0], rows[:70], rows[70:]]):
        table = pa.table({"id": np.arange(len(part)), "vector": pa.array(part, kind)})
        pq.write_table(table, folder / f"{number}.parquet")
    return dd.read_parquet(folder)


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 2)], ids=str)
def test_a_list_column_is_rows(kind, tmp_path):
    rows = X.astype("f4")
    frame, plain = write_vectors(tmp_path, rows.tolist(), kind), bisectkm.bisect(rows, 4)
    for vectors in frame.vector, frame[["vector"]]:
        tree = on_dask.bisect(vectors, 4)
        assert_same(tree, plain)
        assert_allclose(tree.distances(vectors), plain.distances(rows))
    assert_array_equal(tree.predict(frame), plain.labels)


def test_a_column_of_arrays_that_dask_made_text():
    table = pd.DataFrame({"vector": list(X)})
    with pytest.raises(TypeError, match="convert-string"):
        on_dask.bisect(dd.from_pandas(table, npartitions=2), 2)
    with dask.config.set({"dataframe.convert-string": False}):
        tree = on_dask.bisect(dd.from_pandas(table, npartitions=3), 2)
        assert_same(tree, bisectkm.bisect(X, 2))


@pytest.mark.parametrize(("cell", "message"), [(None, "no vector in"), ([1.0], "equal length:")])
def test_a_bad_vector_is_named(cell, message, tmp_path):
    rows = X.tolist()
    rows[75] = cell
    with pytest.raises(ValueError, match=f"{message} row 5 of block 2"):
        on_dask.bisect(write_vectors(tmp_path, rows, pa.list_(pa.float64())).vector, 2)
