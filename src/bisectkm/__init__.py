"""Fast, exact bisecting k-means and k-means."""

from __future__ import annotations

import importlib
from typing import Any

from bisectkm._api.bisect import bisect
from bisectkm._api.choose_k import choose_k
from bisectkm._api.kmeans import kmeans
from bisectkm._api.load import load
from bisectkm._api.models import KMeansResult, Tree
from bisectkm._base.checks import ClusteringWarning
from bisectkm._base.native import cpu_level
from bisectkm._base.steps import Step
from bisectkm._bisect.reference import split_sizes
from bisectkm._choose.choice import Choice
from bisectkm._results.description import Description

__version__ = "0.3.0"
__all__ = [
    "Choice",
    "ClusteringWarning",
    "Description",
    "KMeansResult",
    "Step",
    "Tree",
    "bisect",
    "choose_k",
    "cpu_level",
    "kmeans",
    "load",
    "split_sizes",
]

# Each needs an extra, so it is imported on first use.
_ADAPTERS = ("dask", "plot", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _ADAPTERS:
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
