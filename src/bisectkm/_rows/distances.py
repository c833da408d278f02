"""Distances from rows to the centres of their labels."""

from __future__ import annotations

import numpy as np

from bisectkm._base import machine
from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, dense, narrowed, sparse
from bisectkm._base.types import Floats, Labels
from bisectkm._rows.data import Data
from bisectkm._rows.dense_passes import dense_sse
from bisectkm._rows.rowwise import squared_distances


def distances_to(
    data: Data, centers: Vectors, labels: Labels, threads: int | Team | None
) -> Floats:
    """Each row's squared distance to the centre of its label, in the engine's space."""
    if not isinstance(threads, Team):
        with machine.team(threads, data.work) as team:
            return distances_to(data, centers, labels, team)
    squares = np.empty(data.n)
    if isinstance(data.values, SparseRows):
        rows, centers, _ = narrowed(data.values, sparse(centers))
        squared_distances(data.view(rows), threads, Data(centers).matrix, labels, squares)
    elif data.n:
        dense_sse(data.matrix, threads, dense(centers), labels, squares)
    if not squares.max(initial=0) < np.inf:
        data.refuse()
    return squares


def sse_about(data: Data, centers: Vectors, labels: Labels | None, team: Team) -> float:
    """The weighted SSE about the centres of the labels or, without labels, about the first."""
    if not data.is_sparse:
        return dense_sse(data.matrix, team, dense(centers), labels)
    labels = np.zeros(data.n, np.int32) if labels is None else labels
    return weighted_total(data, distances_to(data, centers, labels, team))


def weighted_total(data: Data, squares: Floats) -> float:
    """The SSE of rows at these squared distances, which are overwritten."""
    with np.errstate(over="ignore"):
        return float(_weighted(data, squares).sum())


def weighted_squares(
    data: Data, centers: Vectors, labels: Labels, threads: int | Team | None
) -> Floats:
    """Each row's share of the SSE."""
    return _weighted(data, distances_to(data, centers, labels, threads))


def _weighted(data: Data, squares: Floats) -> Floats:
    if data.scale is not None:
        squares[data.scale == 0] = 0
    if data.weights is not None:
        with np.errstate(over="ignore"):
            squares *= data.weights
    return squares
