"""`bisectkm fit` under limits."""

import json
from pathlib import Path

STOPS = "x,parcels\n1,4\n2,4\n3,4\n4,4\n9,3\n"


def test_the_summary_has_the_least_possible_zones_and_each_fill(run):
    options = "fit", "--columns", "x", "--weight", "parcels", "--max-size", 8
    assert "least possible: 3 clusters of at most 8 each" in run(*options, stdin=STOPS).err
    found = json.loads(run(*options, "-o", "out.csv", "--json", stdin=STOPS).out)
    assert found["fewest_clusters"] == 3
    assert [entry["fill"] for entry in found["clusters"]] == [1, 1, 3 / 8]


def test_fixed_depots_with_a_capacity(run):
    Path("depots.csv").write_text("x\n0\n1000\n10\n")
    options = "--columns", "x", "--weight", "parcels", "--init", "depots.csv", "--max-iter", 0
    outcome = run("fit", *options, "--max-size", 12, stdin=STOPS)
    assert [line[-1] for line in outcome.out.decode().split()[1:]] == list("00022")


def test_a_limit_that_cannot_be_met_is_named_by_its_flag(run):
    outcome = run("fit", "--columns", "x", "-k", 3, "--min-size", 2, stdin=STOPS)
    outcome.refused("--n-clusters=3 is too large for --min-size=2")


def test_route_nearest_ignores_the_territories_of_k_means(run):
    Path("depots.csv").write_text("x\n0\n10\n")
    options = "--init", "depots.csv", "--max-iter", 0, "--max-size", 2, "--save", "m.npz"
    assert run("fit", *options, stdin="x\n0\n1\n3\n9\n").code == 0
    for route, expected in [((), "3.5,1"), (("--route", "nearest"), "3.5,0")]:
        outcome = run("predict", "m.npz", *route, stdin="x\n3.5\n")
        assert outcome.out.decode().split()[1:] == [expected]
