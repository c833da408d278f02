"""A tree's side tests, in the form that sends rows down it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from . import _machine
from ._data import Data
from ._descend import descend_dense, planes
from ._descend_sparse import descend_sparse
from ._metrics import Floats
from ._nodes import Ids
from ._result import Labels
from ._sparse import SparseRows, Vectors, narrowed, sparse
from ._splitter import NARROW


class Routes:
    """Side s of split i has pivots[2 i + s], and leads to split onward[2 i + s] or label ~that."""

    def __init__(self, onward: Ids, pivots: Vectors, offsets: Floats) -> None:
        self._onward, self._pivots, self._offsets = onward, pivots, offsets

    def descend(self, data: Data, threads: int | None) -> Labels:
        labels = np.zeros(data.n, np.int32)
        with _machine.team(threads, 4 * data.size) as team:
            if not (len(self._offsets) and data.n):
                data.check_finite()
                return labels
            if isinstance(self._pivots, SparseRows) or isinstance(data.values, SparseRows):
                rows, pivots, _ = narrowed(sparse(data.values), self._sparse_pivots)
                routes = self._onward, Data(pivots).matrix, self._offsets
                finite = descend_sparse(data.view(rows), team, *routes, labels)
            else:
                tests = self._pivots, self._offsets, *self._planes
                table = _machine.kernels("split")
                finite = descend_dense(table, data.matrix, team, self._onward, *tests, labels)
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
        if len(origin) <= NARROW:
            return origin, None
        return origin, planes(_machine.kernels("split"), self._pivots, self._offsets, origin)
