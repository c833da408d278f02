"""Options drawn at random, and what a result must satisfy under any of them. Only NumPy judges."""

import math

import numpy as np
from makers import blobs

EARTH_RADIUS = 6371.0088
LIMITS = ("min_size", "max_size", "max_radius", "balanced")


class Case:
    """Rows, their metric and weights, a number of clusters, and perhaps limits."""

    def __init__(self, seed, n=None, d=None, k=None, limited=0.5):
        self.rng = np.random.default_rng(seed)
        self.metric = self.pick("euclidean", "euclidean", "cosine", "haversine")
        if d and self.metric == "haversine":
            self.metric = "euclidean"
        n = n or self.pick(3, 12, 60, 60, 250)
        self.X = self._rows(n, d or self.pick(1, 2, 3, 6, 9, 30))
        self.weights = self._weights(n)
        self.k = k or min(self.pick(1, 2, 3, 5, 8, 17), n)
        self.limits = self._limits() if self.rng.random() < limited else {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def _rows(self, n, d):
        X = blobs(n, 2 if self.metric == "haversine" else d, 5, self.rng, spread=2)
        if self.pick(False, False, True):  # Copies of rows, ties, and zeros.
            X = np.rint(X / 6)
        if self.metric == "haversine":  # A city, or islands across the date line.
            return self.pick((X / 64 + [48, 2]).astype("f4"), X + np.array([-17, 180]))
        if self.metric == "cosine":
            X[0, 0] = 3
            X[1] *= self.pick(0, 1, 1)
        elif self.pick(False, False, False, True):
            return X + 1e6
        return X.astype(self.pick("f8", "f8", "f4", "f2", "i1", "i8"))

    def _weights(self, n):
        real, whole = self.rng.uniform(0.2, 3, n), self.rng.integers(1, 5, n)
        weights = self.pick(None, None, None, real, whole, np.full(n, 0.1))
        if weights is not None and self.pick(False, True):
            weights[1::5] = 0
        return weights

    def _limits(self):
        loads = self.loads()
        share = loads.sum() / self.k
        spread = self.distances(self.X[:1]).max()
        drawn = {
            "min_size": share * self.pick(0.3, 0.7),
            "max_size": share * self.pick(1.05, 1.5) + loads.max(),
            "max_radius": spread * self.pick(0.3, 0.6, 1.5) + 0.01,
            "balanced": True,
        }
        limits = {str(name): drawn[name] for name in self.rng.choice(LIMITS, self.pick(1, 1, 2, 3))}
        if limits.keys() & {"max_size", "max_radius"} and self.pick(False, True, True):
            self.k = None
        return limits

    def options(self):
        return {"metric": self.metric, "weights": self.weights, **self.limits}

    def directed(self):
        """All rows, except that under the cosine metric those of zeros count for nothing."""
        return self.X.any(axis=1) | (self.metric != "cosine")

    def loads(self):
        return self.directed() * (1.0 if self.weights is None else self.weights)

    def points(self, rows=None):
        """Rows in the space where the SSE is a sum of squares."""
        rows = np.asarray(self.X if rows is None else rows, np.float64)
        if self.metric == "haversine":
            lat, lon = np.radians(rows.T)
            unit = [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
            return EARTH_RADIUS * np.column_stack(unit)
        if self.metric == "cosine":
            return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
        return rows

    def squares(self, centers):
        points = self.points()
        return np.column_stack(
            [((points - each) ** 2).sum(axis=1) for each in self.points(centers)]
        )

    def distances(self, centers):
        chords = np.sqrt(self.squares(centers))
        if self.metric != "haversine":
            return chords
        return 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / (2 * EARTH_RADIUS), 1))

    def distinct(self):
        return len(np.unique(self.points()[self.loads() > 0].round(9), axis=0))

    def assert_true_sse(self, centers, labels, sse):
        close(sse, self.loads() @ own(self.squares(centers), labels))

    def assert_nearest(self, centers, labels, misses=0.0):
        distances = self.distances(centers)[self.directed()]
        astray = own(distances, labels[self.directed()]) > distances.min(axis=1) * (1 + 1e-9) + 1e-8
        assert astray.mean() <= misses
        assert not labels[~self.directed()].any()

    def assert_means(self, centers, labels):
        shares = (labels == np.arange(len(centers))[:, None]) * self.loads()
        weighty = shares.any(axis=1)
        means = shares[weighty] @ self.points() / shares[weighty].sum(axis=1, keepdims=True)
        points = self.points(centers)[weighty]
        if self.metric != "euclidean":
            lengths = np.linalg.norm(means, axis=1) / np.linalg.norm(points, axis=1)
            points = points * lengths[:, None]
        close(points, means)

    def assert_limits(self, centers, labels, balanced=True):
        limits, loads = self.limits, np.bincount(labels, self.loads(), len(centers))
        assert loads.min() >= limits.get("min_size", 0) * (1 - 1e-12)
        assert loads.max() <= limits.get("max_size", math.inf) * (1 + 1e-12)
        radius = own(self.distances(centers), labels)[self.directed()].max()
        assert radius <= limits.get("max_radius", math.inf) * (1 + 1e-9)
        if balanced and "balanced" in limits and self.weights is None:
            assert np.ptp(loads) <= 1

    def assert_consistent(self, model):
        """What a result says of itself is true of its labels."""
        labels, k = model.labels, model.n_clusters
        assert model.sizes.tolist() == np.bincount(labels, minlength=k).tolist()
        close(model.weights, np.bincount(labels, self.loads(), k))
        self.assert_true_sse(model.centers, labels, model.sse)

    def may_be_infeasible(self):
        """Whether arithmetic leaves it open that the limits cannot be met."""
        names, loads = self.limits.keys(), self.loads()
        if "max_radius" in names:
            return self.k is not None or bool(names & {"min_size", "balanced"})
        if not names & {"min_size", "max_size"}:
            return False
        if np.ptp(loads[loads > 0]):
            return "min_size" in names or self.k is not None
        n, unit = np.count_nonzero(loads), loads.max()
        low = math.ceil(self.limits.get("min_size", 0) / unit)
        high = math.floor(self.limits.get("max_size", 2 * n * unit) / unit)
        k = self.k or math.ceil(n / high)
        return not k * low <= n <= k * high


def own(table, labels):
    return table[np.arange(len(labels)), labels]


def close(actual, desired):
    np.testing.assert_allclose(actual, desired, rtol=1e-7, atol=1e-7)


def assert_same_bits(a, b):
    assert a.sse == b.sse
    for name in ("labels", "centers", "sizes", "weights"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name), name)
