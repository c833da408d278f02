"""The checked blocks of a fit, and passes over them.

A pass is one task for each block and a tree of merges in the blocks' order. Tasks keep no state, so
any of them can be run again on another worker, to the same bits.
"""

from __future__ import annotations

import math
import uuid
import warnings
from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from numpy.typing import NDArray

from .._checks import ClusteringWarning, one_of, whole_number
from .._data import LARGEST_SSE, SMALLEST_SSE, Data
from .._metrics import METRICS, Floats
from .._nodes import Ids
from .._result import Labels
from ._cluster import Cluster, Graph
from ._input import Array, as_rows, beside, relocated, with_lengths

Part = TypeVar("Part")
Plan = TypeVar("Plan")

TOO_LARGE = "X or weights are too large: squared distances overflow; rescale"
_FAN_IN = 32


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

    def weights(self, ids: Ids) -> Floats:
        return np.ones(len(ids)) if self.data.weights is None else self.data.weights[ids]


class _Survey(NamedTuple):
    """What the first pass finds in a block."""

    length: int
    error: Exception | None = None
    fitted: int = 0
    weight: float = 0.0
    lightest: float = math.inf  # Above zero.
    heaviest: tuple[float, int] = (0.0, 0)  # A weight, and its row.
    directed: int = 0
    first_undirected: int = 0
    first: Floats | None = None  # The first row that takes part.


class Blocks:
    """X and its weights. Opening them takes one pass, which finds any bad value."""

    def __init__(self, X: Any, weights: Any, metric: str, threads: int | None) -> None:
        threads = 1 if threads is None else whole_number("threads", threads, 1)
        self.reading = Reading(one_of("metric", metric, METRICS), threads)
        self.metric, self.spherical = metric, metric != "euclidean"
        rows = as_rows(X)
        self.n_features: int = rows.shape[1]
        self.d = Data(np.empty((0, self.n_features)), None, metric).d
        self._arrays = [rows] if weights is None else list(beside(rows, "weights", weights))
        self.row_bytes: int = sum(a.dtype.itemsize * math.prod(a.shape[1:]) for a in self._arrays)
        self.cluster = Cluster(rows)
        self._lengths: list[int] | None = None
        self._starts = [0] * rows.numblocks[0]
        kept = self._open(self._arrays[0].shape[0])
        self._read_surveys(self._each(_survey, self.reading, joined))
        if not kept:
            self._open(self.n)

    def _open(self, n: float) -> bool:
        """Make the graph that every pass starts from; return whether the workers keep the rows."""
        kept = self.cluster.keeps(n * self.row_bytes)
        self._held = arrays = dask.persist(*self._arrays) if kept else self._arrays
        keys = [list(flatten(array.__dask_keys__())) for array in arrays]
        graph = HighLevelGraph.merge(*(array.dask for array in arrays))
        self._graph: Graph = dict(arrays[0].__dask_optimize__(graph, joined(keys)))
        self._sources = [list(map(TaskRef, group)) for group in keys]
        # Dask spreads tasks that share one small input only if there are this many of them.
        if not kept and len(keys[0]) > 2 * self.cluster.threads:
            self._sources[0] = [_inlined(self._graph, key) for key in keys[0]]
        return kept

    def _read_surveys(self, surveys: list[_Survey]) -> None:
        self._lengths = [survey.length for survey in surveys]
        *self._starts, self.n = np.cumsum([0, *self._lengths]).tolist()
        for index, survey in enumerate(surveys):
            if survey.error:
                raise relocated(survey.error, index, self._starts[index])
        if self.n == 0:
            raise ValueError("X has no rows")
        placed = list(zip(self._starts, surveys, strict=True))
        undirected = [at + s.first_undirected for at, s in placed if s.directed < s.length]
        directed = sum(survey.directed for survey in surveys)
        if not directed:
            raise ValueError("every row of X is zero, and has no direction for metric='cosine'")
        if undirected:
            warnings.warn(
                f"X has {self.n - directed} all-zero rows, the first at {undirected[0]}; "
                "they have no direction, so they get label 0 and count for no centre or SSE",
                ClusteringWarning,
                stacklevel=4,
            )
        self._count_fitted(surveys)
        self.lightest = min(survey.lightest for survey in surveys)
        heaviest = ((s.heaviest[0], at + s.heaviest[1]) for at, s in placed)
        self.heaviest = max(heaviest, key=lambda pair: pair[0])
        self.weighted = len(self._arrays) > 1
        self._weightless = self.n_fitted < directed
        #: The user's X, which does not depend on anything that the fit has the workers hold.
        self.source: Array = with_lengths(self._arrays[0], tuple(self._lengths))

    def _count_fitted(self, surveys: list[_Survey]) -> None:
        #: The rows that have a weight and a direction.
        self.n_fitted = sum(survey.fitted for survey in surveys)
        if not self.n_fitted:
            raise ValueError("weights are all zero: at least one row must have a positive weight")
        if not sum(survey.weight for survey in surveys) < math.inf:
            raise ValueError(TOO_LARGE)
        #: The total weight of each block.
        self.shares: Floats = np.array([survey.weight for survey in surveys])
        self.first_row = next(survey.first for survey in surveys if survey.first is not None)

    def give_token_weights(self) -> None:
        """Make rows of weight 0 take part, with a weight that no sum feels."""
        if self._weightless:
            self.reading = self.reading._replace(least_weight=self.lightest * 2.0**-100)
            self._count_fitted(self._each(_survey, self.reading, joined))

    def check_sse(self, sse: float) -> None:
        """Refuse data whose total SSE doubles cannot carry."""
        if not sse <= LARGEST_SSE:
            raise ValueError(TOO_LARGE)
        tiny = sse < SMALLEST_SSE and not self.spherical
        if tiny and len(self.reduce(_two_rows, None, _two_of)) > 1:
            raise ValueError("X or weights are too small: squared distances underflow; rescale")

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
        """One pass, in which finisher i gets item i of every block's list."""
        graph, _, parts = self._map(partial(_on_block, work, self.reading), plan)
        pick, gather, results = _name("pick"), _name("gather"), []
        for item, finisher in enumerate(finishers):
            pieces = [_add(graph, (pick, item, i), getitem, p, item) for i, p in enumerate(parts)]
            results.append(_add(graph, (gather, item), finisher, List(*pieces)).key)
        return self.cluster.run(graph, results)

    def _each(self, task: Callable[..., Any], plan: Any, merge: Any, then: Any = None) -> Any:
        graph, shared, parts = self._map(task, plan)
        while len(parts) > _FAN_IN:
            name, starts = _name("merge"), range(0, len(parts), _FAN_IN)
            parts = [_add(graph, (name, i), merge, List(*parts[i : i + _FAN_IN])) for i in starts]
        result = _add(graph, _name("finish"), _finish, merge, then, shared, List(*parts))
        return self.cluster.run(graph, [result.key])[0]

    def _map(self, task: Callable[..., Any], plan: Any) -> tuple[Graph, Any, list[Any]]:
        graph, name, parts = dict(self._graph), _name("block"), []
        shared = _add(graph, _name("plan"), partial(getitem, [plan], 0))  # Sent once to a worker.
        for index, sources in enumerate(zip(*self._sources, strict=True)):
            place = index, self._starts[index], self._lengths and self._lengths[index]
            parts.append(_add(graph, (name, index), task, *place, shared, *sources))
        return graph, shared, parts


