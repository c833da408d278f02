"""kmeans beside its peers: python benchmarks/kmeans.py [DATA_FOLDER] [TABLE ...]

The tables are narrow, wide, default, varied and documents. The folder holds
points/*.npz and documents/*.npz; without it, only generated data is used. Needs scikit-learn,
scikit-learn-intelex, mlpack and faiss-cpu.
"""

import os
import sys
import warnings
from pathlib import Path

from common import best_time, blobs, embeddings, header, ms, public_sets, row, times

# isort: split
import mlpack
import numpy as np
import scipy.sparse
import sklearnex.cluster
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer

import bisectkm

if bisectkm.cpu_level() == "avx512":  # faiss brings its own OpenBLAS, which needs telling.
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
import faiss

#: Mean SSE of breathing k-means, from Fritzke's tables (arXiv:2006.15666).
BREATHING = {
    ("birch1", 100): 9.278e13,
    ("s2", 100): 2.604e12,
    ("unbalance", 100): 2.300e10,
    ("d31", 100): 1324,
    ("cloud", 50): 1.062e6,
    ("spam", 50): 5.770e6,
}
DEFAULT_CASES = [
    *BREATHING,
    *{"s1": 15, "s2": 15, "s4": 15, "a3": 50, "unbalance": 8, "dim032": 16, "d18512": 25}.items(),
    *{"pla85900": 50, "skin": 64, "letter": 26, "mnist10k": 10}.items(),
]


def sse_of(X, centers):
    """The same measure for everyone: doubles, and each row with its nearest centre."""
    X, centers = np.asarray(X, float), np.asarray(centers, float)
    centers = centers[(np.abs(centers) < 1e150).all(axis=1)]  # mlpack marks an empty one so.
    labels = KMeans(len(centers), init=centers, max_iter=1).fit(centers)
    labels.cluster_centers_ = centers
    return float(((X - centers[labels.predict(X)]) ** 2).sum())


def distinct_rows(X, k):
    rows = X[np.random.default_rng(1).choice(len(X), min(len(X), 20 * k), replace=False)]
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])[:k]]


def peers(X, start, n_iter):
    """Each peer's call, which labels the rows and returns the centres."""
    k, d = start.shape
    options = {"init": start, "n_init": 1, "tol": 0, "max_iter": n_iter}

    def with_mlpack():
        method = "pelleg-moore" if d <= 4 else "hamerly"
        given = {"input_": X.astype(float), "initial_centroids": start.astype(float)}
        return mlpack.kmeans(
            clusters=k, algorithm=method, max_iterations=n_iter, labels_only=True, **given
        )["centroid"]

    def with_faiss():
        rows = X.astype(np.float32, copy=False)
        model = faiss.Kmeans(
            d, k, niter=n_iter, min_points_per_centroid=1, max_points_per_centroid=len(X)
        )
        model.train(rows, init_centroids=start.astype(np.float32))
        model.assign(rows)
        return model.centroids

    calls = {
        "scikit-learn": lambda: KMeans(k, **options).fit(X).cluster_centers_,
        "elkan": lambda: KMeans(k, algorithm="elkan", **options).fit(X).cluster_centers_,
        "intelex": lambda: sklearnex.cluster.KMeans(k, **options).fit(X).cluster_centers_,
        "mlpack": with_mlpack,
        "faiss": with_faiss,
    }
    if len(X) * k > 3e7:  # Its table of bounds takes too long to fill.
        del calls["elkan"]
    if d > 4 and X.size * k > 2e8:  # It has no matrix product.
        del calls["mlpack"]
    return calls


def same_start(title, cases):
    names = ["scikit-learn", "elkan", "intelex", "mlpack", "faiss"]
    header(
        f"{title}: ms (SSE over ours), from the same centres for the same iterations",
        *("Data", "k", "Iterations", "bisectkm", "SSE", *names, "Lead"),
    )
    for name, X, k, most in cases:
        start = distinct_rows(X, k)
        options = {"init": start, "tol": 0, "max_iter": most}
        ours, fit = best_time(lambda: bisectkm.kmeans(X, k, **options), 0.3)  # noqa: B023
        results = {peer: best_time(call, 0.2) for peer, call in peers(X, start, fit.n_iter).items()}
        cells = {
            peer: f"{ms(seconds)} ({sse_of(X, centers) / fit.sse:.4f})"
            for peer, (seconds, centers) in results.items()
        }
        lead = min(seconds for seconds, _ in results.values()) / ours
        first = name, k, fit.n_iter, ms(ours), f"{fit.sse:.4g}"
        row([*first, *(cells.get(peer, "not run") for peer in names), times(lead)])


def public(sets, *cases):
    return [(name, sets[name], k, 300) for name, k in cases if name in sets]


def generated(n, d, k, most, dtype=np.float64):
    """Overlapping blobs, on which Lloyd's loop is slow to settle."""
    X = blobs(n, d, 50, dtype)
    X += 4 * np.random.default_rng(2).standard_normal(X.shape, np.float32)
    return f"blobs {n:,} x {d} {X.dtype}", X, k, most


def narrow(folder):
    cases = public(public_sets(folder), ("s1", 15), ("birch1", 100), ("skin", 64))
    shapes = (10**6, 1, 16, 30), (10**6, 2, 8, 30), (10**6, 2, 64, 30), (200_000, 4, 256, 30)
    same_start("1 to 4 columns", cases + [generated(*shape) for shape in shapes])


