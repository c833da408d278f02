"""The public models: results, and the methods that fit them further."""

from __future__ import annotations

from bisectkm._results.kmeans import FlatClustering
from bisectkm._results.tree import Hierarchy


class Tree(Hierarchy):
    """The result of `bisect`: clusters, and the record of the splits that made them."""

    __module__ = "bisectkm"  # A pickle holds the public name.


class KMeansResult(FlatClustering):
    """The result of `kmeans`: centres, each row's label, and their true SSE."""

    __module__ = "bisectkm"
