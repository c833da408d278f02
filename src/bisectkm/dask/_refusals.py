"""The options of the in-memory functions that need all the rows in one place."""

from __future__ import annotations

from typing import Any

from bisectkm._base.checks import flag

_LIMITS = (
    "limits need the rows in memory. On Dask, bisect can split until no cluster exceeds max_size "
    "or max_radius"
)
_REASONS = {
    "refine": "for the same leaves without a tree, use bisectkm.dask.kmeans",
    "on_step": "a step holds the label of every row",
    "init": "a callable is given all the rows of a node",
}


def refuse(function: str, **options: Any) -> None:
    """Raise ValueError for the first of these options that is set."""
    for name, value in options.items():
        if value is not None and (name not in ("balanced", "refine") or flag(name, value)):
            reason = _REASONS.get(name, _LIMITS)
            raise ValueError(f"bisectkm.dask.{function} cannot take {name}: {reason}")
