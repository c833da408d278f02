"""The blocks of a fit, checked and counted by a first pass."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.checks import one_of, warn
from bisectkm._base.metrics import METRICS
from bisectkm._base.types import Floats, Labels
from bisectkm._results.clustering import Clustering
from bisectkm._rows.data import LARGEST_SSE, SMALLEST_SSE, TOKEN_SHARE, Data
from bisectkm._rows.preparation import Preparation
from bisectkm.dask._arrays import Array, map_rows, recut, relocated, with_lengths
from bisectkm.dask._input import Source
from bisectkm.dask._passes import Block, PassRunner, Reading, joined, task_threads

TOO_LARGE = "X or weights are too large: squared distances overflow; rescale"
_LEAST_JOINED = 4  # Joining leaves at least this many blocks, so that workers share a pass.


class _Survey(NamedTuple):
    """What the first pass finds in a block."""

    length: int
    error: Exception | None = None
    fitted: int = 0  # The rows that have a weight and a direction.
    weight: float = 0.0
    lightest: float = math.inf  # Above zero.
    heaviest: tuple[float, int] = (0.0, 0)  # A weight, and its row.
    directed: int = 0  # The rows that have a direction; all, unless the metric is cosine.
    first_undirected: int = 0
    first: Floats | None = None  # The first row that takes part.


class Blocks(PassRunner):
    """X and its weights. Opening them takes one pass, which finds any bad value.

    With a `model`, the rows are X's columns of the same names, prepared as the model's were.
    """

    def __init__(
        self,
        X: Any,
        weights: Any,
        metric: str,
        threads: int | None,
        model: Clustering | None = None,
    ) -> None:
        reading = Reading(one_of("metric", metric, METRICS), task_threads(threads))
        self.metric, self.spherical = metric, metric != "euclidean"
        source = Source(X, model)
        self.preparation = (model._preparation if model else Preparation()).named(source.names)
        columns = [] if weights is None else [source.column("weights", weights)]
        rows = source.rows()
        self.n_features: int = rows.shape[1]
        self.d = Data(np.empty((0, self.n_features)), None, metric).d
        self.weighted = weights is not None
        super().__init__([rows, *columns], reading)
        #: For a task that runs while all the others wait.
        self.lone_reading = reading._replace(threads=threads or self.cluster.worker_threads)
        kept = self._open([rows, *columns], rows.shape[0])
        self._read_surveys(self._each(_survey, self.reading, joined))
        if not kept:
            self._open([rows, *columns], self.n)
        # These do not depend on anything that the fit has the workers hold.
        self._given = self._rows = with_lengths(rows, self._lengths)

    def _read_surveys(self, surveys: list[_Survey]) -> None:
        self._set_lengths([survey.length for survey in surveys])
        for index, survey in enumerate(surveys):
            if survey.error:
                width = len(self.preparation.steps) or self.n_features
                names = self.preparation.encoded_names(width)
                raise relocated(survey.error, index, self._starts[index], names)
        if self.n == 0:
            raise ValueError("X has no rows")
        placed = list(zip(self._starts, surveys, strict=True))
        undirected = [at + s.first_undirected for at, s in placed if s.directed < s.length]
        directed = sum(survey.directed for survey in surveys)
        if not directed:
            raise ValueError("every row of X is zero, and has no direction for metric='cosine'")
        if undirected:
            warn(
                f"X has {self.n - directed} all-zero rows, the first at {undirected[0]}; "
                "they have no direction, so they get label 0 and count for no centre or SSE"
            )
        self._count_fitted(surveys)
        self.lightest = min(survey.lightest for survey in surveys)
        heaviest = ((s.heaviest[0], at + s.heaviest[1]) for at, s in placed)
        self.heaviest = max(heaviest, key=lambda pair: pair[0])
        self._weightless = self.n_fitted < directed

    def _set_lengths(self, lengths: list[int]) -> None:
        self._lengths = tuple(lengths)
        *self._starts, self.n = np.cumsum([0, *lengths]).tolist()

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
            self.reading = self.reading._replace(least_weight=self.lightest * TOKEN_SHARE)
            self._count_fitted(self._each(_survey, self.reading, joined))

    def gathered_bytes(self, rows: int) -> int:
        """The size of some rows in a task that gathers them. The engine adds two ids to each."""
        return rows * (self.row_bytes + 16)

    def join(self, most: int) -> None:
        """Join neighbouring blocks, up to `most` rows and to what one task may gather."""
        most = min(most, int(self.cluster.room) // self.gathered_bytes(1), self.n // _LEAST_JOINED)
        old, firsts = self._lengths, [0]
        for index in range(1, len(old)):
            if self._starts[index] + old[index] - self._starts[firsts[-1]] > most:
                firsts.append(index)
        if len(firsts) <= len(old) // 2:
            self._set_lengths(np.add.reduceat(old, firsts).tolist())
            self.shares = np.add.reduceat(self.shares, firsts)
            self._rows = recut(self._rows, self._lengths)
            self._open([recut(with_lengths(a, old), self._lengths) for a in self._held], self.n)

    def lazy_labels(self, label: Callable[[NDArray[Any]], Labels]) -> Array:
        """A function of the blocks as the passes have them, cut again like the user's X."""
        labels = map_rows(self._rows, label, np.empty(0, np.int32))
        return labels if self._rows is self._given else recut(labels, self._given.chunks[0])

    def check_sse(self, sse: float) -> None:
        """Refuse data whose total SSE doubles cannot carry."""
        if not sse <= LARGEST_SSE:
            raise ValueError(TOO_LARGE)
        tiny = sse < SMALLEST_SSE and not self.spherical
        if tiny and self.reduce(_differs, self.first_row, any):
            raise ValueError("X or weights are too small: squared distances underflow; rescale")


def _differs(block: Block, row: Floats) -> bool:
    return bool((block.rows[block.one_group() == 0] != row).any())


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
    weights = directed * (1.0 if data.weights is None else data.weights)
    with np.errstate(over="ignore"):
        totals = int(np.count_nonzero(weights)), float(weights.sum())
    ends = (
        float(weights.min(initial=math.inf, where=weights > 0)),
        (float(weights.max()), int(weights.argmax())),
    )
    directions = int(directed.sum()), int(directed.argmin())
    found = data.rows(np.flatnonzero(weights)[:1])[0] if totals[0] else None
    return [_Survey(data.n, None, *totals, *ends, *directions, found)]
