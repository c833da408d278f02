"""The probed search: each row is compared only with the centres of its nearest groups.

How many groups that takes depends on the data, so it is measured: the margin of src/kernel/probe is
widened until enough of a sample's rows get their truly nearest centre.
"""

from __future__ import annotations

import math

import numpy as np

from bisectkm._base.arrays import sample_of
from bisectkm._base.native import Team
from bisectkm._base.sparse import Vectors, dense
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans import encoding
from bisectkm._kmeans.center_groups import CenterGroups
from bisectkm._kmeans.dense_means import DenseMeans
from bisectkm._kmeans.engine import Lloyd
from bisectkm._kmeans.summary import float_leaves
from bisectkm._rows.data import Data
from bisectkm._rows.dense_search import DenseSearch
from bisectkm._rows.distances import distances_to
from bisectkm._rows.nearest import nearest

MISSES_IN_STEPS = 0.05  #: A row that misses its centre in one step mostly finds it in the next.
MISSES_AT_END = 0.014
# The misses that a sample is sized for. Once in 2,000 times, the true share is over 3% when the
# sample's is MISSES_AT_END.
_SAMPLED_MISSES = 14
_PASS_OVER_TRIAL = 30  # A pass is to cost this many times the exact search of the sample.
_WIDE_MARGIN, _MOST_MARGIN = 1.5, 4
_GROUPING_STEPS = 2


class ProbedSearch(DenseSearch):
    """Labels that miss the nearest centre on about the share `misses` of the rows; 0 is exact.

    Where codes cannot do that well, or floats cannot hold the rows, it is exact too.
    """

    def __init__(self, data: Data, rows: Ids | None, team: Team, misses: float) -> None:
        super().__init__(data.matrix, team)
        self._data, self._rows, self._team, self._misses = data, rows, team, misses
        self._groups: CenterGroups | None = None
        self._margin: float | None = None
        self._fine = self._guessed = False

    def start(self, centers: Vectors, guess: Labels | None = None) -> None:
        super().start(centers, guess)
        self._groups, self._margin, self._guessed = None, None, guess is not None

    def aim(self, misses: float) -> None:
        self._misses, self._margin = misses, None

    def assign(self) -> None:
        found = self.candidates(1)
        if found is None:
            guesses = self.labels() if self._guessed else None
            self.relabel(nearest(self._data, self.centers(), self._team, guesses))
        else:
            self.relabel(found[:, 0])
        self._guessed = True

    def candidates(self, count: int, squares: Floats | None = None) -> Labels | None:
        """For each row, up to 16 near centres, the nearest first; None if probing will not do.

        Apart from the first, a few near centres are passed over. `squares` gets their squared
        distances, to two or three digits. Where a row has no more, it has -1 and infinity.
        """
        if self._misses == 0 or self._margin == math.inf:
            return None
        data, guesses = self._data, self.labels() if self._guessed else None
        try:
            if self._groups is None:
                self._groups = CenterGroups(*group_centers(self.centers(), self._team), self._team)
            if self._margin is None:
                self._margin, self._fine = tuned_margin(
                    self._groups,
                    self.centers(),
                    data,
                    self._rows,
                    guesses,
                    self._misses,
                    self._team,
                )
            else:
                self._groups.encode(self.centers(), self._fine)
            if self._margin == math.inf:
                return None
            labels = np.empty((data.n, count), np.int32)
            self._groups.search(data.matrix, None, guesses, self._margin, labels, squares)
        except OverflowError:
            self._margin = math.inf
            return None
        return labels


def tuning_rows(misses: float) -> int:
    """The size of the sample that measures this share of misses."""
    return math.ceil(_SAMPLED_MISSES / misses)


def tuned_margin(
    groups: CenterGroups,
    centers: Floats,
    data: Data,
    rows: Ids | None,
    guesses: Labels | None,
    misses: float,
    team: Team,
) -> tuple[float, bool]:
    """Encode the centres. Return about the least margin that will do, and whether codes are fine.

    The margin is infinite if none will do.
    """
    fine, margin, count = encoding.encode(groups, centers, data, rows), 0.1, tuning_rows(misses)
    trial = _Trial(groups, data, guesses, count)
    trial.find_truth(centers, team, roughly=misses >= MISSES_IN_STEPS)
    while (margin := trial.least_margin(misses, margin)) == math.inf and not fine:
        fine, margin = True, 0.1
        groups.encode(centers, fine=True)
    # A costly pass repays a larger sample, which may come nearer to the true share for its risk.
    larger = min(int(trial.work * data.n / (_PASS_OVER_TRIAL * len(centers))), 4 * count)
    if margin < math.inf and larger >= 2 * count:
        trial = _Trial(groups, data, guesses, larger)
        trial.find_truth(centers, team, roughly=misses >= MISSES_IN_STEPS)
        margin = trial.least_margin(misses * (2 - math.sqrt(count / larger)), margin)
    return margin, fine


