"""`split_sizes` against the reference program's outputs and against a plain oracle."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from oracles import reference_sizes

from bisectkm import split_sizes

CASES = [
    json.loads(line)
    for line in (Path(__file__).parents[1] / "data" / "cases.jsonl").read_text("utf-8").split("\n")
    if line
]
PLAIN = [case for case in CASES if case["expect"] == "exact" and "typed" not in case["name"]]


@pytest.mark.parametrize("case", PLAIN, ids=[case["name"] for case in PLAIN])
def test_recorded_output(case):
    words = case["input"].split()
    n, m = map(int, words[:2])
    points = [(int(words[i]), int(words[i + 1])) for i in range(2, 2 + 2 * m, 2)]
    expected = [list(map(int, line.split())) for line in case["output"].split("\n") if line]
    if "trap_pow" in case["name"]:  # Recorded with one C library's pow; the rule is the host's.
        expected = reference_sizes(points, n)
    assert split_sizes(points, n) == expected


def tie_heavy(rng, m):
    reach = rng.choice([1, 2, 3, 8, 30, 1000])
    shape = [(rng.randint(0, reach), rng.randint(0, reach)) for _ in range(m)]
    family = rng.randrange(5)
    if family == 0:
        return [(0, y) for _, y in shape]
    if family == 1:
        return [(x, 2 * x) for x, _ in shape]
    if family == 2:  # Mirrored copies of one shape tie in SSE.
        part = shape[: m // 3 + 1]
        far = 20 * reach
        return part + [(far - x, y) for x, y in part] + [(y, 2 * far + x) for x, y in part]
    if family == 3:
        side = int(m**0.5)
        return [(x, y) for x in range(side) for y in range(side + reach % 2)]
    return shape


MAPS = {
    "whole": lambda v: v,
    "wide": lambda v: v * 249_999_937 - 7,
    "far": lambda v: 2**53 - 50_000 + v,
    "huge": lambda v: v * 199_999_999_999 - 1,
    "tenths": lambda v: v / 10 + 0.05,
    "tiny": lambda v: (v + 0.5) * 3e-7,
    "far decimals": lambda v: 1e9 + v / 3 + 0.1,
}


@pytest.mark.parametrize("select", ["sse", "gain"])
@pytest.mark.parametrize("name", MAPS)
def test_small_ties(name, select):
    rng = random.Random(f"{name} {select}")
    for _ in range(150):
        points = [tuple(map(MAPS[name], point)) for point in tie_heavy(rng, rng.randint(1, 40))]
        n = rng.randint(1, 14)
        assert split_sizes(points, n, select=select) == reference_sizes(points, n, select), points


@pytest.mark.parametrize("name", MAPS)
def test_ties_with_skipping(name):
    rng = random.Random(name)
    for _ in range(4):
        points = [tuple(map(MAPS[name], point)) for point in tie_heavy(rng, 6000)]
        assert split_sizes(points, 6) == reference_sizes(points, 6)


@pytest.mark.parametrize("reach", [40, 10**6])
def test_ties_with_threads(reach):
    points = np.random.default_rng(reach).integers(reach, size=(40_000, 2))
    expected = reference_sizes(points.tolist(), 4)
    assert split_sizes(points, 4, threads=1) == split_sizes(points, 4, threads=3) == expected


def test_many_points_with_tied_clusters():
    shape = np.random.default_rng(0).integers(50, size=(4000, 2))
    points = np.concatenate([shape, [999, 0] - shape * [1, -1], shape[:, ::-1] + [0, 5000]])
    assert split_sizes(points, 7) == reference_sizes(points.tolist(), 7)


@pytest.mark.parametrize(("copies", "line"), [(1_000_000, [1_000_001, 0]), (999_999, [999_999, 1])])
def test_the_stop_rule_can_fire_before_the_labels_settle(copies, line):
    points = np.zeros((copies + 1, 2), np.int32)
    points[-1, 1] = 1
    assert split_sizes(points, 2) == [line]


def test_whole_numbers_in_floats_are_whole_numbers():
    points = [(249_999_904, 0), (499_999_808, 0), (0, 1), (0, 1)]
    assert split_sizes(np.array(points, float), 2) == reference_sizes(points, 2) == [[2, 2]]


@pytest.mark.parametrize(
    ("points", "n", "message"),
    [
        ([(0, 0), (2**53 + 1, 0)], 2, "row 1"),
        ([(0.5, 0), (2**53 + 1, 0)], 2, "row 1"),
        ([(0, 0), (1, 1), (0, -(2**70))], 2, "row 2"),
        ([(0, float("nan"))], 2, "row 0"),
        (np.array([(0, np.inf)], np.float16), 2, "row 0"),
        ([(1, 2, 3)], 2, "pairs"),
        ([(1, 2)], 0, "at least 1"),
        ([(1, 2)], 10**9, "at most 20000"),
    ],
)
def test_refusals(points, n, message):
    with pytest.raises(ValueError, match=message):
        split_sizes(points, n)
