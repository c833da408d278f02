"""A tree of clusters, and what can be read from it."""

from __future__ import annotations

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.arrays import frozen, roots_of
from bisectkm._base.checks import one_of, whole_number
from bisectkm._base.sparse import Vectors, take
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._results import territories
from bisectkm._results.clustering import Clustering
from bisectkm._results.history import MAX_CLUSTERS, size_lines
from bisectkm._results.nodes import Nodes, summed_upwards
from bisectkm._rows.data import Data
from bisectkm._rows.routes import Routes


class Hierarchy(Clustering):
    """Clusters made by splitting one at a time, and the record of those splits.

    Split s, counted from 0, leaves its first child the parent's label and gives the second s + 1.
    Those labels may then be given other numbers, as when one column's are put in rising order.
    """

    _KIND = "tree"
    _FIELDS: ClassVar = {
        "labels": ("int32", 1),
        "_splits": ("int64", 1),
        "_offsets": ("float64", 1),
        "_pivots": ("vectors", 2),
        "_node_sizes": ("int64", 1),
        "_node_weights": ("float64", 1),
        "_node_sse": ("float64", 1),
        "_node_centers": ("vectors", 2),
    }

    _OPTIONAL: ClassVar = {"_numbers": ("int64", 1), **territories.FIELDS}

    _numbers: Ids | None = None  # The numbers of the first labels, if they are not their own.
    _splits: Ids  # The node that each split divides.
    _offsets: Floats  # With two of `_pivots`, a split's side test: see common.distance.
    _pivots: Vectors
    _node_sizes: Ids
    _node_weights: Floats
    _node_sse: Floats
    _node_centers: Vectors

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.metric, vars(self), self._public_labels)

    @cached_property
    def _public_labels(self) -> Ids:
        labels = np.arange(len(self._splits) + 1, dtype=np.int64)
        if self._numbers is not None:
            labels[: len(self._numbers)] = self._numbers
        return labels

    def _renumbered(self, numbers: Ids) -> Self:
        labels = self._relabelled(numbers.astype(np.int32))
        return self._with(labels=labels, _numbers=numbers[self._public_labels])

    @property
    def n_clusters(self) -> int:
        return len(self._splits) + 1

    @cached_property
    def leaves(self) -> Ids:
        """The node of each cluster."""
        ids = np.flatnonzero(self.nodes.children[:, 0] < 0)
        leaves = np.empty_like(ids)
        leaves[self.nodes.label[ids]] = ids
        return frozen(leaves)

    @cached_property
    def sizes(self) -> Ids:  # type: ignore[override]
        return frozen(self._node_sizes[self.leaves])

    @cached_property
    def weights(self) -> Floats:  # type: ignore[override]
        return frozen(self._node_weights[self.leaves])

    @cached_property
    def _vectors(self) -> Vectors:  # type: ignore[override]
        return take(self._node_centers, self.leaves)

    @cached_property
    def _sse(self) -> float:  # type: ignore[override]
        return float(self._node_sse[self.leaves].sum())

    @cached_property
    def sse_curve(self) -> Floats:
        """The total SSE at 1, 2, ... n_clusters clusters."""
        sse = self.nodes.sse
        gains = np.maximum(sse[self._splits] - (sse[1::2] + sse[2::2]), 0)
        # Summed from the small end, where subtracting from the root's would leave only rounding.
        return frozen(np.append(gains, self.sse)[::-1].cumsum()[::-1].copy())

    def cut(self, k: int) -> Self:
        """The tree of the first k - 1 splits.

        Returns
        -------
        Tree
            Each of its k clusters is a union of those of this tree.

        Examples
        --------
        >>> tree = bisectkm.bisect([[0], [1], [10], [12]], 3)
        >>> tree.cut(2).labels.tolist()
        [0, 0, 1, 1]
        """
        k = whole_number("k", k, 1, self.n_clusters)
        labels, public = np.arange(self.n_clusters), self._public_labels
        labels[public[k:]] = self.nodes.label[self._splits[k - 1 :]]
        ranks = np.searchsorted(np.sort(public[:k]), roots_of(labels))
        nodes = np.arange(2 * k - 1)
        fields = {
            "labels": self._relabelled(ranks.astype(np.int32)),
            "_numbers": None if self._numbers is None else ranks[public[:k]].astype(np.int64),
            "_splits": self._splits[: k - 1],
            "_offsets": self._offsets[: k - 1],
            "_pivots": take(self._pivots, nodes[:-1]),
        }
        for name in ("_node_sizes", "_node_weights", "_node_sse", "_node_centers"):
            fields[name] = take(vars(self)[name], nodes)
        if own := territories.Territories.of(vars(self)):
            fields["_site_owners"] = self.nodes._nearest_above(nodes)[own.owners]
        return self._with(**fields)

    def _relabelled(self, new_labels: Labels) -> Any:
        return new_labels[self.labels]

    def members(self, node: int) -> Ids:
        """The fitted rows below a node. Those of cluster c are `members(leaves[c])`.

        Returns
        -------
        array
            Their places in X, in rising order.

        Examples
        --------
        >>> bisectkm.bisect([[0], [50], [1], [4]], 3).members(1)
        array([0, 2, 3])
        """
        node = whole_number("node", node, 0, len(self.nodes) - 1)
        if not len(self.labels):
            raise ValueError("this tree was saved without labels: use predict to find rows")
        below = self.nodes._nearest_above(np.array([node]))[self.leaves] == node
        return np.flatnonzero(below.take(self.labels)).astype(np.int64, copy=False)

    def size_history(self) -> list[list[int]]:
        """After each split, the sizes of all the clusters, largest first.

        Returns
        -------
        list of lists
            One for each split.

        Examples
        --------
        >>> tree = bisectkm.bisect([[0], [1], [10], [12]], 3)
        >>> tree.size_history()
        [[2, 2], [2, 1, 1]]
        """
        if self.n_clusters > MAX_CLUSTERS:
            raise ValueError(f"size_history is limited to {MAX_CLUSTERS} clusters: cut the tree")
        sizes = self._node_sizes
        return list(size_lines(int(sizes[0]), sizes[1:].reshape(-1, 2).tolist()))

    def linkage(self) -> Floats:
        """The matrix of `scipy.cluster.hierarchy`, whose observations are this tree's clusters.

        A split's height is the total SSE just before it, so cutting by height undoes the splits
        in order.

        Returns
        -------
        array
            A row for each split, the last first: its two sides, its height, and its clusters.

        Examples
        --------
        >>> tree = bisectkm.bisect([[0], [1], [10], [12]], 3)
        >>> tree.linkage().tolist()
        [[1.0, 2.0, 2.5, 2.0], [0.0, 3.0, 112.75, 3.0]]
        """
        k = self.n_clusters
        names = self.nodes.label.copy()
        names[self._splits] = np.arange(2 * k - 2, k - 1, -1)
        counts = self._summed_upwards(np.ones(k, np.int64))[self._splits]
        matrix = np.column_stack([names[1::2], names[2::2], self.sse_curve[:-1], counts])
        return np.ascontiguousarray(matrix[::-1])

    def predict(self, X: Any, route: str = "tree", *, threads: int | None = None) -> Labels:
        """The cluster of each row of X.

        `route="tree"` follows the splits, and gives the fitted rows their `labels`. `"nearest"`
        takes the nearest centre: a lower SSE, but slower, and not always the fitted label.

        A refined tree has no planes to follow: its first route is `KMeansResult.predict`.

        Returns
        -------
        array
            A label for each row.

        Examples
        --------
        >>> tree = bisectkm.bisect([[0], [1], [10], [12]], 3)
        >>> tree.predict([[2], [20]]).tolist()
        [0, 2]
        """
        one_of("route", route, ("tree", "nearest"))
        return self._labels(X, threads, self._assign if route == "tree" else self._finder.nearest)

    def _assign(self, data: Data, threads: int | None) -> Labels:
        return self._routes.descend(data, threads)

    @cached_property
    def _routes(self) -> Routes:
        onward = ~self.nodes.label
        onward[self._splits] = np.arange(len(self._splits))
        if own := territories.Territories.of(vars(self)):
            return territories.TerritoryRoutes(own, onward, self._pivots, self._offsets)
        return Routes(onward[1:], self._pivots, self._offsets)

    def _summed_upwards(self, per_cluster: NDArray[np.int64]) -> Ids:
        """For each node, the sum over the clusters below it."""
        return summed_upwards(self._splits, self.leaves, per_cluster)

    def _check_fields(self) -> None:
        splits, sizes, (count, d) = self._splits, self._node_sizes, self._node_centers.shape
        territories.check(self._fields(), count)
        arrays = sizes, self._node_weights, self._node_sse
        if not (
            count == 2 * len(splits) + 1
            and all(len(array) == count and array.min() >= 0 for array in arrays)
            and self._pivots.shape == (count - 1, d)
            and len(self._offsets) == len(splits)
            and ((splits >= 0) & (splits <= 2 * np.arange(len(splits)))).all()
            and len(np.unique(splits)) == len(splits)
            and (np.sort(self._public_labels) == np.arange(len(splits) + 1)).all()
            and (sizes[splits] == sizes[1::2] + sizes[2::2]).all()
        ):
            raise ValueError("its nodes do not form a tree")
