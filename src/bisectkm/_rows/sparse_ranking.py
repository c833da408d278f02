"""The n nearest centres of each sparse row, in order."""

from __future__ import annotations

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows
from bisectkm._base.types import Floats, Labels
from bisectkm._rows.data import Data, row_vectors
from bisectkm._rows.ranking import sparse_pair_squares
from bisectkm._rows.sparse_search import IndexedCenters, as_matrix

_TABLE = 1 << 22  # Distances that are held at a time.


def rank_sparse(
    data: Data, index: IndexedCenters, team: Team, labels: Labels, squares: Floats
) -> None:
    centers, k, n = index.centers, index.shape[0], labels.shape[1]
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
        table = index.distances(block, team)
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
