"""`bisect` and `kmeans` for Dask arrays and data frames. The rows stay on the workers."""

from bisectkm._base.extras import needs_extra

with needs_extra("dask"):
    import dask  # noqa: F401  First, so that the message names the package and not a part of it.

    from bisectkm.dask._bisect import bisect
    from bisectkm.dask._kmeans import kmeans
    from bisectkm.dask._lazy import predict
    from bisectkm.dask._results import DaskKMeansResult, DaskTree

__all__ = ["DaskKMeansResult", "DaskTree", "bisect", "kmeans", "predict"]
