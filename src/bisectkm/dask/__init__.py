"""`bisect` and `kmeans` for Dask arrays and data frames. The rows stay on the workers."""

from .._extras import needs_extra

with needs_extra("dask"):
    import dask  # noqa: F401  First, so that the message names the package and not a part of it.

    from ._bisect import bisect
    from ._kmeans import kmeans
    from ._results import DaskKMeansResult, DaskTree, predict

__all__ = ["DaskKMeansResult", "DaskTree", "bisect", "kmeans", "predict"]
