import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Run an example in an empty folder. Gives its variables and its lines of output."""
    monkeypatch.chdir(tmp_path)

    def run(name, *args):
        monkeypatch.setattr(sys, "argv", [name, *args])
        return runpy.run_path(str(EXAMPLES / f"{name}.py")), capsys.readouterr().out.splitlines()

    return run


def test_every_example_has_a_test():
    assert all(f"test_{path.stem}" in globals() for path in EXAMPLES.glob("*.py"))


def test_zones(example):
    _, lines = example("zones")
    *_, stops, parcels, km = np.loadtxt(lines[1:-2]).T
    assert stops.sum() == 2000
    assert parcels.max() <= 2000
    assert km.max() <= 40
    assert set(lines[-1].split()[-7:]) == {"285", "286"}


def test_topics(example):
    variables, lines = example("topics")
    assert len(lines) == 19
    assert lines[0].startswith(f"{variables['X'].shape[0]}: ")
    assert any("socket" in line and "logger" not in line for line in lines)


def test_topics_of_a_file(example):
    groups = [f"{word}1 {word}2 {word}3\n" * 2 for word in "abcdefghij"]
    Path("documents.txt").write_text("".join(groups) + "\n", encoding="utf-8")
    _, lines = example("topics", "documents.txt")
    leaves = [line.split()[1:4] for line in lines if line.split()[0] == "2:"]
    assert sorted(map(sorted, leaves)) == [group.split()[:3] for group in groups]


def test_vector_index(example):
    _, lines = example("vector_index")
    assert lines[0].startswith("256 cells of")
    few, some, many = (int(re.search(r"(\d+)%", line)[1]) for line in lines[1:])
    assert few < some < many
    assert many >= 85


def test_deduplicate(example):
    _, lines = example("deduplicate")
    assert lines[0].startswith("1,000 of 6,000 rows")
    expected = {"id": list(range(5000, 6000)), "repeats": list(range(1000))}
    assert pq.read_table("duplicates.parquet").to_pydict() == expected


def test_deduplicate_a_folder(example):
    Path("shards").mkdir()
    shards = {"a": [[1.0, 0.0], [0.0, 1.0]], "b": [[0.01, 3.0], [-1.0, 0.0]]}
    for name, vectors in shards.items():
        shard = pa.table({"id": [f"{name}1", f"{name}2"], "embedding": vectors})
        pq.write_table(shard, f"shards/{name}.parquet")
    example("deduplicate", "shards")
    assert pq.read_table("duplicates.parquet").to_pylist() == [{"id": "b1", "repeats": "a2"}]


def test_palettes(example):
    variables, lines = example("palettes")
    photo = np.asarray(variables["photo"], float)
    for count, line in zip((16, 64, 256), lines, strict=True):
        with Image.open(f"palette-{count}.png") as image:
            assert len(image.getcolors()) == count
            error = np.sqrt(np.mean((np.asarray(image.convert("RGB")) - photo) ** 2))
        assert error == pytest.approx(float(line.split()[4]), abs=0.1)
