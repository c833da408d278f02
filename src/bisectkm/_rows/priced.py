"""The cheapest centres of each row, when a centre costs its squared distance plus a price."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TypeGuard

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, take
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._rows.data import Data
from bisectkm._rows.distances import distances_to
from bisectkm._rows.priced_boxes import (
    MOST_ANSWERS,
    MOST_COLUMNS,
    MOST_DIRECT_COLUMNS,
    Boxes,
    find_cheapest,
)
from bisectkm._rows.ranking import PackedCenters

_BLOCK = 1 << 21  # Values that are copied or returned at a time.
_DIRECT_WORK = 800  # Centres times columns, and some more for each: beyond, estimates pay.
_CENTERS_FOR_BOXES = 128  # With fewer, one pass does not repay sorting the rows.


class Subset(Data):
    """A dense copy of some rows. Few columns are searched through boxes, which are made once."""

    def __init__(self, data: Data, rows: Ids, weighted: bool = False) -> None:
        weights = data.weights[rows] if weighted and data.weights is not None else None
        if isinstance(data.values, SparseRows):
            super().__init__(data.rows(rows), weights)
        else:
            super().__init__(take(data.values, rows), weights)
            if data.scale is not None:
                self.scale = data.scale[rows]
                self.matrix = self.view(self.values)
        self.metric, self.spherical = data.metric, data.spherical
        self.names, self.n_features = data.names, data.n_features
        self._boxes: Boxes | None = None

    def boxes(self, team: Team) -> Boxes:
        if self._boxes is None:
            self._boxes = Boxes(np.ascontiguousarray(self.rows(np.arange(self.n))), team)
        return self._boxes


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
        added = np.zeros(len(self.centers)) if prices is None else prices - prices.min()
        boxes = data.boxes(self._team) if has_boxes(data) else None
        is_small = data.d <= MOST_DIRECT_COLUMNS and len(added) * (data.d + 6) <= _DIRECT_WORK
        if (boxes or is_small) and shape[1] <= MOST_ANSWERS:
            centers = np.ascontiguousarray(self.centers)
            find_cheapest(data.matrix, boxes, centers, added, self._team, labels, squares)
            is_finite = squares.max() < np.inf
        elif is_finite := self._packed.find(data.matrix, self._team, labels, squares, added):
            squares -= added[labels]
        if not is_finite:
            data.refuse()
        return labels, squares

    def cheapest_within(self, data: Data, prices: Floats, reach: float) -> Labels:
        """The cheapest centre within the squared distance `reach`; without one, the nearest."""
        labels = np.zeros(data.n, np.int32)
        if data.n and not (data.is_sparse or self._repays_boxes(data)):
            labels = self.cheapest(data, 1, prices)[0].reshape(-1)
        else:
            data.check_finite()  # A block would name the wrong row.
            for rows, block in blocks(data, np.arange(data.n), 1):
                labels[rows] = self.cheapest(block, 1, prices)[0].reshape(-1)
        if reach < math.inf and data.n:
            far = distances_to(data, self.centers, labels, self._team) > reach
            self._bring_within(data, np.flatnonzero(far), prices, reach, labels)
        if data.scale is not None:
            labels[data.scale == 0] = 0
        return labels

    def _repays_boxes(self, data: Data) -> bool:
        is_large = min(len(self.centers), data.n) >= _CENTERS_FOR_BOXES
        return is_large and data.d <= MOST_COLUMNS and not has_boxes(data)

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
    """Dense copies of some rows, few enough to find n centres for each."""
    step = max(1, _BLOCK // max(data.d, n))
    for start in range(0, len(rows), step):
        yield rows[start : start + step], Subset(data, rows[start : start + step])


def order_by_place(data: Data, rows: Ids, team: Team) -> Ids | None:
    """An order of some finite rows in which neighbours lie together, if they have few columns."""
    if data.d > MOST_COLUMNS:
        return None
    return np.array(Boxes(np.ascontiguousarray(data.rows(rows)), team).ids, np.int64)


def has_boxes(data: Data) -> TypeGuard[Subset]:
    return isinstance(data, Subset) and data.d <= MOST_COLUMNS
