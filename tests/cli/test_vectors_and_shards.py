"""Columns of vectors, several files and folders, --keep and --distance."""

import json
import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.worksheet.table import Table

import bisectkm
from bisectkm.cli.tables import parquet_files

X = np.random.default_rng(0).integers(-90, 90, (60, 6)).astype(np.float32)
IDS = [f"doc{row}" for row in range(len(X))]
LAYOUTS = {
    "list": lambda X: pa.array(list(X)),
    "large": lambda X: pa.array(list(X), pa.large_list(pa.from_numpy_dtype(X.dtype))),
    "fixed": lambda X: pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1]),
    "tensor": lambda X: pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(len(X), 2, -1)),
    "nested": lambda X: pa.array(X.reshape(len(X), 2, -1).tolist()),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(parquet_files, "_BATCH_BYTES", 1)


def write(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=25)


def summary(outcome):
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def fitted(run, *args):
    return summary(run("fit", *args, "-k", 3, "-o", "out.parquet", "--json"))


def written(column):
    return pq.read_table("out.parquet")[column].to_pylist()


def expected_labels():
    return bisectkm.bisect(X, 3, refine=True).labels.tolist()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f4", "f2", "i1"])
def test_a_column_of_vectors_is_clustered_and_passes_through(run, layout, dtype):
    write("a.parquet", id=IDS, words=np.arange(60) * 7 % 23, v=LAYOUTS[layout](X.astype(dtype)))
    found = fitted(run, "a.parquet")
    assert found["columns"] == [f"v[{place}]" for place in range(6)]
    assert {"column": "words", "reason": "beside the vectors in 'v'"} in found["left_out"]
    assert written("cluster") == expected_labels()
    assert pq.read_table("out.parquet").drop(["cluster"]).equals(pq.read_table("a.parquet"))


def test_vectors_may_be_named_beside_other_columns(run):
    write("a.parquet", other=list(X), first=X[:, 0].astype(int), v=list(X[:, 1:]))
    run("fit", "a.parquet", "-k", 3).refused("'other' and 'v'", "--columns")
    assert (
        fitted(run, "a.parquet", "--columns", "first,v")["sse"]
        == bisectkm.bisect(X, 3, refine=True).sse
    )
    assert "columns: v[0] to v[4]\n" in run("fit", "a.parquet", "-k", 3, "--exclude", "other").err


def test_nested_numbers_are_not_left_out_in_silence(run):
    plain = {name: X[:, place] for place, name in enumerate("abc")}
    write("short.parquet", **plain, v=list(X[:, :2]))
    write("records.parquet", a=X[:, 0], v=[{"type": 1, "values": row} for row in X.tolist()])
    for path in ("short.parquet", "records.parquet"):
        run("fit", path, "-k", 3).refused("'v'", "--exclude")
    write("tags.parquet", **plain, tags=[[7] * (row % 4) for row in range(60)])
    assert fitted(run, "tags.parquet")["columns"] == ["a", "b", "c"]


@pytest.mark.parametrize("row", [0, 28])
@pytest.mark.parametrize(
    ("cell", "complaint"),
    [
        (None, "has no vector"),
        ([], "has no vector"),
        ([1.0], "has 1 value, not 6"),
        ([1, 2, np.inf, 4, 5, 6], "'v[2]': 'inf' is not finite"),
    ],
)
def test_a_bad_vector_is_named_by_its_file_and_row(run, row, cell, complaint):
    cells = X[30:].tolist()
    cells[row] = cell
    write("set/a.parquet", v=X[:30].tolist())
    write("set/b.parquet", v=cells)
    place = f"row {row + 1} of {os.path.join('set', 'b.parquet')}"
    run("fit", "set", "-k", 3).refused(place, complaint)


def test_uneven_inner_lists(run):
    write("a.parquet", v=[[[1, 2], [3, 4]], [[5, 6], [7, 8]], [[1], [2, 3, 4]]])
    run("fit", "a.parquet", "-k", 2).refused("row 3", "inner lists")


def test_missing_vectors_may_go_without_a_label(run):
    cells = [None] * 20 + X.astype(int).tolist() + [[1, 2, None, 4, 5, 6]]
    write("a.parquet", v=pa.array(cells, pa.list_(pa.int8())))
    fitted(run, "a.parquet", "--missing", "blank", "--distance")
    assert written("cluster") == [None] * 20 + expected_labels() + [None]
    assert [d is None for d in written("distance")] == [True] * 20 + [False] * 60 + [True]


