import csv
import io
import json
import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest

import bisectkm
from bisectkm._results import model_file
from bisectkm.cli import _console, fit

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.uniform(18, 80, 90), RNG.uniform(1e4, 9e4, 90)]).round(2)
LOADS = RNG.integers(1, 9, 90)
SITES = "site,lat,lng,load\na,-17,179.5,3\nb,-17,-179.5,1\nc,48,2,2\nd,48.5,2,2\n"


@pytest.fixture
def people(run):
    rows = (f"{i + 1},{x},{y},{w}\n" for i, ((x, y), w) in enumerate(zip(X, LOADS, strict=True)))
    Path("people.csv").write_text("id,age,income,load\n" + "".join(rows))
    return ("people.csv", "--columns", "age,income")


def labels(outcome):
    assert outcome.code == 0, outcome.err
    rows = list(csv.reader(io.StringIO(outcome.out.decode())))
    return [int(row[-1]) if row[-1] else None for row in rows if row[-1] != "cluster"]


def summary(run, *args, **stdin):
    outcome = run(*args, "-o", "out.csv", "--json", **stdin)
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


@pytest.mark.parametrize(
    ("flags", "method", "options"),
    [
        ("-k 5", "bisect", {"n_clusters": 5}),
        ("-k 5 --weight load --select size", "bisect",
         {"n_clusters": 5, "weights": LOADS, "select": "size"}),
        ("-k 7 --init random --seed 3 --n-init 2 --max-iter 1 --tol 0 --threads 1", "bisect",
         {"n_clusters": 7, "init": "random", "seed": 3, "n_init": 2, "max_iter": 1, "tol": 0}),
        ("-k 4 --metric cosine", "bisect", {"n_clusters": 4, "metric": "cosine"}),
        ("--max-size 20 --balanced", "bisect", {"max_size": 20, "balanced": True}),
        ("--max-radius 5000", "bisect", {"max_radius": 5000}),
        ("-k 5 --no-refine", "bisect", {"n_clusters": 5, "refine": False}),
        ("-k 5 --min-size 10", "bisect", {"n_clusters": 5, "min_size": 10}),
        ("-k 6 --method kmeans", "kmeans", {"n_clusters": 6}),
        ("--max-size 30 --method kmeans", "kmeans", {"max_size": 30}),
    ],
)  # fmt: skip
def test_fit_gives_the_librarys_labels(run, people, flags, method, options):
    options = {"refine": True, **options} if method == "bisect" else options
    expected = getattr(bisectkm, method)(X, **options).labels.tolist()
    assert labels(run("fit", *people, *flags.split())) == expected


def test_summary_is_in_the_users_units(run, people):
    found = summary(run, "fit", "people.csv", "-k", 4, "--scale", "--weight", "load")
    expected = bisectkm.bisect((X - X.mean(0)) / X.std(0), 4, weights=LOADS, refine=True)
    assert found["columns"] == ["age", "income"]
    assert [entry["column"] for entry in found["left_out"]] == ["id"]
    assert found["sse"] == pytest.approx(expected.sse)
    assert len(found["clusters"]) == 4
    for entry in found["clusters"]:
        own = expected.labels == entry["cluster"]
        center = np.average(X[own], axis=0, weights=LOADS[own])
        assert (entry["size"], entry["load"]) == (own.sum(), LOADS[own].sum())
        assert entry["center"] == pytest.approx(center)
        steps = (X[own] - center) / X.std(0)  # The radius is in the units of --max-radius.
        assert entry["radius"] == pytest.approx(np.linalg.norm(steps, axis=1).max())


def test_summary_as_text(run):
    content = "id,name,x\n1,a,0\n2,b,4\n3,c,\n"
    assert run("fit", "-k", 1, stdin=content).err.splitlines() == [
        "3 rows, 1 cluster, SSE 8",
        "columns: x",
        "left out: id (an id or code, by its name)",
        "left out: name (text, such as 'a')",
        "1 row with missing values (x: 1): 1 without a label (see --missing nearest)",
        "cluster  size  share  radius  from  to  what sets it apart",
        "      0     2   100%    2.00     0   4  x 2.00",
    ]
    assert run("fit", "-k", 1, "-q", stdin=content).err == ""
    assert json.loads(run("fit", "-k", 1, "--json", stdin=content).err)["unlabelled"] == 1


