"""The default start for sparse rows that are nearly orthogonal, as the term weights of texts are.

Such rows form no separate groups for a tree to find, and are about equally far from every centre.
So any rows will do as seeds. Hartigan's method makes several times the clusters that are wanted,
Ward's criterion merges those, and Hartigan's method then runs until no row moves.
"""

from __future__ import annotations

import math

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.sparse import narrowed_alone, sparse
from bisectkm._base.types import Ids, Labels
from bisectkm._kmeans import starts
from bisectkm._kmeans.hartigan import Partition
from bisectkm._rows.data import Data

_LANES = 8  # So many clusters cost no more than one.
# The first clusters. With more of them, a small group of near copies is likelier to get one.
_LEAST_EACH, _MOST_EACH, _MOST = 2, 4, 256  # For each that is wanted, and in all.
_LEAST_ROWS, _MOST_ROWS = 16, 1024  # For each of them. Further rows wait until after the merge.
_FIRST_PASSES = 3
_LONGEST = 4  # Times the mean squared length. Longer rows may need clusters of their own.
_MOST_EXPLAINED = 0.6  # Of the squared lengths, by the centres. Beyond it, the seeds matter.
_SUMS, _SUMS_AN_ENTRY = 1 << 22, 12  # The most memory that the sums may take, in floats.


def hartigan_labels(data: Data, rows: Ids | None, k: int, passes: int, team: Team) -> Labels | None:
    """k clusters, none of them empty; or None if the rows are not of this kind."""
    ids = _shuffled(data.n) if rows is None else rows[_shuffled(len(rows))]
    count = max(_LEAST_EACH * k, min(_MOST_EACH * k, len(ids) // _LEAST_ROWS, _MOST))
    values, count = sparse(data.values), -(-count // _LANES) * _LANES
    if len(ids) < 2 * count:
        return None
    weights = np.ones(1) if data.weights is None else data.weights[ids]
    matrix = data.view(narrowed_alone(values)[0])
    partition = Partition(matrix, ids, weights.max())
    if not (
        1e-20 < partition.longest <= _LONGEST * partition.mean_square < 1e20
        and partition.lines * count <= _SUMS + _SUMS_AN_ENTRY * len(values.values)
    ):
        return None
    partition.start(
        data.spherical, np.zeros(count, np.int64), np.zeros(count), np.zeros(count), True
    )
    for _ in range(min(k, _FIRST_PASSES, passes)):
        partition.move(min(len(ids), _MOST_ROWS * count))
        if not _explained(partition) < _MOST_EXPLAINED:
            return None
    _merge(partition, k, data.spherical, team)
    for _ in range(passes):
        if not partition.move(len(ids)):
            break
    labels = np.zeros(data.n, np.int32)
    labels[ids] = partition.labels
    return labels


def _shuffled(n: int) -> Ids:
    """All places, in steps of the golden ratio, so that any first few are spread evenly."""
    step = next(step for step in range(math.ceil(0.618 * n), 2 * n) if math.gcd(step, n) == 1)
    return np.arange(0, n * step, step, dtype=np.int64) % n


def _explained(partition: Partition) -> float:
    weights, squares = partition.weights, partition.squares
    if not (weights.min() > 0 and squares.min() > 0):
        return 1.0
    return math.fsum(squares / weights) / math.fsum(weights) / partition.mean_square


def _merge(partition: Partition, k: int, spherical: bool, team: Team) -> None:
    products = partition.crosses + partition.crosses.T
    np.fill_diagonal(products, partition.squares)
    masses = np.sqrt(partition.squares) if spherical else partition.weights
    of_centers = products / np.outer(masses, masses)
    squares = np.add.outer(of_centers.diagonal(), of_centers.diagonal()) - 2 * of_centers
    into, costs = starts.ward_merges(team, np.maximum(squares, 0), masses, None)
    starts.keep_cheapest(into, costs, k)
    first, second = np.nonzero(into[:, None] == into)
    partition.labels[:] = np.append(into, -1)[partition.labels]
    partition.start(
        spherical,
        np.bincount(into, partition.counts).astype(np.int64),
        np.bincount(into, partition.weights).astype(np.float64),
        np.bincount(into[first], products[first, second]).astype(np.float64),
        False,
    )