class _Trial:
    """Searches for a sample of the rows, whose nearest centres are known."""

    def __init__(
        self, groups: CenterGroups, data: Data, guesses: Labels | None, count: int
    ) -> None:
        self._groups, self._data, self._guesses = groups, data, guesses
        self._rows = sample_of(data.n, count)
        self.work = 0.0  #: The vectors that a row was compared with, in the last search.

    def find_truth(self, centers: Floats, team: Team, roughly: bool) -> None:
        """Roughly, a very wide probe will do, if the codes leave few rows in doubt."""
        if roughly:
            self._truth, rechecks = self._search(_WIDE_MARGIN)
            if rechecks <= encoding.MOST_RECHECKS:
                return
        self._truth = nearest(Data(self._data.rows(self._rows)), centers, team)
        if self._data.scale is not None:
            self._truth[self._data.scale[self._rows] == 0] = 0

    def _search(self, margin: float) -> tuple[Labels, float]:
        found, matrix = np.empty((len(self._rows), 1), np.int32), self._data.matrix
        self.work, rechecks = self._groups.search(matrix, self._rows, self._guesses, margin, found)
        return found[:, 0], rechecks

    def _misses(self, margin: float) -> float:
        return float((self._search(margin)[0] != self._truth).mean())

    def least_margin(self, misses: float, guess: float) -> float:
        """To within a few percent; infinity if none is enough."""
        low, high = 0.0, guess
        while self._misses(high) > misses:
            low, high = high, 1.5 * high
            if high > _MOST_MARGIN:
                return math.inf
        for _ in range(3 if low else 4):
            middle = (low + high) / 2
            low, high = (middle, high) if self._misses(middle) > misses else (low, middle)
        return high


class ProbedLloyd(Lloyd):
    """Lloyd's steps with a probed search."""

    def __init__(self, data: Data, rows: Ids | None, team: Team) -> None:
        self.search = ProbedSearch(data, rows, team, MISSES_IN_STEPS)
        super().__init__(data, rows, team, self.search)
        self._placed: Ids | None = None

    def gain(self) -> float:
        """How much the last update lowered the SSE."""
        means = self._steps[1]
        assert isinstance(means, DenseMeans)
        return math.fsum(means.shifts() * means.weights())

    def place(self, rows: Ids, clusters: Ids) -> None:
        self.search.centers()[clusters], self._placed = self.data.rows(rows), clusters

    def assign(self) -> bool:
        """After `place`, only the rows that those centres may take are searched again."""
        if self._placed is None:
            return super().assign()
        labels = self.labels()
        relabel_near(self.data, self.search.centers(), self._placed, labels, self.team)
        self._placed = None
        self.relabel(labels)
        return True


def relabel_near(data: Data, centers: Floats, placed: Ids, labels: Labels, team: Team) -> None:
    """Give their nearest centre to the rows that the centres `placed` have, or may take."""
    rivals = placed.astype(np.int32)[nearest(data, centers[placed], team)]
    own, theirs = (distances_to(data, centers, each, team) for each in (labels, rivals))
    taken = (theirs <= own * (1 + 1e-9)) | np.isin(labels, placed)
    ids = np.flatnonzero(taken if data.scale is None else taken & (data.scale > 0))
    for block in np.array_split(ids, 1 + len(ids) // 4096):
        labels[block] = nearest(Data(data.rows(block)), centers, team)


def group_centers(centers: Floats, team: Team) -> tuple[list[Labels], Floats, float]:
    """Groups of near centres and of about equal size, and groups of those while they are many.

    They are returned with their frame, as `CenterGroups` takes them.
    """
    points, groupings = Data(centers), []
    frame = encoding.find_frame(points, None)
    while points.n > encoding.MOST_AT_TOP:
        labels, means = _even_clusters(points, max(points.n // encoding.GROUP_SIZE, 16), team)
        groupings.append(labels)
        points = Data(means)
    return [*groupings, np.zeros(points.n, np.int32)], *frame


def _even_clusters(points: Data, count: int, team: Team) -> tuple[Labels, Floats]:
    """The labels and means of up to `count` clusters, none of them empty."""
    leaves = float_leaves(points, None, count, team, by_weight=True)
    lloyd = Lloyd(points, None, team, ProbedSearch(points, None, team, 0.1 * (count > 256)))
    lloyd.start(leaves.centers, leaves.labels)
    for _ in range(_GROUPING_STEPS):
        lloyd.assign()
        lloyd.update()
    used = lloyd.counts() > 0
    return (used.cumsum(dtype=np.int32) - 1)[lloyd.labels()], dense(lloyd.centers())[used]
