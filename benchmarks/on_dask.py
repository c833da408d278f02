"""`bisectkm.dask` on a local cluster, beside dask-ml, Spark MLlib and the in-memory fit.

    python benchmarks/on_dask.py [--scale FRACTION] [--only PART ...]

Everything listens on 127.0.0.1 only. A peer that is not installed is left out; Spark needs Java.
"""

import argparse
import contextlib
import importlib.util
import os
import pickle
import shutil
import tempfile
import time
import warnings
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import bisectkm
import bisectkm.dask
from common import blobs, header, row, times

COLUMNS = [f"x{j}" for j in range(16)]
WORKERS = 2
BLOCK = 125_000
#: Rows, columns and k. All but the first are more than one task may gather.
SHAPES = [
    (1000, 5, 2),
    (8_000_000, 1, 50),
    (1_500_000, 5, 5000),
    (600_000, 17, 2),
    (100_000, 100, 50),
    (10_000, 1000, 50),
]


class CountingClient(Client):
    """Counts the graphs that it runs, and their tasks; on request, their bytes too."""

    passes = tasks = sent = received = 0
    weighing = False

    def get(self, graph, keys, **options):
        results = super().get(graph, keys, **options)
        self.passes += 1
        self.tasks += sum("bisectkm" in str(key) for key in graph)
        if self.weighing:
            self.sent += len(pickle.dumps([t for k, t in graph.items() if "bisectkm" in str(k)]))
            self.received += len(pickle.dumps(results))
        return results

    def reset(self):
        self.passes = self.tasks = self.sent = self.received = 0

    def moved(self):
        """The bytes that the workers have fetched from each other so far."""
        sizes = self.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return sum(sizes.values())


@contextlib.contextmanager
def cluster(folder, memory):
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=memory,
            local_directory=str(folder),
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=50,
        ) as local,
        CountingClient(local) as client,
    ):
        client.run(lambda: importlib.import_module("bisectkm.dask") and None)
        yield client


def blocks(rows):
    """200 overlapping blobs."""
    rng = np.random.default_rng(0)
    centers = rng.uniform(-10, 10, (200, len(COLUMNS)))
    for start in range(0, rows, BLOCK):
        n = min(BLOCK, rows - start)
        yield centers[rng.integers(200, size=n)] + 2 * rng.standard_normal((n, len(COLUMNS)))


def write_parquet(folder, rows):
    import pandas as pd  # Here, so that workers with little memory need not load it.

    folder.mkdir()
    for number, block in enumerate(blocks(rows)):
        table = pd.DataFrame(block, columns=COLUMNS)
        table.to_parquet(folder / f"{number:04}.parquet", compression=None, use_dictionary=False)
    return folder


def stored(folder, X, block=BLOCK):
    """X in a Zarr store, from which every use reads it."""
    import zarr

    path, chunks = str(folder / "rows.zarr"), (block, X.shape[1])
    layout = {"shape": X.shape, "chunks": chunks, "dtype": X.dtype, "compressors": None}
    zarr.create_array(path, overwrite=True, **layout)[:] = X
    return da.from_zarr(path)


def cached(folder, X, block=BLOCK):
    rows = stored(folder, X, block).persist()
    rows.sum().compute()
    return rows


def timed(function, *arguments, **options):
    time.sleep(0.1)
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def dask_ml_kmeans(rows, k):
    from dask_ml.cluster import KMeans

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        seconds, model = timed(KMeans(k, random_state=0).fit, rows)
    return seconds, model.cluster_centers_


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
        assembler = VectorAssembler(inputCols=COLUMNS, outputCol="features")
        rows = assembler.transform(spark.read.parquet(str(path))).select("features").cache()
        rows.count()
        BisectingKMeans(k=2, seed=0).fit(rows.limit(20_000))  # Warms up the JVM.
        seconds, model = timed(BisectingKMeans(k=k, seed=0).fit, rows)
        return seconds, model.summary.trainingCost


def nearest_sse(X, centers):
    from sklearn.metrics import pairwise_distances_argmin

    return float(np.square(X - centers[pairwise_distances_argmin(X, centers)]).sum())


def peers(folder, scale):
    n, k = int(600_000 * scale), 32  # More than one task may gather.
    path, X = write_parquet(folder / "peers", n), np.concatenate(list(blocks(n)))
    results = {"bisect": [], "kmeans": []}
    with cluster(folder, "4GB"):
        rows = cached(folder, X)
        for name, found in results.items():
            for label, module, data in (
                ("`bisectkm.dask`", bisectkm.dask, rows),
                ("in memory", bisectkm, X),
            ):
                seconds, result = timed(getattr(module, name), data, k)
                found.append((label, seconds, result.sse, "SSE within 1%" if found else ""))
        if importlib.util.find_spec("dask_ml"):
            seconds, centers = dask_ml_kmeans(rows, k)
            target = "3x the time, no lower SSE"
            results["kmeans"].append(("dask-ml `KMeans`", seconds, nearest_sse(X, centers), target))
    if importlib.util.find_spec("pyspark") and shutil.which("java"):
        results["bisect"].append(("Spark MLlib", *spark_bisect(path, k, folder), "3x the time"))
    header(
        f"Beside peers: {n:,} x 16, k={k}, rows cached, {WORKERS} workers",
        *("Fit", "By", "Seconds", "SSE", "Time / ours", "SSE / ours", "Target"),
    )
    for name, found in results.items():
        for label, seconds, sse, target in found:
            ratios = f"{seconds / found[0][1]:.2f}", f"{sse / found[0][2]:.4f}"
            row([name, label, f"{seconds:.2f}", f"{sse:.6g}", *ratios, target])


