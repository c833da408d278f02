"""The compiled loops over cells agree with Python's own `float`, `repr`, `csv` and `in`."""

import csv
import random
import re

import numpy as np
import pytest

from bisectkm.cli.tables import cell_bytes
from bisectkm.cli.tables.cells import DECIMAL, EMPTY, WHOLE, WORD, Cells, joined
from bisectkm.cli.tables.spelling import Spelling


def random_texts(alphabet, n, longest, seed=0):
    rng = random.Random(seed)
    return ["".join(rng.choices(alphabet, k=rng.randint(0, longest))) for _ in range(n)]


def assert_read_as_float_does(texts):
    values, kinds = Cells.of(texts).numbers(".")
    for text, value, kind in zip(texts, values.tolist(), kinds.tolist(), strict=True):
        try:
            expected = float(text)
        except ValueError:
            assert np.isnan(value) and kind == (WORD if text else EMPTY), text
            continue
        assert value.hex() == expected.hex(), text
        if kind in (WHOLE, DECIMAL):
            assert type(Spelling().typed(text)) is (int if kind == WHOLE else float), text


def test_any_text_is_read_as_float_reads_it():
    assert_read_as_float_does(random_texts("0123456789" * 3 + "000...--+eE ", 20_000, 24))
    assert_read_as_float_does(random_texts("001.-+e ", 5_000, 6))


def test_long_numbers_and_those_halfway_between_two_doubles():
    rng = np.random.default_rng(0)
    values = rng.normal(size=4000) * 10.0 ** rng.integers(-9, 22, 4000)
    texts = [style % value for style in ("%r", "%.18e", "%.20f") for value in values.tolist()]
    texts += [f"{2**53 + n}{end}" for n in range(8) for end in ("", ".0", ".01", ".000")]
    texts += [f"{2**52 + n}.5" for n in range(8)]
    texts += ["9" * 19, "9" * 20, "0" * 30 + "1", "1e1000", "1e-1000", "1e" + "0" * 30, "-0"]
    assert_read_as_float_does(texts)


def test_only_the_given_mark_counts():
    cells = Cells.of(["1,5", "1.5", "2", "0," + "3" * 30])
    np.testing.assert_array_equal(cells.numbers(",")[0], [1.5, np.nan, 2, 1 / 3])
    np.testing.assert_array_equal(cells.numbers("")[0], [np.nan, np.nan, 2, np.nan])


def test_numbers_are_written_as_repr_writes_them():
    rng = np.random.default_rng(0)
    floats = rng.normal(size=10_000) * 10.0 ** rng.integers(-6, 17, 10_000)
    edges = np.r_[10.0 ** np.arange(-6, 18), 2.0 ** np.arange(-20, 60), 0, np.inf, np.nan]
    near = [edges, -edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)]
    integers = np.array([0, 7, -10, -(2**63), 2**63 - 1])
    others = integers.astype(np.uint64), integers.astype(bool), floats.astype(np.float32)
    for values in (floats, floats.round(2), floats.round(), *near, integers, *others):
        assert Cells.spelled(values).tolist() == list(map(repr, values.tolist()))
    assert Cells.spelled(np.ma.masked_equal([1.5, 2], 2), ",", "NA").tolist() == ["1,5", "NA"]


@pytest.mark.parametrize("separator", [",", " "])
def test_lines_are_split_as_python_splits_them_or_not_at_all(separator):
    n_split = 0
    for text in random_texts('ab,,""  \t\r\n\0é', 20_000, 9):
        if found := cell_bytes.split(f"{text}\n".encode(), 2, ord(separator), True):
            n_split += 1
            lines = [line.removesuffix("\r") for line in text.split("\n")]
            words = (re.findall("[^ \t]+", line) for line in lines)
            rows = list(csv.reader(lines) if separator == "," else words)
            assert {len(row) for row in rows} == {2}
            assert Cells.packed(*found).tolist() == [cell for row in rows for cell in row]
    assert n_split > 1000


def test_searching_changing_and_joining():
    texts = random_texts("abAB,é\udc80", 2000, 5)
    cells, words = Cells.of(texts), ["ab", ",", "éba"]
    firsts, places = cells.distinct()
    assert cells[firsts].tolist() == list(dict.fromkeys(texts))
    assert cells[firsts][places].tolist() == texts
    found = cells.containing(words)
    assert found.tolist() == [any(word in text.lower() for word in words) for text in texts]
    lines = joined(["<", cells.changed(found, str.upper), Cells.where(found, "é")])
    pairs = zip(texts, found, strict=True)
    assert lines.tolist() == [f"<{text.upper()}é" if hit else f"<{text}" for text, hit in pairs]
