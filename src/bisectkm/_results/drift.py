"""Noticing new rows that are unlike the fitted ones, as when the unit of a column has changed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bisectkm._base.arrays import sample_of
from bisectkm._base.checks import warn
from bisectkm._base.sparse import dense, take
from bisectkm._base.types import Labels
from bisectkm._rows.data import Data

_SAMPLE = 512
_ROWS_PER_CLUSTER = 3  # With fewer, a fit says little about how far rows lie from their centres.
#: A row is far at this many times the fitted rows' root mean square distance. By Markov's
#: inequality at most a ninth of those are, so a quarter of a batch is not chance.
_FAR, _QUANTILE = 3, 0.75
_FEW_ROWS, _FAR_FOR_FEW = 10, 10  # A few rows may well be outliers.


def warn_if_far(model: Any, data: Data, labels: Labels) -> None:
    if not data.n or model._sse == 0 or model.sizes.sum() < _ROWS_PER_CLUSTER * model.n_clusters:
        return
    ids = sample_of(data.n, _SAMPLE)
    with np.errstate(over="ignore"):
        squares = np.square(data.rows(ids) - dense(take(model._vectors, labels[ids])))
        totals = squares.sum(axis=1)
    edge = np.sort(totals)[int(_QUANTILE * (len(ids) - 1))]
    ratio = math.sqrt(edge / float(model._sse / model.weights.sum()))
    if ratio < (_FAR if data.n >= _FEW_ROWS else _FAR_FOR_FEW):
        return
    preparation, where = model._preparation, ""
    if model.metric == "euclidean" and model.columns:
        parts = squares[totals >= edge].sum(axis=0)
        if preparation.steps:
            parts = np.array([parts[span].sum() for span in preparation.spans])
        where = f", most of all in {preparation.title(int(parts.argmax()), len(parts))!r}"
    warn(
        f"many of these rows lie {ratio:,.0f} times as far from their centres as the fitted rows "
        f"did{where}: has a unit changed?"
    )
