"""The scripts that a user would write instead of the command. command.py runs one a process.

Each imports only what it needs, and returns the rows and their labels, for the SSE.
"""

import json
import pickle
import sys
import time
from pathlib import Path

import numpy as np


def read(*paths):
    import polars as pl

    if paths[0].endswith(".csv"):
        options = {"encoding": "utf8-lossy", "infer_schema_length": 10_000}
        return pl.concat([pl.read_csv(path, **options) for path in paths])
    readers = {".jsonl": pl.read_ndjson, ".xlsx": pl.read_excel}
    return readers.get(Path(paths[0]).suffix, pl.read_parquet)(paths[0])


def write(table, path, keep=None, **added):
    kind = {".jsonl": "ndjson", ".xlsx": "excel"}.get(Path(path).suffix, Path(path).suffix[1:])
    getattr(table.select(keep or table.columns).with_columns(**added), f"write_{kind}")(path)


def numbers(table, columns=None, log=(), scale=False, categories=()):
    import polars as pl

    chosen = table.select(columns or pl.selectors.numeric().exclude("id", "CustomerID"))
    X = chosen.with_columns(pl.col(log).log1p()).to_numpy().astype(float, copy=False)
    if scale:
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    dummies = [table[name].to_dummies().to_numpy() for name in categories]
    return np.hstack([X, *(d / np.sqrt(d.var(axis=0).sum()) for d in dummies)]) if dummies else X


def kmeans(X, k, weights=None, **options):
    from sklearn.cluster import KMeans

    return KMeans(k, random_state=0, **options).fit(X, sample_weight=weights)


def fit(paths, out, k, *, save=None, init=None, plain=False, keep=None, distance=False, **columns):
    table = read(*paths.split())
    X = numbers(table, **columns)
    if plain:
        from sklearn.cluster import BisectingKMeans

        model = BisectingKMeans(k, random_state=0).fit(X)
    elif init:
        model = kmeans(X, k, init=pickle.loads(Path(init).read_bytes()).cluster_centers_)
    else:
        model = kmeans(X, k)
    added = {"cluster": model.labels_}
    if distance:
        added["distance"] = np.linalg.norm(X - model.cluster_centers_[model.labels_], axis=1)
    write(table, out, keep, **added)
    if save:
        Path(save).write_bytes(pickle.dumps(model))
    return X, model.labels_


def predict(model, path, out, **columns):
    table = read(path)
    X = numbers(table, **columns)
    labels = pickle.loads(Path(model).read_bytes()).predict(X)
    write(table, out, cluster=labels)
    return X, labels


def choose(path, out, ks, report=None, **columns):
    from sklearn.metrics import silhouette_score

    table = read(path)
    X = numbers(table, **columns)
    fits = [kmeans(X, k).labels_ for k in ks]
    scores = [silhouette_score(X, labels, sample_size=2000, random_state=0) for labels in fits]
    labels = fits[np.argmax(scores)]
    write(table, out, cluster=labels)
    if report:
        import polars as pl
        from matplotlib.figure import Figure
        from sklearn.decomposition import PCA

        dots, curve = Figure(), Figure()
        dots.add_subplot().scatter(*PCA(2).fit_transform(X).T, c=labels, s=3, linewidths=0)
        curve.add_subplot().plot(ks, scores)
        dots.savefig("dots.png", dpi=200)
        curve.savefig("curve.png", dpi=200)
        means = (
            table.with_columns(cluster=labels)
            .select(pl.selectors.numeric())
            .group_by("cluster")
            .mean()
        )
        Path(report).write_text(means._repr_html_() + '<img src="dots.png"><img src="curve.png">')
    return X, labels


def on_sphere(table):
    lat, lng = np.radians(table.select("lat", "lng").to_numpy().T)
    points = [np.cos(lat) * np.cos(lng), np.cos(lat) * np.sin(lng), np.sin(lat)]
    return 6371.0088 * np.column_stack(points)


def geojson(path, out, k):
    from scipy.spatial import ConvexHull

    table = read(path)
    X, places = on_sphere(table), table.select("lng", "lat").to_numpy()
    labels, shapes = kmeans(X, k).labels_, []
    for cluster in range(k):
        own = places[labels == cluster]
        ring = own[ConvexHull(own).vertices].tolist()
        shapes.append(("Polygon", [[*ring, ring[0]]], {"cluster": cluster}))
    rows = table.with_columns(cluster=labels).to_dicts()
    shapes += (("Point", [row["lng"], row["lat"]], row) for row in rows)
    features = [
        {"type": "Feature", "geometry": {"type": kind, "coordinates": where}, "properties": about}
        for kind, where, about in shapes
    ]
    Path(out).write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return X, labels


def limited(path, out, k, size):
    from k_means_constrained import KMeansConstrained

    table = read(path)
    X = on_sphere(table)
    labels = KMeansConstrained(k, size_max=size, n_init=1, random_state=0).fit_predict(X)
    write(table, out, cluster=labels)
    return X, labels


def vectors(path, out, k=None):
    """SuperKMeans trains, and faiss labels by saved centres. Each is the quicker at that."""
    if path.endswith(".npy"):
        X = np.load(path)
    else:
        table = read(path)
        X = table["v"].to_numpy(writable=True)
    if k:
        import superkmeans

        model = superkmeans.SuperKMeans(k, X.shape[1], hierarchical=True)
        centers = model.train(X)
        labels = model.assign_training_points(X, centers)
        np.save("centers.npy", centers)
    else:
        import faiss

        labels = faiss.knn(X, np.load("centers.npy"), 1)[1][:, 0]
    if path.endswith(".npy"):
        np.save(out, np.column_stack([X, labels.astype(X.dtype)]))
    else:
        write(table, out, ["id"], cluster=labels)
    return X, labels


def array(path, out, k):
    X = np.load(path)
    labels = kmeans(X, k).labels_
    np.save(out, np.column_stack([X, labels]))
    return X, labels


if __name__ == "__main__":
    X, labels = eval(sys.argv[1])
    start = time.perf_counter()
    groups = np.split(np.argsort(labels), np.cumsum(np.bincount(labels))[:-1])
    sse = sum(len(rows) * X[rows].var(axis=0, dtype=float).sum() for rows in groups if len(rows))
    print(f"SSE {sse}, untimed {time.perf_counter() - start}", file=sys.stderr)
