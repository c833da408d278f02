"""How the values of one column differ between the clusters."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base import frames, text
from bisectkm._base.arrays import by_cluster
from bisectkm._base.frames import Name
from bisectkm._base.types import Floats
from bisectkm._results.moments import moments
from bisectkm._rows.levels import find_levels
from bisectkm._rows.preparation import Category, Number, Preparation

MOST_LEVELS = 50  # An unused column with more distinct texts holds names, not a category.
_LEAST_SCORE = 0.5  # Standard deviations between a cluster and the others that set it apart
_LEAST_EXCESS = 0.15  # Likewise, between the shares of a level
NO_TRAIT = 1.9 * _LEAST_EXCESS  # Every trait scores more: a share's deviation is at most 0.5.
_LEAST_ERRORS = 3  # Standard errors by which an unused column must differ, so as not to be chance
_SPARSE_COLUMNS = 5  # The columns of sparse rows that are profiled for each cluster
_CELLS = 1 << 14  # The moments of so many pairs of a cluster and a column stay in the cache.
_FIRST_ROWS = 1000  # They tell the kind of an unused column.


class Trait(NamedTuple):
    """One way in which a cluster differs from the others."""

    column: Name
    direction: str  #: "high" or "low".
    value: float  #: The cluster's mean in the column's units, or its share of `level`.
    overall: float  #: The same for all rows.
    level: str | None  #: For a category, the value that is common in the cluster.
    score: float  #: The distance from the other rows' mean, in standard deviations.
    used: bool  #: Whether the model was fitted on the column.
    text: str  #: Such as "high income (86.5)" or "plan: monthly (92%)".


class Measure(NamedTuple):
    """A numeric column. Under a logarithm, its means are those of the logarithms, turned back."""

    name: Name
    used: bool
    means: Floats  #: For each cluster; NaN if it has no value.
    overall: float
    spread: float | None  #: The standard deviation; None under a logarithm.
    scores: Floats  #: As for a Trait, with a sign; 0 where the difference may be chance.

    def shown(self, value: float) -> str:
        return text.number(value, abs(value) if self.spread is None else self.spread)

    def trait(self, cluster: int) -> Trait | None:
        score, value = float(self.scores[cluster]), float(self.means[cluster])
        if abs(score) < _LEAST_SCORE:
            return None
        way = "high" if score > 0 else "low"
        words = f"{way} {title(self.name)} ({self.shown(value)})"
        return Trait(self.name, way, value, self.overall, None, abs(score), self.used, words)


class Mix(NamedTuple):
    """A category."""

    name: Name
    used: bool
    levels: Sequence[str]
    shares: Floats  #: A row for each cluster, and a column for each level.
    overall: Floats
    scores: Floats

    def shown(self, cluster: int, place: int) -> str:
        return (
            f"{text.clipped(self.levels[place], 30)} ({text.percent(self.shares[cluster, place])})"
        )

    def trait(self, cluster: int) -> Trait | None:
        place = int((self.shares[cluster] - self.overall).argmax())
        score, overall = float(self.scores[cluster, place]), float(self.overall[place])
        if score * (overall * (1 - overall)) ** 0.5 < _LEAST_EXCESS:
            return None
        words = f"{title(self.name)}: {self.shown(cluster, place)}"
        share, level = float(self.shares[cluster, place]), self.levels[place]
        return Trait(self.name, "high", share, overall, level, score, self.used, words)


def title(name: Name) -> str:
    return f"column {name}" if isinstance(name, int) else text.clipped(name, 40)


class Groups:
    """The cluster of each row. Rows with a negative label are in none."""

    def __init__(self, labels: NDArray[Any], n_clusters: int, weights: Floats | None) -> None:
        self.labels = np.ascontiguousarray(labels, np.intp)
        self.n_clusters, self.weights = n_clusters, weights

    def moments(self, table: NDArray[Any]) -> tuple[Floats, ...]:
        if table.dtype != np.float32:
            table = table.astype(float, copy=False)
        return moments(
            np.require(table, requirements="A"), self.labels, self.weights, self.n_clusters
        )

    def mix(self, name: Name, numbers: Floats, levels: Sequence[str], *, used: bool) -> Mix:
        """The profile of a category, from the numbers of its levels."""
        k, known = self.n_clusters, (numbers >= 0) & (self.labels >= 0)
        rows = slice(None) if known.all() else known
        cells = self.labels[rows] * len(levels) + numbers[rows].astype(np.intp)
        loads = counts = np.bincount(cells, None, k * len(levels)).reshape(k, -1)
        if self.weights is not None:
            loads = np.bincount(cells, self.weights[rows], counts.size).reshape(k, -1)
        totals = loads.sum(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            shares, overall = loads / totals, loads.sum(axis=0) / totals.sum()
            steps = (shares - overall) / np.sqrt(overall * (1 - overall))
            scores = _scores(steps, totals, None if used else counts.sum(axis=1, keepdims=True))
        return Mix(name, used, levels, np.nan_to_num(shares), np.nan_to_num(overall), scores)


def _measures(
    names: Sequence[Name], found: Sequence[Floats], log_units: Sequence[float | None], *, used: bool
) -> Iterator[Measure]:
    """The profiles of numeric columns, from their `moments`."""
    counts, totals, means, sse = found
    with np.errstate(all="ignore"):
        total, origins = totals.sum(axis=0), means[totals.argmax(axis=0), np.arange(len(names))]
        overall = origins + (totals * (means - origins)).sum(axis=0) / total
        steps = np.where(counts, means - overall, 0)
        spreads = np.sqrt((sse + totals * steps**2).sum(axis=0) / total)
        scores = _scores(steps / spreads, totals, None if used else counts)
    means = np.where(counts, means, np.nan)
    for name, unit, own, middle, spread, score in zip(
        names, log_units, means.T, overall.tolist(), spreads.tolist(), scores.T, strict=True
    ):
        if unit:
            decode = Number(log_unit=unit).decode
            own, middle, spread = decode(own), float(decode(np.array(middle))), None
        yield Measure(name, used, own, middle, spread, score)


def _scores(steps: Floats, totals: NDArray[Any], counts: NDArray[Any] | None) -> Floats:
    """From each cluster's steps away from all rows, those away from the other rows.

    With the `counts` of its rows, a step that may be chance scores 0.
    """
    others = 1 - totals / totals.sum(axis=0)
    scores: Floats = steps / others
    scores[~np.isfinite(scores)] = 0
    if counts is not None:
        scores[np.abs(scores) * np.sqrt(counts * others) < _LEAST_ERRORS] = 0
    return scores


def of_used(
    groups: Groups, table: NDArray[Any], names: Sequence[Name], preparation: Preparation
) -> Iterator[Measure | Mix]:
    """The profiles of a model's own columns, as `Preparation.table` gives them."""
    width = max(16, _CELLS // groups.n_clusters)
    for batch in (slice(start, start + width) for start in range(0, len(names), width)):
        values = table[:, batch]
        steps = preparation.steps[batch] or [Number()] * values.shape[1]
        units = [step.log_unit if isinstance(step, Number) else None for step in steps]
        if any(units):
            pairs = zip(units, values.T, strict=True)
            values = np.array([Number(log_unit=unit).encode(column) for unit, column in pairs]).T
        measures = _measures(names[batch], groups.moments(values), units, used=True)
        for step, measure, column in zip(steps, measures, values.T, strict=True):
            if isinstance(step, Category):
                yield groups.mix(measure.name, column, step.levels, used=True)
            else:
                yield measure


def of_unused(groups: Groups, X: Any, used: Sequence[Name]) -> Iterator[Measure | Mix]:
    """The profiles of a table's other columns, unless they hold names, dates or the like."""
    taken = {str(name).strip() for name in used}
    for place, name in enumerate(frames.column_names(X) or ()):
        if str(name).strip() in taken:
            continue
        head = frames.column(getattr(X, "iloc", X)[:_FIRST_ROWS], place)
        if head.ndim == 1 and head.dtype.kind in "fiu":
            found = groups.moments(frames.column(X, place)[:, None])
            yield from _measures([name], found, [None], used=False)
        elif head.ndim == 1 and head.dtype.kind in "bOU":
            with contextlib.suppress(TypeError):  # Its cells are lists or arrays.
                if len(find_levels(head)[0]) <= MOST_LEVELS:
                    levels, numbers = _levels(X, place)
                    if 0 < len(levels) <= min(MOST_LEVELS, len(numbers) - 1):
                        yield groups.mix(name, numbers, levels, used=False)


def _levels(X: Any, place: int) -> tuple[list[str], Floats]:
    if not hasattr(X, "iloc"):
        return find_levels(frames.column(X, place))
    codes, distinct = X.iloc[:, place].factorize()  # A missing value has the code -1.
    levels, numbers = find_levels(distinct.tolist())
    return levels, np.append(numbers, np.nan)[codes]


def of_sparse(groups: Groups, X: Any) -> Iterator[Measure]:
    """The profiles of the columns in which some cluster most exceeds the mean of all rows."""
    from scipy.sparse import csr_array  # Whoever has sparse rows has SciPy.

    k, rows = groups.n_clusters, csr_array(X, dtype=float)
    weights = np.ones(rows.shape[0]) if groups.weights is None else groups.weights
    members = csr_array((weights, (groups.labels, np.arange(len(weights)))), (k, len(weights)))
    counts, totals = groups.moments(np.zeros((len(weights), 1)))[:2]
    sums = (members @ rows).tocoo()
    overall = np.bincount(sums.col, sums.data) / (totals.sum() or 1)
    shortfalls = totals[sums.row, 0] * overall[sums.col] - sums.data
    best = nearest_members(Groups(sums.row, k, None), shortfalls, _SPARSE_COLUMNS)
    names = np.unique(sums.col[np.concatenate(best)]).tolist()
    # The moments of the stored values, to which the zeros are then added.
    stored = rows[:, names]
    stored.sum_duplicates()
    stored = stored.tocoo()
    cells = Groups(
        groups.labels[stored.row] * len(names) + stored.col, k * len(names), weights[stored.row]
    )
    _, loads, means, sse = (each.reshape(k, -1) for each in cells.moments(stored.data[:, None]))
    shares = loads / np.where(counts, totals, 1)
    found = counts, totals, means * shares, sse + means**2 * loads * (1 - shares)
    return _measures(names, np.broadcast_arrays(*found), [None] * len(names), used=True)


def nearest_members(groups: Groups, distances: Floats, n: int) -> list[NDArray[np.intp]]:
    """For each cluster, its n rows of least distance, nearest first. NaN counts as the farthest."""
    found, distances = [], np.fmin(distances, np.inf)
    for rows in by_cluster(groups.labels, groups.n_clusters):
        own = distances[rows]
        if len(rows) > n:
            near = own <= np.partition(own, n - 1)[n - 1]
            rows, own = rows[near], own[near]
        found.append(rows[np.argsort(own, kind="stable")[:n]])
    return found
