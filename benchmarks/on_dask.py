"""`bisectkm.dask` beside what a user would pick instead. Times include every row's label.

    python benchmarks/on_dask.py [--threads] [--only METHOD,...] [CASE ...]

A case is DATA:K, where DATA is ROWSxCOLUMNS of generated blobs, a .npy file, or a .npz file that
holds X. `--growth` gives the time, passes and memory of fits from Zarr, at two sizes.

The cluster is local, and listens on 127.0.0.1 only. The peers need dask-ml, faiss-cpu and
superkmeans, and Spark needs pyspark and Java.
"""

import argparse
import contextlib
import os
import resource
import tempfile
from functools import partial
from pathlib import Path

from common import best_time, header, row

# isort: split
import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import bisectkm
import bisectkm.dask

WORKERS, BLOCKS = 2, 8
SAMPLED_EACH = 256  # Rows for each cluster, as in faiss.


class CountingClient(Client):
    passes = 0

    def get(self, graph, keys, **options):
        self.passes += 1
        return super().get(graph, keys, **options)


@contextlib.contextmanager
def cluster(memory):
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=memory,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
            silence_logs=50,
        ) as local,
        CountingClient(local) as client,
    ):
        client.run(lambda: __import__("bisectkm.dask") and None)
        yield client


def overlapping_blobs(n, d, seed=0):
    centers = np.random.default_rng(0).uniform(-10, 10, (200, d))
    rng = np.random.default_rng(seed + 1)
    return centers[rng.integers(200, size=n)] + 2 * rng.standard_normal((n, d), np.float32)


def read(name):
    if name.endswith(".npz"):
        return np.load(name)["X"].astype(float)
    return np.load(name) if name.endswith(".npy") else overlapping_blobs(*map(int, name.split("x")))


def ours(fit, rows, k, **options):
    model = fit(rows, k, **options)
    return model.centers, model.labels.compute()


def by_dask_ml(rows, k):
    from dask_ml.cluster import KMeans

    model = KMeans(k, random_state=0).fit(rows)
    return model.cluster_centers_, model.labels_.compute()


def sample_of(rows, k):
    share = SAMPLED_EACH * k / len(rows)
    kept = rows.map_blocks(lambda b: b[np.random.default_rng(0).random(len(b)) < share])
    return np.ascontiguousarray(kept.compute(), np.float32)


def searched(rows, centers, n=1):
    """The centres, and each row's nearest among the n that faiss finds in each block."""

    def search(block):
        import faiss

        faiss.omp_set_num_threads(1)
        return faiss.knn(np.ascontiguousarray(block, np.float32), centers, n)[1]

    centers = centers.astype(np.float32)
    found = rows.map_blocks(search, chunks=(rows.chunks[0], n), meta=np.empty((0, n), int))
    return centers, found.compute()[:, 0]


def by_faiss(rows, k):
    import faiss

    model = faiss.Kmeans(rows.shape[1], k, niter=10, min_points_per_centroid=1)
    model.train(sample_of(rows, k))
    return searched(rows, model.centroids)


def by_superkmeans(rows, k):
    from superkmeans import SuperKMeans

    model = SuperKMeans(k, rows.shape[1], hierarchical=True)
    return searched(rows, model.train(sample_of(rows, k)))


