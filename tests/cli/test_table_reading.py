"""Text tables as people save them: the same numbers as the clean file, or a message."""

import csv
import io
import json
import random
from pathlib import Path

import numpy as np
import pytest

from bisectkm.cli._data import read_data
from bisectkm.cli._input import open_text
from bisectkm.cli.tables import text
from bisectkm.cli.tables.base import ReadOptions
from bisectkm.cli.tables.cells import Cells
from bisectkm.cli.tables.column import ColumnReader
from bisectkm.cli.tables.dialect import Dialect
from bisectkm.cli.tables.endings import write_table
from bisectkm.cli.tables.output import Output
from bisectkm.cli.tables.spelling import Spelling
from bisectkm.cli.tables.text import TextTable

CLEAN = "name,x,y\nal,1.5,2000\nbo,-3.25,4\ncy,10,11\ndi,12.5,13\ned,7,1500\nfi,8,9\n"
NUMBERS = [[1.5, 2000], [-3.25, 4], [10, 11], [12.5, 13], [7, 1500], [8, 9]]
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "bom": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "".join(" " + line.replace(",", " \t ") for line in [HEADER, *ROWS]),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "comment": "# made by a script\n" + BODY.replace(",", " "),
    "spaces": CLEAN.replace(",", ", "),
    "spaced quotes": CLEAN.replace("1.5", ' "1.5"'),
    "decimal comma": GERMAN,
    "decimal comma in white space": GERMAN.replace(";", " "),
    "thousands commas": CLEAN.replace("2000", '"2,000"'),
    "thousands points": GERMAN.replace("2000", "2.000"),
    "thousands spaces": GERMAN.replace("2000", "2\xa0000"),
    "sep line": "sep=;\n" + GERMAN,
    "minus sign": CLEAN.replace("-", "\u2212"),
    "brackets": CLEAN.replace("-3.25", "(3.25)"),
    "accounting": CLEAN.replace("1.5", "$1.5").replace("-3.25", " $(3.25)").replace("10", "$10"),
    "late minus": CLEAN.replace("-3.25", "3.25-"),
    "full width": CLEAN.replace("12.5", "\uff11\uff12\uff0e\uff15"),
    "units": HEADER + BODY.replace("\n", " kg\n"),
    "currency": HEADER + BODY.replace("\n", " €\n"),
    "title": "Sites, spring 2024\n\n" + CLEAN,
    "padded title": "Sites,,\n" + CLEAN,
    "export details": "Exported,today\nRows,6\n\n" + CLEAN,
    "group names": ",Position,\n" + CLEAN,
    "units row": HEADER + ",km,km\n" + BODY,
    "no header": BODY,
    "title and no header": "Sites\n" + BODY,
    "years for names": "name,2019,2020\n" + BODY,
    "empty rows": "\n" + CLEAN.replace("cy", "\n  \n,,\ncy") + ",,\n\n",
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "one trailing separator": CLEAN.replace("11\n", "11,\n"),
    "totals": CLEAN + "Total,35.75,3537\n",
    "totals first": HEADER + "All,35.75,3537\n" + BODY,
    "totals without a caption": CLEAN + ",35.75,3537\n",
    "totals in one column": CLEAN + "合计,,3537\n",
    "totals and averages": CLEAN + "Total,35.75,3537\nAverage,5.96,589.5\n",
    "statistics": CLEAN + "Mean,5.96,590\nSum,35.75,3537\nMin,-3.25,4\nMax,12.5,2000\nCount,6,6\n",
    "a Max above the totals": CLEAN.replace("fi", "Max") + "Total,35.75,3537\nMedian,7.5,12\n",
    "footnote": CLEAN + "Total,35.75,3537\n\nSource: a survey\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "line break in a cell": CLEAN.replace("cy", '"c\ny, ""z"""'),
    "comments": "# n: 6\n" + CLEAN.replace("cy", "# seed 1, run 2\n% 3\ncy") + "# 6 rows\n",
    "comments in white space": "# a 1\n" + BODY.replace(",", " ").replace("cy", "# 1 2 3 4\ncy"),
    "names with a comment mark": HEADER + "".join("#" + row for row in ROWS),
    "count line": "6\n" + BODY,
    "word2vec": "6 2\n" + BODY.replace(",", " ").replace("cy", '"').replace("di", "#"),
    "a quote for a word": BODY.replace(",", "\t").replace("cy", '"'),
    "arff": "% 1. Title\n@relation r\n@attribute k {a,b,c}\n@attribute x real\n\n@data\n" + BODY,
    "tsplib": "NAME : a6\nDIMENSION : 6\nNODE_COORD_SECTION\n"
    + "".join(f"{i} {x} {y}\n" for i, (x, y) in enumerate(NUMBERS, 1))
    + "EOF\n",
    "instrument": "".join(f"Gain {i},{i}\n" for i in range(9)) + "[Data]\n" + CLEAN + "Took 3 s\n",
    "padded preamble": "Gain,5,\nRate,20,\nOperator,Ann,\n" + CLEAN,
    "long preamble": "".join(f"key{i} = {i}\n" for i in range(40)) + CLEAN,
    "types": HEADER + "string,float,int\n" + BODY,
    "units and types": HEADER + "d,c,c\nclass,,\n" + BODY,
    "dashes for units": HEADER + ",-,-\n" + BODY,
    "unknown units": HEADER + ",furlong,furlong\n" + BODY,
    "row names": '"x" "y"\n' + BODY.replace(",", " "),
    "row names with commas": "x,y\n" + BODY,
    "doubled tabs": CLEAN.replace(",", "\t").replace("al\t", "al\t\t").replace("cy", "c y z"),
    "aligned names with spaces": CLEAN.replace(",", "   ").replace("cy", "New York"),
    "psql": (HEADER + "----+---+---\n" + BODY).replace(",", " | ") + "(6 rows)\n",
    "markdown": "".join(
        f"|{row[:-1].replace(',', '|')}|\n" for row in [HEADER, "---,---:,:--- ", *ROWS]
    ),
    "footer with numbers": CLEAN + "\nSource,survey 7,2020,page 3\n1\n",
    "a second table": CLEAN + "\nkey,value\nn,6\n",
    "percent in a cell": CLEAN.replace("cy", "100%s%"),
}


def read(content):
    stream = open_text(io.BytesIO(content.encode()))
    return read_data(TextTable(stream, len(content), ReadOptions()), None)


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Small files then take the route of large ones."""
    monkeypatch.setattr(text, "BLOCK", 12)
    monkeypatch.setattr(text, "_FEWEST_BLOCK_LINES", 2)


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("name", VARIANTS)
def test_variant_gives_the_clean_numbers(request, name, in_blocks):
    if in_blocks:
        request.getfixturevalue("tiny_blocks")
    assert read(VARIANTS[name]).X.tolist() == NUMBERS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "gb18030", "cp932"])
