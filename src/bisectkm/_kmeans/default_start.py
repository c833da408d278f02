"""The default start of k-means: split into more clusters, let them settle, and merge back.

A few thousand rows, or the leaves of a deep tree in the place of more, make a small model on which
that is cheap enough to repeat: see src/kernel/start/breathing.
Otherwise it is done once, on the rows.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bisectkm._base.sparse import SparseRows, dense, stack, take
from bisectkm._base.types import Ids
from bisectkm._bisect.fit import grow_tree
from bisectkm._kmeans import starts
from bisectkm._kmeans.engine import Lloyd, rows_apart
from bisectkm._kmeans.random_starts import Start
from bisectkm._kmeans.ward import merge
from bisectkm._results.tree import Hierarchy
from bisectkm._rows.data import Data, row_vectors
from bisectkm._rows.dense_search import WIDEST_BOX
from bisectkm._rows.distances import distances_to

_MODEL_ROWS, _MODEL_VALUES = 8192, 1 << 20  # Beyond these, a tree is quicker or smaller.
_LEAF_VALUES = 1 << 16  # In the leaves' centres, at most: a few megabytes of tree.


def split_and_merge(lloyd: Lloyd, k: int, max_iter: int) -> Start:
    """A small `max_iter` is a wish for speed, so it also limits the effort spent here."""
    if k == 1:
        return _grow(lloyd, 1)._vectors, None
    sparse = isinstance(lloyd.data.values, SparseRows)
    return _by_breathing(lloyd, k, min(24, 1 + max_iter // 2)) or _on_rows(
        lloyd, k, min(max_iter // 5, 1 if sparse else 3)
    )


def _grow(lloyd: Lloyd, leaves: int, **options: Any) -> Hierarchy:
    return grow_tree(lloyd.data, leaves, lloyd.team, rows=lloyd.rows, **options)


def _by_breathing(lloyd: Lloyd, k: int, rounds: int) -> Start | None:
    data = lloyd.data
    if isinstance(data.values, SparseRows) or k > 512:
        return None
    n = data.n if lloyd.rows is None else len(lloyd.rows)
    one_pass = 6 * n * (min(data.d, 64) + 4)  # In cycles. The rounds may cost a few of those.
    cycles = 300_000 + 30_000 * k + min(int(one_pass * math.sqrt(k)), one_pass + 10**7)
    options = k, data.spherical, rounds, cycles
    # Leaves favour the tree's own first cuts. That matters most for few clusters.
    most_rows = _MODEL_ROWS * (4 if data.d > WIDEST_BOX and k <= 16 else 1)
    if n <= most_rows and n * data.d <= _MODEL_VALUES:
        return starts.breathe(data.matrix, lloyd.rows, *options)
    room = _LEAF_VALUES // data.d
    if room < max(256, 8 * k):
        return None
    # Up to 4 columns, few leaves are faithful enough. From 32 on, many are hardly more so.
    least = 256 if data.d <= 4 else max(256, min(n // 16, 1024, 64 * k)) if data.d < 32 else 96
    tree = _grow(lloyd, min(max(24 * k, least), max(n // 4, 6 * k), room), tol=1)
    means = dense(tree._vectors)
    if data.spherical:  # A leaf's centre has unit length, and its mean this much less.
        means = means * (1 - tree._node_sse[tree.leaves] / tree.weights / 2)[:, None]
    found = starts.breathe(Data(means, tree.weights).matrix, None, *options)
    return found and (found[0], found[1][tree.labels])


def _settle(engine: Lloyd, steps: int) -> None:
    """Lloyd's loop, without a care for empty clusters. The centres end as the labels' means."""
    for _ in range(steps):
        if not engine.assign() or engine.update() == 0:
            break


def _on_rows(lloyd: Lloyd, k: int, steps: int) -> Start:
    """Bisect to 2k clusters, take some steps, and merge."""
    tree = _grow(lloyd, 2 * k, select="gain", tol=1)
    centers, weights, labels = tree._vectors, tree.weights, tree.labels
    if tree.n_clusters <= k:
        return _completed(lloyd, tree, k)
    if steps:
        engine = lloyd if lloyd.data.d <= WIDEST_BOX else lloyd.using(None)  # Boxes serve again.
        engine.start(centers, labels)
        _settle(engine, steps)
        if np.count_nonzero(engine.weights()) > k:
            centers, weights, labels = engine.centers(), engine.weights(), engine.labels()
        del engine  # Its bounds make way for merging.
    order = _leaf_order(tree)
    order = order[weights[order] > 0]
    merged = np.zeros(tree.n_clusters, np.int32)
    centers, merged[order] = merge(lloyd, take(centers, order), weights[order], k)
    return centers, merged[labels]


def _completed(lloyd: Lloyd, tree: Hierarchy, k: int) -> Start:
    """The centres of a tree that ran out of splits, and rows too light to have made it split."""
    centers = tree._vectors
    if tree.n_clusters < k:
        squares = distances_to(lloyd.data, centers, tree.labels, lloyd.team.size)
        rows = rows_apart(lloyd.data, lloyd.rows, squares)[: k - tree.n_clusters]
        centers = stack(centers, row_vectors(lloyd.data, rows))
    return centers, tree.labels


def _leaf_order(tree: Hierarchy) -> Ids:
    """The labels from left to right, so that neighbours in the tree are together."""
    following = [0] * tree.n_clusters
    for new, parent in enumerate(tree.nodes.label[tree._splits].tolist(), 1):
        following[new], following[parent] = following[parent], new
    order = [0]
    while following[order[-1]]:
        order.append(following[order[-1]])
    return np.array(order)
