"""Find the near-duplicates in a folder of Parquet embeddings, without comparing all pairs.

    python deduplicate.py [FOLDER]

The files need the columns `id` and `embedding`; without a folder, some are made up. Only rows that
share a cluster are compared. `duplicates.parquet` gets each duplicate's id and that of the earlier
row that it repeats. The rows that it does not list are those to keep.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import bisectkm

LEAST_SIMILARITY = 0.98  # The cosine from which two rows count as the same
ROWS_A_CLUSTER = 100


def make_up_shards(folder):
    """6,000 embeddings on 40 topics, of which the last 1,000 are noisy copies of the first."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 64))[rng.integers(40, size=5000)] + rng.normal(size=(5000, 64))
    vectors = np.float32([*vectors, *vectors[:1000] + rng.normal(0, 0.1, (1000, 64))])
    folder.mkdir(exist_ok=True)
    for number, ids in enumerate(np.split(np.arange(6000), 3)):
        shard = pa.table({"id": ids, "embedding": list(vectors[ids])})
        pq.write_table(shard, folder / f"part-{number}.parquet")
    return folder


folder = Path(sys.argv[1]) if sys.argv[1:] else make_up_shards(Path("embeddings"))
table = pq.read_table(folder, columns=["id", "embedding"])
column = table["embedding"].combine_chunks()

k = max(1, len(column) // ROWS_A_CLUSTER)
fit = bisectkm.kmeans(column, k, metric="cosine", effort="quick")
# A row also visits its second nearest cluster, or a pair across a border would be missed.
cells, _ = fit.nearest(column, min(2, fit.n_clusters))
visitors = cells.argsort(axis=None, kind="stable") // cells.shape[1]

X = column.flatten().to_numpy().reshape(len(column), -1)
original = np.arange(len(X))  # For each row, the first one that is like it
for rows in np.split(visitors, np.bincount(cells.ravel()).cumsum()[:-1]):
    unit = X[rows].astype(np.float32)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True).clip(1e-30)
    for start in range(0, len(rows), 1000):  # Many copies of one row make one large cluster.
        block = rows[start : start + 1000]
        alike = unit[start : start + 1000] @ unit.T >= LEAST_SIMILARITY
        first = np.where(alike.any(axis=1), rows[alike.argmax(axis=1)], block)
        original[block] = np.minimum(original[block], first)

copies = np.flatnonzero(original < np.arange(len(X)))
ids = table["id"]
duplicates = pa.table({"id": ids.take(copies), "repeats": ids.take(original[copies])})
pq.write_table(duplicates, "duplicates.parquet")
print(f"{len(copies):,} of {len(X):,} rows are duplicates: see duplicates.parquet")
