"""Index cells for vector search: look in a few cells near the query, not at every vector.

The embeddings are made up. They are float16 in a file, and are clustered without being loaded.
"""

import tempfile
from pathlib import Path

import numpy as np

import bisectkm

rng = np.random.default_rng(0)
mixing = rng.normal(size=(8, 64))


def embeddings(count):
    return rng.normal(size=(count, 8)) @ mixing + rng.normal(size=(count, 64))


def ten_nearest(query, vectors, ids):
    return set(ids[np.linalg.norm(vectors[ids] - query, axis=1).argsort()[:10]])


with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "embeddings.npy"
    np.save(path, embeddings(20_000).astype(np.float16))
    vectors = np.load(path, mmap_mode="r")

    # The default effort usually gives the best recall. effort="quick" is several times quicker.
    index = bisectkm.kmeans(vectors, 256)
    cells = np.split(index.labels.argsort(), index.sizes.cumsum()[:-1])
    print(f"{index.n_clusters} cells of {index.sizes.min()} to {index.sizes.max()} vectors")

    queries = embeddings(20)
    truths = [ten_nearest(query, vectors, np.arange(len(vectors))) for query in queries]
    for probes in (2, 8, 32):
        found = 0
        nearest_cells, _ = index.nearest(queries, probes)
        for query, truth, near in zip(queries, truths, nearest_cells, strict=True):
            ids = np.concatenate([cells[cell] for cell in near])
            found += len(ten_nearest(query, vectors, ids) & truth)
        print(f"probing {probes:2} cells finds {found / 10 / len(queries):.0%} of the 10 nearest")
    del vectors  # Windows cannot remove a file that is mapped.
