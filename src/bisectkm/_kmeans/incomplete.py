"""k-means for rows with missing values, to fill those in.

It minimises the SSE over the values that are there, as k-POD does (Chi, Chi and Baraniuk, 2016).
"""

from __future__ import annotations

import numpy as np

from bisectkm._base.sparse import dense
from bisectkm._base.types import Floats
from bisectkm._kmeans.fit import best_run
from bisectkm._kmeans.options import Options
from bisectkm._rows.data import Data
from bisectkm._rows.gaps import fill_gaps
from bisectkm._rows.nearest import nearest

_SAMPLE, _SAMPLE_PER_CLUSTER = 20_000, 100  # The rows from which the centres are learnt
_MOST_ITERATIONS = 30
_LEAST_GAIN = 1e-3  # Of the SSE, for another iteration
_RESTARTS = 2


def completed(
    rows: Floats, weights: Floats | None, k: int, start: Floats | None, threads: int | None
) -> Floats:
    """The rows, with the values of their centres for their NaNs. Each column must have a value."""
    weights = np.ones(len(rows)) if weights is None else weights
    ids = np.flatnonzero(weights > 0)
    if len(ids) > (size := max(_SAMPLE, _SAMPLE_PER_CLUSTER * k)):
        ids = np.random.default_rng(0).choice(ids, size, replace=False)
    sample, weights = rows[ids].astype(np.float64), weights[ids]

    def from_fit_of(X: Floats, own_weights: Floats) -> tuple[float, Floats]:
        run = best_run(Data(X, own_weights), None, Options(k), threads)
        return _settled(sample, weights, dense(run.centers), threads)

    if start is not None:
        return fill_gaps(rows, _settled(sample, weights, start, threads)[1], "euclidean")[0]
    missing = np.isnan(sample)
    runs = [from_fit_of(np.where(missing, np.nanmean(rows, axis=0), sample), weights)]
    if (whole := ~missing.any(axis=1)).any():
        runs.append(from_fit_of(sample[whole], weights[whole]))
    for _ in range(_RESTARTS):
        centers = min(runs, key=lambda run: run[0])[1]
        runs.append(from_fit_of(fill_gaps(sample, centers, "euclidean")[0], weights))
    return fill_gaps(rows, min(runs, key=lambda run: run[0])[1], "euclidean")[0]


def _settled(
    rows: Floats, weights: Floats, centers: Floats, threads: int | None
) -> tuple[float, Floats]:
    """Lloyd's loop over the values that are there. Return the SSE and the centres."""
    known, centers, sse = ~np.isnan(rows), centers.copy(), np.inf
    for _ in range(_MOST_ITERATIONS):
        labels = nearest(Data(fill_gaps(rows, centers, "euclidean")[0]), centers, threads)
        steps = np.where(known, rows - centers[labels], 0)
        before, sse = sse, float((np.square(steps).sum(axis=1) * weights).sum())
        if sse >= before * (1 - _LEAST_GAIN):
            break
        for column, step, is_known in zip(centers.T, steps.T, known.T, strict=True):
            totals = np.bincount(labels, weights * is_known, len(centers))
            column += np.bincount(labels, weights * step, len(centers)) / np.where(
                totals, totals, 1
            )
    return sse, centers
