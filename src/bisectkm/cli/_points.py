"""The input of `bisectkm sizes`: N, M, then M pairs `x y`, all separated by white space."""

from __future__ import annotations

import contextlib
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import count, quote
from bisectkm.cli.tables.cells import Cells, to_bytes

LARGEST = 2**53
_IS_SPACE = bytes(code < 128 and chr(code).isspace() for code in range(256))


class Problem(NamedTuple):
    n_clusters: int
    points: NDArray[Any]  # (M, 2): int64 if every coordinate is whole, else float64
    has_surplus: bool  # Whether anything follows the last point


def parse_problem(text: str, max_clusters: int) -> Problem:
    """Read a problem, or raise a ValueError that names the cause and the place."""
    tokens = _tokens(text)
    if not tokens:
        raise ValueError("the input is empty: expected N, M, then M pairs 'x y'")
    n_clusters = _read_count(tokens[:1], "N, the number of clusters", 1, max_clusters)
    if len(tokens) == 1:
        raise ValueError(f"{_line(tokens)}: the input ends before M, the number of points")
    n_points = _read_count(tokens[1:2], "M, the number of points", 0, LARGEST)

    coordinates = tokens[2 : 2 + 2 * n_points]
    values = coordinates.numbers(".")[0]
    doubtful = np.flatnonzero(~((values > -LARGEST) & (values < LARGEST)))
    for index, token in zip(doubtful.tolist(), coordinates[doubtful].tolist(), strict=True):
        try:
            values[index] = _read_number(token)
        except ValueError as fault:
            place = f"{_line(coordinates[index:])}, {_coordinate(index)}"
            raise ValueError(f"{place}: {quote(token)} {fault}") from None
    if len(values) < 2 * n_points:
        raise ValueError(
            f"{_line(tokens[1:])} promises {count(n_points, 'point')}, "
            f"but the input ends before the {_coordinate(len(values))}"
        )
    points = values.astype(np.int64) if (values == np.rint(values)).all() else values
    return Problem(n_clusters, points.reshape(-1, 2), len(tokens) > 2 + len(values))


def _tokens(text: str) -> Cells:
    data = to_bytes(text if text.isascii() else re.sub(r"[^\S \r\n]", " ", text))
    is_space = np.frombuffer(b"\1" + data.translate(_IS_SPACE) + b"\1", np.bool_)
    edges = np.flatnonzero(is_space[1:] != is_space[:-1])
    return Cells(data, edges[::2], edges[1::2])


def _read_number(token: str) -> float:
    token = token.replace("\N{MINUS SIGN}", "-")
    try:
        value = float(token)
    except ValueError:
        fault = "is not a number"
        if "," in token or ";" in token:
            fault += " (separate numbers with spaces, and write decimals with a point)"
        raise ValueError(fault) from None
    if not any(map(str.isdigit, token)):
        raise ValueError("is not a finite number")
    if abs(value) > LARGEST or (abs(value) == LARGEST and _was_rounded_down(token)):
        raise ValueError(f"is beyond the limit of 2^53 = {LARGEST} in magnitude")
    return value


def _was_rounded_down(token: str) -> bool:
    from decimal import Decimal

    return Decimal(token).copy_abs() > LARGEST


def _read_count(token: Cells, name: str, lowest: int, highest: int) -> int:
    [text] = token.tolist()
    with contextlib.suppress(ValueError):
        value = _read_number(text)
        if value.is_integer() and lowest <= value <= highest:
            return int(value)
    raise ValueError(
        f"{_line(token)}: {name}, must be a whole number "
        f"from {lowest} to {'2^53' if highest == LARGEST else highest}, not {quote(text)}"
    )


def _coordinate(index: int) -> str:
    return f"{'xy'[index % 2]} of point {index // 2 + 1}"


def _line(tokens: Cells) -> str:
    """Where the first of these tokens is."""
    feeds, returns, both = (
        tokens.data.count(end, 0, tokens.starts[0]) for end in (b"\n", b"\r", b"\r\n")
    )
    return f"line {1 + feeds + returns - both}"
