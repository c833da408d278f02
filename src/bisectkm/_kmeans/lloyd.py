"""Lloyd's loop, and what it does about empty clusters."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, stack, take
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans.sparse_engine import SparseLloyd
from bisectkm._rows.data import Data, row_vectors
from bisectkm._rows.distances import distances_to
from bisectkm._rows.nearest import dense_engine

#: Called with the kind of a step and its iteration, once the engine has taken it.
Watcher = Callable[[str, int], object]

_SAME_DIRECTION = 1e-27  # Unit vectors this close, squared, differ only by rounding.


class Engine(Protocol):
    """Centres, labels and the two steps between them. Rows without weight only get labels.

    A distance that is not finite raises FloatingPointError.
    """

    def start(self, centers: Vectors, guess: Labels | None = None) -> None:
        """Take any number of centres. A good guess at the labels only saves time."""

    def assign(self) -> bool:
        """Label each row with its nearest centre; False if no label changed."""

    def relabel(self, labels: Labels) -> None: ...

    def update(self) -> float:
        """Move the centres to the means; return the sum of their squared steps."""

    def empty(self) -> list[int]: ...
    def labels(self) -> Labels: ...
    def centers(self) -> Vectors: ...
    def weights(self) -> Floats: ...


class Lloyd:
    """Runs on one data set; `rows` are those that take part, or None for all."""

    def __init__(self, data: Data, rows: Ids | None, team: Team) -> None:
        self.data, self.rows, self.team = data, rows, team

    @cached_property
    def engine(self) -> Engine:
        if isinstance(self.data.values, SparseRows):
            return SparseLloyd(self.data, self.team)
        return dense_engine(self.data, self.team)

    def engine_for(self, points: Vectors, weights: Floats) -> Engine:
        """An engine like this one, for weighted points that are already in the engine's space."""
        summary = Data(points, weights)
        summary.spherical = self.data.spherical
        return Lloyd(summary, None, self.team).engine

    def iterate(self, max_iter: int, small: Callable[[float], bool], watch: Watcher) -> int:
        """Go on from the engine's centres until the labels repeat or an update's shift is `small`.

        The labels are then the nearest of the centres. Return the number of iterations.
        """
        engine = self.engine
        for iteration in range(1, max_iter + 1):
            changed = engine.assign()
            watch("assign", iteration)
            refilled = self._refill()
            if not (changed or refilled):
                return iteration
            shift = engine.update()
            if not math.isfinite(shift):
                raise FloatingPointError
            watch("update", iteration)
            if iteration < max_iter and not refilled and small(shift):
                break
        engine.assign()
        watch("assign", iteration + 1)
        while self._reseat():
            watch("update", iteration + 1)
            engine.assign()
            watch("assign", iteration + 1)
        return iteration

    def _refill(self) -> bool:
        """Hand each empty cluster a far row from a cluster that can spare it."""
        empty = self.engine.empty()
        if not empty:
            return False
        labels = self.engine.labels()
        sizes = np.bincount(labels if self.rows is None else labels[self.rows])
        far = self._farthest(labels, len(empty), sizes - 1)
        if far:
            labels[far] = empty[: len(far)]
            self.engine.relabel(labels)
        return bool(far)

    def _reseat(self) -> bool:
        """Put the centres of empty clusters on far rows, and leave the others where they are."""
        empty = self.engine.empty()
        if not empty:
            return False
        labels, centers = self.engine.labels(), self.engine.centers()
        k = centers.shape[0]
        far = self._farthest(labels, len(empty), np.full(k, k))
        if far:
            order = np.arange(k)
            order[empty[: len(far)]] = k + np.arange(len(far))
            rows = row_vectors(self.data, np.array(far))
            self.engine.start(take(stack(centers, rows), order), labels)
        return bool(far)

    def _farthest(self, labels: Labels, count: int, spare: NDArray[np.intp]) -> list[int]:
        """The `count` different rows farthest from their centres, at most spare[c] from each."""
        squares = distances_to(self.data, self.engine.centers(), labels, self.team.size)
        left = rows_apart(self.data, self.rows, squares)
        chosen: list[int] = []
        while len(chosen) < count and len(left := left[spare[labels[left]] > 0]):
            batch = max(0, len(left) - 64 * count - 1024)
            taken = squares[left] >= np.partition(squares[left], batch)[batch]
            rows, left = left[taken], left[~taken]
            rows = rows[np.lexsort((labels[rows], -squares[rows]))]
            # Copies of a row have its distance and label, so they now follow it.
            new = (np.diff(squares[rows], prepend=-1) != 0) | (
                np.diff(labels[rows], prepend=0) != 0
            )
            for row in rows[new]:
                if spare[labels[row]] > 0:
                    spare[labels[row]] -= 1
                    chosen.append(int(row))
                    if len(chosen) == count:
                        break
        return chosen


def rows_apart(data: Data, rows: Ids | None, squares: Floats) -> Ids:
    """Those of `rows` that do not sit on a centre, given every row's squared distance from one."""
    apart = squares > (_SAME_DIRECTION if data.spherical else 0)
    return np.flatnonzero(apart) if rows is None else rows[apart[rows]]
