"""Sparse rows against sparse centres."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.native import Matrix, Team
from bisectkm._base.sparse import SparseRows, Vectors, narrowed_alone, sparse
from bisectkm._base.types import Floats, Labels
from bisectkm._rows.data import Data
from bisectkm._rows.sparse_index import CenterIndex


class IndexedCenters:
    """Centres, indexed by column for any number of searches. Threads may share them.

    A distance that is not finite raises FloatingPointError.
    """

    def __init__(self, centers: Vectors, entries: int = 0) -> None:
        """`entries` is about how many the rows will have."""
        self.centers, self.shape = in_doubles(centers), centers.shape
        numbered = self.centers
        self._used: NDArray[np.int32] | None = None
        if self.centers.width > 4 * entries:
            numbered, self._used = narrowed_alone(numbered)
        self._index = CenterIndex(as_matrix(self.centers), as_matrix(numbered))

    def nearest(self, data: Data, team: Team, squares: Floats | None = None) -> Labels:
        """`squares` gets each row's squared distance from that centre."""
        labels = np.empty(data.n, np.int32)
        self._index.search(data.matrix, self._places(data), team, labels, squares)
        return labels

    def distances(self, data: Data, team: Team) -> Floats:
        """From every row to every centre."""
        distances = np.empty((data.n, self.shape[0]))
        self._index.search(data.matrix, self._places(data), team, None, distances.reshape(-1))
        return distances

    def _places(self, data: Data) -> NDArray[np.int32] | None:
        """Each entry's column in the index. One more stands for those that no centre has."""
        if self._used is None:
            return None
        columns = sparse(data.values).columns
        places = self._used.searchsorted(columns).astype(np.int32)
        places[self._used.take(places, mode="clip") != columns] = len(self._used)
        return places


def in_doubles(centers: Vectors) -> SparseRows:
    rows = sparse(centers)
    return rows._replace(values=rows.values.astype(np.float64, copy=False))


def as_matrix(centers: SparseRows) -> Matrix:
    return Matrix(centers.values, 0, centers.shape, None, None, centers.indptr, centers.columns)
