"""No output loses or changes data: endings, arrays, Parquet's types, and failed runs."""

import csv
import datetime
import errno
import gzip
import io
import os
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bisectkm.cli import _outputs

CSV = "x,y\n1.5,2\n3,7\n9,4\n"
X = [1.5, 3.25, 9.0]


@pytest.mark.parametrize(
    "name", ["export", "data.csv", "data.xltx", "data.parq", "data.bin", "data.gz"]
)
@pytest.mark.parametrize("ending", ["npy", "parquet", "xlsx"])
def test_the_input_keeps_its_format_in_place(run, name, ending):
    run("fit", "-k", 1, "-o", f"a.{ending}", stdin=CSV)
    os.rename(f"a.{ending}", name)
    before = Path(name).read_bytes()
    assert run("fit", name, "-k", 2, "-o", name).code == 0
    assert Path(name).read_bytes()[:4] == before[:4]
    assert Path(name).read_bytes() != before


def test_a_compressed_input_stays_compressed_in_place(run):
    Path("export").write_bytes(gzip.compress(CSV.encode()))
    run("fit", "export", "-k", 1, "-o", "export")
    assert gzip.decompress(Path("export").read_bytes()).startswith(b"x,y,cluster\n")


@pytest.mark.parametrize("ending", ["html", "kml", "json", "h5", "arrow", "xlsm", "sav"])
def test_endings_of_other_formats_are_refused(run, ending):
    run("fit", "-k", 1, "-o", f"a.{ending}", stdin=CSV).refused(f"cannot write .{ending}")


@pytest.mark.parametrize("name", ["labels", "a.out", "a.DAT", "run.2", "b.points"])
def test_other_names_for_text(run, name):
    Path("a.points").write_text(CSV)
    run("fit", "a.points", "-k", 1, "-o", name)
    assert Path(name).read_text() == "x,y,cluster\n1.5,2,0\n3,7,0\n9,4,0\n"


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_a_row_without_a_label_does_not_round_large_ids(run, dtype):
    array = np.array([[2**60 + 1, 4], [2**60 + 2, 99], [2**60 + 3, 5]], dtype)
    np.save("a.npy", array)
    outcome = run("fit", "a.npy", "-k", 1, "--columns", 2, "--na", 99, "-o", "b.npy")
    assert "without a label have -1" in outcome.err
    assert np.load("b.npy")[:, :2].tolist() == array.tolist()
    assert np.load("b.npy")[:, 2].tolist() == [0, -1, 0]


def saved(*arrays):
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array)
    return file.getvalue()


def test_every_array_of_a_stream_is_read(run):
    stream = saved(np.float32([[1.5, 2]]), np.asfortranarray([[3.0, 7], [9, 4]]))
    Path("a.npy").write_bytes(stream)
    expected = b"1.5,2.0,0\n3.0,7.0,0\n9.0,4.0,0\n"
    assert run("fit", "-k", 1, stdin=stream).out == run("fit", "a.npy", "-k", 1).out == expected
    run("fit", "-k", 1, stdin=stream + saved(X)).refused("2 columns", "1 column")
    run("fit", "-k", 1, stdin=stream + b"more").refused("not a readable")
    run("fit", "-k", 1, stdin=stream[:-1]).refused("cut short")


def write_int96(**columns):
    table = pa.table({"x": X, **columns})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)


FAR = [datetime.datetime(9999, 12, 31, 1, 2, 3, 4), None, datetime.datetime(1, 1, 1)]
FINE = pa.array([1, None, 10**18 + 1], pa.timestamp("ns"))


@pytest.mark.parametrize("cells", [pa.array(FAR), FINE, pa.array([FAR, [], None])])
def test_int96_timestamps_stay(run, cells):
    write_int96(t=cells)
    run("fit", "a.parquet", "-k", 1, "-o", "b.parquet")
    assert pq.read_table("b.parquet")["t"].combine_chunks().equals(cells)


def test_int96_timestamps_that_no_unit_holds_are_refused(run):
    write_int96(far=FAR, fine=FINE)
    run("fit", "a.parquet", "-k", 1, "-o", "b.parquet").refused("'fine'", "--keep")


@pytest.mark.parametrize("kind", ["string", "large_string"])
def test_any_text_of_parquet_reaches_csv(run, kind):
    texts = {"empty": ["", "", ""], "gaps": [None, "é", ""], "marks": ['a "b"', "c,d", "e\r\nf"]}
    columns = {name: pa.array(cells, kind) for name, cells in texts.items()}
    pq.write_table(pa.table({"x": X, **columns}), "a.parquet", row_group_size=2)
    rows = csv.DictReader(io.StringIO(run("fit", "a.parquet", "-k", 1).out.decode(), newline=""))
    found = [[row[name] for name in texts] for row in rows]
    assert found == [[cell or "" for cell in row] for row in zip(*texts.values(), strict=True)]


