"""How the values of one column differ between the clusters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base import frames, text
from bisectkm._base.arrays import by_cluster
from bisectkm._base.frames import Name
from bisectkm._base.types import Floats
from bisectkm._rows.levels import find_levels
from bisectkm._rows.preparation import Category, Number, Preparation, each_column

MOST_LEVELS = 50  # An unused column with more distinct texts holds names, not a category.
_LEAST_SCORE = 0.5  # Standard deviations between a cluster and the others that set it apart
_LEAST_EXCESS = 0.15  # Likewise, between the shares of a level
_LEAST_ERRORS = 3  # Standard errors by which an unused column must differ, so as not to be chance
_SPARSE_COLUMNS = 5  # The columns of sparse rows that are profiled for each cluster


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
        self.labels = labels.astype(np.intp, copy=False)  # As `bincount` takes them
        self.n_clusters, self.weights = n_clusters, weights
        self._labelled = labels >= 0

    @cached_property
    def _totals(self) -> NDArray[Any]:
        return np.bincount(self.labels, self.weights, self.n_clusters)

    def measure(self, name: Name, values: NDArray[Any], step: Number | None) -> Measure:
        """The profile of a numeric column. It was used in the fit if it has a step."""
        scale = Number(log_unit=step.log_unit if step else None)
        groups, x = self._known(scale.encode(values) if scale.log_unit else values.astype(float))
        totals = groups._totals
        origin = x[0] if len(x) else 0.0  # About one of its values, a constant column is all 0.
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            x -= origin
            sums = np.bincount(groups.labels, groups._weighted(x), self.n_clusters)
            means, overall = sums / totals, sums.sum() / totals.sum()
            x -= overall
            spread = np.sqrt(groups._weighted(np.square(x, out=x)).sum() / totals.sum())
            scores = groups._scores((means - overall)[:, None] / spread, totals, step is not None)
            means, middle = scale.decode(means + origin), scale.decode(np.array(overall + origin))
        deviation = None if scale.log_unit else float(spread)
        return Measure(name, step is not None, means, float(middle), deviation, scores[:, 0])

    def mix(self, name: Name, numbers: Floats, levels: Sequence[str], *, used: bool) -> Mix:
        """The profile of a category, from the numbers of its levels."""
        groups, known = self._known(np.where(numbers >= 0, numbers, np.nan))
        cells = groups.labels.astype(np.int64) * len(levels) + known.astype(np.int64)
        counts = np.bincount(cells, groups.weights, self.n_clusters * len(levels))
        counts = counts.reshape(self.n_clusters, -1)
        totals = counts.sum(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            shares, overall = counts / totals[:, None], counts.sum(axis=0) / totals.sum()
            steps = (shares - overall) / np.sqrt(overall * (1 - overall))
            scores = groups._scores(steps, totals, used)
        return Mix(name, used, levels, np.nan_to_num(shares), np.nan_to_num(overall), scores)

    def _known(self, values: Floats) -> tuple[Groups, Floats]:
        known = np.isfinite(values) & self._labelled
        if known.all():
            return self, values
        weights = None if self.weights is None else self.weights[known]
        return Groups(self.labels[known], self.n_clusters, weights), values[known]

    def _weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def _scores(self, steps: Floats, totals: NDArray[Any], used: bool) -> Floats:
        """From each cluster's steps away from all rows, those away from the other rows."""
        others = (1 - totals / totals.sum())[:, None]
        scores: Floats = np.nan_to_num(steps / others, nan=0, posinf=0, neginf=0)
        if not used:
            sizes = np.bincount(self.labels, minlength=self.n_clusters)[:, None]
            scores[np.abs(scores) * np.sqrt(sizes * others) < _LEAST_ERRORS] = 0
        return scores


def of_used(
    groups: Groups, table: NDArray[Any], names: Sequence[Name], preparation: Preparation
) -> Iterator[Measure | Mix]:
    """The profiles of a model's own columns, as `Preparation.table` gives them."""
    for place, (name, values) in enumerate(zip(names, each_column(table), strict=True)):
        step = preparation.steps[place] if preparation.steps else Number()
        if isinstance(step, Category):
            yield groups.mix(name, values, step.levels, used=True)
        else:
            yield groups.measure(name, values, step)


def of_unused(groups: Groups, name: Name, values: NDArray[Any]) -> Measure | Mix | None:
    """The profile of any other column, unless it holds names, dates or the like."""
    if values.ndim != 1 or values.dtype.kind not in "fiubOU":
        return None
    if values.dtype.kind in "fiu":
        return groups.measure(name, values, None)
    try:
        levels, numbers = find_levels(values)
    except TypeError:  # Its cells are lists or arrays.
        return None
    if not 0 < len(levels) <= min(MOST_LEVELS, len(values) - 1):
        return None
    return groups.mix(name, numbers, levels, used=False)


def of_frame(groups: Groups, X: Any, used: Sequence[Name]) -> Iterator[Measure | Mix]:
    """The profiles of the columns of a table that are not among the `used`."""
    taken = {str(name).strip() for name in used}
    for place, name in enumerate(frames.column_names(X) or ()):
        if str(name).strip() not in taken and (
            profile := of_unused(groups, name, frames.column(X, place))
        ):
            yield profile


def of_sparse(groups: Groups, X: Any) -> Iterator[Measure]:
    """The profiles of the columns in which some cluster most exceeds the mean of all rows."""
    rows = X.tocsr()
    overall, chosen = np.asarray(rows.mean(axis=0)).ravel(), set()
    for members in by_cluster(groups.labels, groups.n_clusters):
        own = rows[members]
        columns, places = np.unique(own.indices, return_inverse=True)
        excess = np.bincount(places, own.data) - len(members) * overall[columns]
        chosen.update(columns[np.argsort(-excess, kind="stable")[:_SPARSE_COLUMNS]].tolist())
    by_column = rows[:, sorted(chosen)].tocsc()
    for place, name in enumerate(sorted(chosen)):
        yield groups.measure(name, by_column[:, [place]].toarray().ravel(), Number())


def nearest_members(groups: Groups, distances: Floats, n: int) -> list[NDArray[np.intp]]:
    """For each cluster, its n rows of least distance, nearest first. NaN counts as the farthest."""
    found = []
    for rows in by_cluster(groups.labels, groups.n_clusters):
        own = np.nan_to_num(distances[rows], nan=np.inf, posinf=np.inf)
        if len(rows) > n:
            near = own <= np.partition(own, n - 1)[n - 1]
            rows, own = rows[near], own[near]
        found.append(rows[np.argsort(own, kind="stable")[:n]])
    return found
