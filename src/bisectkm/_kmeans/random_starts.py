"""The starts of k-means that are drawn at random or given by the user."""

from __future__ import annotations

import math

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans import starts
from bisectkm._kmeans.engine import Lloyd, rows_apart
from bisectkm._rows.data import Data, row_vectors
from bisectkm._rows.distances import distances_to, weighted_squares
from bisectkm._rows.nearest import nearest

#: Centres, and perhaps a guess at the labels.
Start = tuple[Vectors, Labels | None]


def _draw(data: Data, rows: Ids | None, count: int, rng: np.random.Generator) -> Ids:
    """Up to `count` of the rows, without replacement, with chances in proportion to weight."""
    size = data.n if rows is None else len(rows)
    count = min(count, size)
    if data.weights is None:
        picks = rng.choice(size, count, replace=False)
    else:  # Each row waits an exponential time at the rate of its weight; the earliest are drawn.
        weights = data.weights if rows is None else data.weights[rows]
        waits = np.log(rng.standard_exponential(size)) - np.log(weights)
        picks = np.argpartition(waits, count - 1)[:count]
        picks = picks[np.argsort(waits[picks], kind="stable")]
    return picks.astype(np.int64) if rows is None else rows[picks]


def _fingerprints(vectors: Vectors) -> list[bytes]:
    """Equal exactly for equal rows."""
    if not isinstance(vectors, SparseRows):
        return [row.tobytes() for row in vectors + 0.0]
    entries = np.stack([vectors.columns, vectors.values], axis=1)
    return [row[row[:, 1] != 0].tobytes() for row in np.split(entries, vectors.indptr[1:-1])]


def random_rows(lloyd: Lloyd, k: int, rng: np.random.Generator) -> Start:
    """k rows that differ, or as many as there are."""
    data, rows, team = lloyd.data, lloyd.rows, lloyd.team
    chosen: dict[bytes, int] = {}
    for attempt in range(k + 1):  # From the third on, each finds another row.
        picks = _draw(data, rows, k << min(attempt, 4), rng)
        for fingerprint, row in zip(_fingerprints(row_vectors(data, picks)), picks, strict=True):
            if len(chosen) < k:
                chosen.setdefault(fingerprint, row)
        centers = row_vectors(data, np.array(list(chosen.values())))
        if len(chosen) == k:
            break
        if attempt:  # Copies abound: draw only among the rows that differ from all the chosen.
            squares = distances_to(data, centers, nearest(data, centers, team), team)
            rows = rows_apart(data, rows, squares)
            if len(rows) == 0:
                break
    return centers, None


def plus_plus(lloyd: Lloyd, k: int, rng: np.random.Generator) -> Start:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007): the best of 2 + ln k rows at each step."""
    data = lloyd.data
    first = int(_draw(data, lloyd.rows, 1, rng)[0])
    draws = rng.random((k - 1, min(16, 2 + int(math.log(k)))))
    if isinstance(data.values, SparseRows):
        return row_vectors(data, _sparse_plus_plus(data, first, draws, lloyd.team)), None
    chosen, labels = starts.plus_plus(data.matrix, lloyd.team, first, draws)
    return data.rows(chosen), labels


def _sparse_plus_plus(data: Data, first: int, draws: Floats, team: Team) -> Ids:
    zeros = np.zeros(data.n, np.int32)

    def shares(row: int) -> Floats:
        return weighted_squares(data, row_vectors(data, np.array([row])), zeros, team)

    chosen, closest = [first], shares(first)
    for step in draws:
        running = np.cumsum(closest)
        if running[-1] == 0:
            break
        candidates = np.searchsorted(running[:-1], step * running[-1], side="right").tolist()
        trials = ((row, np.minimum(closest, shares(row))) for row in candidates)
        row, closest = min(trials, key=lambda trial: trial[1].sum())
        chosen.append(row)
    return np.array(chosen, np.int64)
