""".npy, Parquet and workbooks, and conversions between formats."""

import csv
import datetime
import io
import random
import re
import subprocess
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.chart import BarChart
from openpyxl.styles import Font

SHEET = "xl/worksheets/sheet1.xml"
TEXT = "id,note,x,n\n007074,=1+1,1.50,43\n007075,#N/A,0.30000000000000004,\n007076,@a,9,5\n"


def save_book(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def cells(path, title=None):
    book = openpyxl.load_workbook(path)
    return [list(row) for row in (book[title] if title else book.active).values]


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "u1", ">i4"])
def test_npy_keeps_its_values(run, dtype):
    X = np.array([[0, 9], [1, 9], [50, 0], [51, 0]], dtype)
    np.save("in.npy", np.asfortranarray(X))
    assert run("fit", "in.npy", "-k", 2, "-o", "out.npy").code == 0
    out = np.load("out.npy")
    assert out.dtype.kind == X.dtype.kind
    assert out[:, :2].tolist() == X.tolist()
    assert out[0, 2] == out[1, 2] != out[2, 2] == out[3, 2]


def test_npy_type_widens_to_hold_the_labels(run):
    np.save("in.npy", np.indices((20, 20), np.uint8).reshape(2, -1).T)
    run("fit", "in.npy", "-k", 400, "-o", "out.npy")
    assert sorted(np.load("out.npy")[:, 2]) == list(range(400))


def test_npy_with_a_gap_from_standard_input(run):
    file = io.BytesIO()
    np.save(file, [1.5, np.nan, 2.0])
    assert run("fit", "-k", 1, stdin=file.getvalue()).out == b"1.5,0\nnan,\n2.0,0\n"
    run("fit", "-k", 1, "-o", "out.npy", stdin=file.getvalue())
    np.testing.assert_array_equal(np.load("out.npy")[:, 1], [0, np.nan, 0])


@pytest.mark.parametrize(
    "array",
    [np.zeros((2, 2, 2)), np.array(["a"]), np.array([{}]), np.ones(2, complex), np.zeros(0)],
)
def test_npy_that_is_no_table(run, array):
    np.save("in.npy", array)
    run("fit", "in.npy", "-k", 1).refused()


def test_parquet_keeps_its_types(run):
    table = pa.table(
        {
            "id": ["007074", "007075", "007076"],
            "n": [43, None, 5],
            "price": [Decimal("1.500"), Decimal("2.250"), Decimal("3.000")],
            "text": pa.array(["1,5", "2,5", "3"]).dictionary_encode(),
            "at": pa.array([1, 2, 3], pa.timestamp("ns")),
            "tags": [["a"], [], None],
        }
    )
    pq.write_table(table, "in.parquet")
    assert "columns: n, price, text" in run("fit", "in.parquet", "-k", 1, "-o", "out.parquet").err
    out = pq.read_table("out.parquet")
    assert out.drop(["cluster"]).equals(pq.read_table("in.parquet"))
    assert out["cluster"].to_pylist() == [0, None, 0]
    assert (
        run("fit", "in.parquet", "-k", 1).out.splitlines()[1].startswith(b'007074,43,1.500,"1,5"')
    )


def test_text_to_parquet(run):
    run("fit", "-k", 1, "-o", "out.parquet", stdin=TEXT)
    assert pq.read_table("out.parquet").to_pydict() == {
        "id": ["007074", "007075", "007076"],
        "note": ["=1+1", "#N/A", "@a"],
        "x": [1.5, 0.30000000000000004, 9],
        "n": [43, None, 5],
        "cluster": [0, None, 0],
    }


def test_digits_that_a_double_lacks_stay_text_in_parquet(run):
    content = "a,b,x\n1.00000000000000000001,12345678901234567890,1.5\n2,3,4\n"
    run("fit", "-k", 1, "--columns", "x", "-o", "out.parquet", stdin=content)
    first = pq.read_table("out.parquet").to_pylist()[0]
    assert (first["a"], first["b"]) == ("1.00000000000000000001", "12345678901234567890")


def test_text_stays_text_in_a_workbook(run):
    run("fit", "-k", 1, "-o", "out.xlsx", stdin=TEXT.replace("note", "=A2"))
    run("fit", "out.xlsx", "-k", 1, "-o", "again.xlsx")
    for path in ("out.xlsx", "again.xlsx"):
        assert [row[:5] for row in cells(path)] == [
            ["id", "=A2", "x", "n", "cluster"],
            ["007074", "=1+1", 1.5, 43, 0],
            ["007075", "#N/A", 0.30000000000000004, None, None],
            ["007076", "@a", 9, 5, 0],
        ]
        sheet = openpyxl.load_workbook(path).active
        assert {cell.data_type for cell in sheet["B"]} == {"s"}
        assert sheet["C2"].number_format == "0.00"


