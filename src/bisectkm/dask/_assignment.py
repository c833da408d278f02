"""One assignment of all the rows: a pass that labels them and adds them up by cluster."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bisectkm._base.types import Floats, Ids
from bisectkm._rows.data import LARGEST_SSE
from bisectkm.dask import _blockwise
from bisectkm.dask._blocks import TOO_LARGE, Blocks
from bisectkm.dask._passes import Block
from bisectkm.dask._reductions import SQUARES, VECTOR, WEIGHT
from bisectkm.dask._search import BlockSearch


class Assignment(NamedTuple):
    """For each cluster, what its rows add up to."""

    sums: Floats  #: As `_blockwise.sums` gives them, with squares about the centres.
    origins: Floats  #: The points that the rows are summed about.
    sizes: Ids  #: With the rows that take no part.

    @property
    def sse(self) -> float:
        return float(self.sums[:, SQUARES].sum())


class _Part(NamedTuple):
    """The assignment of some blocks. It lists only the clusters that have rows there.

    After an exact search, a cluster's origin is its heaviest row. So its sum is exact for whole
    numbers and for copies of one point, stays right far from zero, and repeats when the labels do.
    After a probe, the origin is the centre, which need not be sent.
    """

    clusters: Ids
    sums: Floats
    sizes: Ids
    origins: Floats | None = None  # The first column is the origin's weight.


def assign(blocks: Blocks, search: BlockSearch) -> Assignment:
    part: _Part = blocks.reduce(_of_block, search, _merge)
    k, d = search.centers.shape
    whole = Assignment(np.zeros((k, 3 + d)), search.centers, np.zeros(k, np.int64))
    whole.sums[part.clusters], whole.sizes[part.clusters] = part.sums, part.sizes
    if part.origins is not None:
        whole = whole._replace(origins=search.centers.copy())
        whole.origins[part.clusters] = part.origins[:, 1:]
    if not (np.isfinite(part.sums).all() and whole.sse <= LARGEST_SSE):
        raise ValueError(TOO_LARGE)
    return whole


def _of_block(block: Block, search: BlockSearch) -> _Part:
    data = block.data
    labels = search.labels(data, block.threads)
    sizes = np.bincount(labels, minlength=len(search.centers))
    clusters, centers = np.flatnonzero(sizes), search.centers
    if len(clusters) < len(sizes):
        labels, centers = (np.cumsum(sizes > 0, dtype=np.int32) - 1)[labels], centers[clusters]
    labels = block.fitted(labels)
    if search.probe:
        sums = _blockwise.sums(data.matrix, labels, centers, centers)
        return _Part(clusters, sums, sizes[clusters])
    best = _blockwise.highest(labels, data.weights, len(clusters))
    origins, ids = np.zeros((len(clusters), 1 + data.d)), best[best >= 0]
    origins[best >= 0] = np.column_stack([block.weights(ids), data.rows(ids)])
    sums = _blockwise.sums(data.matrix, labels, origins[:, 1:].copy(), centers)
    return _Part(clusters, sums, sizes[clusters], origins)


def _merge(parts: list[_Part]) -> _Part:
    listed = np.concatenate([part.clusters for part in parts])
    clusters, groups = np.unique(listed, return_inverse=True)
    sums = np.zeros((len(clusters), parts[0].sums.shape[1]))
    sizes, origins = np.zeros(len(clusters), np.int64), None
    if found := [part.origins for part in parts if part.origins is not None]:
        every = np.concatenate(found)
        origins = every[_blockwise.highest(groups.astype(np.int32), every[:, 0].copy(), len(sums))]
    with np.errstate(all="ignore"):  # `assign` tells of any overflow.
        for part in parts:
            places = clusters.searchsorted(part.clusters)
            sums[places] += part.sums
            sizes[places] += part.sizes
            if origins is not None and part.origins is not None:
                steps = (part.origins - origins[places])[:, 1:]
                sums[places, VECTOR] += part.sums[:, WEIGHT, None] * steps
    return _Part(clusters, sums, sizes, origins)
