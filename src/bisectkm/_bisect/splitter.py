"""The splitters for data in memory: they own the arrays that the core works in."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.arrays import enlarged
from bisectkm._base.native import Matrix, Team
from bisectkm._base.sparse import SparseRows, Vectors
from bisectkm._base.types import Floats, Ids
from bisectkm._bisect.node_columns import non_zeros, renumber
from bisectkm._bisect.node_rows import bring_to_front, write_labels
from bisectkm._bisect.nodes import Records
from bisectkm._rows.data import NARROW, Data
from bisectkm.bisect_core import Bisector

STARTS = ("principal", "extremes", "k-means++", "random")
GIVEN = len(STARTS)
TOL = 2e-3

#: Gets a node's row ids and seed, and gives two pivots for each trial.
StartMaker = Callable[[Ids, int], Floats]
#: Gets the number of a pass, its two pivots, and the two centres that it moved them to.
Observer = Callable[[int, Floats, Floats], object]


class Policy(NamedTuple):
    """How a node is split: the `Policy` of src/two_means/state.pxd, and two more fields."""

    start: int = 0
    trials: int = 1
    max_passes: int = 301
    tol: float = TOL
    radii: bool = False
    balanced: bool = False
    reference: bool = False
    skip_row_ids: bool = False
    whole: bool = False
    single: bool = False  # Every value is a float32, whatever its type.
    seed: int = 0


class DenseSplitter:
    patience = 0.25

    def __init__(
        self,
        data: Data,
        rows: Ids | None,
        policy: Policy,
        team: Team,
        make_starts: StartMaker | None = None,
        observer: Observer | None = None,
    ) -> None:
        self._data, self._rows, self._team, self._seed = data, rows, team, policy.seed
        self._make_starts, self._observer = make_starts, observer
        count = data.n if rows is None else len(rows)
        self._ids = np.empty((2, count + 8), np.int64)
        self._core = Bisector(
            self._open(),
            team,
            {**policy._asdict(), "spherical": data.spherical},
            count,
            self._ids,
            *self._narrow_buffers(policy.single),
            self._observe if observer else None,
        )

    def _open(self) -> Matrix:
        self._centers, self._pivots = np.zeros((2, 1, self._data.d))
        return self._data.matrix

    def _narrow_buffers(self, single: bool) -> tuple[NDArray[np.uint8] | None, Floats | None]:
        data, pitch = self._data, self._ids.shape[1]
        if isinstance(data.values, SparseRows) or data.d > NARROW:
            return None, None
        single |= data.scale is None and np.can_cast(data.values.dtype, np.float32)
        columns = np.empty((2, data.d, pitch * (4 if single else 8)), np.uint8)
        return columns, None if data.weights is None else np.empty((2, pitch))

    def root(self, nodes: Records) -> None:
        self._core.root(self._rows, nodes, self.center(0))
        nodes["seed"][0] = self._seed
        self._data.check_sse(nodes["sse"][0] + 0 * nodes["weight"][0], self._rows)

    def split(self, nodes: Records, batch: Ids, first_child: int, shares: Floats | None) -> None:
        d, new = self._data.d, slice(first_child, first_child + 2 * len(batch))
        if new.stop > len(self._centers):
            self._centers = enlarged(self._centers, new.stop, len(nodes))
            self._pivots = enlarged(self._pivots, new.stop, len(nodes))
        edges = np.arange(0, (len(batch) + 1) * d, d)
        vectors = self._centers.take(batch, 0), self._centers[new], self._pivots[new]
        parents, centers, pivots = (array.ravel() for array in vectors)
        starts = self._starts(nodes, batch)
        self._core.split(nodes, batch, first_child, edges, parents, centers, pivots, starts, shares)

    def centers(self, ids: Ids) -> Vectors:
        bring_to_front(self._centers, ids)  # In place: these can be larger than the rest together.
        return self._centers[: len(ids)]

    def pivots(self, ids: Ids) -> Vectors:
        bring_to_front(self._pivots, ids)
        return self._pivots[: len(ids)]

    def center(self, node: int) -> Floats:
        center: Floats = self._centers[node]
        return center

    def rows(self, nodes: Records, leaf: int) -> Ids:
        """The ids of a node that has not been split, ascending."""
        start, count, depth = nodes[leaf].item()[:3]
        return self._ids[depth % 2, start : start + count]

    def first_row(self, nodes: Records, node: int) -> int:
        return int(self.rows(nodes, node)[0])

    def labels(self, nodes: Records, leaf_labels: NDArray[np.int32]) -> NDArray[np.int32]:
        """Each row's label, from one for each node: negative for those that have been split."""
        labels = np.zeros(self._data.n, np.int32)
        write_labels(self._team, self._ids, nodes, leaf_labels, labels)
        return labels

    def _starts(self, nodes: Records, batch: Ids) -> Floats | None:
        if self._make_starts is None:
            return None
        seeds = nodes["seed"]
        starts = [self._make_starts(self.rows(nodes, i), int(seeds[i])) for i in batch]
        return np.concatenate(starts).ravel()

    def _observe(self, number: int, *pairs: bytes) -> None:
        assert self._observer
        pivots, centers = (self._whole(np.frombuffer(pair).reshape(2, -1)) for pair in pairs)
        self._observer(number, pivots, centers)

    def _whole(self, padded: Floats) -> Floats:
        """The core's vectors for the one node being split, with the data's columns."""
        return padded[:, : self._data.d]


