"""Lloyd's loop, and what it does about empty clusters, wherever the rows are."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats, Ids

#: Called with the kind of a step and its iteration, once the engine has taken it.
Watcher = Callable[[str, int], object]


class Engine(Protocol):
    """The two steps, on some rows. A distance that is not finite raises FloatingPointError."""

    def assign(self) -> bool:
        """Label the rows for the centres as they are; False if no label changed."""

    def update(self) -> float:
        """Move the centres to the means; return the sum of their squared steps."""

    def counts(self) -> Ids:
        """The rows in each cluster that have weight."""

    def far_rows(self, most: int) -> tuple[Ids, Ids]:
        """Up to `most` different rows, the farthest from their centres first, and their labels."""

    def move(self, rows: Ids, clusters: Ids) -> None:
        """For the next update, put some of the last `far_rows` in empty clusters."""

    def place(self, rows: Ids, clusters: Ids) -> None:
        """Put the centres of empty clusters on some of the last `far_rows`."""


def iterate(
    engine: Engine,
    max_iter: int,
    small: Callable[[float], bool] = lambda shift: shift == 0,
    watch: Watcher = lambda kind, iteration: None,
) -> int:
    """Go on from the engine's centres until the labels repeat or an update's shift is `small`.

    The last step is an assignment. Return the number of iterations.
    """
    iterations, repeated = take_steps(engine, max_iter, small, watch)
    if not repeated:
        conclude(engine, iterations, watch)
    return iterations


def take_steps(
    engine: Engine, max_iter: int, small: Callable[[float], bool], watch: Watcher
) -> tuple[int, bool]:
    """Return the iterations, and whether the labels repeated. If not, an update came last."""
    iteration = 0
    for iteration in range(1, max_iter + 1):
        changed = engine.assign()
        watch("assign", iteration)
        refilled = _fill_empty(engine, engine.move, keep=1)
        if not (changed or refilled):
            return iteration, True
        shift = engine.update()
        if not math.isfinite(shift):
            raise FloatingPointError
        watch("update", iteration)
        if iteration < max_iter and not refilled and small(shift):
            break
    return iteration, False


def conclude(engine: Engine, iterations: int, watch: Watcher) -> None:
    """The last assignment. The centres of clusters that it leaves empty are put on far rows."""
    engine.assign()
    watch("assign", iterations + 1)
    while _fill_empty(engine, engine.place, keep=0):
        watch("update", iterations + 1)
        engine.assign()
        watch("assign", iterations + 1)


def _fill_empty(engine: Engine, fill: Callable[[Ids, Ids], None], keep: int) -> bool:
    """Choose a far row for each empty cluster, from clusters that are left with `keep` or more."""
    counts = engine.counts()
    if np.count_nonzero(counts) == len(counts):
        return False
    empty, spare = np.flatnonzero(counts == 0), counts - keep
    rows, labels = engine.far_rows(len(empty) + keep * len(counts))
    chosen: list[int] = []
    for place, label in enumerate(labels.tolist()):
        if spare[label] > 0 and len(chosen) < len(empty):
            spare[label] -= 1
            chosen.append(place)
    if chosen:
        fill(rows[chosen], empty[: len(chosen)])
    return bool(chosen)


def farthest_first(squares: Floats, labels: NDArray[np.integer[Any]], most: int) -> Ids:
    """The places of the `most` farthest rows. Copies share a distance and label, and count once."""
    taken = most
    while True:
        taken = min(4 * taken + 1024, len(squares))
        least = np.partition(squares, -taken)[-taken] if taken else 0
        order = np.flatnonzero(squares >= least)
        order = order[np.lexsort((labels[order], -squares[order]))]
        new = (np.diff(squares[order], prepend=-1) != 0) | (np.diff(labels[order], prepend=0) != 0)
        if new.sum() >= most or len(order) == len(squares):
            ranked: Ids = order[new][:most]
            return ranked