def test_times_that_python_lacks_are_written_as_text(run):
    days = pa.array([2**31 - 1, 0, None], pa.date32())
    nested = pa.ListArray.from_arrays([0, 2, 2, 2], days)
    pq.write_table(pa.table({"x": X, "day": days, "t": FINE, "days": nested}), "a.parquet")
    lines = run("fit", "a.parquet", "-k", 1).out.decode().splitlines()
    assert lines[1].startswith(
        '1.5,5881580-07-11,1970-01-01 00:00:00.000000001,"[""5881580-07-11""'
    )
    assert lines[2] == "3.25,1970-01-01,,[],0"


@pytest.mark.parametrize(
    "names", [pd.RangeIndex(2), [0.5, 1.5], pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")])]
)
@pytest.mark.filterwarnings("ignore:The DataFrame has")
def test_pandas_reads_the_output_whatever_its_column_labels_were(run, names):
    frame = pd.DataFrame(np.c_[X, X], pd.Index(list("abc"), name="key"), names)
    pq.write_table(pa.table(frame), "a.parquet")
    run("fit", "a.parquet", "-k", 1, "-o", "b.parquet")
    result = pd.read_parquet("b.parquet")
    assert result.index.equals(frame.index)
    assert result["cluster"].tolist() == [0, 0, 0]
    assert result.to_numpy()[:, :2].tolist() == frame.to_numpy().tolist()


def test_sparks_copy_of_the_schema_is_dropped(run):
    metadata = {"org.apache.spark.sql.parquet.row.metadata": "{}", "source": "survey"}
    pq.write_table(pa.table({"x": X}, metadata=metadata), "a.parquet")
    run("fit", "a.parquet", "-k", 1, "-o", "b.parquet")
    assert pq.read_schema("b.parquet").metadata == {b"source": b"survey"}


def test_float16_and_repeated_names_in_parquet(run):
    halves = pa.array(np.float16(X), mask=np.array([False, True, False]))
    pq.write_table(pa.table([halves, pa.array([7, 1, 4])], ["x", "x"]), "a.parquet")
    assert run("fit", "a.parquet", "-k", 1).out == b"x,x,cluster\n1.5,7,0\n,1,\n9.0,4,0\n"


def test_decimals_and_timestamps_keep_their_kind_in_a_workbook(run):
    noon = datetime.datetime(2024, 5, 6, 12)
    columns = {
        "price": [Decimal("1.50"), Decimal("12345678901234567.89")],
        "local": pa.array([noon, datetime.datetime(1850, 1, 1)], pa.timestamp("ns")),
        "zoned": pa.array([noon, None], pa.timestamp("us", "+02:00")),
    }
    pq.write_table(pa.table(columns), "a.parquet")
    run("fit", "a.parquet", "-k", 1, "-o", "b.xlsx")
    sheet = openpyxl.load_workbook("b.xlsx").active
    assert list(sheet.values)[1:] == [
        (1.5, noon, noon.replace(hour=14), 0),
        ("12345678901234567.89", "1850-01-01 00:00:00", None, 0),
    ]
    assert sheet["A2"].number_format == "0.00"
    assert "+0200" in sheet["C2"].number_format


@pytest.mark.parametrize("held", ["a.csv", "m.npz", "s.json"])
@pytest.mark.parametrize("exist", [True, False])
def test_no_file_is_replaced_if_one_cannot_be(run, monkeypatch, held, exist):
    def replace(source, target, replace=os.replace):
        if os.path.basename(target) == held:  # As Windows does if another program has it open.
            raise PermissionError(errno.EACCES, "Access is denied", source)
        replace(source, target)

    before = dict.fromkeys(["a.csv", "m.npz", "s.json"] if exist else [held], "old")
    for name in before:
        Path(name).write_text("old")
    monkeypatch.setattr(os, "replace", replace)
    flags = ["-o", "a.csv", "--save", "m.npz", "--json", "s.json"]
    run("fit", "-k", 1, *flags, stdin=CSV).refused(f"{held}: Access is denied")
    assert {file.name: file.read_text() for file in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("platform", "fault", "code"),
    [("linux", errno.EPIPE, 141), ("win32", errno.EINVAL, 141), ("linux", errno.ENOSPC, 2)],
)
def test_the_model_is_saved_if_a_pipe_closes_but_not_if_output_fails(
    run, monkeypatch, platform, fault, code
):
    def fail(*_):
        monkeypatch.setattr(sys, "platform", platform)
        raise OSError(fault, os.strerror(fault))

    monkeypatch.setattr(_outputs, "write_table", fail)
    outcome = run("fit", "-k", 1, "--save", "m.npz", stdin=CSV)
    assert (outcome.code, bool(outcome.err)) == (code, code == 2)
    assert os.listdir() == ([] if code == 2 else ["m.npz"])
