"""The default start of k-means: bisect to more clusters, let them settle, and merge back.

Where there is room, the tree is grown much deeper, and its leaves stand in for the rows. Adding
centres and merging back is then cheap enough to repeat, as in breathing k-means (Fritzke, 2020).
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from . import _machine, _seeds
from ._bisect import grow_tree
from ._data import Data
from ._lloyd import Engine, Ids, Lloyd
from ._metrics import Floats
from ._result import Labels
from ._seeding import Start
from ._sparse import SparseRows, Vectors, dense, take
from ._tree import Tree

_BATCH = 1024  # Clusters that may merge with one another; time and memory grow with its square.
_SKETCH = 1 << 22  # Values in a dense stand-in for sparse centres.
_DEEP_VALUES = 8192  # With more values in k centres, a deep tree costs more than it gives.
_CLEAR = 3.5  # The clusters are evident if the next merge would cost this many times the last.
_GOLDEN = 0.6180339887498949


def split_and_merge(lloyd: Lloyd, k: int, max_iter: int) -> Start:
    """A small `max_iter` is a wish for speed, so it also limits the effort spent here."""
    data = lloyd.data
    grow = partial(grow_tree, data, rows=lloyd.rows, threads=lloyd.team.size)
    if k == 1:
        return grow(1)._vectors, None
    deep = not isinstance(data.values, SparseRows) and k * data.d <= _DEEP_VALUES
    if deep and 2 * k <= _BATCH:
        n = data.n if lloyd.rows is None else len(lloyd.rows)
        leaves = min(max(24 * k, 256), max(n // 4, 6 * k))
        tree = grow(leaves, tol=1)
        rounds = min(max_iter // 2, min(12, 2 + 128 // k) + min(12, n // (16 * leaves)))
        merge = partial(_on_leaves, rounds=rounds)
    else:
        tree = grow(2 * k, select="gain")
        merge = partial(_on_rows, steps=min(3, max_iter // 5))
    return (tree._vectors, tree.labels) if tree.n_clusters <= k else merge(lloyd, tree, k)


def _settle(engine: Engine, steps: int) -> None:
    """Lloyd's loop, without a care for empty clusters. The centres end as the labels' means."""
    for _ in range(steps):
        if not engine.assign() or engine.update() == 0:
            break


def _on_rows(lloyd: Lloyd, tree: Tree, k: int, steps: int) -> Start:
    centers, weights, labels = tree._vectors, tree.weights, tree.labels
    if steps:
        engine = lloyd.engine
        engine.start(centers, labels)
        _settle(engine, steps)
        if np.count_nonzero(engine.weights()) > k:
            centers, weights, labels = engine.centers(), engine.weights(), engine.labels()
    order = _leaf_order(tree)
    order = order[weights[order] > 0]
    merged = np.zeros(tree.n_clusters, np.int32)
    centers, merged[order], _ = _merge(lloyd, take(centers, order), weights[order], k)
    return centers, merged[labels]


def _on_leaves(lloyd: Lloyd, tree: Tree, k: int, rounds: int) -> Start:
    points, weights = dense(tree._vectors), tree.weights
    engine = _engine_for(lloyd, points, weights)
    nodes = dense(tree._node_centers)
    many, least = nodes[_cut_nodes(tree, min(2 * k, tree.n_clusters))], np.inf
    for attempt in range(1 + rounds):
        engine.start(many)
        _settle(engine, 3)
        masses = engine.weights()
        many, masses = dense(engine.centers())[masses > 0], masses[masses > 0]
        if len(many) > k:
            merged, _, clear = _merge(lloyd, many, masses, k)
        else:
            merged, clear = nodes[_cut_nodes(tree, k)], False
        engine.start(merged)
        _settle(engine, 8)
        centers, labels = dense(engine.centers()), engine.labels()
        running = _seeds.running_sse(points, weights, centers, labels)
        if attempt == 0 or running[-1] < least:
            least, best, best_labels, shares = running[-1], centers, labels, running[:-1]
        if clear and attempt == 0:
            break
        # Add leaves in proportion to their share of the SSE, by a fixed, well-mixed sequence.
        count = max(3, k // (1 + attempt % 2))
        marks = (np.arange(count) + 1 + attempt * k) ** 2 * _GOLDEN % 1
        many = np.concatenate([best, points[shares.searchsorted(marks * least)]])
    return best, best_labels[tree.labels]


def _engine_for(lloyd: Lloyd, points: Vectors, weights: Floats) -> Engine:
    """For weighted points that are already in the engine's space."""
    summary = Data(points, weights)
    summary.spherical = lloyd.data.spherical
    return Lloyd(summary, None, lloyd.team).engine


def _cut_nodes(tree: Tree, k: int) -> Ids:
    """The nodes that are clusters after k - 1 splits."""
    return np.delete(np.arange(2 * k - 1), tree._splits[: k - 1])


def _leaf_order(tree: Tree) -> Ids:
    """The labels from left to right, so that neighbours in the tree are together."""
    following = [0] * tree.n_clusters
    for new, parent in enumerate(tree.nodes.label[tree._splits].tolist(), 1):
        following[new], following[parent] = following[parent], new
    order = [0]
    while following[order[-1]]:
        order.append(following[order[-1]])
    return np.array(order)


def _merge(
    lloyd: Lloyd, centers: Vectors, weights: Floats, k: int
) -> tuple[Vectors, Labels, bool]:
    """Merge more than k clusters into k, the cheapest in SSE first.

    Return the centres, where each cluster went, and whether k is a clear place to stop.
    """
    count = len(weights)
    links, costs = np.empty(count, np.int32), np.empty(count)
    size = math.ceil(count / math.ceil(count / _BATCH))
    for start in range(0, count, size):
        batch = np.arange(start, min(start + size, count))
        into, costs[batch] = _seeds.ward_merges(
            _machine.kernels("nearest"), lloyd.team, _points(take(centers, batch)), weights[batch]
        )
        links[batch] = start + into
    order = costs.argsort(kind="stable")
    kept = order[-k:]
    links[kept] = kept
    labels = _seeds.number_roots(links)
    clear = bool(costs[kept[0]] / _CLEAR > costs[order[-k - 1]])
    if not isinstance(centers, SparseRows) and not lloyd.data.spherical:
        return _seeds.pool(centers, weights, labels), labels, clear
    engine = _engine_for(lloyd, centers, weights)
    engine.start(take(centers, np.sort(kept)))
    engine.relabel(labels)
    engine.update()
    return engine.centers(), labels, clear


def _points(centers: Vectors) -> Floats:
    """Dense rows with the centres' distances; nearly so, if sparse ones have too many columns."""
    if not isinstance(centers, SparseRows):
        return centers
    count = centers.shape[0]
    used, places = np.unique(centers.columns, return_inverse=True)
    width = max(1, min(len(used), _SKETCH // count))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(used))
    cells = centers.entry_rows() * width + places % width
    sums = np.bincount(cells, centers.values * signs[places], count * width)
    return sums.astype(np.float64, copy=False).reshape(count, width)
