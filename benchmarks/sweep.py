"""Every feature, on shapes and kinds of data that nothing was tuned to.

python benchmarks/sweep.py [TABLE ...]
"""

from __future__ import annotations

import functools
import io
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import best_time, blobs, embeddings, header, ms, row, times  # isort: skip

import numpy as np
import pandas
import scipy.sparse
from matplotlib.figure import Figure
from sklearn import cluster

import bisectkm
from bisectkm import plot
from bisectkm import sklearn as estimators

PAIRS = (
    (bisectkm.bisect, cluster.BisectingKMeans),
    (bisectkm.kmeans, cluster.KMeans),
)


def timed(function: Callable[..., Any], *args: Any, **options: Any) -> tuple[float, Any]:
    return best_time(functools.partial(function, *args, **options), 0.2)


def peer_fits(peer: Any, X: Any, k: int) -> tuple[float, float]:
    """The median time and mean SSE over as many of five seeds as start within half a second."""
    runs: list[tuple[float, Any]] = []
    while len(runs) < 5 and sum(seconds for seconds, _ in runs) < 0.5:
        fit = functools.partial(peer(k, random_state=len(runs)).fit, X)
        runs.append(best_time(fit, 0.02, pause=0))
    return np.median([run[0] for run in runs]), np.mean([run[1].inertia_ for run in runs])


def against_peers(X: Any, k: int) -> list[str]:
    cells = []
    for function, peer in PAIRS:
        ours, result = timed(function, X, k)
        try:
            theirs, sse = peer_fits(peer, X, k)
        except ValueError:  # Its bisection sometimes tries to split a single row.
            cells += [ms(ours), "peer fails", ""]
            continue
        cells += [ms(ours), times(theirs / ours), f"{result.sse / sse:.3f}" if result.sse else "0"]
    return cells


PEER_COLUMNS = [
    f"{name}{what}" for name in ("bisect", "kmeans") for what in (", ms", " faster", " SSE ratio")
]