def test_output_keeps_the_encoding(run, encoding):
    content = "名,年,金\r\n表,1,1\r\n中,1,2\r\n"
    expected = "名,年,金,cluster\r\n表,1,1,0\r\n中,1,2,0\r\n"
    assert run("fit", "-k", 1, stdin=content.encode(encoding)).out == expected.encode(encoding)


def test_byte_order_marks(run):
    content, expected = "\ufeffx\n1.5\n", "\ufeffx,cluster\n1.5,0\n"
    flags = ["fit", "-k", 1, "--columns", "x"]
    assert run(*flags, stdin=content.encode("utf-16-be")).out.decode("utf-16") == expected[1:]
    for encoding in ("utf-8", "utf-16-be", "gb18030"):
        outcome = run(*flags, "--encoding", encoding, stdin=content.encode(encoding))
        assert outcome.out == expected.encode(encoding)


def test_names_in_a_legacy_encoding_need_the_flag(run):
    content = "größe,b\n1,7\n3,5\n".encode("cp1252")
    run("fit", "-k", 1, "--columns", "größe", stdin=content).refused("--encoding")
    outcome = run("fit", "-k", 1, "--columns", "größe", "--encoding", "cp1252", stdin=content)
    assert outcome.out == "größe,b,cluster\n1,7,0\n3,5,0\n".encode("cp1252")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('T\n\nid,n,x\n007074,43,"1.50"\n,,\n7075,,2\n7076,1,3\n7077,2\nTotal,46,6.5',
         'T\n\nid,n,x,cluster\n007074,43,"1.50",0\n,,,\n7075,,2,\n7076,1,3,0\n7077,2,,\n'
         "Total,46,6.5,\n"),
        ("x y\n1  NA\n 2   3\n4 5\n", "x y cluster\n1  NA NA\n 2   3 0\n4 5 0\n"),
        ("x;y\r\n1,5;2;\r\n3;4;\n", "x;y;;cluster\r\n1,5;2;;0\r\n3;4;;0\n"),
        ("x\n1,5\n2,5\n", "x;cluster\n1,5;0\n2,5;0\n"),
        ("1,5\n2,7\n", "1,5,0\n2,7,0\n"),
        ("# a\n1,5\n2,7\n", "# a\n1,5,0\n2,7,0\n"),
        ("x,y\n1,5\n4\n2,7\n", "x,y,cluster\n1,5,0\n4,,\n2,7,0\n"),
        ("x\n1.5\n4\n", "x,cluster\n1.5,0\n4,0\n"),
        ("x,cluster\n1,5\n2,7\n", "x,cluster,cluster_2\n1,5,0\n2,7,0\n"),
    ],
)  # fmt: skip
def test_output_is_the_input_with_labels(run, content, expected):
    assert run("fit", "-k", 1, stdin=content).out.decode() == expected


