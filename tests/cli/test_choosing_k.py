"""`-k auto` and `-k 2-12`."""

import json
from pathlib import Path

import numpy as np
import pytest


def table(X):
    return "age,income\n" + "".join(f"{a:.3f},{b:.3f}\n" for a, b in X)


RNG = np.random.default_rng(0)
GROUPS = table(RNG.normal(np.repeat([(20, 3e4), (60, 3e4), (40, 9e4)], 30, axis=0), (2, 3000)))
NOISE = table(RNG.uniform(size=(300, 2)))


@pytest.mark.parametrize("method", ["bisect", "kmeans"])
@pytest.mark.parametrize(("k", "tried"), [("auto", range(2, 21)), ("1-5", range(1, 6))])
def test_the_choice_is_made_on_the_prepared_columns(run, method, k, tried):
    options = "fit", "--scale", "--method", method
    outcome = run(*options, "-k", k, "--json", "s.json", stdin=GROUPS)
    assert outcome.out == run(*options, "-k", 3, stdin=GROUPS).out
    summary = json.loads(Path("s.json").read_text(), parse_constant=pytest.fail)
    choice = summary["choice"]
    assert (summary["n_clusters"], choice["k"], choice["clustered"]) == (3, 3, True)
    assert [each["k"] for each in choice["scores"]] == list(tried)
    assert "k = 3 has the highest" in outcome.err
    assert outcome.err.count("runner-up") == 2


@pytest.mark.parametrize("quiet", [[], ["-q"]])
def test_noise_is_reported_once(run, quiet):
    outcome = run("fit", "-k", "2-6", *quiet, stdin=NOISE)
    assert (outcome.code, outcome.err.count("no more clustered than noise")) == (0, 1)


def test_the_elbow_shows_the_choice(run):
    options = "--scale", "--method", "kmeans", "--elbow", "e.svg"
    assert run("fit", "-k", "2-5", *options, stdin=GROUPS).code == 0
    assert "Recommended: k = 3" in Path("e.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["-k", "5-2"], "2-12"),
        (["-k", "0-4"], "2-12"),
        (["-k", "many"], "'auto'"),
        (["-k", "90-99"], "90 rows"),
        (["-k", "auto", "--max-size", 50], "--max-size"),
    ],
)
def test_refusals(run, options, phrase):
    run("fit", *options, stdin=GROUPS).refused(phrase)


def test_the_choice_leaves_room_for_the_least_size(run):
    outcome = run("fit", "-k", "auto", "--scale", "--min-size", 40, "--json", stdin=GROUPS)
    sizes = [cluster["size"] for cluster in json.loads(outcome.err)["clusters"]]
    assert len(sizes) == 2 and min(sizes) >= 40