def joined(lists: list[list[Part]]) -> list[Part]:
    return [item for items in lists for item in items]


def _name(kind: str) -> str:
    return f"bisectkm-{kind}-{uuid.uuid4().hex}"


def _add(graph: Graph, key: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """Add a task, and return what stands for its result."""
    graph[key] = Task(key, function, *arguments)
    return TaskRef(key)


def _finish(merge: Callable[[list[Part]], Part], then: Any, plan: Any, parts: list[Part]) -> Any:
    return then(plan, merge(parts)) if then else merge(parts)


def _inlined(graph: Graph, key: Any) -> Any:
    """The task that makes a block, to run inside the one that reads it, so that none is stored."""
    while getattr(graph.get(key), "target", key) != key:  # An alias.
        key = graph[key].target
    return graph[key] if isinstance(graph.get(key), Task) else TaskRef(key)


def _two_rows(block: Block, plan: None) -> NDArray[Any]:
    return _two_of([block.rows[block.fitted(np.zeros(block.data.n, np.int32)) == 0]])


def _two_of(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """The first row, and the first that differs from it."""
    rows = np.concatenate(parts)
    return np.concatenate([rows[:1], rows[(rows != rows[:1]).any(axis=1)][:1]])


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


def _survey(
    index: int, start: int, length: int | None, reading: Reading, rows: Any, weights: Any = None
) -> list[_Survey]:
    try:
        data = Block(reading, index, start, rows, weights).data
        data.check_finite()
    except (TypeError, ValueError) as error:  # Raised by the driver, which can number the row.
        return [_Survey(np.shape(rows)[0], error)]
    if data.n == 0:
        return [_Survey(0)]
    if data.weights is None and data.scale is None:
        first = data.rows(np.arange(1))[0]
        return [_Survey(data.n, None, data.n, data.n, 1.0, (1.0, 0), data.n, 0, first)]
    directed = np.ones(data.n, bool) if data.scale is None else data.scale > 0
    say = directed * (1.0 if data.weights is None else data.weights)
    with np.errstate(over="ignore"):
        totals = int(np.count_nonzero(say)), float(say.sum())
    ends = float(say.min(initial=math.inf, where=say > 0)), (float(say.max()), int(say.argmax()))
    directions = int(directed.sum()), int(directed.argmin())
    found = data.rows(np.flatnonzero(say)[:1])[0] if totals[0] else None
    return [_Survey(data.n, None, *totals, *ends, *directions, found)]
