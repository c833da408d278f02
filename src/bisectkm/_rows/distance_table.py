"""The distance from every row to every centre."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, dense
from bisectkm._rows.data import Data
from bisectkm._rows.dense_passes import distance_table
from bisectkm._rows.sparse_search import IndexedCenters


def engine_distances(data: Data, centers: Vectors, team: Team, dtype: type = float) -> NDArray[Any]:
    """Of shape (rows, centres), in the engine's space. Sparse rows always give doubles."""
    if isinstance(data.values, SparseRows):
        try:
            return IndexedCenters(centers, data.size).distances(data, team)
        except FloatingPointError:
            data.refuse()
    table: NDArray[Any] = np.empty((data.n, centers.shape[0]), dtype)
    if not distance_table(data.matrix, team, np.ascontiguousarray(dense(centers)), table):
        data.refuse()
    return table
