"""The n nearest centres of each row, in order."""

from __future__ import annotations

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, dense
from bisectkm._base.types import Floats, Labels
from bisectkm._rows.data import Data, row_vectors
from bisectkm._rows.nearest import nearest, team_for
from bisectkm._rows.ranking import PackedCenters, sparse_pair_squares
from bisectkm._rows.sparse_search import as_matrix, in_doubles, sparse_distances

_TABLE = 1 << 22  # Distances from sparse rows that are held at a time.
#: With fewer centres for each that is asked for, 8-bit estimates cost more than they save.
_CENTERS_PER_ANSWER = 300


class CenterFinder:
    """Searches among fixed centres. It prepares them once, and threads may share it."""

    def __init__(self, centers: Vectors) -> None:
        self._centers = centers
        self._packed: dict[bool, PackedCenters] = {}

    def nearest(self, data: Data, threads: int | None) -> Labels:
        """The nearest centre of each row, the first among equals."""
        # Many rows repay preparing the centres again, for a search that measures no distance.
        if isinstance(data.values, SparseRows) or data.n > self._centers.shape[0] // 4:
            return nearest(data, self._centers, threads)
        return self.n_nearest(data, 1, threads)[0].reshape(-1)

    def n_nearest(self, data: Data, n: int, threads: int | None) -> tuple[Labels, Floats]:
        """For each row its n nearest centres, 1 <= n <= k, and their squared distances.

        The nearest comes first, and the lowest index among equals. A row without a direction is at
        distance 1 from every centre.
        """
        labels, squares = np.empty((data.n, n), np.int32), np.empty((data.n, n))
        with team_for(data, self._centers.shape[0] + 16 * n, threads) as team:
            if data.n == 0:
                return labels, squares
            if isinstance(data.values, SparseRows):
                _rank_sparse(data, in_doubles(self._centers), team, labels, squares)
                return labels, squares
            precise = n > 1 + self._centers.shape[0] // _CENTERS_PER_ANSWER
            if precise not in self._packed:  # Threads that meet here make equal ones.
                self._packed[precise] = PackedCenters(dense(self._centers), team, precise)
            if not self._packed[precise].find(data.matrix, team, labels, squares):
                data.refuse()
        return labels, squares


def _rank_sparse(
    data: Data, centers: SparseRows, team: Team, labels: Labels, squares: Floats
) -> None:
    (k, _), n = centers.shape, labels.shape[1]
    assert isinstance(data.values, SparseRows)
    # A square from the table has a relative error below 1e5 (m + 4) 2^-52, where the row and the
    # centre have m values together: see kernel/assign/sparse.pxd. Closer pairs are measured.
    most_values = np.diff(data.values.indptr).max() + np.diff(centers.indptr).max()
    margin = 1 + (most_values + 8) * 1e-10
    directed = np.arange(data.n)
    if data.scale is not None:
        directed = np.flatnonzero(data.scale)
        labels[:], squares[:] = np.arange(n), 1
    step = max(1, _TABLE // k)
    for start in range(0, len(directed), step):
        ids = directed[start : start + step]
        block = Data(row_vectors(data, ids))
        try:
            table = sparse_distances(block, centers, team)
        except FloatingPointError:
            data.refuse()
        limits = np.partition(table, n - 1)[:, n - 1 : n] * margin + 1e-150
        rows, found = np.divmod(np.flatnonzero(table <= limits).astype(np.int64), k)
        values = table[rows, found] ** 2
        order = np.lexsort((values, rows))
        found, values = found[order], values[order]
        close = (rows[1:] == rows[:-1]) & (values[1:] <= values[:-1] * margin + 1e-300)
        if close.any():
            tied = np.append(close, False) | np.append(False, close)
            pairs = rows[tied], found[tied]
            values[tied] = sparse_pair_squares(block.matrix, team, as_matrix(centers), *pairs)
            order = np.lexsort((found, values, rows))
            found, values = found[order], values[order]
        places = np.searchsorted(rows, np.arange(len(ids)))[:, None] + np.arange(n)
        labels[ids], squares[ids] = found[places], values[places]
