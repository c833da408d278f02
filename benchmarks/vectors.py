"""`nearest` beside faiss's flat index, and `update` beside MiniBatchKMeans, on real vectors.

Usage: python benchmarks/vectors.py {nearest,update} VECTORS.npy
"""

from __future__ import annotations

import functools
import sys
from typing import Any

from common import best_time, header, ms, row, times  # isort: skip
import numpy as np

import bisectkm


def nearest(X: Any, k: int = 4096) -> None:
    import faiss

    fit = bisectkm.kmeans(X, k, max_iter=1)
    index = faiss.IndexFlatL2(X.shape[1])
    index.add(fit.centers.astype(np.float32))
    header(f"k={k}, {X.shape[1]} columns", "Rows", "n", "ms", "faiss", "Ratio", "Same labels")
    for count in 1, 16, 1000, 10_000:
        rows = X[np.random.default_rng(0).choice(len(X), count, replace=False)]
        for n in 1, 10, 100:
            ours, (labels, _) = best_time(functools.partial(fit.nearest, rows, n), 0.2)
            theirs, (_, found) = best_time(functools.partial(index.search, rows, n), 0.2)
            same = f"{(labels == found).mean():.2%}"
            row([count, n, ms(ours), ms(theirs), times(theirs / ours), same])


def update(X: Any, k: int = 256, batches: int = 24) -> None:
    from sklearn.cluster import MiniBatchKMeans

    def ours(parts: list[Any]) -> Any:
        fit = bisectkm.kmeans(parts[0], k)
        for part in parts[1:]:
            fit = fit.update(part)
        return fit.centers

    def theirs(parts: list[Any]) -> Any:
        model = MiniBatchKMeans(k, random_state=0)
        for part in parts:
            model.partial_fit(part)
        return model.cluster_centers_

    def sse_ratio(centers: Any) -> str:
        return f"{bisectkm.kmeans(X, k, init=centers, max_iter=0).sse / full_sse:.3f}"

    full_sse = bisectkm.kmeans(X, k).sse
    header(f"k={k}, {batches} batches", "Order", "ms", "SSE", "MiniBatchKMeans", "SSE", "Ratio")
    for order, rows in ("shuffled", np.random.default_rng(0).permutation(X)), ("file", X):
        parts = np.array_split(rows, batches)
        time, centers = best_time(functools.partial(ours, parts), 1)
        peer, others = best_time(functools.partial(theirs, parts), 1)
        row([order, ms(time), sse_ratio(centers), ms(peer), sse_ratio(others), times(peer / time)])


if __name__ == "__main__":
    {"nearest": nearest, "update": update}[sys.argv[1]](np.load(sys.argv[2]))