def test_workbook_keeps_its_other_cells_and_sheets(run):
    day = datetime.datetime(2024, 1, 2)
    rows = [["Title"], [], [None, "day", "x", "y"], [None, day, 1, "2,5"], [None, day, 3, 4.125]]
    save_book("in.xlsx", notes=[["Read me"], ["=1+1"]], data=[*rows, [None, "Total", 4, 6.625]])
    assert "sheet 'data'" in run("fit", "in.xlsx", "-k", 1, "-o", "out.xlsx").err
    assert [row[:-1] for row in cells("out.xlsx", "data")] == cells("in.xlsx", "data")
    assert [row[-1] for row in cells("out.xlsx", "data")] == [None, None, "cluster", 0, 0, None]
    assert cells("out.xlsx", "notes") == cells("in.xlsx", "notes")


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edit_sheet(path, edit):
    contents = members(path)
    contents[SHEET] = edit(contents[SHEET])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def test_workbook_keeps_its_charts_and_the_values_of_its_formulas(run):
    book = save_book("in.xlsx", a=[["x", "y"], [1, "=A2*2"], [5, "=A3*2"]])
    book["a"].add_chart(BarChart(), "F2")
    book.save("in.xlsx")
    edit_sheet("in.xlsx", lambda xml: re.sub(rb"<v ?/>|<v></v>", b"<v>7</v>", xml))
    before = members("in.xlsx")
    assert run("fit", "in.xlsx", "-k", 1, "-o", "in.xlsx").code == 0
    after = members("in.xlsx")
    assert [name for name in before if before[name] != after[name]] == [SHEET]
    assert cells("in.xlsx")[1] == [1, "=A2*2", 0]
    sheet = openpyxl.load_workbook("in.xlsx", read_only=True, data_only=True)["a"]
    assert list(sheet.values) == [("x", "y", "cluster"), (1, 7, 0), (5, 7, 0)]


@pytest.mark.parametrize(
    "edit",
    [
        lambda xml: xml,
        lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
        lambda xml: xml.replace(b"><", b">\n<"),
    ],
    ids=["plain", "prefixed", "indented"],
)
def test_labels_pass_merged_cells_and_take_the_place_of_styled_blanks(run, edit):
    book = save_book("in.xlsx", a=[["x"], [1], [5], [2]])
    book["a"].merge_cells("B2:B3")
    for place in ("C2", "D2", "D3", "C4"):
        book["a"][place].font = Font(bold=True)
    book.save("in.xlsx")
    edit_sheet("in.xlsx", edit)
    run("fit", "in.xlsx", "-k", 1, "-o", "out.xlsx")
    assert [row[:3] for row in cells("out.xlsx")] == [
        ["x", None, "cluster"], [1, None, 0], [5, None, 0], [2, None, 0]
    ]  # fmt: skip
    assert openpyxl.load_workbook("out.xlsx")["a"]["C2"].font.bold
    places = re.findall(rb'c r="([A-Z])(\d)"', members("out.xlsx")[SHEET])
    assert places == sorted(set(places), key=lambda place: place[::-1])


def test_labels_go_into_a_sheet_whose_cells_have_no_addresses(run):
    save_book("in.xlsx", a=[["x", "y"], [1, 4], [5, 9]])
    edit_sheet("in.xlsx", lambda xml: re.sub(rb' r="\w+"', b"", xml))
    run("fit", "in.xlsx", "-k", 1, "-o", "out.xlsx")
    assert cells("out.xlsx") == [["x", "y", "cluster"], [1, 4, 0], [5, 9, 0]]


def test_subtotals_in_a_workbook_get_no_label(run):
    rows = [["k", "x"], ["a", 1], ["a", 4], ["a Total", 5], ["b", 7], ["b Total", 7]]
    save_book("in.xlsx", a=[*rows, ["Grand Total", 12]])
    run("fit", "in.xlsx", "-k", 1, "-o", "out.xlsx")
    assert [row[-1] for row in cells("out.xlsx")] == ["cluster", 0, 0, None, 0, None, None]


def test_text_of_a_workbook_does_not_become_a_formula_in_csv(run):
    notes = ["=1+1", "@SUM(A1)", "-2+3|cmd", "@name", "-5", "a\rb"]
    content = "=n,x\n" + "".join(f'"{note}",{i * i}.5\n' for i, note in enumerate(notes))
    run("fit", "-k", 1, "--columns", "x", "-o", "in.parquet", stdin=content)
    outcome = run("fit", "in.parquet", "-k", 1, "--columns", "x", "-q")
    rows = csv.reader(io.StringIO(outcome.out.decode(), newline=""))
    assert [row[0] for row in rows] == ["'=n", *("'" + note for note in notes[:3]), *notes[3:]]
    assert "4 text cells" in outcome.err
    assert b'\n"=1+1",' in run("fit", "-k", 1, "--columns", "x", stdin=content).out


