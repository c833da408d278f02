"""Learning from more rows, without the earlier ones.

Lloyd's loop runs on the new rows. A cluster's earlier rows take part as its anchor: one row at its
old centre, which has their weight and never leaves the cluster.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, dense, sparse, stack
from bisectkm._base.types import Floats, Ids
from bisectkm._kmeans.dense_means import DenseMeans
from bisectkm._kmeans.engine import Lloyd
from bisectkm._kmeans.lloyd import iterate
from bisectkm._results import territories
from bisectkm._results.kmeans import FlatClustering
from bisectkm._rows.data import LARGEST_SSE, Data, row_vectors
from bisectkm._rows.distances import sse_about
from bisectkm._rows.nearest import team_for

#: Rows like the earlier ones need about three. On rows that drift, more gain about 1% of the SSE.
MAX_ITER = 5


def updated_fields(old: FlatClustering, data: Data, threads: int | None) -> dict[str, Any]:
    """The arrays of a result that has also learnt from `data`."""
    if data.n == 0:
        return {"labels": np.empty(0, np.int32)}
    k, rows = old.n_clusters, data.fitted_rows()
    anchors = Data(old._vectors, _anchor_weights(old, data.spherical))
    assert anchors.weights is not None
    with team_for(data, k, threads, passes=2) as team:
        try:
            make_engine = _sparse_engine if isinstance(data.values, SparseRows) else _dense_engine
            engine = make_engine(data, rows, team, old._vectors, anchors.weights)
            n_iter = iterate(engine, MAX_ITER)
        except FloatingPointError:
            data.refuse()
        centers, labels = engine.centers(), engine.labels()[: data.n]
        if not (isinstance(centers, SparseRows) and isinstance(old._vectors, SparseRows)):
            centers = np.array(dense(centers))
        weights = np.ones(data.n) if data.weights is None else data.weights
        if data.scale is not None:
            labels[data.scale == 0], weights = 0, weights * (data.scale > 0)
        moved = sse_about(anchors, centers, np.arange(k, dtype=np.int32), team)
        sse = old._sse + moved + sse_about(data, centers, labels, team)
    if not sse <= LARGEST_SSE:
        data.refuse()
    return dict.fromkeys(territories.FIELDS) | {
        "labels": labels,
        "sizes": old.sizes + np.bincount(labels, minlength=k),
        "weights": old.weights + np.bincount(labels, weights, k),
        "_vectors": centers,
        "_sse": np.array(sse),
        "_n_iter": np.array(n_iter, np.int64),
    }


def _anchor_weights(old: FlatClustering, spherical: bool) -> Floats:
    """The weights with which the old centres stand for the sums of their rows."""
    total = old.weights.sum()
    if not spherical or total == 0:
        return old.weights
    # Unit vectors of weight w sum to a length of w - SSE / 2. Only the total SSE is known.
    shortened: Floats = old.weights * max(1 - old._sse / (2 * total), 1e-9)
    return shortened


def _dense_engine(
    data: Data, rows: Ids | None, team: Team, centers: Vectors, weights: Floats
) -> Lloyd:
    """The anchors are put straight into the sums, so that the rows are not copied."""
    engine, points = Lloyd(data, rows, team), dense(centers)
    engine.start(points)
    means = engine._steps[1]
    assert isinstance(means, DenseMeans)
    means.anchor(points, weights)
    return engine


def _sparse_engine(
    data: Data, rows: Ids | None, team: Team, centers: Vectors, weights: Floats
) -> Lloyd:
    """The anchors follow the rows, in a copy."""
    ids = np.arange(data.n, dtype=np.int64) if rows is None else rows
    all_weights = np.append(np.zeros(data.n), weights)
    all_weights[ids] = 1 if data.weights is None else data.weights[ids]
    both = Data(stack(row_vectors(data, np.arange(data.n)), sparse(centers)), all_weights)
    both.spherical = data.spherical
    engine = _Anchored(both, ids, team)
    engine.start(centers)
    return engine


class _Anchored(Lloyd):
    """An engine whose last k rows stay in clusters 0 to k - 1."""

    def start(self, centers: Vectors, guess: Any = None) -> None:
        self._k = centers.shape[0]
        super().start(centers, guess)

    def assign(self) -> bool:
        search, means = self._steps
        search.assign()
        labels = search.labels()
        labels[-self._k :] = np.arange(self._k)
        search.relabel(labels)
        return means.tally()
