"""One assignment of rows to their nearest centres."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base import machine
from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, dense
from bisectkm._base.types import Floats, Labels
from bisectkm._rows.data import Data
from bisectkm._rows.dense_passes import distance_table, label_nearest
from bisectkm._rows.dense_search import WIDEST_BOX, BoundedSearch, BoxedSearch, DenseSearch
from bisectkm._rows.row_major import copy_by_rows
from bisectkm._rows.sparse_search import IndexedCenters

_CENTERS_FOR_BOXES = 256  # With fewer, one pass does not repay sorting the rows.
_CENTERS_FOR_GAPS = 1024  # With fewer, it does not repay a guess and the gaps between centres.
_GUESS_STEP = 32
_MOST_NEAR = 0.15  # Whole groups hold about four times this share, and are searched in floats.


def team_for(data: Data, k: int, threads: int | None, passes: int = 1) -> Team:
    return machine.team(threads, (data.work + 2 * data.n) * (1 + k // 16) * passes)


def exact_search(data: Data, team: Team) -> DenseSearch:
    """The search that suits the shape of dense rows, for many passes."""
    if _fits_boxes(data):
        return BoxedSearch(data.matrix, team)
    return BoundedSearch(data.matrix, team, _most_groups(data))


def _fits_boxes(data: Data) -> bool:
    return bool(data.d <= WIDEST_BOX and data.n < 2**31)


def _is_tight(values: NDArray[Any]) -> bool:
    """Whether the form of some wide rows says that memory is scarce."""
    owner: Any = values
    while isinstance(owner, np.ndarray):
        owner = owner.base
    compact = values.itemsize < 4 or isinstance(owner, mmap.mmap)
    return compact and values.shape[1] * values.itemsize >= 64


def _most_groups(data: Data) -> int:
    """The lower bounds that a row may keep."""
    return 4 if _is_tight(dense(data.values)) else min(64, max(16, data.d // 2))


def store_by_rows(data: Data, team: Team) -> None:
    """Copy wide rows whose values lie apart: a fit reads single rows many times over."""
    values = data.values
    if isinstance(values, SparseRows) or data.d < 16 or values.strides[1] == values.itemsize:
        return
    if not _is_tight(values):
        copy = np.empty(values.shape, values.dtype)
        copy_by_rows(data.matrix, team, copy.view(np.uint8))
        data.values, data.matrix = copy, data.view(copy)


def nearest(
    data: Data, centers: Vectors, threads: int | Team | None, guess: Labels | None = None
) -> Labels:
    """The nearest centre of each row, the first among equals; 0 for a row without a direction.

    A good guess may save time.
    """
    if not isinstance(threads, Team):
        with team_for(data, centers.shape[0], threads) as team:
            return nearest(data, centers, team, guess)
    try:
        if data.n == 0:
            return np.zeros(0, np.int32)
        if isinstance(data.values, SparseRows):
            return IndexedCenters(centers, data.size).nearest(data, threads)
        array = np.ascontiguousarray(dense(centers), np.float64)
        return _dense_nearest(data, array, threads, guess)
    except FloatingPointError:
        data.refuse()


def _dense_nearest(data: Data, centers: Floats, team: Team, guess: Labels | None) -> Labels:
    k = len(centers)
    if _fits_boxes(data) and min(k, data.n // 8) >= _CENTERS_FOR_BOXES:
        search = exact_search(data, team)
    elif k >= _CENTERS_FOR_GAPS and data.n >= 8 * k and _gaps_rule_out(data, centers, team):
        search = BoundedSearch(data.matrix, team, 64, one_pass=True)
        if guess is None:  # It only has to be in the right group.
            guess = _GUESS_STEP * nearest(data, centers[::_GUESS_STEP], team)
    else:
        labels = np.zeros(data.n, np.int32)
        if not label_nearest(data.matrix, team, centers, labels):
            raise FloatingPointError
        return labels
    search.start(centers, guess)
    search.assign()
    return search.labels()


def _gaps_rule_out(data: Data, centers: Floats, team: Team) -> bool:
    """Whether, for a few rows, most centres are over twice as far from its centre as the row is.

    By the triangle inequality, those need no look. That is so in data of few real dimensions.
    """
    rows = Data(data.rows(np.arange(1, 96, 2, dtype=np.int64) * data.n // 96))
    distances, gaps = np.zeros((2, rows.n, len(centers)))
    distance_table(rows.matrix, team, centers, distances)
    distance_table(Data(centers[distances.argmin(axis=1)]).matrix, team, centers, gaps)
    return bool((gaps / 2 <= distances.min(axis=1, keepdims=True)).mean() < _MOST_NEAR)