def test_conversions_follow_the_decimal_mark(run):
    content = "x;n\n1,50;2.000\n-3,25;950\n"
    for path in ("out.xlsx", "out.parquet", "out.npy"):
        assert run("fit", "-k", 1, "-o", path, stdin=content).code == 0
    assert cells("out.xlsx")[1:] == [[1.5, "2.000", 0], [-3.25, 950, 0]]
    expected = {"x": [1.5, -3.25], "n": ["2.000", "950"], "cluster": [0, 0]}
    assert pq.read_table("out.parquet").to_pydict() == expected
    assert np.load("out.npy").tolist() == [[1.5, 2000, 0], [-3.25, 950, 0]]


@pytest.mark.parametrize("first", ["csv", "npy", "parquet", "xlsx"])
@pytest.mark.parametrize("second", ["csv", "npy", "parquet", "xlsx"])
def test_every_conversion_keeps_the_numbers(run, first, second):
    X = np.random.default_rng(0).uniform(1, 9, (100, 2))
    content = "".join(f"{x},{y}\n" for x, y in X.tolist())
    run("fit", "-k", 1, "-o", f"a.{first}", stdin=content)
    run("fit", f"a.{first}", "-k", 1, "-o", f"b.{second}")
    run("fit", f"b.{second}", "-k", 1, "-o", "c.npy")
    np.testing.assert_array_equal(np.load("c.npy"), np.pad(X, [(0, 0), (0, 3)]))


def test_npy_in_the_other_byte_order_to_parquet(run):
    np.save("in.npy", np.array([3, 70], ">i4"))
    run("fit", "in.npy", "-k", 1, "-o", "out.parquet")
    assert pq.read_table("out.parquet")[0].to_pylist() == [3, 70]


def test_two_sheets_with_tables_need_the_flag(run):
    save_book("in.xlsx", a=[["x"], [1], [5]], b=[["y"], [7], [9]])
    run("fit", "in.xlsx", "-k", 1).refused("--sheet", "'a', 'b'")
    run("fit", "in.xlsx", "-k", 1, "--sheet", "c").refused("no sheet 'c'")
    assert run("fit", "in.xlsx", "-k", 1, "--sheet", "b").out == b"y,cluster\n7,0\n9,0\n"


def test_uncalculated_formulas_are_not_blanks(run):
    save_book("in.xlsx", a=[["x", "y"], [1, "=A2"], [5, "=A3"]])
    run("fit", "in.xlsx", "-k", 1).refused("row 2", "formula")


@pytest.mark.parametrize(
    ("content", "path", "phrase"),
    [
        (TEXT, "out.npy", "cannot hold"),
        ("id,x\n007074,1\n", "out.npy", "'007074'"),
        (f"id,x\n{2**53 + 1},1\n", "out.npy", "cannot hold"),
        (TEXT, "out.xls", "cannot write .xls"),
        (TEXT.replace("@a", "a\x1b"), "out.xlsx", "cannot hold"),
        (TEXT.replace("@a", "é").encode("cp1252"), "out.xlsx", "--encoding"),
        (TEXT.replace("@a", "é").encode("cp1252"), "out.parquet", "--encoding"),
    ],
)
def test_a_conversion_that_would_lose_cells_is_refused(run, content, path, phrase):
    Path(path).write_bytes(b"old")
    run("fit", "-k", 1, "-o", path, stdin=content).refused(phrase)
    assert [(file.name, file.read_bytes()) for file in Path().iterdir()] == [(path, b"old")]


@pytest.mark.parametrize("suffix", ["npy", "parquet", "xlsx"])
def test_damaged_files_get_a_message(run, suffix):
    run("fit", "-k", 1, "-o", f"good.{suffix}", stdin="x,y\n1.5,2\n3,7\n9,4\n")
    good = Path(f"good.{suffix}").read_bytes()
    rng = random.Random(0)
    for _ in range(60):
        data = bytearray(good)
        data[rng.randrange(8, len(data))] = rng.randrange(256)
        outcome = run("fit", "-k", 1, stdin=bytes(data[: rng.choice([None, None, len(data) // 2])]))
        if outcome.code:
            assert (outcome.code, outcome.out) == (2, b"")
            assert outcome.err.splitlines()[-1].startswith("bisectkm: ")


@pytest.mark.parametrize(
    ("flags", "extra"),
    [(["-o", "a.xlsx"], "tables"), (["-o", "a.parquet"], "tables"), (["--plot", "a.png"], "plot")],
)
def test_base_install_names_the_missing_extra(tmp_path, flags, extra):
    script = f"""
import os, sys
sys.modules.update(dict.fromkeys(["pyarrow", "openpyxl", "matplotlib", "pandas", "scipy"]))
from bisectkm.cli import main
os.chdir({str(tmp_path)!r})
print(main(["fit", "in.csv", "-k", "1", "-q"]), main(["fit", "in.csv", "-k", "1", *{flags}]))"""
    (tmp_path / "in.csv").write_text("1.5\n")
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "1.5,0\n0 2\n"
    assert f"bisectkm[{extra}]" in done.stderr