@pytest.mark.parametrize(
    ("content", "phrases", "flags"),
    [
        (CLEAN.replace("12.5", "twelve"), ["line 5", "'x'", "'twelve'"], ["--na", "twelve"]),
        (CLEAN.replace("1.5", "?"), ["line 2", "'?'"], ["--exclude", "x"]),
        (CLEAN.replace("1.5,2000", "?,?"), ["line 2", "'?'"], ["--na", "?"]),
        (CLEAN.replace("12.5", "1_2"), ["'1_2'"], ["--skip", "5"]),
        (CLEAN.replace("12.5", "12 kg"), ["unit"], ["--skip", "4-5"]),
        (CLEAN.replace("12.5", "1e999"), ["line 5", "finite"], ["--skip", "5"]),
        (CLEAN.replace("cy", "c,y"), ["line 4", "4 cells"], ["--skip", "4"]),
        (CLEAN + "Total,1,1\n", ["line 8", "totals"], ["--no-totals"]),
        (CLEAN.replace("1.5,2000", "tbd,tbd"), ["line 2", "'tbd'"], ["--na", "tbd"]),
        ("x,y\n1,5,2,5\n3,5,4,5\n", ["line 2", "4 cells"], ["--skip", "1"]),
        (CLEAN + CLEAN, ["line 8", "'x'"], ["--skip", "8"]),
        ("a;b\n1,234;5\n2,345;6\n", ["line 2", "--decimal"], ["--decimal", ","]),
        ("a;b\n1.234;5\n950;6\n", ["line 2", "--decimal"], ["--decimal", "."]),
        ("a\tb\n1.234\t5\n950\t6\n", ["line 2", "--decimal"], ["--decimal", ","]),
        ("0,1,2\n5,3,9\n7,7,1\n", ["--header 1", "--no-header"], ["--no-header"]),
        ("0,1\n0.5,0.3\n0.7,0.1\n", ["--header 1", "--no-header"], ["--no-header"]),
        ("who,9120.5,8874.1,8641.3\n" + "a,1.5,2,1\n" * 6, ["--header 1"], ["--header", "1"]),
        ("who,11,25,48\n" + "a,11.5,52.1,1.5\n" * 6, ["--header 1"], ["--header", "1"]),
        ("a,b\n<0.1,<0.1\n0.3,0.5\n0.7,0.2\n", ["line 2", "'<0.1'"], ["--na", "<0.1"]),
        ("a,b\nn.d.,bdl\n0.3,0.5\n0.7,0.2\n", ["line 2", "'n.d.'"], ["--skip", "2"]),
        ("<0.1,<0.1\n0.3,0.5\n0.7,0.2\n", ["line 1", "'<0.1'"], ["--na", "<0.1"]),
        (CLEAN + "World,35.75,3537\n", ["line 8", "'World'"], ["--no-totals"]),
        (CLEAN + "Max,12.5,2000\n", ["line 8", "'Max'"], ["--no-totals"]),
        (CLEAN + "c,y,1,2\n", ["line 8", "4 cells"], ["--skip", "8"]),
        ("x y z\n1 2 3\n7 8 1\n4 6\n", ["line 4", "2 cells"], ["--skip", "4"]),
        ("x y z\n1 2 3\n4 6\n7 8 1\n", ["line 3", "2 cells"], ["--skip", "3"]),
        ("x:y\n1:2\n3:5\n", ["no numeric column", "--sep"], ["--sep", ":"]),
        ("id\n1\n2\n3\n", ["no numeric column", "an id"], ["--columns", "id"]),
    ],
)
def test_message_names_the_cause_and_a_flag_settles_it(run, content, phrases, flags):
    run("fit", "-k", 1, stdin=content).refused(*phrases)
    assert run("fit", "-k", 1, *flags, stdin=content).code == 0


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"", "empty"),
        (b"x,y\n", "no data rows"),
        (b"x,y\n1,\n,2\n", "every row has a missing value"),
        (CLEAN.replace("cy", '"cy'), "line 4: a quote"),
        (CLEAN.replace("cy", '"cy').replace("ed", '"ed"'), "line 4: a quote"),
        (b"\x1f\x8b\x08\0", "compressed"),
        (b"\xd0\xcf\x11\xe0\0", ".xls"),
        ("1," * 100_001, "the limit is 100,000"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_unusable_input(run, content, phrase):
    run("fit", "-k", 1, stdin=content).refused(phrase)


@pytest.mark.parametrize(
    "rows",
    [
        [[0, 0], [1, 1], [2, 2], [3, 3]],
        [[2**i, 2**i] for i in range(40)],
        [[0, 1], [5, 3], [9, 9]],
        [[0, 0, 0], *([i + 0.5, 2.25, 1.5] for i in range(9))],
        [[1, 2, 3], [4, 5, 6], [9, 9, 1]],
    ],
)
def test_data_is_not_mistaken_for_a_header_or_totals(rows):
    assert read("".join(",".join(map(str, row)) + "\n" for row in rows)).X.tolist() == rows


A, B, C = "".join(ROWS[:2]), "".join(ROWS[2:5]), ROWS[5]
FIRST, SECOND = "".join(ROWS[:3]), "".join(ROWS[3:])
REPORTS = {
    "one": A + "Subtotal,-1.75,2004\n" + B + C,
    "each group": A + "A Total,-1.75,2004\n" + B + "B Total,29.5,1524\n" + C + "C Total,8,9\n",
    "nested": A + "Total A,,2004\n" + B + "Total B,,1524\nTotal AB,,3528\n" + C + "Total,,3537\n",
    "above": "Total,,3537\nA 小计,,2004\n" + A + "B 小计,,1533\n" + B + C,
    "rounded, with means": A + "Summe,-0.88,2000\n" + B + C + "Summe,9.4,1530\nAll,35.75,3537\n",
    "no caption": FIRST + ",8.25,2015\n" + SECOND + ",27.5,1522\n,35.75,3537\n",
    "pivot": "East,8.25,2015\n" + FIRST + "West,27.5,1522\n" + SECOND + "Grand Total,35.75,3537\n",
    "means": FIRST + ",2.75,671.6666667\n" + SECOND + ",9.166666667,507.3333333\n",
    "footnote": FIRST + "Total,8.25,2015\n" + SECOND + "\nTotal of the first three\n",
}


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("name", REPORTS)
def test_subtotals_are_not_data(request, name, in_blocks):
    if in_blocks:
        request.getfixturevalue("tiny_blocks")
    data = read(HEADER + REPORTS[name])
    assert data.X.tolist() == NUMBERS
    assert any("taken for subtotals" in note for note in data.table.notes)


def test_subtotals_stay_in_the_output_and_keep_lines_right(run):
    content = HEADER + REPORTS["one"]
    assert b"4,0\nSubtotal,-1.75,2004,\ncy,10,11,0\n" in run("fit", "-k", 1, stdin=content).out
    assert b"2004,0" in run("fit", "-k", 1, "--no-totals", stdin=content).out
    run("fit", "-k", 1, stdin=content.replace("12.5", "oops")).refused("line 6", "'oops'")


def test_a_subtotal_that_does_not_add_up_is_named(run):
    content = HEADER + REPORTS["each group"].replace("29.5,1524", "20,1000")
    run("fit", "-k", 1, stdin=content).refused("line 8", "'B Total'", "--skip 8")


def test_sums_of_groups_under_ordinary_names_are_asked_about(run):
    content = HEADER + "East,8.25,2015\n" + FIRST + "West,27.5,1522\n" + SECOND
    run("fit", "-k", 1, stdin=content).refused("line 2", "'East'", "--skip 2,6", "--no-totals")
    for flags, labelled in (["--skip", "2,6"], 6), (["--no-totals"], 8):
        assert run("fit", "-k", 1, *flags, stdin=content).out.count(b",0\n") == labelled


def test_a_caption_alone_is_data():
    data = read(VARIANTS["totals"].replace("cy", "Total Wine"))
    assert data.X.tolist() == NUMBERS
    assert "line 4 taken for data" in data.table.notes[1]
    assert data.table.notes[0] == "line 8 taken for totals or statistics"


@pytest.mark.parametrize(
    "content",
    [
        "party,seats\nA,50\nB,20\nC,12\nD,8\nE,5\nF,3\nG,2\n",
        "name,age,height\nAnn,30,160\nBob,25,175\nCy,41,181\nDi,35,166\nMax,41,182\n",
        "state,a,b\nNY,30,160\nOH,25,175\nPA,41,181\nSD,35,166\n",
        "brand,a,b\nBP,30,160\nTotal,25,175\nEsso,41,181\nBP,33,150\nAgip,20,155\nTotal,35,166\n",
    ],
)
def test_a_row_with_an_ordinary_name_is_data(content):
    assert len(read(content).X) == content.count("\n") - 1


@pytest.mark.parametrize("caption", ["Total", "Insgesamt", "North total", ""])
@pytest.mark.parametrize("n_groups", [1, 3])
def test_totals_beside_rates(caption, n_groups):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(50, 900, 12), rng.uniform(5, 40, (12, 4)).round(1)]

    def total(rows):
        return [caption, rows[:, 0].sum(), *np.average(rows[:, 1:], 0, rows[:, 0]).round(1)]

    lines = [["place", *"abcde"]]
    for group in np.split(X, n_groups):
        lines += [*(["town", *row] for row in group), total(group)]
    if n_groups > 1:
        lines.append(total(X))
    assert read("".join(";".join(map(str, line)) + "\n" for line in lines)).X.tolist() == X.tolist()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("first", "late", "values"),
    [
        ("950", ["12.001"], None),
        ("950", ["12.000"], None),
        ("950", ["12.001", "1.234.567"], [12001, 1234567]),
        ("950", ["12.001", "1,5"], [12001, 1.5]),
        ("950", ["12.001", "1.5"], [12.001, 1.5]),
        ("", ["$5", "$1,234.50"], [5, 1234.5]),
    ],
)
def test_a_spelling_is_judged_by_all_rows(first, late, values, order):
    rows = [f"{cell};{i % 7}\n" for i, cell in enumerate([first] * 3000 + late)]
    content = "a;b\n" + "".join(rows[::order])
    if values is None:
        with pytest.raises(ValueError, match="--decimal"):
            read(content)
    else:
        assert read(content).X[::order, 0][3000:].tolist() == values


