"""Digests of many results, which must not depend on the processor, the compiler or the threads.

`python tests/digests.py [THREADS]` prints them, so that builds and machines can be compared.
"""

import hashlib
import sys
from unittest import mock

import numpy as np
import scipy.sparse

from bisectkm import bisect, kmeans, split_sizes
from bisectkm._base import machine
from bisectkm._rows.data import Data
from bisectkm._rows.finder import CenterFinder


def uniform(seed, *shape):
    """From the generator's raw bits, which no NumPy release or C library changes."""
    return (np.random.PCG64(seed).random_raw(shape) >> np.uint64(11)) / 2.0**53


def blobs(n, d):
    """Overlapping clusters, so that splits take enough passes for rows to be skipped."""
    centers = uniform(1, 23, d) * (3 if d < 8 else 1)
    return centers[np.arange(n) % 23] + uniform(2, n, d) + uniform(3, n, d)


def inputs():
    narrow, wide, long = blobs(60_000, 2), blobs(6_000, 37), blobs(1_200, 203)
    sparse = scipy.sparse.csr_array(np.where(uniform(4, *long.shape) < 0.25, long, 0))
    yield "narrow", narrow, {}
    yield "narrow float32 weighted", blobs(25_000, 5).astype("f4"), {"weights": uniform(5, 25_000)}
    yield "narrow ties", (narrow[:40_000] * 12).astype("i4"), {}
    yield "narrow far", narrow[:8_000] + 1.7e9, {}
    yield "narrow cosine", blobs(8_000, 3) - 2, {"metric": "cosine"}
    yield "middle", blobs(12_000, 11), {}
    yield "wide", wide, {}
    yield "wide uint8", (wide * 80).astype("u1"), {}
    yield "wide float16 by column", np.asfortranarray(wide[:2_000], "f2"), {}
    yield "wide float32 cosine", long.astype("f4"), {"metric": "cosine"}
    # Products of floats are fused at some levels. The last columns are small enough to underflow.
    scales = np.ldexp(1.0, -np.maximum(0, 4 * (np.arange(291) - 256)))
    yield "many columns", ((blobs(900, 291) - 1.5) * scales).astype("f4"), {}
    yield "wide weighted", wide[:3_000], {"weights": np.floor(uniform(6, 3_000) * 4) / 3}
    yield "sparse", sparse, {}
    timestamps = 1.7e9 + np.floor(uniform(8, 1_200, 1) * 3)
    yield "sparse far", scipy.sparse.hstack([sparse[:, :20], timestamps]).tocsr(), {}
    yield "sparse cosine weighted", sparse, {"metric": "cosine", "weights": uniform(7, 1_200)}


def fitted(result, X, threads):
    labels = result.predict(X[::-2], threads=threads)
    return [result.labels, result.centers, result.weights, labels], result.sse


def probed_and_limited(threads):
    """Enough rows and clusters for the probed search, whose integer products vary by processor."""
    for d, effort in (29, "quick"), (140, "quick"), (40, "full"):
        X = blobs(4_200, d).astype("f4")
        result = kmeans(X, 300, effort=effort, max_iter=3, threads=threads)
        yield f"{effort} effort, {d} columns", fitted(result, X, threads)
    for d in 2, 20:
        X = blobs(1_000, d)
        result = kmeans(X, 9, balanced=True, max_iter=5, threads=threads)
        yield f"balanced kmeans, {d} columns", fitted(result, X, threads)


