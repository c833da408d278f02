"""Real vectors, beside SuperKMeans: python benchmarks/many_clusters.py FILE.npy:K ...

The peer runs in its hierarchical mode, and labels its rows in the quicker of its two ways. Add
--default for `kmeans` at full effort, --faiss for ten iterations of faiss, and --predict for exact
labels alone. Needs superkmeans and faiss-cpu.
"""

import argparse
import os
from pathlib import Path

from common import best_time, header, row, times

# isort: split
import numpy as np
import superkmeans

import bisectkm

if bisectkm.cpu_level() == "avx512":  # faiss brings its own OpenBLAS, which needs telling.
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
import faiss

QUERIES = 1000
TIMED_ROWS = 20_000  # The peer's exact labelling is timed on so many, and scaled to all.


class Judge:
    """Measures clusterings of X as the cells of a vector index."""

    def __init__(self, X):
        self.X, self.ids = X, np.random.default_rng(0).choice(len(X), QUERIES, replace=False)
        self.neighbours = faiss.knn(X[self.ids], X, 11)[1][:, 1:]

    def sse(self, centers, labels):
        blocks = (slice(start, start + 4096) for start in range(0, len(labels), 4096))
        return sum(np.square(self.X[b] - centers[labels[b]], dtype=float).sum() for b in blocks)

    def recalls(self, centers, labels):
        """Recall@10 when whole cells are scanned, the nearest first, up to 1% and 3% of rows."""
        sizes = np.bincount(labels, minlength=len(centers))
        order = faiss.knn(self.X[self.ids], centers.astype(np.float32), len(centers) // 8)[1]
        scanned = sizes[order].cumsum(axis=1).mean(axis=0) / len(labels)
        hits = (order[:, :, None] == labels[self.neighbours][:, None, :]).mean(axis=(0, 2))
        return np.interp([0.01, 0.03], scanned, hits.cumsum())

    def cells(self, centers, labels):
        sizes = np.bincount(labels, minlength=len(centers)).astype(float)
        imbalance = len(centers) * np.square(sizes).sum() / len(labels) ** 2
        recalls = " / ".join(f"{recall:.3f}" for recall in self.recalls(centers, labels))
        return f"{self.sse(centers, labels):.5g}", f"{imbalance:.2f}", recalls


def by_superkmeans(X, k):
    """The seconds of training and of labelling, the centres and the labels."""
    model = superkmeans.SuperKMeans(k, X.shape[1], hierarchical=True)
    training, centers = best_time(lambda: model.train(X), most=1)
    exact = best_time(lambda: model.assign(X[:TIMED_ROWS], centers), most=1)[0]
    exact *= len(X) / min(len(X), TIMED_ROWS)
    quick, labels = best_time(lambda: model.assign_training_points(X, centers), most=1)
    return training, min(exact, quick), centers, labels.astype(np.int64)


def by_faiss(X, k):
    model = faiss.Kmeans(X.shape[1], k, niter=10, min_points_per_centroid=1)
    model.train(X)
    return model.centroids, model.index.search(X, 1)[1].ravel()


def compare(path, k, options):
    X = np.load(path)
    judge = Judge(X)
    training, labelling, *found = by_superkmeans(X, k)
    peer = training + labelling

    def report(method, seconds, found, shown=None):
        cells = judge.cells(*found)
        row([path.stem, f"{k:,}", method, shown or f"{seconds:.2f}", times(peer / seconds), *cells])

    report("SuperKMeans", peer, found, f"{training:.2f} + {labelling:.2f}")
    if options.faiss:
        report("faiss", *best_time(lambda: by_faiss(X, k), most=1))
    for effort in ["quick", "full"][: 1 + options.default]:
        seconds, fit = best_time(lambda: bisectkm.kmeans(X, k, effort=effort))  # noqa: B023
        report(effort, seconds, (fit.centers, fit.labels))
    if options.predict:
        seconds, labels = best_time(lambda: fit.predict(X))
        report("predict", seconds, (fit.centers, labels))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", metavar="FILE.npy:K")
    for flag in "--default", "--faiss", "--predict":
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    columns = "Data", "k", "Method", "Seconds", "Lead", "SSE", "Imbalance", "Recall@10 at 1% / 3%"
    header("Many clusters, with labels", *columns)
    for case in options.cases:
        name, _, k = case.rpartition(":")
        compare(Path(name), int(k), options)
