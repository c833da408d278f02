"""`split_sizes` and `bisect` beside scikit-learn's BisectingKMeans, both on all cores.

python benchmarks/bisecting.py [--data FOLDER] [TABLE ...]
"""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path
from typing import Any

from common import best_time, blobs, embeddings, header, ms, public_sets, row, times  # isort: skip

import numpy as np
from scipy.sparse import load_npz
from sklearn.cluster import BisectingKMeans
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score

import bisectkm

PUBLIC_K = {"a3": 50, "birch1": 100, "d31": 31, "dim032": 16, "letter": 26, "unbalance": 8}
PUBLIC_K |= {"s1": 15, "s2": 15, "s4": 15}  # The true numbers of clusters; other sets get 64.


def uniform(n: int, d: int = 2) -> Any:
    return np.random.default_rng(0).random((n, d))


def peer_runs(X: Any, k: int, budget: float = 2.0) -> tuple[float, list[Any]]:
    """scikit-learn's median time over 3 to 20 seeds, and its fits."""
    seconds, fits = [], []
    while len(fits) < 3 or (sum(seconds) < budget and len(fits) < 20):
        start = time.perf_counter()
        fits.append(BisectingKMeans(k, random_state=len(fits)).fit(X))
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), fits


def compare(name: str, X: Any, k: int, budget: float = 2.0) -> float:
    theirs, fits = peer_runs(X, k, budget)
    ours, tree = best_time(lambda: bisectkm.bisect(X, k))
    ratio = tree.sse / np.mean([fit.inertia_ for fit in fits])
    shape = f"{X.shape[0]:,} x {X.shape[1]}"
    row([name, shape, k, ms(ours), ms(theirs), times(theirs / ours), f"{ratio:.3f}"])
    return float(ratio)


COLUMNS = "Data", "Shape", "k", "bisectkm, ms", "scikit-learn, ms", "Faster", "SSE ratio"


def reference(data: Path | None) -> None:
    def extremes(rows: Any, k: int, random_state: Any) -> Any:
        ends = (rows[rows[:, 0] == x] for x in (rows[:, 0].min(), rows[:, 0].max()))
        return np.array([end[end[:, 1].argmin()] for end in ends])

    columns = "Points", "split_sizes, ms", "scikit-learn, ms", "Faster", "Same sizes", "10M / 1M"
    header("The reference job: 1M points, N=64", *columns)
    for name, many in ("uniform", uniform(10**7) * 1e6), ("clustered", blobs(10**7, 2, 30) * 1e4):
        many = many.astype(np.int64)
        points = many[: 10**6].copy()
        peer, floats = BisectingKMeans(64, init=extremes, tol=0), points.astype(float)
        theirs, _ = best_time(lambda: peer.fit(floats), 3)  # noqa: B023
        ours, lines = best_time(lambda: bisectkm.split_sizes(points, 64))  # noqa: B023
        longer, _ = best_time(lambda: bisectkm.split_sizes(many, 64), 1.5)  # noqa: B023
        same = sorted(np.bincount(peer.labels_), reverse=True) == lines[-1]
        row([name, ms(ours), ms(theirs), times(theirs / ours), same, times(longer / ours)])


def defaults(data: Path | None) -> None:
    header("`bisect`, default settings on both sides", *COLUMNS)
    for k in 64, 4096:
        compare("uniform", uniform(10**6), k)
        compare("30 blobs", blobs(10**6, 2, 30), k)
    compare("pixels", load_sample_image("china.jpg").reshape(-1, 3).astype(np.float32), 256)
    compare("uniform", uniform(500_000, 4), 256)
    compare("100 blobs", blobs(500_000, 5, 100), 64)
    compare("100 blobs", blobs(300_000, 10, 100), 100)
    compare("uniform", uniform(200_000, 15).astype(np.float32), 64)
    compare("50 blobs", blobs(200_000, 17, 50, np.float32), 30)
    compare("200 blobs", blobs(100_000, 48, 200), 256)
    compare("1,000 blobs", blobs(200_000, 128, 1000, np.float32), 1024)
    noise = np.random.default_rng(1).standard_normal((40_000, 128), np.float32)
    compare("300 overlapping blobs", noise[np.arange(40_000) % 300] + noise[::-1], 300)
    compare("embeddings", embeddings(200_000, 128), 1024)
    compare("embeddings", embeddings(50_000, 768), 256)
    compare("100 blobs", blobs(30_000, 768, 100, np.float32), 100)
    compare("embeddings", embeddings(20_000, 1536), 30)
    compare("5 blobs", blobs(300, 2, 5), 5)


