"""scikit-learn estimators. docs/scikit-learn.md lists how they differ from its own."""

from bisectkm._base.extras import needs_extra

with needs_extra("sklearn"):
    import sklearn  # noqa: F401

from bisectkm.sklearn._bisecting import BisectingKMeans
from bisectkm.sklearn._kmeans import KMeans

__all__ = ["BisectingKMeans", "KMeans"]
