"""scikit-learn estimators. docs/scikit-learn.md lists how they differ from its own."""

from .._extras import needs_extra

with needs_extra("sklearn"):
    import sklearn  # noqa: F401

from ._bisecting import BisectingKMeans
from ._kmeans import KMeans

__all__ = ["BisectingKMeans", "KMeans"]