def fits(client, rows, X, title):
    """A table of both fits; bisect at k=1024 is to cost at most 4 times k=16."""
    header(
        title,
        *("Fit", "k", "Seconds", "SSE", "Time / k=16 (target 4)", "Passes", "Tasks"),
        *("MB sent", "MB to driver", "MB between workers", "In memory, seconds", "SSE / in memory"),
    )
    client.weighing, first = True, None
    for name, k in (("bisect", 16), ("bisect", 1024), ("kmeans", 64)):
        client.reset()
        before = client.moved()
        seconds, result = timed(getattr(bisectkm.dask, name), rows, k)
        sizes = client.sent, client.received, client.moved() - before
        plain_seconds, plain = timed(getattr(bisectkm, name), X, k)
        first = first or seconds
        row(
            [
                *(name, k, f"{seconds:.2f}", f"{result.sse:.6g}"),
                *(
                    f"{seconds / first:.2f}" if name == "bisect" else "",
                    client.passes,
                    client.tasks,
                ),
                *(f"{size / 1e6:.2f}" for size in sizes),
                *(f"{plain_seconds:.2f}", f"{result.sse / plain.sse:.4f}"),
            ]
        )


def depth(folder, scale):
    n = int(4_000_000 * scale)
    X = np.concatenate(list(blocks(n)))
    with cluster(folder, "4GB") as client:
        rows = cached(folder, X)
        fits(client, rows, X, f"Rows cached: {n:,} x 16 in {rows.numblocks[0]} blocks")


def large(folder, scale):
    n, limit = int(6_000_000 * scale), 350_000_000
    X = np.concatenate(list(blocks(n)))
    with cluster(folder, limit) as client:
        pids = client.run(os.getpid)
        title = f"From Zarr: {n:,} x 16, {X.nbytes / 1e9:.2f} GB, on {WORKERS} workers of 0.35 GB"
        fits(client, stored(folder, X), X, title)
        print(f"\nWorkers restarted: {len(pids.items() - client.run(os.getpid).items())}")


def parquet(folder, scale):
    """With pandas and pyarrow loaded, a worker of 0.35 GB has no room to read even one block."""
    import dask.dataframe as dd

    n = int(3_250_000 * scale)  # Too much to persist.
    frame, X = dd.read_parquet(write_parquet(folder / "rows", n)), np.concatenate(list(blocks(n)))
    with cluster(folder, 500_000_000) as client:
        read = frame.to_dask_array().map_blocks(lambda block: block[:1].copy())
        seconds = min(timed(read.compute)[0] for _ in range(2))
        title = f"From Parquet: {n:,} x 16, read for every pass, on {WORKERS} workers of 0.5 GB"
        fits(client, frame, X, title)
        print(f"\nDask alone reads the files in {seconds:.2f} s.")


def passes(folder, scale):
    n = int(2_000_000 * scale)
    rows = da.from_array(np.concatenate(list(blocks(n))), chunks=(2 * BLOCK, -1), name=False)
    title = f"Passes of `bisect` when no node is small enough to gather: {n:,} x 16"
    header(title, "k", "Depth of the tree", "Passes", "Passes / k=16 (target 4)")
    counts = []

    def counting(graph, keys, **options):
        # The few nodes that are no larger than their sample are gathered all the same.
        counts[-1] += any("bisectkm-finish" in str(key) for key in keys)
        return dask.threaded.get(graph, keys)

    for k in (16, 1024):
        counts.append(0)
        with dask.config.set({"scheduler": counting, "bisectkm.gather-limit": 0}):
            parents = bisectkm.dask.bisect(rows, k).nodes.parent
        depths = [0]
        for parent in parents[1:]:
            depths.append(depths[parent] + 1)
        row([k, max(depths), counts[-1], times(counts[-1] / counts[0])])


def shapes(folder, scale):
    names = ("bisect", "kmeans")
    columns = ("seconds", "passes", "in memory, seconds", "SSE / in memory")
    header(
        f"Shapes: rows cached in 8 blocks, {WORKERS} workers",
        *("Rows", "Columns", "k", *(f"{name}: {column}" for name in names for column in columns)),
    )
    with cluster(folder, "4GB") as client:
        for n, d, k in SHAPES:
            X = blobs(max(1000, int(n * scale)), d, 100)
            rows, cells = cached(folder, X, len(X) // 8), [f"{len(X):,}", d, k]
            for name in names:
                options = {"max_iter": 5} if name == "kmeans" and k > 50 else {}
                client.reset()
                seconds, result = timed(getattr(bisectkm.dask, name), rows, k, **options)
                plain_seconds, plain = timed(getattr(bisectkm, name), X, k, **options)
                cells += [f"{seconds:.2f}", client.passes, f"{plain_seconds:.2f}"]
                cells.append(f"{result.sse / plain.sse:.4f}" if plain.sse else "")
            row(cells)
    print("\nAt k=5000, `kmeans` has `max_iter=5` on both sides.")


def main():
    parts = {part.__name__: part for part in (peers, depth, large, parquet, passes, shapes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1.0, help="of the numbers of rows")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), args.scale)


if __name__ == "__main__":
    main()
