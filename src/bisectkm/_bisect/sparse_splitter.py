"""Splitting nodes of sparse rows."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.arrays import enlarged
from bisectkm._base.sparse import SparseRows, narrowed_alone, sparse
from bisectkm._base.types import Floats, Ids
from bisectkm._bisect.node_columns import NodeVectors, renumber
from bisectkm._bisect.nodes import Records
from bisectkm._bisect.splitter import MemorySplitter


class SparseSplitter(MemorySplitter):
    """Before a node is split, the columns that it uses are renumbered from 0 on.

    So the core's dense vectors for a node are no longer than its rows have entries.
    """

    def root(self, nodes: Records) -> None:
        rows = self._values = sparse(self._data.values)
        self._centers, self._pivots = NodeVectors(self._team), NodeVectors(self._team)
        numbered = narrowed_alone(rows)[0]
        #: For each entry, the number of its column in the last split of its row.
        self._numbers = numbered.columns.copy()
        #: For each node, the number of columns in that split.
        self._widths = np.array([numbered.width], np.int64)
        self._ids[0, : self._count] = np.arange(self._count) if self._rows is None else self._rows
        nodes["count"][0] = self._count
        edges = self._renumber(nodes, np.zeros(1, np.int64))
        self._widths[0] = width = len(self._used)
        center = np.zeros(width)
        matrix = self._data.view(rows._replace(columns=self._numbers, width=width))
        self._open_core(matrix, nodes, center)
        self._centers.extend(edges, self._used, center)
        self._pivots.extend(edges, self._used, np.zeros(width))

    def split(self, nodes: Records, batch: Ids, first_child: int, shares: Floats | None) -> None:
        starts = None
        if given := [sparse(each) for each in self._given_starts(nodes, batch)]:
            edges, starts = self._renumber_with(nodes, batch, given)
        elif first_child > 1:
            edges = self._renumber(nodes, batch)
        else:
            edges = np.array([0, len(self._used)], np.int64)
        end = first_child + 2 * len(batch)
        self._widths = enlarged(self._widths, end, len(nodes))
        self._widths[first_child:end] = np.diff(edges).repeat(2)
        parents = self._centers.spread(batch, edges, self._used)
        if self._policy.labels_only:
            self._centers.forget(batch)
        centers, pivots = np.empty((2, 2 * len(self._used)))
        self._core.split(nodes, batch, first_child, edges, parents, centers, pivots, starts, shares)
        self._centers.extend(edges, self._used, centers)
        if not self._policy.labels_only:
            self._pivots.extend(edges, self._used, pivots)

    def centers(self, ids: Ids) -> SparseRows:
        return self._collect(self._centers, ids)

    def pivots(self, ids: Ids) -> SparseRows:
        return self._collect(self._pivots, ids)

    def _collect(self, vectors: NodeVectors, ids: Ids) -> SparseRows:
        vars(self).pop("_core", None)  # Its scratch makes way for the tree.
        return SparseRows(*vectors.pop(ids), self._data.d)

    def _renumber(self, nodes: Records, batch: Ids) -> Ids:
        """Set `_used` to the columns of the nodes, one after another; return where each begins."""
        state = self._data.matrix, self._numbers, self._ids
        edges, self._used = renumber(self._team, *state, nodes.take(batch), self._widths[batch])
        return edges

    def _renumber_with(
        self, nodes: Records, batch: Ids, given: list[SparseRows]
    ) -> tuple[Ids, Floats]:
        """`_renumber` with the columns of given starts too. Also return the starts, made dense."""
        parts: list[NDArray[np.int32]] = []
        starts = []
        for node, pivots in zip(batch.tolist(), given, strict=True):
            entries = self._values.entries_of(self.rows(nodes, node))
            columns = self._values.columns[entries]
            parts.append(used := np.union1d(columns, np.append(pivots.columns, np.int32(0))))
            self._numbers[entries] = used.searchsorted(columns)
            numbers = used.searchsorted(pivots.columns).astype(np.int32)
            starts.append(pivots._replace(columns=numbers, width=len(used)).dense().ravel())
        self._used = np.concatenate(parts)
        return np.cumsum([0, *map(len, parts)], dtype=np.int64), np.concatenate(starts)

    def _in_data_columns(self, padded: Floats) -> Floats:
        vectors = np.zeros((2, self._data.d))
        vectors[:, self._used] = padded[:, : len(self._used)]
        return vectors
