"""The options of the in-memory functions that need all the rows in one place."""

from __future__ import annotations

from typing import Any

from bisectkm._base.checks import flag
from bisectkm._results.clustering import Clustering

_STEP = "a step holds the label of every row"
_LIMITS = "k-means under limits needs the rows in memory"
_CAPS = "On Dask, bisect can split until no cluster exceeds max_size or max_radius"


def refuse_bisect_options(
    init: Any, min_size: Any, balanced: Any, refine: Any, on_step: Any
) -> None:
    if isinstance(init, Clustering):
        raise TypeError("bisect cannot start from a model: use bisectkm.dask.kmeans(X, init=model)")
    if flag("balanced", balanced):
        _refuse("balanced=True", f"making sizes equal needs the rows in memory. {_CAPS}")
    if min_size is not None:
        _refuse("min_size", f"it refines the tree, and {_LIMITS}")
    if refine is not None and flag("refine", refine):
        _refuse("refine=True", "for the same leaves without a tree, use bisectkm.dask.kmeans")
    if callable(init):
        _refuse("a callable init", "it is given all the rows of a node")
    if on_step is not None:
        _refuse("on_step", _STEP)


def refuse_kmeans_options(balanced: Any, on_step: Any, **limits: Any) -> None:
    if flag("balanced", balanced):
        _refuse("balanced=True", f"{_LIMITS}. {_CAPS}")
    for name, limit in limits.items():
        if limit is not None:
            _refuse(f"{name} for kmeans", f"{_LIMITS}. {_CAPS}")
    if on_step is not None:
        _refuse("on_step", _STEP)


def _refuse(option: str, reason: str) -> None:
    raise ValueError(f"bisectkm.dask cannot take {option}: {reason}")
