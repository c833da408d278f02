"""A summary of many wide rows: the leaves of a bisecting tree, grown quickly and in floats.

An exact tree reads every row at every level. Here the upper levels come from a sample, and one pass
sends each row to the nearest of the sample's leaves. That makes cells, each of which is then copied
once and bisected in the cache.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bisectkm._base.grouping import by_label
from bisectkm._base.native import Team
from bisectkm._base.sparse import Vectors, dense
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans import encoding
from bisectkm._kmeans.cells import bisect_cells
from bisectkm._kmeans.center_groups import CenterGroups
from bisectkm._rows.data import Data

_CELL_ROWS = 2048  # The mean size of a cell: a few megabytes.
_LEAST_CELL_LEAVES = 16  # With fewer, whole numbers of leaves could not follow the cells' SSE.
# Sampled rows for each cell. With fewer, the noise in their means draws rows to the least noisy.
_ROWS_FOR_A_CELL = 256
_MOST_CELL_ROWS, _MOST_LEAF_ROWS = 8192, 16  # A cell with more rows than both allow is sampled.
_ROUTING_MARGIN = 0.2
_LEAST_SQUARE = 1e-3  # In the frame. Codes cannot measure rows that are nearer to their cells.
_MOST_MISSED = 0.035  # Of the SSE, through leaves that went to the wrong cells.
_WEIGHT_RANGE = 1e5  # Between the heaviest row and the lightest quarter.


class Leaves(NamedTuple):
    """Weighted points that stand for the rows. Neighbours in the tree are together."""

    centers: Vectors
    weights: Floats
    labels: Labels  #: For every row: its leaf, or for one that was left out a leaf near it.


def float_leaves(
    data: Data, rows: Ids | None, count: int, team: Team, *, by_weight: bool = False
) -> Leaves:
    """Up to `count` leaves.

    Raises OverflowError where floats are not enough for the rows, or where the cells' SSEs were a
    poor guide to the leaves that they need.
    """
    n = data.n if rows is None else len(rows)
    weights = _near_one(data, rows)
    origin, scale = encoding.find_frame(data, rows)
    labels = np.zeros(data.n, np.int32)
    cells = min(n // _CELL_ROWS, count // _LEAST_CELL_LEAVES)
    origins = origin[None]
    if cells > 1:
        sample = encoding.sampled_rows(data, rows, cells * _ROWS_FOR_A_CELL)
        origins = dense(float_leaves(data, sample, cells, team, by_weight=by_weight).centers)
    if len(origins) > 1 or n > _MOST_CELL_ROWS:
        cell_of, squares = _route(data, rows, origins, origin, scale, team)
    else:
        cell_of, squares = np.zeros(n, np.int32), np.ones(n)
    shares = np.ones(n) if by_weight else squares
    shares = shares if weights is None else shares * weights
    places, row_starts = by_label(cell_of, len(origins))
    sizes = np.diff(row_starts)
    leaf_starts = np.append(0, _quotas(cell_of, sizes, shares, count).cumsum())
    room = np.maximum(_MOST_CELL_ROWS, _MOST_LEAF_ROWS * np.diff(leaf_starts))
    if (sizes > room).any():
        labels[slice(None) if rows is None else rows] = leaf_starts[cell_of]
        places, row_starts, weights = _thinned(places, row_starts, room, shares, weights)
    elif weights is not None:
        weights = weights[places]
    listed = places if rows is None else rows[places]
    cell_rows = listed, row_starts, weights
    means, (totals, sse, gains) = bisect_cells(
        data.matrix,
        team,
        origins,
        scale,
        *cell_rows,
        leaf_starts,
        by_weight,
        labels,
    )
    if len(origins) > 1 and not by_weight and _missed_gain(sse, gains) > _MOST_MISSED:
        raise OverflowError
    if totals.all():
        return Leaves(means, totals, labels)
    numbers = np.maximum(np.cumsum(totals > 0, dtype=np.int32) - 1, 0)
    return Leaves(means[totals > 0], totals[totals > 0], numbers[labels])


def has_even_weights(data: Data, rows: Ids | None) -> bool:
    """Whether floats can sum these rows: the light ones must not vanish beside the heavy."""
    if data.weights is None:
        return True
    weights = data.weights if rows is None else data.weights[rows]
    quarter = len(weights) // 4
    return bool(weights.max() / _WEIGHT_RANGE <= np.partition(weights, quarter)[quarter])


def _near_one(data: Data, rows: Ids | None) -> Floats | None:
    if data.weights is None:
        return None
    weights = data.weights if rows is None else data.weights[rows]
    scaled: Floats = np.maximum(weights / weights.max(), 0.01 / _WEIGHT_RANGE)
    return scaled


def _route(
    data: Data, rows: Ids | None, cells: Floats, origin: Floats, scale: float, team: Team
) -> tuple[Labels, Floats]:
    """Each row's cell, and about its squared distance from it, in the frame."""
    groupings, count = [], len(cells)
    while count > encoding.MOST_AT_TOP:
        groupings.append(np.arange(count, dtype=np.int32) // encoding.GROUP_SIZE)
        count = int(groupings[-1][-1]) + 1
    groups = CenterGroups([*groupings, np.zeros(count, np.int32)], origin, scale, team)
    encoding.encode(groups, encoding.padded_copy(cells), data, rows)
    n = data.n if rows is None else len(rows)
    labels, squares = np.empty((n, 1), np.int32), np.empty((n, 1))
    groups.search(data.matrix, rows, None, _ROUTING_MARGIN, labels, squares)
    squares *= scale * scale
    if 2 * np.count_nonzero(squares < _LEAST_SQUARE) > n:
        raise OverflowError
    return labels[:, 0], squares[:, 0]


def _quotas(cell_of: Labels, sizes: Ids, shares: Floats, count: int) -> Ids:
    """Leaves for each cell, by its rows' shares of the SSE; at least one, and at most one a row.

    A far row needs only one leaf, however large its share.
    """
    clipped = shares + 1e-30
    for _ in range(16):
        one_leaf = clipped.cumsum()[-1] / count
        if clipped.max() <= 1.1 * one_leaf:
            break
        np.minimum(clipped, one_leaf, out=clipped)
    wanted = np.bincount(cell_of, clipped, len(sizes))
    quotas = np.minimum(sizes, 1)
    while (left := min(count, sizes.sum()) - quotas.sum()) > 0:
        running = np.cumsum(wanted * (quotas < sizes))
        more = np.diff(np.rint(running / running[-1] * left), prepend=0)
        quotas = np.minimum(quotas + more.astype(np.int64), sizes)
    return quotas.astype(np.int64)


def _missed_gain(sse: Floats, gains: Floats) -> float:
    """About the share of the SSE that splitting the neediest leaves further would gain.

    Each level of splits gains about as much as the last, and halves what one split gains. That
    pays until a split gains about as much as those elsewhere, which it would replace.
    """
    usual = 2 * math.fsum(gains) / len(gains)
    needy = gains[gains > usual]
    return (
        math.fsum(needy * (np.frexp(needy / usual)[1] - 0.5)) / math.fsum(sse) if usual > 0 else 0
    )


def _thinned(
    places: Ids, starts: Ids, room: Ids, shares: Floats, weights: Floats | None
) -> tuple[Ids, Ids, Floats]:
    """About room[c] rows of each cell at most, drawn half by weight and half by share of the SSE.

    Return them, where each cell starts, and the weights that let them stand for all.
    """
    drawn, new_weights = [], []
    for start, stop, most in zip(starts[:-1].tolist(), starts[1:].tolist(), room, strict=True):
        kept = places[start:stop]
        own = np.ones(len(kept)) if weights is None else weights[kept]
        if len(kept) > most:
            parts = own, shares[kept] + 1e-30
            chances = np.minimum(sum(part * (most / 2 / part.cumsum()[-1]) for part in parts), 1)
            draws = np.random.PCG64(start).random_raw(len(kept)) / 2.0**64
            kept, own = kept[draws < chances], (own / chances)[draws < chances]
        drawn.append(kept)
        new_weights.append(own)
    starts = np.cumsum([0, *map(len, drawn)], dtype=np.int64)
    return np.concatenate(drawn), starts, np.concatenate(new_weights)
