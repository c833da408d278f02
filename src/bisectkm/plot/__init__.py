"""Pictures of clusterings, on matplotlib. docs/pictures.md shows each one."""

from bisectkm._base.extras import needs_extra

with needs_extra("plot"):
    import matplotlib  # noqa: F401

from bisectkm.plot._clusters import clusters
from bisectkm.plot._colors import colors
from bisectkm.plot._dendrogram import dendrogram
from bisectkm.plot._elbow import elbow
from bisectkm.plot._steps import steps

__all__ = ["clusters", "colors", "dendrogram", "elbow", "steps"]