def spark_bisect(path, k, folder):
    """The seconds of a fit on cached rows, and the SSE of its labels about its centres."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.ml.clustering import BisectingKMeans
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    with (
        SparkSession.builder.master(f"local[{WORKERS}]").config(map=settings).getOrCreate() as spark
    ):
        table = spark.read.parquet(str(path))
        assembler = VectorAssembler(inputCols=table.columns, outputCol="features")
        rows = assembler.transform(table).select("features").cache()
        rows.count()
        BisectingKMeans(k=2, seed=0).fit(rows.limit(20_000))  # Warms up the JVM.
        seconds, model = best_time(lambda: BisectingKMeans(k=k, seed=0).fit(rows), most=1)
        return seconds, model.summary.trainingCost


def methods(X, rows, k):
    """Each gives centres and labels. Those that use a model come after the fits."""
    kmeans = partial(ours, bisectkm.dask.kmeans, rows, k)
    start = bisectkm.kmeans(X[::2], k, effort="quick")
    model = bisectkm.dask.kmeans(rows[:k], init=start, max_iter=0)
    return {
        "kmeans": kmeans,
        "quick": partial(kmeans, effort="quick"),
        "bisect": partial(ours, bisectkm.dask.bisect, rows, k),
        "dask-ml": partial(by_dask_ml, rows, k),
        "faiss": partial(by_faiss, rows, k),
        "superkmeans": partial(by_superkmeans, rows, k),
        "from-model": partial(kmeans, init=start, effort="quick"),
        "no-step": partial(kmeans, init=start, max_iter=0),
        "predict": lambda: (model.centers, model.predict(rows).compute()),
        "faiss-predict": partial(searched, rows, model.centers),
        "nearest-10": lambda: (model.centers, dask.compute(*model.nearest(rows, 10))[0][:, 0]),
        "faiss-nearest-10": partial(searched, rows, model.centers, 10),
    }


def compare(case, names):
    name, _, k = case.rpartition(":")
    X, title = read(name), [Path(name).stem, k]
    rows = da.from_array(X, chunks=(-(-len(X) // BLOCKS), -1), name=False).persist()
    for method, call in methods(X, rows, int(k)).items():
        if method in names:
            seconds, (centers, labels) = best_time(call, budget=1, most=3)
            parts = (slice(start, start + 4096) for start in range(0, len(X), 4096))
            sse = sum(np.square(X[p] - centers[labels[p]], dtype=float).sum() for p in parts)
            row([*title, method, f"{seconds:.3f}", f"{sse:.5g}"])
    if "spark" in names:
        import pandas as pd

        with tempfile.TemporaryDirectory() as folder:
            pd.DataFrame(X).add_prefix("x").to_parquet(path := Path(folder, "rows.parquet"))
            seconds, sse = spark_bisect(path, int(k), folder)
        row([*title, "spark", f"{seconds:.3f}", f"{sse:.5g}"])


def growth(d=32, block=100_000):
    import zarr

    title = f"{d} floats a row from Zarr, on {WORKERS} workers of 0.5 GB"
    header(title, "Rows", "Fit", "k", "Seconds", "SSE", "Passes", "Peak MB of a worker")
    for n in 800_000, 8_000_000:
        with tempfile.TemporaryDirectory() as folder, cluster(500_000_000) as client:
            layout = {"shape": (n, d), "chunks": (block, d), "dtype": "f4", "compressors": None}
            store = zarr.create_array(folder, **layout)
            for start in range(0, n, block):
                store[start : start + block] = overlapping_blobs(block, d, start)
            for name, fit, k in [
                ("kmeans", bisectkm.dask.kmeans, 32),
                ("quick", partial(bisectkm.dask.kmeans, effort="quick"), 1024),
                ("bisect", bisectkm.dask.bisect, 16),
            ]:
                client.passes = 0
                seconds, model = best_time(partial(fit, da.from_zarr(folder), k), most=1)
                peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
                costs = f"{model.sse:.5g}", client.passes, max(peaks.values()) // 1000
                row([f"{n:,}", name, k, f"{seconds:.2f}", *costs])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=["1000000x16:32"], metavar="CASE")
    parser.add_argument("--only", default="kmeans,quick,bisect,faiss", help="see `methods`; spark")
    parser.add_argument("--threads", action="store_true", help="the threaded scheduler")
    parser.add_argument("--growth", action="store_true")
    args = parser.parse_args()
    if args.growth:
        return growth()
    header(f"Rows kept in {BLOCKS} blocks", "Data", "k", "Method", "Seconds", "SSE")
    with contextlib.nullcontext() if args.threads else cluster("4GB"):
        for case in args.cases:
            compare(case, args.only.split(","))


if __name__ == "__main__":
    main()