def test_lines_around_the_table_stay_as_they_are(run):
    content = "NAME : a\nSTART\n1.5 2 3\n# a 1\n4 7 6\nTook 3 s in all\nEOF\n"
    outcome = run("fit", "-k", 1, stdin=content)
    assert outcome.out.decode() == content.replace("2 3\n", "2 3 0\n").replace("6\n", "6 0\n")
    for note in ("titles or units: 1, 2", "line 4 taken for comments", "footnotes: 6, 7"):
        assert note in outcome.err


def test_a_first_row_that_gives_the_size():
    assert read("12 2\n" + "1.5 2\n" * 12).X.tolist() == [[1.5, 2]] * 12


def test_few_different_values_are_not_mistaken_for_subtotals():
    rng = np.random.default_rng(0)
    fibonacci = [1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377]
    shapes = [(rng.integers(8, 80), 1 + i % 3) for i in range(200)]
    tables = [rng.integers(0, rng.choice([2, 4, 9]), shape) * 1.25 for shape in shapes]
    for rows in [np.array([fibonacci]).T, *tables]:
        content = "".join(",".join(map(str, row)) + "\n" for row in ["xyz"[: rows.shape[1]], *rows])
        assert not any("subtotal" in note for note in read(content).table.notes)


def test_dressed_numbers_read_in_bulk_as_one_by_one():
    rng = random.Random(0)
    pieces = [*"0123456789" * 3, *",,..  -()$%e'\xa0", " kg", " m2", "NA"]
    for _ in range(60):
        spelling = Spelling(rng.choice(".,"), rng.choice(["", "", "$", "%", "kg", "m2"]), "", True)
        cells = ["".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(300)]
        reader = ColumnReader(spelling, (), ())
        reader.add(Cells.of(cells))
        column, expected = reader.finish(len(cells)), list(map(spelling.read, cells))
        np.testing.assert_array_equal(column.values, np.array(expected, float))
        assert column.words.tolist() == [value is None for value in expected]


