"""k-means under limits: beside k-means-constrained, with weights, at scale, and as an index.

    python benchmarks/limits.py sizes --data FOLDER --peer PYTHON
    python benchmarks/limits.py loads --data FOLDER
    python benchmarks/limits.py scale
    python benchmarks/limits.py zones --data FOLDER [--rows 1000000]
    python benchmarks/limits.py index --vectors FILE.npy

FOLDER has points/*.npz and tables/world_cities.csv. k-means-constrained pins its dependencies, so
PYTHON is an interpreter that has it.
"""

from __future__ import annotations

import argparse
import json
import math
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from common import best_time, blobs, header, ms, row, times

import numpy as np  # isort: skip

import bisectkm

#: A set, its clusters, and their least and greatest size in means.
SIZES = [
    ("s1", 15, 1, 1),
    ("s2", 15, 1, 1),
    ("s4", 15, 1, 1),
    ("a3", 50, 1, 1),
    ("unbalance", 8, 1, 1),
    ("d31", 20, 0.8, 1.2),
    ("cloud", 10, 0.5, 1.5),
    ("dim032", 10, 1, 1),
    ("spam", 10, 0.5, 1.5),
    ("mnist10k", 10, 1, 1),
    ("d18512", 20, 0.9, 1.1),
    ("d18512", 50, 1, 1),
    ("letter", 26, 1, 1),
]
PEER = """
import json, sys, time
import numpy as np
from k_means_constrained import KMeansConstrained
X, (k, low, high) = np.load(sys.argv[1])["X"].astype(float), map(int, sys.argv[2:])
start = time.perf_counter()
labels = KMeansConstrained(k, size_min=low, size_max=high, n_init=1, random_state=0).fit_predict(X)
seconds = time.perf_counter() - start
sse = sum(X[labels == c].var(0).sum() * (labels == c).sum() for c in range(k))
print(json.dumps([seconds, sse]))
"""


def sizes(args: argparse.Namespace) -> None:
    header("Sizes within limits", "Set", "k", "Sizes", "ms", "Peer", "Faster", "SSE / peer's")
    ratios = []
    for name, k, least, most in SIZES:
        path = args.data / "points" / f"{name}.npz"
        X = np.load(path)["X"].astype(np.float64)
        low, high = math.floor(least * len(X) / k), math.ceil(most * len(X) / k)
        ours, fit = best_time(partial(bisectkm.kmeans, X, k, min_size=low, max_size=high))
        command = [args.peer, "-c", PEER, *map(str, (path, k, low, high))]
        theirs, sse = json.loads(subprocess.check_output(command))
        ratios.append(fit.sse / sse)
        figures = ms(ours), ms(theirs), times(theirs / ours), f"{ratios[-1]:.4f}"
        row([name, k, f"{low} to {high}", *figures])
    print(f"\nGeometric mean of the SSE's ratio: {np.exp(np.log(ratios).mean()):.4f}")


def loads(args: argparse.Namespace) -> None:
    import pandas as pd

    cities = pd.read_csv(args.data / "tables" / "world_cities.csv", encoding="latin1")
    X, people = cities[["lat", "lng"]].to_numpy(), cities["pop"].clip(lower=0).to_numpy()
    columns = "Zones", "Loads / mean", "SSE", "ms"
    header("Cities by population", "Limit", *columns, *(f"Plain tree: {c}" for c in columns))
    for name, limit in [
        ("12 equal loads", {"n_clusters": 12, "balanced": True}),
        ("25 equal loads", {"n_clusters": 25, "balanced": True}),
        *(
            (f"{cap:.1e} people: {math.ceil(people.sum() / cap)} zones", {"max_size": cap})
            for cap in (2e8, 1e8, 7e7)
        ),
        ("1,500 km", {"max_radius": 1500}),
        ("7e+07 people and 1,500 km", {"max_size": 7e7, "max_radius": 1500}),
    ]:
        cells: list[Any] = [name]
        for call in bisectkm.kmeans, partial(bisectkm.bisect, refine=False):
            seconds, fit = best_time(partial(call, X, weights=people, metric="haversine", **limit))
            shares = fit.weights / fit.weights.mean()
            spread = f"{shares.min():.3f} to {shares.max():.3f}"
            cells += [fit.n_clusters, spread, f"{fit.sse:.3e}", ms(seconds)]
        row(cells)


