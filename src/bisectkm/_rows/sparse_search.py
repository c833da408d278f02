"""Sparse rows against sparse centres."""

from __future__ import annotations

import numpy as np

from bisectkm._base.native import Matrix, Team
from bisectkm._base.sparse import SparseRows, Vectors, narrowed, sparse
from bisectkm._base.types import Floats, Labels
from bisectkm._rows.data import Data
from bisectkm._rows.sparse_index import CenterIndex, Index


def sparse_nearest(data: Data, centers: Vectors, team: Team) -> Labels:
    return nearest_in(_index(data, centers, team), data.n)


def sparse_distances(data: Data, centers: Vectors, team: Team) -> Floats:
    """From every row to every centre."""
    distances = np.empty((data.n, centers.shape[0]))
    if not _index(data, centers, team).measure(distances):
        raise FloatingPointError
    return distances


def _index(data: Data, centers: Vectors, team: Team) -> CenterIndex:
    rows, centers, _ = narrowed(sparse(data.values), in_doubles(centers))
    return CenterIndex(data.view(rows), team, as_matrix(centers))


def nearest_in(index: Index, n: int) -> Labels:
    labels = np.empty(n, np.int32)
    if not index.label(labels):
        raise FloatingPointError
    return labels


def in_doubles(centers: Vectors) -> SparseRows:
    rows = sparse(centers)
    return rows._replace(values=rows.values.astype(np.float64, copy=False))


def as_matrix(centers: SparseRows) -> Matrix:
    return Matrix(centers.values, 0, centers.shape, None, None, centers.indptr, centers.columns)
