"""A tree's side tests, in the form that sends rows down it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from bisectkm._base import machine
from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, narrowed, sparse
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._rows.data import NARROW, Data
from bisectkm._rows.descend import SMALL_TREE, descend_dense, planes
from bisectkm._rows.descend_sparse import descend_sparse


class Routes:
    """Side s of split i has pivots[2 i + s], and leads to split onward[2 i + s] or label ~that.

    A split comes after its parent.
    """

    def __init__(self, onward: Ids, pivots: Vectors, offsets: Floats) -> None:
        self._onward, self._pivots, self._offsets = onward, pivots, offsets

    def descend(self, data: Data, threads: int | None) -> Labels:
        with machine.team(threads, 4 * data.work) as team:
            return self.descend_on(data, team)

    def descend_on(self, data: Data, team: Team) -> Labels:
        labels = np.zeros(data.n, np.int32)
        if not (len(self._offsets) and data.n):
            data.check_finite()
            return labels
        if isinstance(self._pivots, SparseRows) or data.is_sparse:
            rows, pivots, _ = narrowed(sparse(data.values), self._sparse_pivots)
            routes = self._onward, Data(pivots).matrix, self._offsets
            finite = descend_sparse(data.view(rows), team, *routes, labels)
        else:
            tests = self._pivots, self._offsets, *self._planes
            finite = descend_dense(data.matrix, team, self._onward, *tests, labels)
        if not finite:
            data.refuse()
        if data.scale is not None:
            labels[data.scale == 0] = 0
        return labels

    @cached_property
    def _sparse_pivots(self) -> SparseRows:
        return sparse(self._pivots)

    @cached_property
    def _planes(self) -> tuple[Floats, Floats | None]:
        assert not isinstance(self._pivots, SparseRows)
        origin = self._pivots[0]
        if len(origin) <= NARROW and len(self._offsets) > SMALL_TREE:
            return origin, None
        return origin, planes(self._pivots, self._offsets, origin)