@pytest.mark.parametrize("flags", [[], ["--scale"]])
def test_a_model_of_vectors_serves_the_command_and_the_library(run, flags):
    write("a.parquet", id=IDS, v=list(X))
    fitted(run, "a.parquet", "--save", "m.npz", *flags)
    labels, model = written("cluster"), bisectkm.load("m.npz")
    assert model.columns == ["v"]
    assert model.predict(pq.read_table("a.parquet")).tolist() == labels
    write("b.parquet", other=list(-X), v=list(X))
    np.save("b.npy", X)
    for path in ("b.parquet", "b.npy"):
        assert run("predict", "m.npz", path, "-o", "out.parquet").code == 0
        assert written("cluster") == labels
    run("fit", "b.npy", "-k", 3, "--save", "m.npz", *flags)
    assert run("predict", "m.npz", "a.parquet", "-o", "out.parquet").code == 0
    assert written("cluster") == labels


def test_effort_is_that_of_kmeans(run):
    rows = np.random.default_rng(0).random((2000, 20))
    write("a.parquet", v=list(rows))
    found = {effort: fitted(run, "a.parquet", "--effort", effort) for effort in ("quick", "full")}
    for effort, summary in found.items():
        assert summary["sse"] == bisectkm.kmeans(rows, 3, effort=effort).sse
    assert found["quick"]["sse"] != found["full"]["sse"]
    run("fit", "a.parquet", "-k", 3, "--effort", "quick", "--method", "bisect").refused("--effort")


def test_vectors_become_the_columns_of_an_array(run):
    write("a.parquet", id=IDS, v=list(X))
    assert run("fit", "a.parquet", "-k", 3, "--keep", "v", "-o", "b.npy").code == 0
    assert np.load("b.npy").tolist() == np.c_[X, expected_labels()].tolist()


@pytest.mark.parametrize("name", [None, "customer", "__null_dask_index__"])
def test_a_frames_index_is_not_clustered(run, name):
    index = pd.Index(np.arange(60) * 37 % 11, name=name)
    pd.DataFrame(X[:, :2], index, ["a", "b"]).to_parquet("a.parquet")
    assert fitted(run, "a.parquet")["columns"] == ["a", "b"]
    assert pd.read_parquet("out.parquet").index.tolist() == index.tolist()
    assert len(fitted(run, "a.parquet", "--columns", "1-3")["columns"]) == 3


def test_a_folder_is_read_in_order_whatever_its_files_types_and_column_order(run):
    write("set/part.2.parquet", id=IDS[:20], v=list(X[:20]))
    write("set/part.10.parquet", v=X[20:].tolist(), id=IDS[20:])
    write("set/part.3.parquet", id=[], v=[])
    write("set/_temporary/part.0.parquet", id=IDS, v=list(X))
    for name in ("_SUCCESS", ".part.2.parquet.crc", "README.md"):
        Path("set", name).write_text("")
    notes = " ".join(fitted(run, "set")["notes"])
    assert "read 3 files" in notes
    assert "README.md" in notes
    assert (written("id"), written("cluster")) == (IDS, expected_labels())


def test_partitions_become_columns(run):
    folders = [
        "year=2023/shop=007",
        "year=2024/shop=__HIVE_DEFAULT_PARTITION__",
        "year=2024/shop=a%2Fb",
    ]
    for folder, rows in zip(folders, np.split(X, 3), strict=True):
        write(f"set/{folder}/000000_0", a=rows[:, 0], b=rows[:, 1])
    for paths in (["set"], [f"set/{folder}/000000_0" for folder in folders]):
        assert fitted(run, *paths)["columns"] == ["a", "b"]
        assert written("year")[::20] == [2023, 2024, 2024]
        assert written("shop")[::20] == ["007", None, "a/b"]
    assert fitted(run, "set", "--columns", "year", "--keep", "shop")["sse"] == 0


def test_a_folder_of_arrays(run):
    os.mkdir("set")
    for number, rows in zip((9, 10, 11), np.split(X, 3), strict=True):
        np.save(f"set/{number}.npy", rows)
    run("fit", "set", "-k", 3, "-o", "out.npy")
    assert np.load("out.npy").dtype == X.dtype
    assert np.load("out.npy").tolist() == np.c_[X, expected_labels()].tolist()


