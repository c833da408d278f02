"""Fast, exact bisecting k-means and k-means."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ._bisect import bisect
from ._checks import ClusteringWarning
from ._machine import cpu_level
from ._sizes import split_sizes
from ._steps import Step
from ._tree import Tree

if TYPE_CHECKING:
    from ._kmeans import kmeans
    from ._kmeans_result import KMeansResult
    from ._storage import load

__version__ = "0.2.0"
__all__ = [
    "ClusteringWarning",
    "KMeansResult",
    "Step",
    "Tree",
    "bisect",
    "cpu_level",
    "kmeans",
    "load",
    "split_sizes",
]

# Imported on first use, which keeps `import bisectkm` quick.
_LATER = {"KMeansResult": "_kmeans_result", "kmeans": "_kmeans", "load": "_storage"}
_ADAPTERS = ("dask", "plot", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _ADAPTERS:
        return importlib.import_module(f".{name}", __name__)
    if name in _LATER:
        return getattr(importlib.import_module(f".{_LATER[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LATER})
