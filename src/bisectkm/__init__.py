"""Fast, exact bisecting k-means and k-means."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from bisectkm._base.checks import ClusteringWarning
from bisectkm._base.native import cpu_level
from bisectkm._base.steps import Step
from bisectkm._bisect.reference import split_sizes

if TYPE_CHECKING:
    from bisectkm._api.bisect import bisect
    from bisectkm._api.choose_k import choose_k
    from bisectkm._api.kmeans import kmeans
    from bisectkm._api.load import load
    from bisectkm._api.models import KMeansResult, Tree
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

# These are imported on first use: they take four times as long as all that `split_sizes` needs.
_MODULES = {
    "Choice": "_choose.choice",
    "Description": "_results.description",
    "KMeansResult": "_api.models",
    "Tree": "_api.models",
    **{name: f"_api.{name}" for name in ("bisect", "choose_k", "kmeans", "load")},
}
_ADAPTERS = ("dask", "plot", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _ADAPTERS:
        return importlib.import_module(f".{name}", __name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
