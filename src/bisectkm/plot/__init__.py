"""Pictures of clusterings, on matplotlib. docs/pictures.md shows each one."""

from .._extras import needs_extra

with needs_extra("plot"):
    import matplotlib  # noqa: F401

from ._clusters import clusters
from ._dendrogram import dendrogram
from ._elbow import elbow
from ._steps import steps
from ._style import colors

__all__ = ["clusters", "colors", "dendrogram", "elbow", "steps"]