def wide(folder):
    cases = public(public_sets(folder), ("letter", 26), ("spam", 50), ("mnist10k", 64))
    shapes = (300_000, 8, 8, 30), (100_000, 8, 256, 20), (100_000, 32, 64, 20)
    cases += [generated(*shape) for shape in (*shapes, (100_000, 128, 8, 20, np.float32))]
    for n, d, k in (50_000, 128, 1024), (20_000, 768, 256):
        cases.append((f"embeddings {n:,} x {d}", embeddings(n, d), k, 10))
    same_start("More columns", cases)


def missed(found, truth):
    """The true centres that are the nearest of no centre found."""
    return len(truth) - len(set(((found[:, None] - truth) ** 2).sum(axis=2).argmin(axis=1)))


def default(folder):
    sets = public_sets(folder)
    header(
        "Default settings beside scikit-learn's",
        *("Data", "k", "bisectkm ms", "scikit-learn ms", "Lead", "SSE", "Over their mean"),
        *("Over their best of ten", "Over breathing k-means", "True clusters missed"),
    )
    cases = [(name, sets[name], k) for name, k in DEFAULT_CASES if name in sets]
    cases += [generated(*shape, 0)[:3] for shape in ((100_000, 16, 30), (200_000, 8, 8))]
    columns = [], [], []
    for name, X, k in cases:
        ours, fit = best_time(lambda: bisectkm.kmeans(X, k), 0.2)  # noqa: B023
        runs = [best_time(lambda: KMeans(k, random_state=s).fit(X), 0) for s in range(10)]  # noqa: B023
        theirs, sses = np.median([run[0] for run in runs]), [run[1].inertia_ for run in runs]
        ratios = theirs / ours, fit.sse / min(sses), fit.sse / BREATHING.get((name, k), np.nan)
        truth = np.load(folder / f"points/{name}.npz").get("centers", []) if name in sets else []
        for column, ratio in zip(columns, ratios, strict=True):
            column.append(ratio)
        speed = name, k, ms(ours), ms(theirs), times(ratios[0]), f"{fit.sse:.4g}"
        quality = [f"{r:.4f}" if r > 0 else "" for r in (fit.sse / np.mean(sses), *ratios[1:])]
        row([*speed, *quality, missed(fit.centers, truth) if len(truth) == k else ""])
    lead, ten, breathing = (np.exp(np.nanmean(np.log(column))) for column in columns)
    row(["Geometric mean", "", "", "", times(lead), "", "", f"{ten:.4f}", f"{breathing:.4f}", ""])


def varied(folder):
    """Sets that nothing was tuned to: 100 to 50,000 rows, 1 to 100 columns, k from 2 to 64."""
    kinds = {
        "Separate blobs": lambda rng, n, d: blobs(
            n, d, rng.integers(3, 60), seed=rng.integers(999)
        ),
        "Overlapping blobs": lambda rng, n, d: blobs(n, d, 30) + rng.normal(0, 4, (n, d)),
        "Uniform": lambda rng, n, d: rng.random((n, d)),
        "Heavy tails": lambda rng, n, d: rng.standard_t(2.5, (n, d)),
    }
    header(
        "Default settings on 50 random sets of each kind",
        *("Kind", "Lead: geometric mean", "Least", "Sets below 2"),
        *("SSE over their best of ten: geometric mean", "Most", "Sets above 1.01"),
    )
    rng = np.random.default_rng(2027)
    for kind, make in kinds.items():
        leads, ratios = [], []
        for _ in range(50):
            n, k = (int(np.exp(rng.uniform(*np.log(ends)))) for ends in ((100, 50_000), (2, 65)))
            X = make(rng, n, rng.choice([1, 2, 3, 5, 10, 17, 40, 100]))
            ours, fit = best_time(lambda: bisectkm.kmeans(X, k), 0.01, pause=0.03)  # noqa: B023
            peers = [KMeans(k, random_state=seed) for seed in range(10)]
            seconds = [best_time(lambda: peer.fit(X), 0, pause=0)[0] for peer in peers]  # noqa: B023
            leads.append(np.median(seconds) / ours)
            ratios.append(fit.sse / min(peer.inertia_ for peer in peers))
        lead, ratio = (np.exp(np.log(column).mean()) for column in (leads, ratios))
        quality = f"{ratio:.4f}", f"{max(ratios):.4f}", sum(each > 1.01 for each in ratios)
        row([kind, times(lead), times(min(leads)), sum(each < 2 for each in leads), *quality])


def documents(folder):
    header(
        "Sparse TF-IDF beside scikit-learn, k=20: ms",
        *("Data", "Start", "bisectkm", "scikit-learn", "Lead", "SSE over theirs"),
    )
    for path in sorted(folder.glob("documents/*.npz")) if folder else []:
        X = TfidfTransformer().fit_transform(scipy.sparse.load_npz(path))
        start = X[np.random.default_rng(1).choice(X.shape[0], 20, replace=False)].toarray()
        for name, options in ("same", {"init": start, "tol": 0}), ("default", {}):
            ours, fit = best_time(lambda: bisectkm.kmeans(X, 20, **options), 0.2)  # noqa: B023
            theirs, peer = best_time(lambda: KMeans(20, random_state=0, **options).fit(X), 0.2)  # noqa: B023
            cells = ms(ours), ms(theirs), times(theirs / ours), f"{fit.sse / peer.inertia_:.4f}"
            row([path.stem, name, *cells])


TABLES = {
    "narrow": narrow,
    "wide": wide,
    "default": default,
    "varied": varied,
    "documents": documents,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folders = [Path(word) for word in sys.argv[1:] if word not in TABLES]
    for table in [word for word in sys.argv[1:] if word in TABLES] or TABLES:
        TABLES[table](folders[0] if folders else None)