def public(data: Path | None) -> None:
    sets = public_sets(data)
    if sets:
        header("`bisect` on public data", *COLUMNS)
        ratios = [compare(name, X, PUBLIC_K.get(name, 64), budget=1) for name, X in sets.items()]
        row(["geometric mean", *[""] * 5, f"{np.exp(np.log(ratios).mean()):.3f}"])
        if "skin" in sets:
            compare("skin", sets["skin"], 256)


def scaling(data: Path | None) -> None:
    header("Prediction and scaling", "Measure", "ms", "Against, ms", "Ratio")
    flat, wide = uniform(10**6), embeddings(200_000, 128)
    for name, X, k in ("1M x 2, k=64", flat, 64), ("200k x 128, k=1024", wide, 1024):
        tree, peer = bisectkm.bisect(X, k), BisectingKMeans(k, random_state=0).fit(X)
        calls = {
            "`predict` against scikit-learn's": (tree.predict, peer.predict),
            "all threads against one": (
                lambda X, k=k: bisectkm.bisect(X, k),
                lambda X, k=k: bisectkm.bisect(X, k, threads=1),
            ),
        }
        for what, pair in calls.items():
            ours, other = (best_time(lambda: call(X), 1)[0] for call in pair)  # noqa: B023
            row([f"{name}: {what}", ms(ours), ms(other), times(other / ours)])
    few, many = (best_time(lambda: bisectkm.bisect(flat, k), 1)[0] for k in (64, 65536))  # noqa: B023
    row(["1M x 2: k=64 against k=65,536", ms(few), ms(many), times(many / few)])
    codes = np.clip(wide * 400 + 128, 0, 255).astype(np.uint8)
    seconds = {}
    for dtype in ("float32", "float16", "uint8"):
        X = codes.astype(dtype)
        seconds[dtype] = best_time(lambda: bisectkm.bisect(X, 256), 1)[0]  # noqa: B023
    for dtype in ("float16", "uint8"):
        pair = seconds[dtype], seconds["float32"]
        row(
            [
                f"200k x 128, k=256: {dtype} against float32",
                *map(ms, pair),
                times(pair[1] / pair[0]),
            ]
        )


def documents(data: Path | None) -> None:
    paths = sorted(data.glob("documents/*.npz")) if data else []
    if paths:
        columns = "Set", "k", "bisectkm, ms", "scikit-learn, ms", "Faster", "NMI", "Their mean NMI"
        header('Documents as TF-IDF, `metric="cosine"`', *columns)
    for path in paths:
        X, classes = TfidfTransformer().fit_transform(load_npz(path)), np.load(path)["y"]
        k = len(np.unique(classes))
        theirs, fits = peer_runs(X, k)
        ours, tree = best_time(lambda: bisectkm.bisect(X, k, metric="cosine"))  # noqa: B023
        labels = [tree.labels, *(fit.labels_ for fit in fits)]
        nmi = [normalized_mutual_info_score(classes, each) for each in labels]
        scores = f"{nmi[0]:.3f}", f"{np.mean(nmi[1:]):.3f}"
        row([path.stem, k, ms(ours), ms(theirs), times(theirs / ours), *scores])


if __name__ == "__main__":
    tables = {table.__name__: table for table in (reference, defaults, public, scaling, documents)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with points/*.npz and documents/*.npz")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    args = parser.parse_args()
    print(f"{os.cpu_count()} cores, {bisectkm.cpu_level()}")
    for name in args.tables or tables:
        tables[name](args.data)
