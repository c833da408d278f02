"""`choose_k` beside a loop of scikit-learn's KMeans and silhouette_score, and its answers.

python benchmarks/choosing.py [--data FOLDER] [speed] [growth] [answers]
"""

from __future__ import annotations

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from common import best_time, blobs, header, ms, row, times  # isort: skip

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

import bisectkm

KS = range(2, 13)


def peer(X: Any, sample_size: int | None) -> tuple[int, float]:
    fits = [KMeans(k, random_state=0).fit(X) for k in KS]
    score = partial(silhouette_score, X, sample_size=sample_size, random_state=0)
    best = max(fits, key=lambda fit: score(fit.labels_))
    return best.n_clusters, best.inertia_


def speed(folder: Path | None) -> None:
    header("20,000 rows, k from 2 to 12", "Rows", "Method", "ms", "k", "SSE", "Ours is faster by")
    name, X = "8 blobs, 16 columns", blobs(20_000, 16, 8)
    if folder:
        name, X = "letter", np.load(folder / "points/letter.npz")["X"].astype(float)
    ours, choice = best_time(partial(bisectkm.choose_k, X, KS))
    row([name, "choose_k", ms(ours), choice.k, f"{choice.model.sse:.6g}", ""])
    for method, size in [("scikit-learn, 2,000 sampled", 2000), ("scikit-learn", None)]:
        seconds, (k, sse) = best_time(partial(peer, X, size))
        row([name, method, ms(seconds), k, f"{sse:.6g}", times(seconds / ours)])


def growth(folder: Path | None) -> None:
    header("8 blobs in 16 columns, k from 2 to 12", "Rows", "ms", "k")
    for n in (10_000, 100_000, 1_000_000):
        seconds, choice = best_time(partial(bisectkm.choose_k, blobs(n, 16, 8), KS))
        row([f"{n:,}", ms(seconds), choice.k])


def answers(folder: Path | None) -> None:
    header(
        "Sets with true centres, k from 2 to 20 above it", "Set", "True k", "Chosen", "Clustered"
    )
    for path in sorted(folder.glob("points/*.npz")) if folder else []:
        with np.load(path) as arrays:
            if "centers" in arrays:
                k = len(arrays["centers"])
                choice = bisectkm.choose_k(arrays["X"], range(2, k + 21))
                row([path.stem, k, choice.k, choice.clustered])
    right = 0
    for seed in range(100):
        k, d = 2 + seed % 14, (5, 10, 30)[seed % 3]
        right += bisectkm.choose_k(blobs(60 * k, d, k, seed=seed)).k == k
    print(f"\nRight on {right} of 100 sets of 2 to 15 blobs in 5 to 30 columns.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, growth, answers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="it holds points/*.npz")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    args = parser.parse_args()
    warnings.simplefilter("ignore", bisectkm.ClusteringWarning)
    for name in args.parts or parts:
        parts[name](args.data)
