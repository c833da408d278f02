"""Slow, plain statements of the rules, independent of the package."""

import math

import numpy as np


def compensated_sum(values):
    """`sum` as in Python 3.12: exact for integers, Neumaier's for floats."""
    values = list(values)
    if all(isinstance(value, int) for value in values):
        return sum(values)
    total = lost = 0.0
    for value in values:
        larger, smaller = (total, value) if abs(total) >= abs(value) else (value, total)
        total = total + value
        lost += (larger - total) + smaller
    return total + lost


def _mean(group):
    return tuple(compensated_sum(axis) / len(group) for axis in zip(*group, strict=True))


def _square(a, b):
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2


def _sse(group):
    middle = _mean(group)
    return compensated_sum(_square(point, middle) for point in group)


def _halves(group):
    if len(group) < 2:
        return [group]
    centres = [min(group), min(group, key=lambda point: (-point[0], point[1]))]
    for _ in range(1000):
        sides = [[], []]
        for point in group:
            sides[_square(point, centres[0]) > _square(point, centres[1])].append(point)
        moved = [_mean(side) if side else old for side, old in zip(sides, centres, strict=True)]
        travel = _square(moved[0], centres[0]) ** 0.5 + _square(moved[1], centres[1]) ** 0.5
        centres = moved
        if travel < 1e-6:
            break
    return sides


def reference_sizes(points, n_clusters, select="sse"):
    """docs/reference-rule.md, in Python's own integers and floats."""

    def entry(group):
        if select == "sse":
            return _sse(group), group
        return _sse(group) - sum(map(_sse, _halves(group))), group

    entries, lines = [entry([tuple(point) for point in points])], []
    while len(lines) < n_clusters - 1:
        scores = [score for score, _ in entries]
        _, group = entries.pop(scores.index(max(scores)))
        entries += map(entry, _halves(group))
        lines.append(sorted((len(group) for _, group in entries), reverse=True))
    return lines


def sse_of(X, weights):
    return float(weights @ ((X - np.average(X, axis=0, weights=weights)) ** 2).sum(axis=1))


def extremes(X):
    rest = [X[:, j] for j in range(X.shape[1] - 1, 0, -1)]
    return X[[np.lexsort([*rest, X[:, 0]])[0], np.lexsort([*rest, -X[:, 0]])[0]]]


def two_means(X, weights):
    """Lloyd's loop from the extremes until the labels repeat; True marks the second side."""
    centres, second = extremes(X), None
    while True:
        distances = ((X[:, None] - centres) ** 2).sum(axis=2)
        before, second = second, distances[:, 0] > distances[:, 1]
        if before is not None and (before == second).all():
            return second
        centres = np.array(
            [np.average(X[s], axis=0, weights=weights[s]) for s in (~second, second)]
        )


def bisect_labels(X, k, weights=None, select="sse"):
    """One split at a time, for data in general position."""
    X = np.asarray(X, np.float64)
    weights = np.ones(len(X)) if weights is None else weights
    labels = np.zeros(len(X), int)

    def leaf(label, rows):
        if len(rows) == 1:
            return -math.inf, label, rows, None
        x, w = X[rows], weights[rows]
        second, score = two_means(x, w), w.sum() if select == "size" else sse_of(x, w)
        if select == "gain":
            score -= sum(sse_of(x[side], w[side]) for side in (second, ~second))
        return score, label, rows, second

    leaves = [leaf(0, np.arange(len(X)))]
    for new in range(1, k):
        _, label, rows, second = leaves.pop(np.argmax([entry[0] for entry in leaves]))
        labels[rows[second]] = new
        leaves += [leaf(label, rows[~second]), leaf(new, rows[second])]
    return labels


def same_partition(a, b):
    return len(set(zip(a.tolist(), b.tolist(), strict=True))) == len(set(a)) == len(set(b))


def assert_consistent(tree, X, weights=None):
    """Sizes, centres, SSE and `predict` of a Euclidean tree agree with its labels."""
    dense = np.asarray(X.toarray() if hasattr(X, "toarray") else X, np.float64)
    weights = np.ones(len(dense)) if weights is None else np.asarray(weights, np.float64)
    assert tree.sizes.tolist() == np.bincount(tree.labels).tolist()
    assert tree.sizes.min() > 0
    assert (tree.predict(X) == tree.labels).all()
    np.testing.assert_allclose(tree.weights, np.bincount(tree.labels, weights), rtol=1e-11)
    offsets = dense - tree.centers[tree.labels]
    sums = np.zeros_like(tree.centers)
    np.add.at(sums, tree.labels, weights[:, None] * offsets)
    assert np.abs(sums / tree.weights[:, None]).max() <= 1e-13 * np.abs(dense).max()
    np.testing.assert_allclose(tree.sse, weights @ (offsets**2).sum(axis=1), rtol=1e-9)
