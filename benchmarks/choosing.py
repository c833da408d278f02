"""`choose_k`, `describe`, `exemplars` and the pictures, beside the lines that a user would write.

python benchmarks/choosing.py [--data FOLDER] [speed] [growth] [answers] [descriptions] [pictures]
"""

from __future__ import annotations

import argparse
import io
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from common import best_time, blobs, embeddings, header, ms, row, times  # isort: skip

import numpy as np
import pandas as pd
import scipy.sparse
from matplotlib import pyplot
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize

import bisectkm

KS = range(2, 13)


def dense_sets(folder: Path | None) -> dict[str, Any]:
    sets = {
        "150 x 4, blobs": blobs(150, 4, 3),
        "300 x 4, noise": np.random.default_rng(0).random((300, 4)),
        "5,000 x 384, generated": embeddings(5000, 384),
    }
    for name in ["cloud", "letter", "skin"] if folder else []:
        sets[name] = np.load(folder / f"points/{name}.npz")["X"].astype(float)
    return sets


def compare(cells: list[object], ours: Any, peer: Any) -> None:
    """What the calls return follows the times."""
    (seconds, found), (others, theirs) = best_time(ours), best_time(peer)
    row([*cells, ms(seconds), ms(others), times(others / seconds), *filter(None, [found, theirs])])


def chosen(X: Any) -> str:
    model = bisectkm.choose_k(X, KS).model
    return f"{model.n_clusters}, {model.sse:.5g}"


def chosen_by_loop(X: Any) -> str:
    fits = [KMeans(k, random_state=0).fit(X) for k in KS]
    score = partial(silhouette_score, X, sample_size=2000, random_state=0)
    best = max(fits, key=lambda fit: score(fit.labels_))
    return f"{best.n_clusters}, {best.inertia_:.5g}"


def speed(folder: Path | None) -> None:
    title = "k from 2 to 12, beside scikit-learn's KMeans and its silhouette of 2,000 rows"
    header(title, "Rows", "ms", "Peer", "Lead", "k, SSE", "Peer's")
    sets = dense_sets(folder)
    for name in ["re0", "classic"] if folder else []:
        sets[name] = normalize(scipy.sparse.load_npz(folder / f"documents/{name}.npz"))
    for name, X in sets.items():
        compare([name], partial(chosen, X), partial(chosen_by_loop, X))


def descriptions(folder: Path | None) -> None:
    """A description has its exemplars, so its peer finds them too."""

    def exemplars(frame: Any, model: Any) -> None:
        distances = np.linalg.norm(frame.to_numpy() - model.centers[model.labels], axis=1)
        pd.Series(distances).groupby(model.labels).nsmallest(3)

    def scores(frame: Any, model: Any) -> None:
        (frame.groupby(model.labels).mean() - frame.mean()) / frame.std()
        exemplars(frame, model)

    def one(name: str, frame: Any) -> None:
        model = bisectkm.kmeans(frame, 10)
        for ours, peer in (model.describe, scores), (partial(model.exemplars, n=3), exemplars):
            compare(
                [name, "describe" if peer is scores else "exemplars"],
                lambda: repr(ours(frame, labels=model.labels))[:0],  # noqa: B023
                partial(peer, frame, model),
            )

    header("10 clusters, beside pandas", "Rows", "Method", "ms", "Peer", "Lead")
    for name, X in dense_sets(folder).items():
        one(name, pd.DataFrame(X))


def pictures(folder: Path | None) -> None:
    def saved(draw: Any, X: Any, model: Any) -> None:
        draw(X, model).figure.savefig(io.BytesIO())
        pyplot.close()

    def scatter(X: Any, model: Any) -> Any:
        ax, pca = pyplot.figure().add_subplot(), PCA(2)
        ax.scatter(*pca.fit_transform(X).T, c=model.labels, s=5)
        ax.scatter(*pca.transform(model.centers).T, marker="^")
        return ax

    header("10 clusters as a PNG, beside PCA and a bare scatter", "Rows", "ms", "Peer", "Lead")
    for name, X in dense_sets(folder).items():
        model = bisectkm.kmeans(X, 10)
        compare([name], *(partial(saved, f, X, model) for f in (bisectkm.plot.clusters, scatter)))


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
    parts = {part.__name__: part for part in (speed, growth, answers, descriptions, pictures)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="it holds points/*.npz")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    args = parser.parse_args()
    warnings.simplefilter("ignore", bisectkm.ClusteringWarning)
    for name in args.parts or parts:
        parts[name](args.data)
