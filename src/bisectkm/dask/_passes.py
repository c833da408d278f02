"""Passes over the blocks of a fit.

A pass is one task for each block and a tree of merges in the blocks' order. Tasks keep no state, so
any of them can be run again on another worker, to the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import getitem
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from numpy.typing import NDArray

from bisectkm._base.checks import whole_number
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._rows.data import Data
from bisectkm._rows.distances import distances_to
from bisectkm.dask._arrays import Array, Graph, add_task, blocks_of, new_name, share
from bisectkm.dask._cluster import Cluster

Part = TypeVar("Part")
Plan = TypeVar("Plan")

FAN_IN = 32  #: The most parts that one task merges.


class Reading(NamedTuple):
    """How a task is to read its block."""

    metric: str
    threads: int
    least_weight: float = 0.0


class Block:
    """One block on a worker. `start` is the number of its first row in X."""

    def __init__(self, reading: Reading, index: int, start: int, rows: Any, weights: Any) -> None:
        self.index, self.start, self.threads = index, start, reading.threads
        if reading.least_weight:
            weights = np.maximum(np.asarray(weights, np.float64), reading.least_weight)
        self.data = data = Data(rows, weights, reading.metric, reading.threads)
        #: The rows as the user has them.
        self.rows: NDArray[Any] = np.asarray(rows if data.metric == "haversine" else data.values)

    def fitted(self, labels: Labels) -> Labels:
        """Set the label to -1 for the rows that take no part in the fit."""
        for factors in (self.data.weights, self.data.scale):
            if factors is not None:
                labels[factors == 0] = -1
        return labels

    def one_group(self) -> Labels:
        """The label 0 for every row that takes part."""
        return self.fitted(np.zeros(self.data.n, np.int32))

    def squares(self, labels: Labels, points: Floats) -> Floats:
        """Each row's squared distance from the point of its label; any number if it has none."""
        return distances_to(self.data, points, labels.clip(0, len(points) - 1), self.threads)

    def weights(self, ids: Ids) -> Floats:
        return np.ones(len(ids)) if self.data.weights is None else self.data.weights[ids]


class PassRunner:
    """Runs functions on the blocks of `arrays`: the rows, and perhaps their weights."""

    def __init__(self, arrays: list[Array], reading: Reading) -> None:
        self.reading = reading
        self.row_bytes: int = sum(a.dtype.itemsize * math.prod(a.shape[1:]) for a in arrays)
        self.cluster = Cluster(arrays[0])
        self._lengths: tuple[int, ...] = ()  # Until a first pass has found them.
        self._starts = [0] * arrays[0].numblocks[0]

    def _open(self, arrays: Sequence[Array], n: float) -> bool:
        """Make the graph that every pass starts from; return whether the workers keep the rows."""
        kept = self.cluster.keeps(n * self.row_bytes)
        self._held = arrays = dask.persist(*arrays) if kept else arrays
        self._sources = list(map(blocks_of, arrays))
        keys = [[block.key for block in blocks] for blocks in self._sources]
        graph = HighLevelGraph.merge(*(array.dask for array in arrays))
        self._graph: Graph = dict(arrays[0].__dask_optimize__(graph, joined(keys)))
        # A task that makes its own block has only the plan for input. Unless there are many such
        # tasks, Dask's scheduler gives them all to the worker that has the plan.
        if not kept and len(keys[0]) > 2 * self.cluster.threads:
            self._sources[0] = [_inlined(self._graph, key) for key in keys[0]]
        return kept

    def reduce(
        self,
        work: Callable[[Block, Plan], Part],
        plan: Plan,
        merge: Callable[[list[Part]], Part],
        then: Callable[[Plan, Part], Any] | None = None,
    ) -> Any:
        """One pass. `then` turns the merged parts into the result before it leaves the workers."""
        return self._each(partial(_on_block, work, self.reading), plan, merge, then)

    def regroup(
        self,
        work: Callable[[Block, Plan], list[Part]],
        plan: Plan,
        finishers: list[Callable[[list[Part]], Any]],
    ) -> list[Any]:
        """One pass. `work` gives a list for each block, and finisher i gets item i of them all."""
        graph, _, parts = self._map(partial(_on_block, work, self.reading), plan)
        pick, gather, results = new_name("pick"), new_name("gather"), []
        for item, finisher in enumerate(finishers):
            own = [add_task(graph, (pick, item, i), getitem, p, item) for i, p in enumerate(parts)]
            results.append(add_task(graph, (gather, item), finisher, List(*own)).key)
        return self.cluster.run(graph, results)

    def _each(self, task: Callable[..., Any], plan: Any, merge: Any, then: Any = None) -> Any:
        graph, shared, parts = self._map(task, plan)
        while len(parts) > FAN_IN:
            groups = (List(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN))
            parts = [add_task(graph, new_name("merge"), merge, group) for group in groups]
        result = add_task(graph, new_name("finish"), _finish, merge, then, shared, List(*parts))
        return self.cluster.run(graph, [result.key])[0]

    def _map(self, task: Callable[..., Any], plan: Any) -> tuple[Graph, Any, list[Any]]:
        graph, name, parts = dict(self._graph), new_name("block"), []
        shared = share(graph, plan)
        for index, sources in enumerate(zip(*self._sources, strict=True)):
            place = index, self._starts[index], self._lengths[index] if self._lengths else None
            parts.append(add_task(graph, (name, index), task, *place, shared, *sources))
        return graph, shared, parts


def joined(lists: list[list[Part]]) -> list[Part]:
    return [item for items in lists for item in items]


def joined_columns(parts: list[Any]) -> Any:
    """Named tuples of arrays, as one."""
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def task_threads(threads: int | None) -> int:
    return 1 if threads is None else whole_number("threads", threads, 1)


def _finish(merge: Callable[[list[Part]], Part], then: Any, plan: Any, parts: list[Part]) -> Any:
    return then(plan, merge(parts)) if then else merge(parts)


def _inlined(graph: Graph, key: Any) -> Any:
    """The task that makes a block, to run inside the one that reads it, so that none is stored."""
    while getattr(graph.get(key), "target", key) != key:  # An alias.
        key = graph[key].target
    return graph[key] if isinstance(graph.get(key), Task) else TaskRef(key)


def _on_block(
    work: Callable[[Block, Plan], Part],
    reading: Reading,
    index: int,
    start: int,
    length: int,
    plan: Plan,
    rows: Any,
    weights: Any = None,
) -> Part:
    if len(rows) != length:
        raise ValueError(
            f"X changed during the fit: block {index} had {length} rows, not {len(rows)}"
        )
    return work(Block(reading, index, start, rows, weights), plan)