def test_json_before_the_input_does_not_replace_it(run, people):
    before = Path("people.csv").read_bytes()
    assert len(labels(run("fit", "--json", "people.csv", "-k", 2))) == len(X)
    assert Path("people.csv").read_bytes() == before


def test_scale_leaves_a_constant_column_alone(run):
    content = "a,b\n" + "".join(f"0.1,{b}\n" for b in (0, 1, 50))
    first, second, third = labels(run("fit", "-k", 2, "--scale", "--save", "m", stdin=content))
    assert first == second != third
    assert labels(run("predict", "m", stdin="a,b\n0.2,49\n0.2,2\n")) == [third, first]


def test_zones_across_the_date_line(run):
    flags = ["--latlon", "lat,lng", "--weight", "load", "--max-radius", 400, "--max-size", 4]
    found = summary(run, "fit", *flags, stdin=SITES)["clusters"]
    fiji, paris = sorted(found, key=lambda entry: entry["center"][0])
    assert fiji["center"] == pytest.approx([-17, 179.75], abs=0.01)
    assert (fiji["load"], paris["load"]) == (4, 4)
    assert paris["radius"] == pytest.approx(27.8, abs=0.1)


def test_missing_nearest(run):
    content = "k,x,y\na,0,0\nb,1,0\nc,100,50\nd,101,50\ne,90,NA\nf,,3\ng,,\n"
    a, _, c, _, *rest = labels(run("fit", "-k", 2, stdin=content))
    assert rest == [None] * 3
    assert labels(run("fit", "-k", 2, "--missing", "nearest", stdin=content))[4:] == [c, a, None]


def test_missing_nearest_tells_close_centres_apart_far_from_the_others(run):
    rows = [(0, 0), *((10**12 + i, 0) for i in range(6))]
    content = "x,y\n" + "".join(f"{x},{y}\n" for x, y in [*rows, *((x, "") for x, _ in rows)])
    found = labels(run("fit", "-k", 7, "--missing", "nearest", stdin=content))
    assert found[7:] == found[:7]


def test_missing_nearest_on_the_globe_and_by_direction(run):
    flags = ["-k", 2, "--missing", "nearest"]
    found = labels(run("fit", *flags, "--latlon", "lat,lng", stdin=SITES + "e,,-170,1\nf,40,,1\n"))
    assert found[4:] == [found[0], found[2]]
    content = "x,y,z\n1,0,1\n2,0,2\n0,1,1\n0,3,3\n1,9,\n"
    found = labels(run("fit", *flags, "--metric", "cosine", stdin=content))
    assert found[4] == found[2] != found[0]


def test_too_few_distinct_rows_warn_in_one_line(run):
    outcome = run("fit", "-k", 3, "-q", stdin="x\n0\n5\n5\n5\n")
    assert sorted(set(labels(outcome))) == [0, 1]
    assert outcome.err.startswith("warning: ")
    assert outcome.err.count("\n") == 1


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("", "-k"),
        ("-k 0", "-k"),
        ("--max-size nan", "--max-size"),
        ("-k 2 --method kmeans --no-refine", "--no-refine needs"),
        ("-k 2 --min-size 1 --no-refine", "drop --no-refine"),
        ("-k 2 --max-iter 0", "--max-iter 0 keeps"),
        ("-k 2 --method kmeans --elbow e.png", "--elbow needs"),
        ("-k 2 --init bisect", "--init"),
        ("-k 2 --columns lat,lon", "no column 'lon'; there are 'site', 'lat'"),
        ("-k 2 --columns 2-9", "1 to 4"),
        ("-k 2 --columns lat,2", "twice"),
        ("-k 2 --columns site", "'a' is not a number"),
        ("-k 2 --latlon lng,lat", "line 2, column 'lng': '179.5' is not a latitude"),
        ("-k 2 --latlon lat", "two columns"),
        ("-k 2 --latlon lat,lng --scale", "--scale"),
        ("-k 2 --weight lat", "'-17' is a negative weight"),
        ("--weight load --max-size 2.5", "line 2"),
        ("-k 2 --encoding rot13", "--encoding"),
        ("-k 2 --plot a.csv", ".png"),
        ("-k 2 -o a --save a", "would replace"),
        ("-k 2 --save sites.csv", "would replace the input"),
        ("-k 2 -o nowhere/a.csv", "nowhere/a.csv"),
    ],
)
def test_bad_options(run, flags, phrase):
    Path("sites.csv").write_text(SITES)
    run("fit", "sites.csv", *flags.split()).refused(phrase)
    assert os.listdir() == ["sites.csv"]


