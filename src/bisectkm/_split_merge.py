"""The default start of k-means: bisect to twice the clusters, let them settle, and merge back."""

from __future__ import annotations

import numpy as np

from . import _machine, _seeds
from ._bisect import grow_tree
from ._lloyd import Ids, Lloyd
from ._metrics import Floats
from ._nodes import roots_of
from ._seeding import Start
from ._sparse import SparseRows, Vectors, take
from ._tree import Tree

_BATCH = 1024  # Clusters that may merge with one another; time and memory grow with its square.
_SKETCH = 1 << 22  # Values in a dense stand-in for sparse centres.


def split_and_merge(lloyd: Lloyd, k: int, max_iter: int) -> Start:
    data, engine = lloyd.data, lloyd.engine
    many = 2 * k if k > 1 else 1
    tree = grow_tree(data, many, select="gain", rows=lloyd.rows, threads=lloyd.team.size)
    if tree.n_clusters <= k:
        return tree._vectors, tree.labels
    engine.start(tree._vectors, tree.labels)
    lloyd.iterate(min(3, max_iter), lambda shift: shift == 0, lambda kind, iteration: None)
    if engine.empty():
        return tree.cut(k)._vectors, None
    labels = _ward_labels(lloyd, _leaf_order(tree), k)[engine.labels()]
    engine.start(take(engine.centers(), np.arange(k)))
    engine.relabel(labels)
    engine.update()
    return engine.centers(), labels


def _leaf_order(tree: Tree) -> Ids:
    """The labels from left to right, so that neighbours in the tree are together."""
    following = [0] * tree.n_clusters
    for new, parent in enumerate(tree.nodes.label[tree._splits].tolist(), 1):
        following[new], following[parent] = following[parent], new
    order = [0]
    while following[order[-1]]:
        order.append(following[order[-1]])
    return np.array(order)


def _ward_labels(lloyd: Lloyd, order: Ids, k: int) -> Ids:
    """Merge the engine's clusters into k, the cheapest in SSE first; return where each went."""
    centers, weights = lloyd.engine.centers(), lloyd.engine.weights()
    links, costs = np.arange(len(order)), np.empty(len(order))
    for batch in np.array_split(order, -(-len(order) // _BATCH)):
        into, costs[batch] = _seeds.ward_merges(
            _machine.kernels("nearest"), lloyd.team, _points(take(centers, batch)), weights[batch]
        )
        links[batch] = batch[into]
    kept = np.argsort(-costs, kind="stable")[:k]
    links[kept] = kept
    return np.unique(roots_of(links), return_inverse=True)[1].astype(np.int32)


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
