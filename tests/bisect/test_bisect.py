"""What `bisect` computes, on dense Euclidean data."""

import numpy as np
import pandas as pd
import pytest
from makers import blobs
from oracles import assert_consistent, bisect_labels, extremes

from bisectkm import ClusteringWarning, bisect

WIDTHS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 33, 100]
INITS = ["principal", "extremes", "k-means++", "random"]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("d", WIDTHS)
def test_follows_lloyd_exactly(d, weighted):
    X = blobs(30_000 // d + 501, d, seed=d, spread=4)
    weights = np.random.default_rng(d).uniform(0.1, 3, len(X)) if weighted else None
    tree = bisect(X, 7, weights=weights, init="extremes", tol=0)
    assert (tree.labels == bisect_labels(X, 7, weights)).all()
    assert_consistent(tree, X, weights)


@pytest.mark.parametrize("select", ["sse", "gain", "size"])
@pytest.mark.parametrize("seed", range(8))
def test_rounds_give_the_one_at_a_time_order(select, seed):
    X = blobs(300, 3, seed=seed) ** 3
    tree = bisect(X, 40, select=select, init="extremes", tol=0)
    assert (tree.labels == bisect_labels(X, 40, select=select)).all()


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("d", [1, 2, 7, 8, 40])
def test_results_are_consistent(init, d):
    rng = np.random.default_rng(d)
    for X in (blobs(5000, d), rng.standard_cauchy((3000, d)), rng.integers(30, size=(2000, d))):
        weights = rng.exponential(size=len(X)) ** 4
        assert_consistent(bisect(X, 25, init=init, seed=1), X)
        assert_consistent(bisect(X, 25, init=init, seed=1, weights=weights, n_init=2), X, weights)
        assert_consistent(bisect(X, 25, init=init, seed=1, max_iter=1), X)


@pytest.mark.parametrize("d", [3, 11, 40])
def test_type_order_and_stride_change_nothing(d):
    X = np.random.default_rng(d).integers(200, size=(3000, d))
    expected = bisect(X.astype(float), 20)
    spaced = np.zeros((6000, 3 * d), np.float32)
    spaced[::-2, ::3] = X
    types = ["f4", "f2", "u1", "i2", "i4", "u8", ">f8", "g", "O"]
    for form in [X, X.tolist(), np.asfortranarray(X), spaced[::-2, ::3], *map(X.astype, types)]:
        tree = bisect(form, 20)
        assert (tree.labels == expected.labels).all()
        assert tree.centers.tobytes() == expected.centers.tobytes()
        assert (expected.predict(form) == expected.labels).all()


@pytest.mark.parametrize("d", [1, 8])
def test_every_float16_is_read_right(d):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    X = np.repeat(values[np.isfinite(values)][:, None], d, axis=1)
    assert bisect(X, 9).centers.tobytes() == bisect(X.astype(float), 9).centers.tobytes()


@pytest.mark.parametrize("init", INITS)
def test_every_distinct_row_can_have_its_own_cluster(init):
    rng = np.random.default_rng(3)
    for _ in range(60):
        X = rng.integers(3, size=(rng.integers(1, 60), rng.integers(1, 10))) * 0.1
        distinct = len(np.unique(X, axis=0))
        with pytest.warns(ClusteringWarning, match=f"only {distinct} distinct") as caught:
            tree = bisect(X, distinct + 2, init=init, seed=rng)
        assert (len(caught), tree.n_clusters, tree.sse) == (1, distinct, 0)
        assert (tree.centers[tree.labels] == X).all()


def test_rows_one_rounding_apart_are_separated():
    X = 1e16 + np.array([[0.0], [2], [4], [6], [2]])
    tree = bisect(X, 4)
    assert sorted(tree.sizes) == [1, 1, 1, 2]
    assert (tree.predict(X) == tree.labels).all()


def test_a_few_far_rows_are_found_in_a_large_node():
    X = np.random.default_rng(0).standard_normal((200_000, 3)) * [5, 1, 1]
    X[[5, 77_777, 150_001], 2] += 1e4
    assert sorted(bisect(X, 2).sizes) == [3, 199_997]


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_seeds(init):
    X = np.random.default_rng(0).random((500, 4))

    def labels(seed):
        return bisect(X, 9, init=init, seed=seed).labels.tolist()

    assert labels(1) == labels(1) == labels(np.random.default_rng(1)) != labels(2)
    assert labels(None) != labels(None)


def test_more_trials_keep_the_best():
    X = np.random.default_rng(0).random((200, 6))
    gains = []
    for seed in range(10):
        one, many = (bisect(X, 2, init="random", seed=seed, n_init=n).sse for n in (1, 8))
        gains.append(one - many)
    assert min(gains) >= 0 < max(gains)


def test_a_callable_start_gets_each_node():
    X, seen = blobs(400, 3), []

    def start(rows, k, rng):
        seen.append((len(rows), k, type(rng)))
        return extremes(rows)

    assert (bisect(X, 5, init=start, tol=0).labels == bisect_labels(X, 5)).all()
    assert seen[0] == (400, 2, np.random.Generator)
    assert_consistent(bisect(X, 5, init=lambda rows, k, rng: np.full((2, 3), 1e6)), X)


def test_a_callable_start_gets_the_numbers_of_a_table():
    def start(rows, count, rng):
        assert (rows.dtype, rows.shape) == (np.float64, (4, 2))
        return rows[:2]

    X = np.array([[0.0, 0], [9, 9], [1, 0], [9, 8]])
    for table in pd.DataFrame(X).astype({0: "Int64"}), pd.DataFrame({"vector": list(X)}):
        assert bisect(table, 2, init=start).labels.tolist() == [0, 1, 0, 1]


def test_progress_goes_to_standard_error(capsys):
    bisect(blobs(100, 2), 6, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "5/5" in err


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("d", "dtype"), [(2, "f8"), (2, "f2"), (20, "f4"), (20, "f2")])
def test_values_that_are_not_finite_are_named(d, dtype, value):
    good = blobs(100, d).astype(dtype)
    for row in (0, 99):
        X = good.copy()
        X[row, 1] = value
        weights = np.arange(100) != row
        for call in (
            lambda X: bisect(X, 3),
            lambda X: bisect(X, 3, metric="cosine"),
            lambda X, weights=weights: bisect(X, 3, weights=weights),
            bisect(good, 3).predict,
            bisect(good, 1).predict,
        ):
            with pytest.raises(ValueError, match=f"row {row}, column 1"):
                call(X)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"X": np.arange(5.0)}, ValueError, "2-dimensional"),
        ({"X": np.zeros((0, 2))}, ValueError, "no rows"),
        ({"X": np.zeros((3, 0))}, ValueError, "no columns"),
        ({"X": [[1, 2], [3]]}, ValueError, "equal length"),
        ({"X": [["a", "b"]]}, TypeError, "real numbers"),
        ({"X": [[1j, 2]]}, TypeError, "real numbers"),
        ({"X": np.ma.masked_equal([[1, 2], [3, 4]], 3)}, ValueError, "masked value in row 1"),
        ({"X": [[1e200], [0]]}, ValueError, "too large"),
        ({"X": [[1e-200], [0]]}, ValueError, "too small"),
        ({"n_clusters": 0}, ValueError, "n_clusters"),
        ({"n_clusters": 2.0}, TypeError, "n_clusters"),
        ({"n_clusters": None}, ValueError, "n_clusters"),
        ({"weights": [1, 2]}, ValueError, "weights"),
        ({"weights": [1, -1, 1]}, ValueError, "row 1"),
        ({"weights": [1, 1, np.nan]}, ValueError, "row 2"),
        ({"weights": [0, 0, 0]}, ValueError, "all zero"),
        ({"metric": "manhattan"}, ValueError, "metric"),
        ({"select": "largest"}, ValueError, "select"),
        ({"init": "best"}, ValueError, "init"),
        ({"init": lambda rows, k, rng: rows[:1]}, ValueError, "init must give"),
        ({"init": lambda rows, k, rng: rows[:2] * np.nan}, ValueError, "init has NaN"),
        ({"n_init": 0}, ValueError, "n_init"),
        ({"max_iter": 0}, ValueError, "max_iter"),
        ({"tol": -1}, ValueError, "tol"),
        ({"seed": "x"}, TypeError, "seed"),
        ({"threads": 0}, ValueError, "threads"),
        ({"balanced": "yes"}, TypeError, "balanced"),
        ({"max_radius": np.nan}, ValueError, "max_radius"),
        ({"on_step": 3}, TypeError, "on_step"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    with pytest.raises(error, match=message):
        bisect(**{"X": np.eye(3), "n_clusters": 2, **change})
