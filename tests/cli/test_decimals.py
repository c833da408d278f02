"""Decimals read as integers have the bits that `float` gives."""

import random

import numpy as np

from bisectkm.cli.tables.decimals import read_decimals


def test_cells_are_read_as_float_reads_them_or_not_at_all():
    rng = random.Random(0)
    n_read = 0
    for _ in range(3000):
        sizes = rng.choices(range(17), [1, *[5] * 15, 1], k=rng.choice([4, 4, 4, 3]))
        cells = ["".join(rng.choices("0123456789" * 3 + "..-", k=size)) for size in sizes]
        end = rng.choice(["\n", "\r\n"])
        found = read_decimals(";".join(cells[:2]) + end + ";".join(cells[2:]) + end, ";", 2)
        if found is not None:
            n_read += 1
            assert found.tobytes() == np.array(list(map(float, cells))).reshape(2, 2).tobytes()
    assert n_read > 300


def test_signs():
    found = read_decimals("-0.0,-.5\n7.,-12\n", ",", 2)
    assert found.tobytes() == np.array([-0.0, -0.5, 7, -12]).tobytes()


def test_long_numbers():
    rng = random.Random(0)
    cells = [
        f"{rng.uniform(-1, 1) * 10 ** rng.randint(0, 5):.{rng.randint(13, 15)}f}"
        for _ in range(30_000)
    ]
    cells += ["9007199254740993", "9007199254740993.01", "9" * 23, "0." + "123456789" * 2 + "12"]
    found = read_decimals("\n".join(cells) + "\n", ",", 1)
    if np.finfo(np.longdouble).nmant == 63:
        assert found.ravel().tolist() == list(map(float, cells))
    else:
        assert found is None