def shapes() -> None:
    header("Shapes, against scikit-learn's defaults", "Rows", "Columns", "k", *PEER_COLUMNS)
    for d in (1, 5, 17, 100, 1000):
        large = min(200_000, 10**7 // d)
        for n, k in (500, 2), (500, 50), (4000, 8), (large, 2), (large, 50), (10_000, 5000):
            X = blobs(n, d, 37, seed=d) * np.linspace(1, 0.2, d)
            row([f"{n:,}", d, k, *against_peers(X, k)])


def kinds() -> None:
    header("Kinds of data: 100,000 rows, k=50", "Kind", "Columns", *PEER_COLUMNS)
    rng = np.random.default_rng(7)
    for d in (5, 100):
        X = blobs(100_000, d, 37, seed=d)
        for name, rows in {
            "sorted": X[X[:, 0].argsort()],
            "300 distinct rows": X[rng.integers(300, size=len(X))],
            "heavy tails": rng.standard_t(2, X.shape),
            "noise": rng.standard_normal(X.shape),
            "Fortran order": np.asfortranarray(X),
            "float32": X.astype(np.float32),
            "float16": X.astype(np.float16),
            "uint8": (X * 8 + 128).astype(np.uint8),
        }.items():
            row([name, d, *against_peers(rows, 50)])
    row(["sparse, 20,000 rows", "30,000", *against_peers(terms(20_000), 50)])


def terms(n: int, d: int = 30_000) -> Any:
    """Unit rows of 60 terms, drawn by Zipf's law from one of 40 topics' rankings."""
    rng = np.random.default_rng(0)
    ranks = np.minimum(rng.zipf(1.2, (n, 60)), 10**6)
    columns = (ranks * 7919 + rng.integers(40, size=(n, 1)) * 701 * (ranks > 5)) % d
    entries = np.ones(columns.size), (np.arange(n).repeat(60), columns.ravel())
    X = scipy.sparse.csr_matrix(entries, (n, d)).sqrt()
    return X * 60**-0.5


def options() -> None:
    ratio_columns = "Faster than scikit-learn", "Time over plain", "Time at 10x the rows"
    header("Options: 100,000 rows, k=50", "Call", "Columns", "ms", *ratio_columns)
    for d in (2, 17):
        more = blobs(10**6, d, 37, seed=d)
        weights = np.random.default_rng(0).exponential(size=len(more))
        X, plain = more[:100_000], {}
        for function, peer, given, theirs in [
            (*PAIRS[0], {}, {}),
            (*PAIRS[0], {"init": "random", "seed": 0}, {}),
            (*PAIRS[0], {"init": "k-means++", "seed": 0}, {"init": "k-means++"}),
            (*PAIRS[0], {"init": "extremes"}, {}),
            (*PAIRS[0], {"n_init": 3}, {"n_init": 3}),
            (*PAIRS[0], {"select": "gain"}, {}),
            (*PAIRS[0], {"select": "size"}, {"bisecting_strategy": "largest_cluster"}),
            (*PAIRS[0], {"weights": True}, {}),
            (*PAIRS[0], {"metric": "cosine"}, {}),
            (*PAIRS[0], {"metric": "haversine"}, {}),
            (*PAIRS[0], {"balanced": True}, {}),
            (*PAIRS[0], {"max_size": True}, {}),
            (*PAIRS[0], {"max_radius": 3 + d**0.5}, {}),
            (*PAIRS[1], {}, {}),
            (*PAIRS[1], {"init": "random", "seed": 0}, {"init": "random", "n_init": 1}),
            (*PAIRS[1], {"init": "k-means++", "seed": 0}, {}),
            (*PAIRS[1], {"weights": True}, {}),
            (*PAIRS[1], {"metric": "cosine"}, {}),
            (*PAIRS[1], {"metric": "haversine"}, {}),
        ]:
            if given.get("metric") == "haversine" and d != 2:
                continue
            seconds = []
            for rows in (X, more):
                sized = {"weights": weights[: len(rows)], "max_size": len(rows) / 35}
                filled = given | {name: sized[name] for name in sized.keys() & given.keys()}
                k = None if {"max_size", "max_radius"} & given.keys() else 50
                seconds.append(timed(function, rows, k, **filled)[0])
            load = weights[: len(X)] if "weights" in given else None
            other = timed(peer(50, random_state=0, **theirs).fit, X, sample_weight=load)[0]
            ours, base = seconds[0], plain.setdefault(function, seconds[0])
            key, value = next(iter(given.items()), ("", None))
            option = f"{key}={value}" if isinstance(value, str) else key
            name = f"{function.__name__} {option}".strip()
            ratios = other / ours, ours / base, seconds[1] / ours
            row([name, d, ms(ours), *map(times, ratios)])


def interfaces() -> None:
    names, methods = ("BisectingKMeans", "KMeans"), ("fit", "predict", "transform", "score")
    title = "Estimators: ms, and how much faster than scikit-learn's"
    header(title, "Class", "Data", "k", *(f"`{method}`" for method in methods))
    shapes = (200, 5, 4), (100_000, 2, 8), (100_000, 17, 50), (30_000, 100, 8), (10_000, 768, 100)
    sets = [(f"{n:,} x {d}", blobs(n, d, 37, seed=d), k) for n, d, k in shapes]
    sets += [
        ("40,000 x 384 float32", embeddings(40_000, 384), 12),
        ("50,000 x 9 frame", pandas.DataFrame(blobs(50_000, 9, 37)).add_prefix("x"), 5),
    ]
    for name in names:
        for shape, X, k in [*sets, ("20,000 sparse rows", terms(20_000), 20)]:
            pair = getattr(estimators, name)(k), getattr(cluster, name)(k, random_state=0)
            seconds = [[timed(getattr(each, method), X)[0] for each in pair] for method in methods]
            row([name, shape, k, *(f"{ms(ours)}, {times(peer / ours)}" for ours, peer in seconds)])


def features() -> None:
    """The estimators' options beside the library's, whose peers are in the other scripts."""
    columns = "Library, ms", "Estimator, ms", "`predict`, ms", "Estimator at 10x the rows"
    header("Options through the estimators", "Class", "Option", "Data", "k", *columns)
    places, vectors = blobs(200_000, 2, 37), embeddings(200_000, 96)
    flat, tree = (bisectkm.kmeans, estimators.KMeans), (bisectkm.bisect, estimators.BisectingKMeans)
    for (function, kind), given, more, k in [
        (flat, {"effort": "quick"}, vectors, 1000),
        (flat, {"effort": "quick", "metric": "cosine"}, vectors, 300),
        (flat, {"metric": "cosine"}, terms(100_000), 6),
        (flat, {"balanced": True}, places, 40),
        (flat, {"balanced": True}, places[:3000], 5),
        (flat, {"max_radius": 5}, places, None),
        (tree, {"refine": True}, places, 40),
        (tree, {"refine": True}, vectors, 40),
        (tree, {"balanced": True}, places, 40),
    ]:
        X, estimator = more[: more.shape[0] // 10], kind(k, **given)
        larger, own = timed(estimator.fit, more)[0], timed(estimator.fit, X)[0]
        seconds = timed(function, X, k, **given)[0], own, timed(estimator.predict, X)[0]
        row([kind.__name__, given, X.shape, k, *map(ms, seconds), times(larger / own)])
    header("`partial_fit` of a batch", "Data", "k", "ms", "Faster than MiniBatchKMeans")
    for X, k in (places[:256], 8), (places[:20_000], 100), (vectors[:1024], 16), (vectors, 500):
        pair = estimators.KMeans(k), cluster.MiniBatchKMeans(k, random_state=0)
        ours, peer = (timed(each.partial_fit(X).partial_fit, X)[0] for each in pair)
        row([X.shape, k, ms(ours), times(peer / ours)])


def results() -> None:
    def draw(function: Callable[..., Any], *args: Any) -> None:
        figure = Figure()
        function(*args, ax=figure.add_subplot())
        figure.savefig(io.BytesIO())

    header("Using a tree of 5 columns", "Call", "100,000 rows, k=500: ms", "1M rows, k=5000: ms")
    sets = [(X := blobs(n, 5, 37), bisectkm.bisect(X, n // 200)) for n in (10**5, 10**6)]
    with tempfile.TemporaryDirectory() as folder:
        for name, call in {
            "bisect": lambda X, tree, path: bisectkm.bisect(X, tree.n_clusters),
            "predict": lambda X, tree, path: tree.predict(X),
            "predict, nearest": lambda X, tree, path: tree.predict(X, route="nearest"),
            "distances": lambda X, tree, path: tree.distances(X, tree.labels),
            "cut": lambda X, tree, path: tree.cut(50),
            "linkage": lambda X, tree, path: tree.linkage(),
            "save": lambda X, tree, path: tree.save(path),
            "load": lambda X, tree, path: bisectkm.load(path),
            "plot.clusters": lambda X, tree, path: draw(plot.clusters, X, tree),
            "plot.elbow": lambda X, tree, path: draw(plot.elbow, tree),
            "plot.dendrogram": lambda X, tree, path: draw(plot.dendrogram, tree),
        }.items():
            row(
                [
                    name,
                    *(ms(timed(call, X, tree, Path(folder, str(len(X))))[0]) for X, tree in sets),
                ]
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = {
        table.__name__: table for table in (shapes, kinds, options, interfaces, features, results)
    }
    print(bisectkm.cpu_level())
    for name in sys.argv[1:] or tables:
        tables[name]()
