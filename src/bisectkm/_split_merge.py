"""The default start of k-means: bisect to more clusters, let them settle, and merge back.

Where there is room, the tree is grown much deeper, and its leaves stand in for the rows. Adding
centres and merging back is then cheap enough to repeat, as in breathing k-means (Fritzke, 2020).
"""

from __future__ import annotations

from functools import partial

import numpy as np

from . import _machine, _seeds
from ._bisect import grow_tree
from ._data import LARGEST_SSE, Data, row_vectors
from ._dense_lloyd import WIDEST_BOX, dense_spread
from ._lloyd import Engine, Lloyd, rows_apart, stack
from ._nearest import sse_about
from ._nodes import Ids
from ._result import distances_to
from ._seeding import Start
from ._sparse import SparseRows, dense, take
from ._tree import Tree
from ._ward import MOST_AT_ONCE, merge

_DEEP_VALUES = 1 << 16  # In the leaves' centres, at most: a few megabytes of tree.
_GOLDEN = 0.6180339887498949


def split_and_merge(lloyd: Lloyd, k: int, max_iter: int) -> Start:
    """A small `max_iter` is a wish for speed, so it also limits the effort spent here."""
    data = lloyd.data
    grow = partial(grow_tree, data, rows=lloyd.rows, threads=lloyd.team.size)
    if k == 1:
        return grow(1)._vectors, None
    if max_iter < 15 and (start := _from_sample(lloyd, k, max_iter)):
        return start
    room = _DEEP_VALUES // data.d  # For leaves.
    deep = not isinstance(data.values, SparseRows) and room >= max(256, 8 * k) and k <= 512
    n = data.n if lloyd.rows is None else len(lloyd.rows)
    if not deep or (n <= 8192 and k <= 32):  # Here a deep tree costs several shallow ones.
        start, clear = _on_rows(lloyd, grow(2 * k, select="gain"), k, min(3, max_iter // 5))
        if clear or not deep:
            return start
    least = max(256, min(n // 16, 1024)) if data.d > 4 else 256  # Wider leaves are less faithful.
    leaves = min(max(24 * k, least), max(n // 4, 6 * k), room)
    rounds = min(max_iter // 2, min(12, 2 + 128 // k) + min(12, n // (16 * leaves)))
    return _on_leaves(lloyd, grow(leaves, tol=1), k, rounds)


def _settle(engine: Engine, steps: int) -> None:
    """Lloyd's loop, without a care for empty clusters. The centres end as the labels' means."""
    for _ in range(steps):
        if not engine.assign() or engine.update() == 0:
            break


def _from_sample(lloyd: Lloyd, k: int, max_iter: int) -> Start | None:
    """For many clusters of wide rows, such as embeddings: merge centres from a sample's rows.

    A sample can stand for the rest only if no row is far out and no centre very near its rows.
    """
    data, values = lloyd.data, lloyd.data.values
    if isinstance(values, SparseRows) or data.weights is not None or lloyd.rows is not None:
        return None
    if data.d < 48 or k * data.d < 1 << 15 or data.n < 6 * k:
        return None
    step = next(prime for prime in (7, 3, 1) if data.n >= 6 * k * prime)
    sample = Lloyd(Data(values[::step], None, data.metric, lloyd.team.size), None, lloyd.team)
    n, engine = sample.data.n, sample.engine
    centers = sample.data.rows((np.arange(7 * k // 4) * _GOLDEN % 1 * n).astype(np.int64))
    with np.errstate(all="ignore"):
        mean = centers.mean(axis=0, keepdims=True)
    total, largest = dense_spread(_machine.kernels("nearest"), data.matrix, lloyd.team, mean, None)
    if not largest <= 8 * total / data.n < LARGEST_SSE:
        return None
    engine.start(centers)
    _settle(engine, 1 + (n >= 24 * k) + (max_iter >= 4))
    centers, weights = dense(engine.centers()), engine.weights()
    order = np.flatnonzero(weights)
    sse = sse_about(sample.data, centers, engine.labels(), lloyd.team)
    if len(order) <= k or sse / n < 0.15 * total / data.n:
        return None
    if len(order) > MOST_AT_ONCE:
        tree = grow_tree(Data(centers[order]), len(order) // 64, threads=lloyd.team.size)
        order = order[_leaf_order(tree).argsort()[tree.labels].argsort(kind="stable")]
    return merge(lloyd, centers[order], weights[order], k)[0], None


def _on_rows(lloyd: Lloyd, tree: Tree, k: int, steps: int) -> tuple[Start, bool]:
    """Merge the tree's clusters after some steps; also tell whether the result is beyond doubt."""
    centers, weights, labels = tree._vectors, tree.weights, tree.labels
    if tree.n_clusters <= k:
        return _completed(lloyd, tree, k), True
    if steps:
        engine = lloyd.engine
        engine.start(centers, labels)
        _settle(engine, steps)
        if np.count_nonzero(engine.weights()) > k:
            centers, weights, labels = engine.centers(), engine.weights(), engine.labels()
        if lloyd.data.d > WIDEST_BOX:  # Its bounds are of no more use, and make way for merging.
            del engine, lloyd.engine
    order = _leaf_order(tree)
    order = order[weights[order] > 0]
    merged = np.zeros(tree.n_clusters, np.int32)
    centers, merged[order], clear = merge(lloyd, take(centers, order), weights[order], k)
    return (centers, merged[labels]), clear


def _on_leaves(lloyd: Lloyd, tree: Tree, k: int, rounds: int) -> Start:
    """Merge, add and merge again, with the tree's leaves for rows; keep the best."""
    if tree.n_clusters <= k:
        return _completed(lloyd, tree, k)
    points, weights = dense(tree._vectors), tree.weights
    engine = lloyd.engine_for(points, weights)
    nodes = dense(tree._node_centers)
    many, least = nodes[_cut_nodes(tree, min(2 * k, tree.n_clusters))], np.inf
    for attempt in range(1 + rounds):
        engine.start(many)
        _settle(engine, 3)
        masses = engine.weights()
        many, masses = dense(engine.centers())[masses > 0], masses[masses > 0]
        if len(many) > k:
            merged, _, clear = merge(lloyd, many, masses, k)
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


def _completed(lloyd: Lloyd, tree: Tree, k: int) -> Start:
    """The centres of a tree that ran out of splits, and rows too light to have made it split."""
    centers = tree._vectors
    if tree.n_clusters < k:
        squares = distances_to(lloyd.data, centers, tree.labels, lloyd.team.size)
        rows = rows_apart(lloyd.data, lloyd.rows, squares)[: k - tree.n_clusters]
        centers = stack(centers, row_vectors(lloyd.data, rows))
    return centers, tree.labels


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