def test_files_that_are_not_one_table(run):
    write("set/a.parquet", x=X[:, 0])
    write("more.parquet", x=X[:, 0], y=X[:, 1])
    write("text.parquet", x=IDS)
    np.save("a.npy", X)
    os.mkdir("empty")
    for paths, complaint in [
        ("set more.parquet", "has the column 'y'"),
        ("set text.parquet", "differ in type"),
        ("set a.npy", "not of one format"),
        ("set set/a.parquet", "twice"),
        ("set lost.parquet", "lost.parquet: "),
        ("set -", "standard input"),
        ("empty", "no Parquet or .npy file"),
        ("set -o set/a.parquet", "would replace the input"),
        ("a.npy -o a.npy --keep 1", "--keep would drop"),
        ("set --keep y", "--keep: no column 'y'"),
    ]:
        run("fit", "-k", 1, *paths.split()).refused(complaint)
    Path("set/b.parquet").touch()
    run("fit", "set", "-k", 1).refused("b.parquet is empty or damaged")
    os.mkdir("set/_delta_log")
    run("fit", "set", "-k", 1).refused("Delta Lake")


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_json_before_several_inputs_replaces_none(run, ending):
    for name in "ab":
        run("fit", "-k", 1, "-o", f"{name}.{ending}", stdin="x\n1.5\n4\n")
    outcome = run("fit", "-k", 1, "-o", "c.csv", "--json", f"a.{ending}", f"b.{ending}")
    assert summary(outcome)["rows"] == 4


def test_several_text_files(run):
    Path("a.csv").write_text("Report\n\nname;x\n=a;1,5\nb;2,5\n")
    Path("b.csv").write_text("name;x\nc;8\n")
    outcome = run("fit", "a.csv", "b.csv", "-k", 1, "--distance")
    assert outcome.out == b"name;x;cluster;distance\n=a;1,5;0;2,5\nb;2,5;0;1,5\nc;8;0;4,0\n"
    for content, complaint in [
        ("name;y\nc;8\n", "b.csv: its format or columns"),
        ("name;x\nc;8\nd;9\ne;many\n", "b.csv, line 4"),
        ("name;x\nc;8.25\n", "decimal marks"),
        ("name;x\n" + "c;8\n" * 2000 + "d;7;3\ne;9\n", "b.csv: line 2002 has 3 cells"),
    ]:
        Path("b.csv").write_text(content)
        run("fit", "a.csv", "b.csv", "-k", 1).refused(complaint)


def test_distances_join_text_as_it_was_written(run):
    content = 'Title\r\n\r\n"n";distance\r\n"a";1,50\r\nb;\r\nc;4,5\r\n'
    assert run("fit", "-k", 1, "--distance", stdin=content).out == (
        b'Title\r\n\r\n"n";distance;cluster;distance_2\r\n"a";1,50;0;1,5\r\nb;;;\r\nc;4,5;0;1,5\r\n'
    )


def test_several_files_of_json_lines(run):
    for name, rows in zip("ab", np.split(X, 2), strict=True):
        lines = (json.dumps({"n": name, "v": row}) + "\n" for row in rows.tolist())
        Path(f"{name}.jsonl").write_text("".join(lines))
    assert run("fit", "a.jsonl", "b.jsonl", "-k", 3, "-o", "c.jsonl").code == 0
    records = list(map(json.loads, Path("c.jsonl").read_text().splitlines()))
    assert [record["cluster"] for record in records] == expected_labels()


def test_each_text_file_has_its_own_totals_and_footnotes(run):
    Path("a.csv").write_text("n,x\na,1.5\nb,2.5\nc,7\nTotal,11\n\nSource: a survey\n")
    Path("b.csv").write_text("n,x\nd,4\ne,5.5\nf,3\nTotal,12.5\n")
    found = fitted(run, "a.csv", "b.csv")
    assert found["rows"] == 6
    assert any(note.startswith("b.csv: line 5") for note in found["notes"])


