"""Options that cannot work are refused by name, and likely mistakes get a note."""

import subprocess
import sys
from pathlib import Path

import pytest

SITES = "name,lat,lng,load\nal,50.5,8,3\nbo,40.5,9,1\ncy,41,9.5,2\n"


@pytest.fixture
def model(run):
    pytest.importorskip("pyarrow")
    Path("sites.csv").write_text(SITES)
    flags = "--latlon", "lat,lng", "--weight", "load", "--save", "m.npz"
    assert run("fit", "sites.csv", "-k", 2, *flags, "-o", "sites.parquet").code == 0


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("sites.csv -k 2 --sheet one", "--sheet is for workbooks"),
        ("sites.parquet -k 2 --sep ;", "--sep is for text"),
        ("sites.csv -k 2 --weight name", "'name' is no column of numbers"),
        ("sites.csv --init m.npz --exclude lat", "drop --exclude"),
        ("sites.csv --init m.npz --n-init 3", "drop --n-init"),
        ("sites.csv -k 2 --effort quick --no-refine", "rules out --effort"),
    ],
)
def test_refusals(run, model, arguments, phrase):
    run("fit", *arguments.split()).refused(phrase)


def test_a_refit_that_forgets_the_weights(run, model):
    assert "fitted with weights" in run("fit", "sites.csv", "--init", "m.npz").err
    assert "warning" not in run("fit", "sites.csv", "--init", "m.npz", "--weight", "load").err


def test_positions_taken_for_plain_numbers(run):
    assert "--latlon" in run("fit", "-k", 2, "--columns", "lng,lat", stdin=SITES).err
    assert "--latlon" not in run("fit", "-k", 2, stdin=SITES).err


def test_the_ending_tsv_gives_tabs(run):
    assert run("fit", "-k", 1, "-o", "a.tsv", stdin='who;x\n"a;b";1,5\nc;2\n').code == 0
    assert Path("a.tsv").read_text() == "who\tx\tcluster\na;b\t1,5\t0\nc\t2\t0\n"


def test_undecoded_text_is_shown(run):
    content = SITES.replace("bo", "Köln").encode("latin-1")
    flags = "--latlon", "lat,lng", "-o", "a.geojson"
    run("fit", "-k", 1, *flags, stdin=content).refused("K\\xf6ln", "--encoding")


def test_the_program_reads_parquet_without_importing_pandas(run, model, tmp_path, request):
    script = (
        "import sys, bisectkm.cli as c; print(c.main(), 'pandas' in sys.modules); import pandas"
    )
    files = tmp_path / "sites.parquet", "-o", tmp_path / "b.parquet"
    command = [sys.executable, "-c", script, "fit", "-k", "1", *files]
    said = subprocess.check_output(command, cwd=request.config.invocation_params.dir)
    assert said.split() == [b"0", b"False"]
