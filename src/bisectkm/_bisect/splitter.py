"""Splitting nodes in memory. A splitter owns the arrays that the core works in."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.arrays import enlarged
from bisectkm._base.native import Matrix, Team
from bisectkm._base.sparse import Vectors, dense, take
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._bisect.node_rows import bring_to_front, write_labels
from bisectkm._bisect.nodes import Records, Splitter
from bisectkm._rows.data import NARROW, Data
from bisectkm.bisect_core import Bisector

STARTS = ("principal", "extremes", "k-means++", "random")
GIVEN = len(STARTS)
TOL = 2e-3

#: Gets a node's row ids and seed, and gives two pivots for each trial.
StartMaker = Callable[[Ids, int], Vectors]
#: Gets the number of a pass, its two pivots, and the two centres that it moved them to.
Observer = Callable[[int, Floats, Floats], object]


class Policy(NamedTuple):
    """How a node is split: the `Policy` of src/two_means/state.pxd, and three more fields."""

    start: int = 0
    trials: int = 1
    max_passes: int = 301
    tol: float = TOL
    radii: bool = False
    balanced: bool = False
    reference: bool = False
    skip_row_ids: bool = False
    whole: bool = False
    root_depth: int = 0
    single: bool = False  # Every value is a float32, whatever its type.
    seed: int = 0
    labels_only: bool = False  # No centre or pivot will be asked for, so none need be kept.


class MemorySplitter(Splitter):
    """The part of a `Splitter` that keeps track of each node's rows."""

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
        self._data, self._rows, self._policy, self._team = data, rows, policy, team
        self._make_starts, self._observer = make_starts, observer
        self._count = data.n if rows is None else len(rows)
        self._ids = np.empty((2, self._count + 8), np.int64)

    @abstractmethod
    def _in_data_columns(self, padded: Floats) -> Floats:
        """The core's vectors for the one node that is being split, with the data's columns."""

    def rows(self, nodes: Records, leaf: int) -> Ids:
        """The ids of a node that has not been split, ascending."""
        start, count, depth = nodes[leaf].item()[:3]
        return self._ids[depth % 2, start : start + count]

    def first_row(self, nodes: Records, node: int) -> int:
        return int(self.rows(nodes, node)[0])

    def labels(self, nodes: Records, leaf_labels: Labels) -> Labels:
        """Each row's label, from one for each node: negative for those that have been split."""
        labels = np.zeros(self._data.n, np.int32)
        write_labels(self._team, self._ids, nodes, leaf_labels, labels)
        return labels

    def _open_core(
        self,
        matrix: Matrix,
        nodes: Records,
        center: Floats,
        columns: NDArray[np.uint8] | None = None,
        weights: Floats | None = None,
    ) -> None:
        """Hand the rows to the core, which describes them in nodes[0] and `center`."""
        policy = {**self._policy._asdict(), "spherical": self._data.spherical}
        observe = self._observe if self._observer else None
        buffers = self._ids, columns, weights
        self._core = Bisector(matrix, self._team, policy, self._count, *buffers, observe)
        self._core.root(self._rows, nodes, center)
        nodes["seed"][0] = self._policy.seed
        overflows = not np.isfinite(nodes["weight"][0])
        self._data.check_sse(np.inf if overflows else nodes["sse"][0], self._rows)

    def _given_starts(self, nodes: Records, batch: Ids) -> list[Vectors]:
        """For each node, two pivots a trial; or nothing, if the core chooses them."""
        if self._make_starts is None:
            return []
        wanted = np.arange(2 * self._policy.trials)
        made = (self._make_starts(self.rows(nodes, i), int(nodes["seed"][i])) for i in batch)
        return [take(starts, wanted) for starts in made]

    def _observe(self, number: int, *pairs: bytes) -> None:
        assert self._observer
        pivots, centers = (self._in_data_columns(np.frombuffer(p).reshape(2, -1)) for p in pairs)
        self._observer(number, pivots, centers)


class DenseSplitter(MemorySplitter):
    def root(self, nodes: Records) -> None:
        data, pitch = self._data, self._ids.shape[1]
        self._centers, self._pivots = np.zeros((2, 1, data.d))
        columns = weights = None
        if data.d <= NARROW:
            exact = data.scale is None and np.can_cast(dense(data.values).dtype, np.float32)
            item_size = 4 if exact or self._policy.single else 8
            columns = np.empty((2, data.d, pitch * item_size), np.uint8)
            weights = None if data.weights is None else np.empty((2, pitch))
        self._open_core(data.matrix, nodes, self.center(0), columns, weights)

    def split(self, nodes: Records, batch: Ids, first_child: int, shares: Floats | None) -> None:
        new = slice(first_child, first_child + 2 * len(batch))
        if new.stop > len(self._centers):
            self._centers = enlarged(self._centers, new.stop, len(nodes))
            self._pivots = enlarged(self._pivots, new.stop, len(nodes))
        given = [dense(starts) for starts in self._given_starts(nodes, batch)]
        starts = np.concatenate(given).ravel() if given else None
        vectors = self._centers.ravel(), self._centers[new].ravel(), self._pivots[new].ravel()
        self._core.split(nodes, batch, first_child, None, *vectors, starts, shares)

    def centers(self, ids: Ids) -> Vectors:
        bring_to_front(self._team, self._centers, ids)  # In place, since they can be very large.
        return self._centers[: len(ids)]

    def pivots(self, ids: Ids) -> Vectors:
        bring_to_front(self._team, self._pivots, ids)
        return self._pivots[: len(ids)]

    def center(self, node: int) -> Floats:
        center: Floats = self._centers[node]
        return center

    def _in_data_columns(self, padded: Floats) -> Floats:
        return padded[:, : self._data.d]
