"""`bisect` beside scikit-learn's BisectingKMeans on real vectors, both on all cores.

Usage: python benchmarks/wide_rows.py VECTORS.npy [K ...]
"""

from __future__ import annotations

import functools
import sys

from common import best_time, header, ms, row, times  # isort: skip
import numpy as np
from sklearn.cluster import BisectingKMeans

import bisectkm

if __name__ == "__main__":
    vectors = np.load(sys.argv[1])
    columns = "Order", "k", "bisectkm, ms", "scikit-learn, ms", "Faster", "SSE ratio"
    header(f"{len(vectors):,} x {vectors.shape[1]}", *columns)
    for order in "CF":
        X = np.asarray(vectors, order=order)
        for k in map(int, sys.argv[2:] or (16, 256, 4096)):
            theirs, peer = best_time(functools.partial(BisectingKMeans(k, random_state=0).fit, X))
            ours, tree = best_time(functools.partial(bisectkm.bisect, X, k))
            ratio = f"{tree.sse / peer.inertia_:.4f}"
            row([order, k, ms(ours), ms(theirs), times(theirs / ours), ratio])