class SparseSplitter(DenseSplitter):
    """Before a node is split, the columns that it uses are renumbered from 0 on.

    So its vectors are no longer than its rows have entries. A node's vectors are kept with the
    columns of its parent's split.
    """

    def _open(self) -> Matrix:
        values = self._data.values
        assert isinstance(values, SparseRows)
        self._values = values._replace(columns=values.columns.copy())
        ids = np.arange(self._data.n) if self._rows is None else self._rows
        self._used = self._renumber(ids, values.width)
        self._vectors = [(self._used, np.zeros((2, len(self._used))))]  # Centre, then pivot.
        return self._data.view(self._values._replace(width=len(self._used)))

    def _renumber(self, ids: Ids, width: int) -> NDArray[np.int32]:
        if self._make_starts:  # A given start may use any column.
            return np.arange(width, dtype=np.int32)
        return renumber(self._values.indptr, self._values.columns, ids, width)

    def center(self, node: int) -> Floats:
        center: Floats = self._vectors[node][1][0]
        return center

    def split(self, nodes: Records, batch: Ids, first_child: int, shares: Floats | None) -> None:
        supports, parents = [], []
        for node in batch.tolist():
            columns, vectors = self._vectors[node]
            center = vectors[0]
            if node:
                kept = self._renumber(self.rows(nodes, node), len(columns))
                columns, center = columns.take(kept), center.take(kept)
            supports.append(columns)
            parents.append(center)
        self._used = supports[0]
        edges = np.cumsum([0, *map(len, supports)])
        out = np.empty((2, 2 * edges[-1]))
        starts = self._starts(nodes, batch)
        centers = np.concatenate(parents)
        self._core.split(nodes, batch, first_child, edges, centers, out[0], out[1], starts, shares)
        for columns, start in zip(supports, (2 * edges[:-1]).tolist(), strict=True):
            pairs = out[:, start : start + 2 * len(columns)].reshape(2, 2, -1)
            self._vectors += [(columns, pairs[:, 0]), (columns, pairs[:, 1])]

    def centers(self, ids: Ids) -> Vectors:
        return self._collect(ids, 0)

    def pivots(self, ids: Ids) -> Vectors:
        return self._collect(ids, 1)

    def _collect(self, ids: Ids, which: int) -> SparseRows:
        picked = [self._vectors[i] for i in ids.tolist()]
        supports, vectors = [each[0] for each in picked], [each[1][which] for each in picked]
        return SparseRows(*non_zeros(supports, vectors), self._data.d)

    def _whole(self, padded: Floats) -> Floats:
        whole = np.zeros((2, self._data.d))
        whole[:, self._used] = padded[:, : len(self._used)]
        return whole


def splitter_for(data: Data) -> type[DenseSplitter]:
    return SparseSplitter if isinstance(data.values, SparseRows) else DenseSplitter
