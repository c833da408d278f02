"""Lloyd's two steps on rows in memory: a search labels the rows, and means move the centres."""

from __future__ import annotations

from functools import cached_property
from typing import Protocol

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, stack, take
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans.dense_means import DenseMeans
from bisectkm._kmeans.lloyd import farthest_first
from bisectkm._kmeans.plan import Shape
from bisectkm._kmeans.sparse_engine import SparseLloyd
from bisectkm._kmeans.summary import has_even_weights
from bisectkm._rows.data import Data, row_vectors
from bisectkm._rows.dense_search import DenseSearch
from bisectkm._rows.distances import distances_to
from bisectkm._rows.nearest import exact_search

_SAME_DIRECTION = 1e-27  # Unit vectors this close, squared, differ only by rounding.


class Search(Protocol):
    """Holds the centres and the labels. Rows without weight get labels too."""

    def start(self, centers: Vectors, guess: Labels | None = None) -> None:
        """Take any number of centres. A good guess at the labels saves time."""

    def assign(self) -> None: ...
    def relabel(self, labels: Labels) -> None: ...
    def labels(self) -> Labels: ...
    def centers(self) -> Vectors: ...


class Means(Protocol):
    """Sums the rows by a search's labels, and moves its centres."""

    def reset(self) -> None:
        """Call when the search has been started."""

    def tally(self) -> bool:
        """Call after each change of the labels; False if no row with weight has moved."""

    def update(self) -> float: ...
    def counts(self) -> Ids: ...
    def weights(self) -> Floats: ...


class Lloyd:
    """An `Engine` on one data set; `rows` are those that take part, or None for all.

    Without a `search`, it makes the exact one that suits the data, when it first needs one.
    """

    def __init__(
        self, data: Data, rows: Ids | None, team: Team, search: DenseSearch | None = None
    ) -> None:
        self.data, self.rows, self.team, self._given = data, rows, team, search

    @cached_property
    def _steps(self) -> tuple[Search, Means]:
        if isinstance(self.data.values, SparseRows):
            both = SparseLloyd(self.data, self.team)  # Its index of sums serves both steps.
            return both, both
        search = self._given or exact_search(self.data, self.team)
        return search, DenseMeans(search, self.data.spherical)

    @cached_property
    def shape(self) -> Shape:
        data, rows = self.data, self.rows
        n = data.n if rows is None else len(rows)
        return Shape(n, data.d, data.is_sparse, has_even_weights(data, rows))

    def using(self, search: DenseSearch | None) -> Lloyd:
        """An engine on the same rows with another search."""
        return Lloyd(self.data, self.rows, self.team, search)

    def on_points(self, points: Vectors, weights: Floats | None) -> Lloyd:
        """An engine like this one, for points that are already in the engine's space."""
        summary = Data(points, weights)
        summary.spherical = self.data.spherical
        return Lloyd(summary, None, self.team)

    def means_of(self, labels: Labels) -> tuple[Vectors, Floats]:
        """The centres and weights of clusters that all have a row with weight."""
        data = self.data
        engine = self.using(None if data.is_sparse else DenseSearch(data.matrix, self.team))
        return engine.take_clusters(labels), engine.weights()

    def take_clusters(self, labels: Labels) -> Vectors:
        """Take clusters that all have a row with weight, and return their centres."""
        members = np.empty(labels.max() + 1, np.int64)
        rows = np.arange(self.data.n, dtype=np.int64) if self.rows is None else self.rows
        members[labels[rows]] = rows  # A mean without a direction stays at such a row.
        self.start(row_vectors(self.data, members))
        self.relabel(labels)
        self.update()
        return self.centers()

    def start(self, centers: Vectors, guess: Labels | None = None) -> None:
        search, means = self._steps
        search.start(centers, guess)
        means.reset()

    def assign(self) -> bool:
        search, means = self._steps
        search.assign()
        return means.tally()

    def relabel(self, labels: Labels) -> None:
        search, means = self._steps
        search.relabel(labels)
        means.tally()

    def update(self) -> float:
        return self._steps[1].update()

    def counts(self) -> Ids:
        return self._steps[1].counts()

    def weights(self) -> Floats:
        return self._steps[1].weights()

    def labels(self) -> Labels:
        return self._steps[0].labels()

    def centers(self) -> Vectors:
        """They may be a view, which the next update changes."""
        return self._steps[0].centers()

    def far_rows(self, most: int) -> tuple[Ids, Ids]:
        labels = self.labels()
        squares = distances_to(self.data, self.centers(), labels, self.team)
        rows = rows_apart(self.data, self.rows, squares)
        rows = rows[farthest_first(squares[rows], labels[rows], most)]
        return rows, labels[rows].astype(np.int64)

    def move(self, rows: Ids, clusters: Ids) -> None:
        labels = self.labels()
        labels[rows] = clusters
        self.relabel(labels)

    def place(self, rows: Ids, clusters: Ids) -> None:
        centers = self.centers()
        order = np.arange(centers.shape[0])
        order[clusters] = len(order) + np.arange(len(rows))
        self.start(take(stack(centers, row_vectors(self.data, rows)), order), self.labels())


def rows_apart(data: Data, rows: Ids | None, squares: Floats) -> Ids:
    """Those of `rows` that do not sit on a centre, given every row's squared distance from one."""
    apart = squares > (_SAME_DIRECTION if data.spherical else 0)
    return np.flatnonzero(apart) if rows is None else rows[apart[rows]]
