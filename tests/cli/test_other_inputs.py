"""JSON Lines and gzip are read, and other formats are refused by name."""

import bz2
import gzip
import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest

from bisectkm.cli.tables import base

TEXT = b"x,y\n1.5,2\n3.5,8\n"
RECORDS = [
    {"id": 7, "who": "al", "x": 1.5, "size": {"y": 2}},
    {"size": {"y": 8}, "x": 3.5, "who": "b}", "id": 9},
    {"id": 3, "x": None},
]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def summary(run, content, *flags):
    outcome = run("fit", "-k", 1, "--json", *flags, stdin=content)
    assert outcome.code == 0, outcome.err
    found = json.loads(outcome.err)
    return found["columns"], found["clusters"][0]["center"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_objects_are_matched_by_key(run, encoding):
    assert summary(run, lines(RECORDS).encode(encoding)) == (["x", "size.y"], [2.5, 5])


def test_arrays_and_vectors(run):
    assert summary(run, "[1.5, 2]\r\n\r\n[3.5, 8]")[1] == [2.5, 5]
    content = lines({"n": n, "v": [n, 2, 0.5]} for n in (1, 4))
    assert summary(run, content) == (["v[0]", "v[1]", "v[2]"], [2.5, 2, 0.5])
    uneven = content + '{"n": 1, "v": [1]}'
    run("fit", "-k", 1, "--columns", "v", stdin=uneven).refused("line 3", "3 numbers")


def test_vectors_are_the_data_as_in_parquet(run):
    records = [{"a": "x", "b": "y", "c": "z", "n": n, "v": [n, 0.5]} for n in (1, 4, 7)]
    assert summary(run, lines(records))[0] == ["v[0]", "v[1]"]
    run("fit", "-k", 1, stdin=lines([*records, {"n": 2, "v": [1]}])).refused("line 4", "2 numbers")
    two = lines({"u": [n, 1], "v": [n, 0.5]} for n in (1, 4))
    run("fit", "-k", 1, stdin=two).refused("'u' and 'v'", "--columns")
    tags = lines({"x": n, "y": 0.5, "tags": [7] * n} for n in (1, 2, 3))
    assert summary(run, tags)[0] == ["x", "y"]


def test_json_lines_keep_their_form(run):
    Path("a.jsonl").write_text(lines(RECORDS))
    assert run("fit", "a.jsonl", "-k", 1, "-o", "b.jsonl").code == 0
    labelled = ({**r, "cluster": label} for r, label in zip(RECORDS, [0, 0, None], strict=True))
    assert Path("b.jsonl").read_text() == lines(labelled)
    assert run("fit", "a.jsonl", "-k", 1).out.startswith(b"id,who,x,size.y,cluster\n7,al,1.5,2,0\n")


def test_kept_keys_stay_json(run):
    records = [{"id": 'a"\n', "tags": ["x"], "v": [1.5, 2.0]}, {"id": None, "v": [1.5, 4.0]}]
    Path("a.jsonl").write_text(lines(records))
    flags = "--columns", "v", "--keep", "id,tags,v", "--distance"
    assert run("fit", "a.jsonl", "-k", 1, *flags, "-o", "b.jsonl").code == 0
    found = list(map(json.loads, Path("b.jsonl").read_text().splitlines()))
    assert found == [{"tags": None, **record, "cluster": 0, "distance": 1} for record in records]


def test_a_key_has_one_type_in_parquet(run, monkeypatch):
    pq = pytest.importorskip("pyarrow.parquet")
    monkeypatch.setattr(base, "_CELLS_AT_ONCE", 1)
    records = [{"x": 1, "code": "43", "v": [0.5]}, {"x": 2.5, "code": "7", "v": [1.5]}]
    assert run("fit", "-k", 1, "--columns", "x", "-o", "a.pq", stdin=lines(records)).code == 0
    assert pq.read_table("a.pq").to_pylist() == [{**record, "cluster": 0} for record in records]


def test_a_broken_line_is_named(run):
    run("fit", "-k", 1, stdin=lines(RECORDS) + '{"x": 1}, {"x": 2}').refused("line 4", "JSON")
    run("fit", "-k", 1, stdin=lines(RECORDS) + '{"x": 1\n"y": 2}, {}').refused("line 4", "JSON")
    run("fit", "-k", 1, stdin=lines(RECORDS) + '{"x": 1').refused("line 4", "JSON")


def test_gzip(run):
    assert summary(run, gzip.compress(lines(RECORDS).encode()))[1] == [2.5, 5]
    Path("a.csv.gz").write_bytes(gzip.compress(TEXT))
    assert run("fit", "a.csv.gz", "-k", 1, "-o", "a.csv.gz").code == 0
    assert gzip.decompress(Path("a.csv.gz").read_bytes()) == b"x,y,cluster\n1.5,2,0\n3.5,8,0\n"
    run("fit", "-k", 1, stdin=gzip.compress(TEXT)[:-9]).refused("damaged")


def test_a_misfit_in_one_of_several_files_is_named(run):
    Path("a.csv").write_bytes(TEXT + b"1,2,3\n4,5\n")
    Path("b.csv").write_bytes(TEXT)
    run("fit", "b.csv", "a.csv", "-k", 1).refused("a.csv: line 4 has 3 cells")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (json.dumps(RECORDS), "JSON"),
        (json.dumps(RECORDS, indent=2), "JSON"),
        (json.dumps({"x": [1, 2], "y": [3, 4]}), "JSON"),
        ("[[1, 2],\n[3, 4]]\n", "JSON"),
        ("[1, 2, 3]\n", "JSON"),
        ("# A comment\n" + lines(RECORDS), "JSON"),
        ("1 1:0.5 7:2\n-1 2:0.25\n", "LIBSVM"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 0.5\n", "Matrix Market"),
        ("<?xml version='1.0'?>\n<a>1 2</a>", "XML"),
        (bz2.compress(TEXT), "compressed"),
        (lzma.compress(TEXT), "compressed"),
        (pickle.dumps([1, 2]), "pickle"),
        (np.arange(1, 99, dtype="<i4").tobytes(), "binary"),
        (np.random.default_rng(0).random(99).astype("f4").tobytes(), "binary"),
        (np.arange(99.0).tobytes(), "binary"),
    ],
    ids=lambda value: repr(value)[:12],
)
def test_other_formats_are_refused_by_name(run, content, name):
    run("fit", "-k", 1, stdin=content).refused(name)


@pytest.mark.parametrize("top", ["[Data]\nx,y", "[mm],[kg]", "[1] a title\nx,y"])
def test_brackets_alone_are_not_json(run, top):
    assert summary(run, top + "\n1.5,2\n3.5,8\n")[1] == [2.5, 5]


def test_arff_names_its_columns(run):
    top = "@RELATION r\n@ATTRIBUTE id real\n@attribute 'a b' real\n@attribute k {p,q,r}\n@data\n"
    content = top + "7,1.5,p\n3,3.5,q\n"
    assert summary(run, content) == (["a b"], [2.5])
    assert run("fit", "-k", 1, stdin=content).out.endswith(b"@data\n7,1.5,p,0\n3,3.5,q,0\n")


def test_a_count_above_decimals_is_no_row(run):
    assert summary(run, "12 3\n" + "1.5 2\n" * 12)[1] == [1.5, 2]
