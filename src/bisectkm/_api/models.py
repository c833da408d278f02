"""The public models: results, and the methods that fit them further."""

from __future__ import annotations

from typing import Any

import numpy as np

from bisectkm._base.checks import warn, whole_number
from bisectkm._bisect.graft import split_fields
from bisectkm._bisect.options import MOST_CLUSTERS
from bisectkm._kmeans.online import updated_fields
from bisectkm._results.kmeans import FlatClustering
from bisectkm._results.tree import Hierarchy


class Tree(Hierarchy):
    """The result of `bisect`: clusters, and the record of the splits that made them.

    Examples
    --------
    >>> tree = bisectkm.bisect([[0], [1], [10], [12]], 3)
    >>> tree.sizes.tolist(), tree.sse_curve.tolist()
    ([2, 1, 1], [112.75, 2.5, 0.5])
    """

    __module__ = "bisectkm"  # A pickle holds the public name.

    def split(
        self, X: Any, label: int, n: int = 2, *, weights: Any = None, threads: int | None = None
    ) -> Tree:
        """A new tree in which one cluster is divided into n, as `bisect` would divide its rows.

        X and `weights` must be those that the tree was fitted on.

        Returns
        -------
        Tree
            One part keeps `label`, and the others get the next free labels. No other row's label
            changes, and `cut` gives the old tree back.

        Examples
        --------
        >>> X = [[0], [1], [50], [60]]
        >>> bisectkm.bisect(X, 2).split(X, 0).labels.tolist()
        [0, 2, 1, 1]
        """
        label = whole_number("label", label, 0, self.n_clusters - 1)
        n = whole_number("n", n, 1, MOST_CLUSTERS)
        data, labels = self._data(X, threads, weights), np.asarray(self.labels)
        if not len(labels):
            labels = self.predict(X, threads=threads)
        changes = split_fields(self, data, labels, label, n, threads)
        tree = Tree(self.metric, self._fields() | {"labels": labels} | changes)
        if (parts := tree.n_clusters - self.n_clusters + 1) < n:
            warn(f"{n} parts were asked for, but cluster {label} has only {parts} distinct rows")
        return tree


class KMeansResult(FlatClustering):
    """The result of `kmeans`: centres, each row's label, and their true SSE.

    Examples
    --------
    >>> fit = bisectkm.kmeans([[0], [2], [10]], init=[[0], [10]])
    >>> fit.centers.tolist(), fit.labels.tolist(), fit.sse
    ([[1.0], [10.0]], [0, 0, 1], 2.0)
    """

    __module__ = "bisectkm"

    def update(self, X: Any, weights: Any = None, *, threads: int | None = None) -> KMeansResult:
        """A new result that has also learnt from the rows of X. The earlier rows are not needed.

        Each cluster keeps its number, and counts its earlier rows as one weight at its centre.
        Limits on size or radius are not applied again.

        Returns
        -------
        KMeansResult
            Its `labels` are those of X. Its `sizes`, `weights` and `sse` cover every row so far,
            the earlier ones in the clusters that they were given; that part of `sse` is estimated.

        Examples
        --------
        >>> fit = bisectkm.kmeans([[0], [10]], 2).update([[2], [13], [13]])
        >>> fit.centers.tolist(), fit.sizes.tolist(), fit.labels.tolist()
        ([[1.0], [12.0]], [2, 3], [0, 1, 1])
        """
        changes = updated_fields(self, self._data(X, threads, weights), threads)
        return KMeansResult(self.metric, self._fields() | changes)
