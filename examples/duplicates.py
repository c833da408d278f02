"""Drop near-duplicates from a folder of Parquet files that have a column `embedding`.

Usage: python duplicates.py [FOLDER]. Without a folder, it makes one up. It writes kept.parquet.

A row is compared only with the rows of its two nearest clusters, not with all the others.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import bisectkm

SIMILARITY = 0.98  # Rows whose cosine is at least this are duplicates.


def made_up_folder():
    """4,000 rows in four files. The last 500 are slightly changed copies of earlier ones."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(4000, 64)).astype(np.float32)
    vectors[3500:] = vectors[:500] + 0.02 * vectors[3500:]
    Path("embeddings").mkdir(exist_ok=True)
    for ids in np.split(np.arange(4000), 4):
        shard = pa.table({"id": ids, "embedding": list(vectors[ids])})
        pq.write_table(shard, f"embeddings/part-{ids[0]:04}.parquet")
    return "embeddings"


def unit_rows(column, places):
    rows = np.stack(column.take(places).to_numpy(zero_copy_only=False)).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


table = pq.read_table(sys.argv[1] if sys.argv[1:] else made_up_folder())
embeddings = table["embedding"].combine_chunks()  # One chunk is clustered without a copy.
cells = bisectkm.bisect(embeddings, len(table) // 200 + 2, metric="cosine")
near, _ = cells.nearest(embeddings, 2)

keep = np.ones(len(table), bool)
for cell in np.unique(near[:, 0]):
    residents = np.flatnonzero(near[:, 0] == cell)
    visitors = np.flatnonzero((near == cell).any(axis=1))
    alike = unit_rows(embeddings, visitors) @ unit_rows(embeddings, residents).T >= SIMILARITY
    repeats = (alike & (residents < visitors[:, None])).any(axis=1)  # The first copy stays.
    keep[visitors[repeats]] = False

pq.write_table(table.filter(keep), "kept.parquet")
print(f"kept {keep.sum():,} of {len(table):,} rows")