def scale(args: argparse.Namespace) -> None:
    header(
        "100 balanced clusters of 2 columns", "Data", "Rows", "ms", "Free", "Ratio", "SSE / free"
    )
    rng = np.random.default_rng(0)
    for name, X in [
        ("uniform", rng.random((1_000_000, 2))),
        ("normal", rng.standard_normal((1_000_000, 2))),
        ("blobs", blobs(1_000_000, 2, 100)),
    ]:
        for rows in X[:100_000], X:
            free_time, free = best_time(partial(bisectkm.kmeans, rows, 100), 0.3)
            ours, fit = best_time(partial(bisectkm.kmeans, rows, 100, balanced=True), 0.3)
            figures = ms(ours), ms(free_time), times(ours / free_time), f"{fit.sse / free.sse:.3f}"
            row([name, f"{len(rows):,}", *figures])


def towns(n: int) -> Any:
    """Points about 300 towns whose sizes follow a power law."""
    rng = np.random.default_rng(1)
    places, people = 100 * rng.random((300, 2)), 1 + rng.pareto(1.2, 300)
    town = rng.choice(300, n, p=people / people.sum())
    return places[town] + rng.standard_normal((n, 2)) * (0.3 * people[town, None] ** 0.4)


def zones(args: argparse.Namespace) -> None:
    n, rng = args.rows, np.random.default_rng(1)
    uniform, clustered = rng.random((n, 2)), towns(n)
    load = rng.integers(1, 50, n)
    cases: list[tuple[str, Any, dict[str, Any]]] = [
        ("uniform", uniform, {"max_size": 50}),
        ("uniform", uniform, {"max_radius": round(5 / math.sqrt(n), 3)}),
        ("towns", clustered, {"max_size": 50}),
        ("towns", clustered, {"n_clusters": 2000, "balanced": True}),
        ("towns, weighted", clustered, {"max_size": 1500, "weights": load}),
    ]
    if args.data:
        for name, most in ("pla85900", 40), ("letter", 40):
            X = np.load(args.data / "points" / f"{name}.npz")["X"]
            cases.append((name, X, {"max_size": most}))
    columns = "Zones", "SSE", "ms"
    plain = (f"Plain tree: {column}" for column in columns)
    header("Thousands of zones", "Data", "Rows", "Limit", *columns, *plain)
    for name, X, limit in cases:
        shown = ", ".join(f"{key}={value}" for key, value in limit.items() if key != "weights")
        cells: list[Any] = [name, f"{len(X):,}", shown]
        for call in bisectkm.kmeans, partial(bisectkm.bisect, refine=False):
            seconds, fit = best_time(partial(call, X, **limit), 0.2)
            cells += [f"{fit.n_clusters:,}", f"{fit.sse:.4g}", ms(seconds)]
        row(cells)


def recalls(fit: Any, queries: Any, truth: Any, scanned: list[int]) -> Any:
    """Recall@10 of an inverted index at some mean numbers of rows scanned."""
    probes = fit.nearest(queries, 128)[0]
    found = (probes[:, :, None] == fit.labels[truth][:, None, :]).mean(axis=(0, 2)).cumsum()
    return np.interp(scanned, fit.sizes[probes].mean(axis=0).cumsum(), found)


def index(args: argparse.Namespace) -> None:
    vectors, k, scanned = np.load(args.vectors), 1024, [500, 1000, 2000, 5000]
    is_query = np.arange(len(vectors)) % 100 == 0
    X, queries = vectors[~is_query], vectors[is_query]
    squares = (X**2).sum(axis=1)
    truth = np.array([np.argpartition(squares - 2 * line, 10)[:10] for line in queries @ X.T])
    titles = [f"Recall at {rows:,} rows" for rows in scanned]
    header("An index of 1,024 cells, quickly", "Limit", "ms", "SSE", "Largest / mean", *titles)
    for name, limit in ("none", None), ("1.25 means", 1.25 * len(X) / k):
        seconds, fit = best_time(partial(bisectkm.kmeans, X, k, effort="quick", max_size=limit), 2)
        found = (f"{value:.4f}" for value in recalls(fit, queries, truth, scanned))
        row([name, ms(seconds), f"{fit.sse:,.0f}", f"{fit.sizes.max() * k / len(X):.2f}", *found])


def main() -> None:
    tables = {table.__name__: table for table in (sizes, loads, scale, zones, index)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--vectors", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--peer", default=sys.executable)
    args = parser.parse_args()
    tables[args.table](args)


if __name__ == "__main__":
    main()
