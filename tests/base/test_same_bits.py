"""Results have the same bits at every CPU level and thread count."""

from pathlib import Path

import pytest
from digests import digests
from processes import python, script

import bisectkm
from bisectkm._base.native import cpu_levels

TESTS = Path(__file__).parents[1]
OTHER_LEVELS = [level for level in cpu_levels() if level != bisectkm.cpu_level()]


@pytest.fixture(scope="module")
def expected():
    return digests(1)


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_change_no_bit(expected, threads):
    assert digests(threads) == expected


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("level", OTHER_LEVELS)
def test_levels_change_no_bit(expected, level, threads):
    printed = python(TESTS / "digests.py", threads, BISECTKM_CPU=level).stdout
    assert printed.splitlines() == expected


@pytest.mark.parametrize("level", OTHER_LEVELS)
def test_reference_cases_at_every_level(level):
    cases = f"{TESTS}/cli/test_sizes_command.py::test_reference_cases"
    recorded = f"{TESTS}/bisect/test_reference.py::test_recorded_output"
    python("-m", "pytest", cases, recorded, BISECTKM_CPU=level)


@pytest.mark.parametrize("level", cpu_levels())
def test_the_variable_chooses_the_kernels(level):
    code = """
        import sys, bisectkm
        bisectkm.kmeans([[0], [1], [5]], 2)
        print(*sorted(m for m in sys.modules if m.endswith(("_baseline", "_avx2", "_avx512"))))
    """
    loaded = script(code, BISECTKM_CPU=level).stdout
    assert {name.rpartition("_")[2] for name in loaded.split()} == {level}
