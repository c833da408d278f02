"""What a model asks of its centres about new rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.metrics import user_distances
from bisectkm._base.native import Team
from bisectkm._base.sparse import Vectors, dense
from bisectkm._base.types import Floats, Labels
from bisectkm._rows.data import Data
from bisectkm._rows.distance_table import engine_distances
from bisectkm._rows.distances import distances_to, sse_about, weighted_total
from bisectkm._rows.nearest import nearest, team_for
from bisectkm._rows.ranking import PackedCenters
from bisectkm._rows.sparse_ranking import rank_sparse
from bisectkm._rows.sparse_search import IndexedCenters

_SPARSE_ENTRIES = 1 << 18  # The index is planned for so many, since it serves many calls.


class CenterFinder:
    """Searches among fixed centres. It prepares them once, and threads may share it."""

    def __init__(self, centers: Vectors) -> None:
        self.centers, self._k = centers, centers.shape[0]
        self._packed: PackedCenters | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[Vectors]]:
        return type(self), (self.centers,)

    @cached_property
    def _index(self) -> IndexedCenters:
        return IndexedCenters(self.centers, _SPARSE_ENTRIES)

    def nearest(self, data: Data, threads: int | None) -> Labels:
        """The nearest centre of each row, the first among equals."""
        with _team(data, self._k, threads) as team:
            return self._nearest(data, team)

    def _nearest(self, data: Data, team: Team) -> Labels:
        if data.is_sparse:
            return self._index.nearest(data, team)
        if self._is_many(data):
            return nearest(data, self.centers, team)
        return self._n_nearest(data, 1, team)[0].reshape(-1)

    def _is_many(self, data: Data) -> bool:
        """Many dense rows repay preparing the centres again, for a search that measures few."""
        return bool(not data.is_sparse and data.n > self._k // 4)

    def sse(self, data: Data, threads: int | None) -> float:
        """The weighted SSE of the rows about their nearest centres, in the engine's space."""
        with _team(data, self._k + 16, threads) as team:
            if not data.is_sparse:
                return sse_about(data, self.centers, self._nearest(data, team), team)
            squares = np.empty(data.n)
            self._index.nearest(data, team, squares)
            return weighted_total(data, squares)

    def distances(self, data: Data, dtype: type, threads: int | None) -> NDArray[Any]:
        """An array of (rows, centres), in the units of the metric."""
        with _team(data, self._k, threads, passes=4) as team:
            if data.is_sparse:
                table = self._index.distances(data, team)
            else:
                kind = float if data.metric == "haversine" else dtype
                table = engine_distances(data, self.centers, team, kind)
        with np.errstate(over="ignore"):
            return user_distances(data.metric, table).astype(dtype, copy=False)

    def n_nearest(self, data: Data, n: int, threads: int | None) -> tuple[Labels, Floats]:
        """For each row its n nearest centres, 1 <= n <= k, and their squared distances.

        The nearest comes first, and the lowest index among equals. A row without a direction is at
        distance 1 from every centre.
        """
        with _team(data, self._k + 16 * n, threads) as team:
            if n > 1 or not self._is_many(data):
                return self._n_nearest(data, n, team)
            labels = self._nearest(data, team)
            squares = distances_to(data, self.centers, labels, team)
        if data.scale is not None:
            squares[data.scale == 0] = 1
        return labels[:, None], squares[:, None]

    def _n_nearest(self, data: Data, n: int, team: Team) -> tuple[Labels, Floats]:
        labels, squares = np.empty((data.n, n), np.int32), np.empty((data.n, n))
        if data.n and data.is_sparse:
            rank_sparse(data, self._index, team, labels, squares)
        elif data.n:
            if self._packed is None:  # Threads that meet here make equal ones.
                self._packed = PackedCenters(dense(self.centers), team)
            if not self._packed.find(data.matrix, team, labels, squares):
                raise FloatingPointError
        return labels, squares


@contextmanager
def _team(data: Data, k: int, threads: int | None, passes: int = 1) -> Iterator[Team]:
    """A team for a search, which says why if a distance is not finite."""
    try:
        with team_for(data, k, threads, passes) as team:
            yield team
    except FloatingPointError:
        data.refuse()