def test_kept_text_has_its_encoding(run):
    content = "n\tx\tm\né\t1.5\ta\n".encode("cp1252")
    assert run("fit", "-k", 1, "--keep", "m,n", stdin=content).out == b"m\tn\tcluster\na\t\xe9\t0\n"


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "f4"])
def test_totals_are_found_in_columns_of_any_type(run, dtype):
    rows = np.array([[12, 7], [30, 41], [25, 9], [44, 60], [19, 33], [71, 18], [201, 168]], dtype)
    write("a.parquet", name=[*"abcdef", "Total"], x=rows[:, 0], y=rows[:, 1])
    assert fitted(run, "a.parquet")["rows"] == 6


@pytest.mark.parametrize("source", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("target", ["csv", "npy", "parquet", "xlsx"])
def test_keep_and_distance_in_every_format(run, source, target):
    run("fit", "-k", 1, "-o", f"a.{source}", stdin="x,id,n\n1.5,11,a\n,12,b\n4.5,13,c\n")
    run("fit", f"a.{source}", "-k", 1, "--keep", "id", "--distance", "-o", f"b.{target}")
    read = {"csv": pd.read_csv, "npy": np.load, "parquet": pd.read_parquet, "xlsx": pd.read_excel}
    result = read[target](f"b.{target}")
    np.testing.assert_array_equal(result, [[11, 0, 1.5], [12, np.nan, np.nan], [13, 0, 1.5]])
    assert target == "npy" or list(result) == ["id", "cluster", "distance"]


def test_distances_of_an_earlier_run_are_not_clustered(run):
    run("fit", "-k", 1, "--distance", "-o", "a.csv", stdin="distance\n1.5\n4\n9\n")
    assert fitted(run, "a.csv")["columns"] == ["distance"]


def test_distances_join_an_excel_table(run):
    sheet = openpyxl.Workbook().active
    for row in [["x"], [1.5], [4.5]]:
        sheet.append(row)
    sheet.add_table(Table(displayName="T", ref="A1:A3"))
    sheet.parent.save("a.xlsx")
    run("fit", "a.xlsx", "-k", 1, "--distance", "-o", "a.xlsx")
    sheet = openpyxl.load_workbook("a.xlsx").active
    assert list(sheet.values) == [("x", "cluster", "distance"), (1.5, 0, 1.5), (4.5, 0, 1.5)]
    assert sheet.tables["T"].column_names == ["x", "cluster", "distance"]


def test_distances_are_the_models(run):
    np.save("a.npy", X.astype(np.int8))
    run("fit", "a.npy", "-k", 3, "--metric", "cosine", "--save", "m")
    run("predict", "m", "a.npy", "--distance", "-o", "b.npy")
    model = bisectkm.load("m")
    np.testing.assert_allclose(np.load("b.npy")[:, -1], model.distances(X, model.labels), 1e-6)


def test_saving_a_model_does_not_flood_a_terminal(run, monkeypatch):
    assert run("fit", "-k", 1, "--save", "m", stdin="1.5\n").out == b"1.5,0\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    outcome = run("fit", "-k", 1, "--save", "m", stdin="1.5\n")
    assert (outcome.code, outcome.out) == (0, b"")
    assert "-o" in outcome.err
    assert run("fit", "-k", 1, "--save", "m", "-o", "-", stdin="1.5\n").out == b"1.5,0\n"
    assert run("fit", "-k", 1, stdin="1.5\n").out == b"1.5,0\n"


@pytest.mark.parametrize("layout", ["vectors", "columns", "arrays"])
def test_the_used_columns_are_held_once_in_their_own_type(run, monkeypatch, layout):
    monkeypatch.setattr(parquet_files, "_BATCH_BYTES", 1 << 18)
    shard = np.random.default_rng(0).random((8000, 64), np.float32)
    os.mkdir("set")
    for number in range(4):
        if layout == "arrays":
            np.save(f"set/{number}.npy", shard)
        elif layout == "vectors":
            write_plain(f"set/{number}.parquet", {"v": LAYOUTS["fixed"](shard)})
        else:
            columns = {f"c{place}": values for place, values in enumerate(shard.T)}
            write_plain(f"set/{number}.parquet", columns | {"blank": shard[:, 0] * np.nan})
    tracemalloc.start()
    try:
        assert run("fit", "set", "-k", 1, "--keep", 1, "-o", "out.parquet").code == 0
        assert tracemalloc.get_traced_memory()[1] < 1.8 * 4 * shard.nbytes
    finally:
        tracemalloc.stop()


def write_plain(path, columns):
    pq.write_table(pa.table(columns), path, use_dictionary=False)
