"""The distance from every row to every centre."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.metrics import user_distances
from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, dense
from bisectkm._base.types import Floats
from bisectkm._rows.data import Data
from bisectkm._rows.dense_passes import distance_table
from bisectkm._rows.distances import distances_to
from bisectkm._rows.nearest import team_for
from bisectkm._rows.sparse_search import sparse_distances

_BLOCK = 1 << 18  # Values in a block of rows, and in its block of distances.
# |x|² - 2 x·c + |c|² has an error near 1e-16 (|x|² + |c|²). A result above this share of that sum
# keeps ten digits; any other is computed again by subtracting.
_TRUSTED = 1e-5


def all_distances(data: Data, centers: Vectors, dtype: type, threads: int | None) -> NDArray[Any]:
    """An array of (rows, centres), in the units of the metric."""
    k = centers.shape[0]
    with team_for(data, k, threads, passes=4) as team, np.errstate(over="ignore", invalid="ignore"):
        try:
            if isinstance(data.values, SparseRows):
                table = sparse_distances(data, centers, team)
            else:
                table = np.empty((data.n, k), float if data.metric == "haversine" else dtype)
                # A matrix product is faster only if both columns and centres are many.
                fill = _by_product if data.d * (k - 16) > 96 * k else _by_subtracting
                fill(data, np.ascontiguousarray(dense(centers)), team, table)
        except FloatingPointError:
            data.refuse()
    return user_distances(data.metric, table).astype(dtype, copy=False)


def _by_subtracting(data: Data, centers: Floats, team: Team, table: NDArray[Any]) -> None:
    if not distance_table(data.matrix, team, centers, table):
        raise FloatingPointError


def _by_product(data: Data, centers: Floats, team: Team, table: NDArray[Any]) -> None:
    values, origin = dense(data.values), centers.mean(axis=0)  # That keeps the lengths small.
    shifted = centers - origin
    lengths, factors = (shifted**2).sum(axis=1), -2 * shifted.T
    step = max(64, _BLOCK // max(centers.shape))
    for start in range(0, data.n, step):
        block = slice(start, start + step)
        rows = values[block] if data.scale is None else values[block] * data.scale[block, None]
        offsets = rows - origin
        squares = offsets @ factors
        sums = np.add.outer(np.einsum("ij,ij->i", offsets, offsets), lengths)
        squares += sums
        sums *= _TRUSTED
        places, labels = np.divmod(np.flatnonzero(squares < sums), len(centers))
        for first in range(0, len(places), step):
            row, label = places[first : first + step], labels[first : first + step]
            squares[row, label] = distances_to(Data(rows[row]), centers, label.astype(np.int32), 1)
        if not squares.max() < np.inf:
            raise FloatingPointError
        np.sqrt(squares, out=table[block], casting="same_kind")