def test_a_stray_word_far_down_is_named(run):
    rows = [f"{i % 7}.5,{i % 11}\n" for i in range(60_000)]
    rows[55_000] = "1.5,oops\n"
    run("fit", "-k", 2, stdin="a,b\n" + "".join(rows)).refused("line 55002", "'b'", "'oops'")


def test_long_text_columns_are_left_out(run):
    content = "who,v\n" + "".join(f"user{i},{i % 5}\n" for i in range(40_000))
    outcome = run("fit", "-k", 1, "--json", "s.json", stdin=content)
    assert outcome.out.count(b",0\n") == 40_000
    assert json.loads(Path("s.json").read_text())["columns"] == ["v"]


def test_random_tables_round_trip(tiny_blocks):
    rng = random.Random(1)
    words = ["a", "b c", "x,y", "p;q", 'say "hi"', "two\nlines", "cr\r\nlf", "%s", "é", "", "\0"]
    for _ in range(150):
        numbers = [[rng.randrange(-999, 999) / 4 for _ in "xy"] for _ in range(rng.randint(3, 25))]
        for row in numbers[2:]:
            if rng.random() < 0.1:
                row[0] = None
        rows = [["x", "t", "y"]] + [[x, "w" + rng.choice(words), y] for x, y in numbers]
        style = {
            "delimiter": rng.choice(",;\t|"),
            "lineterminator": rng.choice(["\n", "\r\n"]),
            "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
        content = io.StringIO(newline="")
        csv.writer(content, **style).writerows(rows)
        data = read(content.getvalue())
        np.testing.assert_array_equal(data.X, np.array(numbers, float))

        output = io.BytesIO()
        write_table(output, Output(data.table, {"cluster": np.ma.arange(len(numbers))}), None)
        before, after = (
            list(csv.reader(io.StringIO(written, newline=""), **style))
            for written in (content.getvalue(), output.getvalue().decode())
        )
        assert [row[:-1] for row in after] == before
        assert [row[-1] for row in after] == ["cluster", *map(str, range(len(numbers)))]


def damaged_tables(seed, n):
    rng = random.Random(seed)
    pieces = [*',;\t|"\n\r .-e0\0#%\xa0\x0c\x1a', "\r\n", "NA", "inf", "1e308", "Total", ""]
    for _ in range(n):
        content = rng.choice(list(VARIANTS.values()))
        for _ in range(rng.randint(1, 5)):
            at = rng.randrange(len(content) + 1)
            content = (
                content[:at] + rng.choice(pieces) + content[at + rng.choice([0, 0, 1, 9, 60]) :]
            )
        yield content


def outcome_of(content):
    try:
        data = read(content)
    except ValueError as error:
        return str(error)
    output = io.BytesIO()
    write_table(output, Output(data.table, {"cluster": np.ma.arange(data.table.n_rows)}), None)
    return data.X.tobytes(), output.getvalue().rstrip(b"\r\n")


def test_both_tokenisers_agree_on_damaged_tables(request, monkeypatch):
    contents = list(damaged_tables(0, 600))
    with monkeypatch.context() as patch:
        patch.setattr(Dialect, "split", lambda *_: None)
        by_csv_module = list(map(outcome_of, contents))
    assert sum(isinstance(outcome, tuple) for outcome in by_csv_module) > 150
    request.getfixturevalue("tiny_blocks")
    for content, expected in zip(contents, by_csv_module, strict=True):
        assert outcome_of(content) == expected, content
