"""The nodes of a tree, as arrays."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.arrays import frozen, roots_of
from bisectkm._base.metrics import sse_unit
from bisectkm._base.sparse import Vectors
from bisectkm._base.types import Floats, Ids
from bisectkm._results.clustering import Immutable, user_centers
from bisectkm._rows.preparation import Preparation


class Nodes(Immutable):
    """Arrays with one entry for each of a tree's 2 k - 1 nodes.

    Node 0 is the root. Split s, counted from 0, makes nodes 2 s + 1 and 2 s + 2.
    """

    parent: Ids  #: -1 for the root.
    children: Ids  #: Two columns; -1 for a leaf.
    #: For a leaf its cluster's label, and for an inner node that of its first child.
    label: Ids
    size: Ids
    weight: Floats
    sse: Floats
    _metric: str
    _preparation: Preparation
    _centers: Vectors

    def __init__(self, metric: str, tree: Mapping[str, Any], labels: Ids) -> None:
        """`tree` has a tree's fields. Split s gives its second child labels[s + 1]."""
        ids = np.arange(len(tree["_node_sizes"]))
        parent = np.concatenate([[-1], tree["_splits"].repeat(2)])
        children = np.full((len(ids), 2), -1)
        children[tree["_splits"]] = ids[1:].reshape(-1, 2)
        vars(self).update(
            parent=frozen(parent),
            children=frozen(children),
            label=frozen(labels[roots_of(np.where(ids % 2, parent, ids)) // 2]),
            size=tree["_node_sizes"],
            weight=tree["_node_weights"],
            sse=frozen(tree["_node_sse"] * sse_unit(metric)),
            _metric=metric,
            _preparation=tree.get("_preparation", Preparation()),
            _centers=tree["_node_centers"],
        )

    @cached_property
    def center(self) -> Floats:
        return frozen(self._preparation.decode(user_centers(self._metric, self._centers)))

    @cached_property
    def depth(self) -> Ids:
        """The splits between each node and the root."""
        depth, above = (self.parent >= 0).astype(np.int64), np.maximum(self.parent, 0)
        while above.any():  # Each round doubles the steps from a node to the one `above` it.
            depth, above = depth + depth[above], above[above]
        return frozen(depth)

    def _nearest_above(self, chosen: Ids) -> Ids:
        """For each node, the first of the chosen ones on its way to the root, or else the root."""
        links = np.maximum(self.parent, 0)
        links[chosen] = chosen
        return roots_of(links)

    def __len__(self) -> int:
        return len(self.parent)

    def __repr__(self) -> str:
        return f"Nodes({len(self)}: parent, children, depth, label, size, weight, sse, center)"


def summed_upwards(splits: Ids, leaves: Ids, values: NDArray[Any]) -> NDArray[Any]:
    """For each node, the sum of the values of the leaves below it."""
    of_nodes = np.zeros(2 * len(splits) + 1, values.dtype)
    of_nodes[leaves] = values
    totals = of_nodes.tolist()
    for split, node in reversed(list(enumerate(splits.tolist()))):
        totals[node] = totals[2 * split + 1] + totals[2 * split + 2]
    return np.array(totals, np.result_type(values, np.int64))
