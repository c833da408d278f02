"""The C face, through an example package that is built against the installed bisectkm."""

import importlib
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from processes import python, script

import bisectkm
from bisectkm import bisect_core

TESTS = Path(__file__).parents[1]
POINTS = np.array([[0.0, 0], [1, 0], [10, 0], [11, 0], [12, 0]])
CODES_MODULE = """
from bisectkm.bisect_core cimport *
from libc.stdint cimport int32_t

codes = [
    BKM_OK, BKM_BAD_ARGUMENT, BKM_OUT_OF_RANGE, BKM_NO_MEMORY, BKM_NO_SPLIT, BKM_BAD_CPU_LEVEL]
cdef double[2] x = [0, 1], out
cdef int32_t[2] labels
refusals = [
    split_f64(NULL, 2, 1, NULL, 1, 0, 1, labels, out, out),
    split_f64(x, 2, 1, NULL, 1, 0, 1, NULL, out, out),
    split_f64(x, 2, 1, NULL, 1, 0, 1, labels, NULL, out),
    split_f64(x, 2, 1, NULL, 1, 0, 1, labels, out, NULL),
    split_f64(x, -1, 1, NULL, 1, 0, 1, labels, out, out),
    split_f64(x, 2**62, 8, NULL, 1, 0, 1, labels, out, out),
    nearest_f64(NULL, 2, 1, x, 2, 1, labels),
    nearest_f64(x, 2, 1, NULL, 2, 1, labels),
    nearest_f64(x, 2, 1, x, 2, 1, NULL),
]
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedding")
    shutil.copytree(TESTS / "embedding_example", folder, dirs_exist_ok=True)
    manual = (TESTS.parent / "docs" / "cython-api.md").read_text("utf-8")
    (folder / "from_manual.pyx").write_text(re.search("```cython(.*?)```", manual, re.S)[1])
    (folder / "raw_calls.pyx").write_text(CODES_MODULE)
    python("setup.py", "build_ext", "--inplace", cwd=folder, CFLAGS="-O0")
    sys.path.append(str(folder))
    yield folder
    sys.path.remove(str(folder))


@pytest.fixture
def halves(built):
    return importlib.import_module("halves")


def test_signatures():
    split = "int64_t, int64_t, double const *, int64_t, double, int, int32_t *, double *, double *"
    nearest = "int64_t, int64_t, double const *, int64_t, int, int32_t *"
    exported = {name: repr(c).split('"')[1] for name, c in bisect_core.__pyx_capi__.items()}
    assert exported == {
        "split_f64": f"int (double const *, {split})",
        "split_f32": f"int (float const *, {split})",
        "nearest_f64": f"int (double const *, {nearest})",
        "nearest_f32": f"int (float const *, {nearest})",
    }


def test_codes_and_null_pointers(built):
    calls = importlib.import_module("raw_calls")
    assert calls.codes == [0, 1, 2, 3, 4, 5]
    assert calls.refusals == [1] * 9


def test_the_manuals_example(built):
    result = importlib.import_module("from_manual").example()
    assert result == ([0, 0, 1, 1, 1], [0.5, 0, 11, 0], [0.5, 2])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "d"), [(2, 1), (9, 3), (60_000, 2), (500, 8), (9_000, 37)])
def test_a_split_is_a_fixed_point_of_two_means(halves, n, d, dtype, weighted):
    rng = np.random.default_rng([n, d])
    X = (rng.normal(size=(n, d)) + 1000).astype(dtype)
    weights = rng.uniform(0.1, 5, n) if weighted else None
    labels, centers, sse = halves.split(X, weights, 10_000)
    w = np.ones(n) if weights is None else weights
    squares = ((X[:, None] - centers) ** 2).sum(2)
    np.testing.assert_array_equal(labels, squares.argmin(1))
    for side, rows in enumerate([labels == 0, labels == 1]):
        np.testing.assert_allclose(centers[side], np.average(X[rows], 0, w[rows]), 1e-12)
        assert sse[side] == pytest.approx(w[rows] @ squares[rows, side], 1e-9)
    np.testing.assert_equal(halves.split(X, weights, 10_000, threads=3), (labels, centers, sse))


@pytest.mark.parametrize(("max_iter", "tol"), [(1, 0), (300, 0), (300, 1e-3)])
def test_a_split_is_that_of_bisect(halves, max_iter, tol):
    X = np.random.default_rng(1).normal(size=(4000, 12))
    tree = bisectkm.bisect(X, 2, max_iter=max_iter, tol=tol)
    np.testing.assert_equal(halves.split(X, None, max_iter, tol)[:2], (tree.labels, tree.centers))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "d", "k"), [(0, 2, 1), (7, 1, 1), (20_000, 3, 40), (900, 21, 300)])
def test_nearest_takes_the_first_among_equals(halves, n, d, k, dtype):
    rng = np.random.default_rng([n, d])
    X, centers = rng.integers(4, size=(n, d)), rng.integers(4, size=(k, d))
    expected = ((X[:, None] - centers) ** 2).sum(2).argmin(1)
    for threads in (1, 3):
        labels = halves.nearest(X.astype(dtype), centers.astype(float), threads)
        np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (POINTS[:0], {}, "bad argument"),
        (np.empty((3, 0)), {}, "bad argument"),
        (POINTS, {"threads": 0}, "bad argument"),
        (POINTS, {"max_iter": 0}, "bad argument"),
        (POINTS, {"tol": np.nan}, "bad argument"),
        (POINTS, {"weights": np.arange(5.0)}, "bad argument"),
        (POINTS, {"weights": np.full(5, np.inf)}, "bad argument"),
        (POINTS, {"weights": np.full(5, 1e308)}, "out of range"),
        (np.array([[1.0], [np.nan]]), {}, "out of range"),
        (np.full((2, 2), np.inf, np.float32), {}, "out of range"),
        (POINTS * 1e200, {}, "out of range"),
        (POINTS * 1e-200, {}, "out of range"),
        (POINTS[:1], {}, "no split"),
        (np.full((50, 9), 0.1, np.float32), {}, "no split"),
    ],
)
def test_split_refuses(halves, rows, options, message):
    with pytest.raises(ValueError, match=message):
        halves.split(rows, **options)


@pytest.mark.parametrize(
    ("rows", "centers", "message"),
    [
        (POINTS, POINTS[:0], "bad argument"),
        (POINTS, np.array([[0, 0], [np.nan, 0]]), "out of range"),
        (np.array([[0, 0], [np.nan, 0]]), POINTS, "out of range"),
        (np.array([[0, 0], [np.inf, 0]]), POINTS[:1], "out of range"),
        (POINTS * 1e200, POINTS, "out of range"),
    ],
)
def test_nearest_refuses(halves, rows, centers, message):
    with pytest.raises(ValueError, match=message):
        halves.nearest(rows, centers)


def test_concurrent_calls(halves):
    X = np.random.default_rng(2).normal(size=(20_000, 5))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: halves.split(X, threads=2), range(8)))
    np.testing.assert_equal(results, [halves.split(X)] * 8)


def test_a_wrong_cpu_level_is_a_code(built):
    code = "import raw_calls; print(set(raw_calls.refusals))"
    assert script(code, BISECTKM_CPU="z80").stdout == "{5}\n"