def starts_and_searches(threads):
    """The smallest inputs that reach the starts and searches which the other cases leave out."""
    on_plane = blobs(8_800, 2)[:, np.arange(24) % 2] + 0.01 * uniform(12, 8_800, 24)
    for name, X, k, effort in [
        ("breathing on rows, merging without a table", blobs(1_500, 2), 130, "full"),
        ("breathing on rows, merging with a table", blobs(1_000, 13), 40, "full"),
        ("breathing on leaves", blobs(8_300, 2), 40, "full"),
        ("one merge in batches", blobs(2_000, 9), 640, "full"),
        ("leaves in floats, in several cells", blobs(8_300, 72), 120, "full"),
        ("probed steps at full effort", blobs(8_300, 24), 260, "full"),
        ("predict by the gaps between centres", on_plane, 1_050, "quick"),
        ("fine codes", blobs(4_200, 24) * np.append(300, np.ones(23)), 260, "quick"),
        ("coarse codes, and groups of groups", uniform(13, 5_000, 24), 4_200, "quick"),
    ]:
        result = kmeans(X, k, effort=effort, max_iter=5, threads=threads)
        parts, sse = fitted(result, X, threads)
        yield name, ([*parts, result.predict(X, threads=threads)], sse)


def results(threads):
    yield from starts_and_searches(threads)
    yield from probed_and_limited(threads)
    for name, X, options in inputs():
        options["threads"] = threads
        yield f"bisect, {name}", fitted(bisect(X, 9, tol=0, **options), X, threads)
        yield f"kmeans, {name}", fitted(kmeans(X, 9, max_iter=12, **options), X, threads)
    for X in (blobs(12_000, 3), blobs(2_500, 20)):
        drawn = {"init": "k-means++", "n_init": 2, "seed": 1, "threads": threads}
        for name, result in {
            "gain": bisect(X, 70, select="gain", threads=threads),
            "balanced": bisect(X, 7, balanced=True, threads=threads),
            "radius": bisect(X, max_radius=2.2, init="extremes", threads=threads),
            "drawn bisect": bisect(X, 5, **drawn),
            "drawn kmeans": kmeans(X, 70, max_iter=6, **drawn),
        }.items():
            yield f"{name}, {X.shape[1]} columns", fitted(result, X, threads)
    for n, d, k in (40_000, 3, 37), (20_000, 6, 5), (6_000, 11, 200), (2_500, 150, 260):
        X, weights = (uniform(8, n, d) - 0.5) * uniform(9, n, d), uniform(10, n)
        for form in X, scipy.sparse.csr_array(X[:900] * (X[:900] > 0.1)):
            options = {"weights": weights[: form.shape[0]], "max_iter": 16, "threads": threads}
            for init in "bisect", "k-means++":
                result = kmeans(form, k, init=init, seed=1, **options)
                yield f"{init} on {form.shape}", fitted(result, form, threads)
    for d in 5, 70:
        X = blobs(1_500, d)
        result = kmeans(X[:700], 260, max_iter=1, threads=threads).update(X[700:], threads=threads)
        table = CenterFinder(result.centers).distances(Data(X), np.float64, threads)
        parts = [result.centers, table, *result.nearest(X, 7, threads=threads)]
        yield f"update, nearest and transform, {d} columns", (parts, result.sse)
    long = scipy.sparse.csr_array(np.where(uniform(11, 3_000, 200) < 0.3, blobs(3_000, 200), 0))
    yield "sparse in parts", fitted(bisect(long, 5, threads=threads), long, threads)
    terms = scipy.sparse.csr_array(np.maximum(uniform(14, 700, 900) - 0.97, 0))
    for k, metric in (2, "euclidean"), (11, "cosine"), (37, "euclidean"):
        result = kmeans(terms, k, metric=metric, weights=1 + uniform(15, 700), threads=threads)
        yield f"Hartigan's method, k={k}", fitted(result, terms, threads)
    sizes = split_sizes(np.floor(blobs(50_000, 2) * 999), 12, threads=threads)
    yield "split_sizes", ([np.array(line, np.int64) for line in sizes], 0.0)


@mock.patch.object(machine, "WORK_PER_THREAD", 1_000)  # So that small jobs use threads too.
def digests(threads):
    lines = []
    for name, (parts, sse) in results(threads):
        digest = hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in parts))
        lines.append(f"{name}: {digest.hexdigest()[:16]}; SSE {sse!r}")
    return lines


if __name__ == "__main__":
    print(*digests(int(sys.argv[1]) if sys.argv[1:] else None), sep="\n")
