"""The cheapest centres of each row, when a centre costs its squared distance plus a price."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._rows.data import Data
from bisectkm._rows.distances import distances_to
from bisectkm._rows.ranking import PackedCenters

_BLOCK = 1 << 21  # Values that are copied or returned at a time.


class PricedCenters:
    """Dense centres, prepared once for any number of searches."""

    def __init__(self, centers: Floats, team: Team) -> None:
        self.centers, self._team = centers, team

    @cached_property
    def _packed(self) -> PackedCenters:
        return PackedCenters(self.centers, self._team)

    def cheapest(self, data: Data, n: int, prices: Floats | None) -> tuple[Labels, Floats]:
        """For each dense row, up to n centres, the cheapest first, and their squared distances."""
        shape = data.n, min(n, len(self.centers))
        labels, squares = np.empty(shape, np.int32), np.empty(shape)
        added = None if prices is None else prices - prices.min()
        if not self._packed.find(data.matrix, self._team, labels, squares, added):
            data.refuse()
        if added is not None:
            squares -= added[labels]
        return labels, squares

    def cheapest_within(self, data: Data, prices: Floats, reach: float) -> Labels:
        """The cheapest centre within the squared distance `reach`; without one, the nearest."""
        labels = np.zeros(data.n, np.int32)
        if data.n and not isinstance(data.values, SparseRows):
            labels = self.cheapest(data, 1, prices)[0].reshape(-1)
        else:
            for rows, block in blocks(data, np.arange(data.n), 1):
                labels[rows] = self.cheapest(block, 1, prices)[0].reshape(-1)
        if reach < math.inf and data.n:
            far = distances_to(data, self.centers, labels, self._team) > reach
            self._bring_within(data, np.flatnonzero(far), prices, reach, labels)
        if data.scale is not None:
            labels[data.scale == 0] = 0
        return labels

    def _bring_within(
        self, data: Data, left: Ids, prices: Floats, reach: float, labels: Labels
    ) -> None:
        """Look at ever more of some rows' nearest centres, until one of them is out of reach."""
        n = 4
        while len(left):
            unfinished = []
            for rows, block in blocks(data, left, n):
                found, squares = self.cheapest(block, n, None)
                costs = np.where(squares <= reach, squares + prices[found], np.inf)
                labels[rows] = found[np.arange(len(rows)), costs.argmin(axis=1)]
                unfinished.append(rows[(squares[:, -1] <= reach) & (n < len(self.centers))])
            left, n = np.concatenate(unfinished), 4 * n


def blocks(data: Data, rows: Ids, n: int) -> Iterator[tuple[Ids, Data]]:
    """Dense copies of some rows in the engine's space, few enough to find n centres for each."""
    step = max(1, _BLOCK // max(data.d, n))
    for start in range(0, len(rows), step):
        yield rows[start : start + step], subset(data, rows[start : start + step])


def subset(data: Data, rows: Ids) -> Data:
    """A dense copy of some rows in the engine's space, without their weights."""
    if data.scale is None and not isinstance(data.values, SparseRows):
        return Data(data.values.take(rows, axis=0))
    return Data(data.rows(rows))
