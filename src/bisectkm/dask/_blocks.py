"""The blocks of a fit, checked and counted by a first pass."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.checks import ClusteringWarning, one_of, whole_number
from bisectkm._base.metrics import METRICS
from bisectkm._base.types import Floats
from bisectkm._rows.data import LARGEST_SSE, SMALLEST_SSE, TOKEN_SHARE, Data
from bisectkm.dask._input import Array, as_rows, beside, relocated, with_lengths
from bisectkm.dask._passes import Block, Passes, Reading, joined

TOO_LARGE = "X or weights are too large: squared distances overflow; rescale"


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


class Blocks(Passes):
    """X and its weights. Opening them takes one pass, which finds any bad value."""

    def __init__(self, X: Any, weights: Any, metric: str, threads: int | None) -> None:
        threads = 1 if threads is None else whole_number("threads", threads, 1)
        reading = Reading(one_of("metric", metric, METRICS), threads)
        self.metric, self.spherical = metric, metric != "euclidean"
        rows = as_rows(X)
        self.n_features: int = rows.shape[1]
        self.d = Data(np.empty((0, self.n_features)), None, metric).d
        arrays = [rows] if weights is None else list(beside(rows, "weights", weights))
        super().__init__(arrays, reading)
        kept = self._open(arrays[0].shape[0])
        self._read_surveys(self._each(_survey, self.reading, joined))
        if not kept:
            self._open(self.n)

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
            self.reading = self.reading._replace(least_weight=self.lightest * TOKEN_SHARE)
            self._count_fitted(self._each(_survey, self.reading, joined))

    def check_sse(self, sse: float) -> None:
        """Refuse data whose total SSE doubles cannot carry."""
        if not sse <= LARGEST_SSE:
            raise ValueError(TOO_LARGE)
        tiny = sse < SMALLEST_SSE and not self.spherical
        if tiny and len(self.reduce(_two_rows, None, _two_of)) > 1:
            raise ValueError("X or weights are too small: squared distances underflow; rescale")


def _two_rows(block: Block, plan: None) -> NDArray[Any]:
    return _two_of([block.rows[block.fitted(np.zeros(block.data.n, np.int32)) == 0]])


def _two_of(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """The first row, and the first that differs from it."""
    rows = np.concatenate(parts)
    return np.concatenate([rows[:1], rows[(rows != rows[:1]).any(axis=1)][:1]])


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
