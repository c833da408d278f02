"""The distance from every row to every centre."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.metrics import user_distances
from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, dense
from bisectkm._rows.data import Data
from bisectkm._rows.dense_passes import distance_table
from bisectkm._rows.nearest import team_for
from bisectkm._rows.sparse_search import sparse_distances


def all_distances(data: Data, centers: Vectors, dtype: type, threads: int | None) -> NDArray[Any]:
    """An array of (rows, centres), in the units of the metric."""
    with team_for(data, centers.shape[0], threads, passes=4) as team:
        table = engine_distances(
            data, centers, team, float if data.metric == "haversine" else dtype
        )
    with np.errstate(over="ignore"):
        return user_distances(data.metric, table).astype(dtype, copy=False)


def engine_distances(data: Data, centers: Vectors, team: Team, dtype: type = float) -> NDArray[Any]:
    """The same in the engine's space. Sparse rows give doubles, whatever `dtype` is."""
    if isinstance(data.values, SparseRows):
        try:
            return sparse_distances(data, centers, team)
        except FloatingPointError:
            data.refuse()
    table: NDArray[Any] = np.empty((data.n, centers.shape[0]), dtype)
    if not distance_table(data.matrix, team, np.ascontiguousarray(dense(centers)), table):
        data.refuse()
    return table
