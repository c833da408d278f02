"""The input of `bisectkm sizes`: N, M, then M pairs `x y`, all separated by white space."""

from __future__ import annotations

import contextlib
import itertools
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bisectkm.cli._console import count, quote
from bisectkm.cli._input import BLOCK

if TYPE_CHECKING:
    from numpy.typing import NDArray

LARGEST = 2**53
_TOKEN = re.compile(r"\S+")
_SPACE = re.compile(r"\s|\Z")


class Problem(NamedTuple):
    n_clusters: int
    points: NDArray[Any]  # (M, 2): int64 if every coordinate is whole, else float64
    has_surplus: bool  # Whether anything follows the last point


class _BadToken(Exception):
    """Says what is wrong with a token. The caller knows its place."""


def parse_problem(text: str, max_clusters: int) -> Problem:
    """Read a problem, or raise a ValueError that names the cause and the place."""
    header = list(itertools.islice(_TOKEN.finditer(text), 2))
    if not header:
        raise ValueError("the input is empty: expected N, M, then M pairs 'x y'")
    n_clusters = _read_count(header[0], "N, the number of clusters", 1, max_clusters)
    if len(header) == 1:
        raise ValueError(f"{_line(header[0])}: the input ends before M, the number of points")
    n_points = _read_count(header[1], "M, the number of points", 0, LARGEST)

    parts = [np.empty(0, np.int64)]
    found = 0
    has_surplus = False
    for start, end in _pieces(text, header[1].end()):
        wanted = 2 * n_points - found
        values = _read_plain(text[start:end])
        if values is None:
            tokens = list(_TOKEN.finditer(text, start, end))
            has_surplus = len(tokens) > wanted
            values = np.array([_read_coordinate(*p) for p in enumerate(tokens[:wanted], found)])
        parts.append(values[:wanted])
        found += len(parts[-1])
        if has_surplus := has_surplus or len(values) > wanted:
            break
    if found < 2 * n_points:
        raise ValueError(
            f"{_line(header[1])} promises {count(n_points, 'point')}, "
            f"but the input ends before the {_coordinate(found)}"
        )
    points = np.concatenate(parts).reshape(-1, 2)
    if points.dtype != np.int64 and (points == np.rint(points)).all():
        points = points.astype(np.int64)
    return Problem(n_clusters, points, has_surplus)


def _pieces(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Cut the text between tokens into ranges of about a block."""
    while start < len(text):
        space = _SPACE.search(text, start + BLOCK)
        end = space.start() if space else len(text)
        yield start, end
        start = end


def _read_plain(piece: str) -> NDArray[Any] | None:
    """Read ordinary numbers at C speed. Return None if any token needs a closer look."""
    if not piece.isascii() or piece.isspace():
        return None
    others = piece.encode().translate(None, b"0123456789+- \t\r\n")
    if others.translate(None, b".eE"):
        return None
    line = piece.replace("\n", " ").replace("\r", " ")
    # Older NumPy only warns of an integer that is too large.
    with contextlib.suppress(ValueError), warnings.catch_warnings(action="error"):
        values = np.loadtxt([line], np.float64 if others else np.int64, comments=None, ndmin=1)
        if values.min() > -LARGEST and values.max() < LARGEST:
            return values
    return None


def _read_number(token: str) -> float:
    token = token.replace("\N{MINUS SIGN}", "-")
    try:
        value = float(token)
    except ValueError:
        fault = "is not a number"
        if "," in token or ";" in token:
            fault += " (separate numbers with spaces, and write decimals with a point)"
        raise _BadToken(fault) from None
    if not any(map(str.isdigit, token)):
        raise _BadToken("is not a finite number")
    if abs(value) > LARGEST or (abs(value) == LARGEST and _was_rounded_down(token)):
        raise _BadToken(f"is beyond the limit of 2^53 = {LARGEST} in magnitude")
    return value


def _was_rounded_down(token: str) -> bool:
    from decimal import Decimal

    return Decimal(token).copy_abs() > LARGEST


def _read_coordinate(index: int, token: re.Match[str]) -> float:
    try:
        return _read_number(token[0])
    except _BadToken as fault:
        place = f"{_line(token)}, {_coordinate(index)}"
        raise ValueError(f"{place}: {quote(token[0])} {fault}") from None


def _read_count(token: re.Match[str], name: str, lowest: int, highest: int) -> int:
    with contextlib.suppress(_BadToken):
        value = _read_number(token[0])
        if value.is_integer() and lowest <= value <= highest:
            return int(value)
    raise ValueError(
        f"{_line(token)}: {name}, must be a whole number "
        f"from {lowest} to {'2^53' if highest == LARGEST else highest}, not {quote(token[0])}"
    )


def _coordinate(index: int) -> str:
    return f"{'xy'[index % 2]} of point {index // 2 + 1}"


def _line(token: re.Match[str]) -> str:
    feeds, returns, both = (
        token.string.count(end, 0, token.start()) for end in ("\n", "\r", "\r\n")
    )
    return f"line {1 + feeds + returns - both}"
