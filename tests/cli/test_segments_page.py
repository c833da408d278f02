"""The three commands of docs/segments.md lead from a table to a report."""

import re
import shlex
from pathlib import Path

import pandas as pd

PAGE = Path(__file__).parents[2] / "docs" / "segments.md"


def test_the_three_commands(run):
    page = PAGE.read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    commands = re.findall(r"^bisectkm (.*)", page, re.M)
    outcomes = [run(*shlex.split(command)) for command in commands]
    assert [outcome.code for outcome in outcomes] == [0, 0, 0]
    assert "warning" not in "".join(outcome.err for outcome in outcomes)
    assert "<h1>3 clusters in wines.csv</h1>" in Path("wines.html").read_text("utf-8")
    # The new wines are all of one cultivar.
    assert pd.read_csv("new_labelled.csv").cluster.value_counts().tolist() == [8]
