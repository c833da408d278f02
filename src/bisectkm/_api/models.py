"""The public models: results, and the methods that fit them further."""

from __future__ import annotations

from typing import Any, Self

from bisectkm._kmeans.online import updated_fields
from bisectkm._results.kmeans import FlatClustering
from bisectkm._results.tree import Hierarchy


class Tree(Hierarchy):
    """The result of `bisect`: clusters, and the record of the splits that made them."""

    __module__ = "bisectkm"  # A pickle holds the public name.


class KMeansResult(FlatClustering):
    """The result of `kmeans`: centres, each row's label, and their true SSE."""

    __module__ = "bisectkm"

    def update(self, X: Any, weights: Any = None, *, threads: int | None = None) -> Self:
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
        return self._with(**updated_fields(self, self._data(X, threads, weights), threads))