def test_a_failed_run_leaves_every_file_as_it_was(run, people, monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(model_file, "save", disk_full)
    Path("out.csv").write_text("old")
    run("fit", *people, "-k", 2, "-o", "out.csv", "--json", "s.json", "--save", "m").refused(
        "space"
    )
    assert sorted(os.listdir()) == ["out.csv", "people.csv"]
    assert Path("out.csv").read_text() == "old"


def test_output_may_replace_a_text_input(run, people):
    expected = run("fit", *people, "-k", 2).out
    run("fit", *people, "-k", 2, "-o", "people.csv")
    assert Path("people.csv").read_bytes() == expected


def test_pictures(run, people):
    flags = ["--plot", "a.svg", "--elbow", "b.png", "--dendrogram", "c.PDF"]
    assert run("fit", *people, "-k", 3, "--scale", *flags).code == 0
    assert "<!-- income -->" in Path("a.svg").read_text()
    assert Path("b.png").read_bytes().startswith(b"\x89PNG")
    assert Path("c.PDF").read_bytes().startswith(b"%PDF")


def test_bars_show_only_on_a_terminal(run, people, monkeypatch):
    monkeypatch.setattr(_console, "_SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr(fit, "_LONG_WORK", 0)
    assert "\r" not in run("fit", *people, "-k", 2).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "\rreading" in run("fit", *people, "-k", 2).err


@pytest.mark.parametrize("command", [[], ["sizes"], ["fit"], ["predict"]])
def test_help_has_examples(run, command):
    assert b"examples:\n  " in run(*command, "--help").out


@pytest.mark.parametrize("method", ["bisect", "kmeans"])
def test_predict_finds_columns_by_name_and_reapplies_the_scaling(run, people, method):
    fitted = labels(run("fit", *people, "-k", 5, "--scale", "--method", method, "--save", "m"))
    rows = "".join(f"{y},note,{x}\n" for x, y in X[:7])
    Path("new.csv").write_text("Income ,t,AGE\n" + rows)
    assert labels(run("predict", "m", "-q", "new.csv")) == fitted[:7]
    renamed = "salary,t,years\n" + rows
    run("predict", "m", stdin=renamed).refused("no column 'age'")
    assert labels(run("predict", "m", "--columns", "years,salary", stdin=renamed)) == fitted[:7]
    run("predict", "m", stdin=rows).refused("--columns")
    assert labels(run("predict", "m", stdin=f"{X[0, 0]},{X[0, 1]}\n")) == fitted[:1]
    assert labels(run("predict", "m", stdin=f"age,income\n30,\n{X[0, 0]},{X[0, 1]}\n")) == [
        None,
        fitted[0],
    ]


def test_models_pass_between_library_and_command(run, people):
    tree = bisectkm.bisect(X, 9)
    tree.save("m")
    nearest = tree.predict(X, route="nearest").tolist()
    assert labels(run("predict", "m", *people, "--route", "nearest")) == nearest
    run("predict", "m", "people.csv").refused("takes 2 columns, not 3")
    run("predict", "m", *people, "-o", "m").refused("would replace the model")
    run("fit", *people, "-k", 9, "--no-refine", "--save", "m")
    assert bisectkm.load("m").predict(X).tolist() == tree.labels.tolist()


def test_damaged_model_is_refused_or_unharmed(run, people):
    expected = labels(run("fit", *people, "-k", 4, "--scale", "--save", "m"))
    run("predict", "people.csv", "m").refused("people.csv")
    good = Path("m").read_bytes()
    rng = random.Random(0)
    for _ in range(150):
        data = bytearray(good)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        Path("m").write_bytes(data[: rng.choice([None] * 4 + [rng.randrange(len(data))])])
        outcome = run("predict", "m", "people.csv")
        if outcome.code:
            outcome.refused()
        else:
            assert labels(outcome) == expected
