"""Lloyd's two steps under limits, and the tests of whether its clusters keep them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.metrics import user_distances
from bisectkm._base.native import Team
from bisectkm._base.sparse import dense
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans.engine import Lloyd
from bisectkm._kmeans.limits.rules import Rules
from bisectkm._kmeans.limits.search import LimitedSearch
from bisectkm._kmeans.lloyd import Watcher, iterate
from bisectkm._rows.data import Data
from bisectkm._rows.distances import distances_to

# Under limits the centres drift for long, in steps that each gain little, so a run goes on until a
# tenth of `tol`. With this many rows in a cluster, samples have done that part, and `tol` will do.
_SMOOTH_ROWS = 4000


class Seed(NamedTuple):
    """Where a run begins."""

    centers: Floats
    labels: Labels | None = None
    prices: Floats | None = None


class LimitedLloyd(Lloyd):
    """With `guarded` set, labels that keep all the limits are only replaced by others that do."""

    def __init__(self, data: Data, rules: Rules, team: Team, fixed: bool = False) -> None:
        self.search, self.guarded = LimitedSearch(data, rules, team, fixed), False
        super().__init__(data, None, team, self.search)

    @property
    def rules(self) -> Rules:
        return self.search.rules

    def begin(self, seed: Seed) -> None:
        self.start(seed.centers, seed.labels)
        if seed.labels is not None:
            self.relabel(seed.labels)
        if seed.prices is not None:
            self.search.assignment.prices = seed.prices

    def seed(self) -> Seed:
        """For a run that goes on from here."""
        return Seed(np.array(dense(self.centers())), self.labels(), self.search.assignment.prices)

    def settle(
        self, max_iter: int, tol: float = 0, watch: Watcher = lambda kind, iteration: None
    ) -> int:
        """Run Lloyd's loop, until an update lowers the cost by about `tol` times itself.

        The centres end as the means, which is where the radii count from.
        """
        search, k = self.search, len(self.counts())
        tol *= min(max(self.data.n / k / _SMOOTH_ROWS, 0.1), 2)

        def small(shift: float) -> bool:
            is_small = shift * self.rules.total / k <= tol * search.cost
            return is_small and search.may_end()

        search.plan(max_iter, strict=self.guarded)
        n_iter = iterate(self, max_iter, small, watch)
        if self.update():
            watch("update", n_iter + 1)
        return n_iter

    def assign(self) -> bool:
        if not self.guarded:
            return super().assign()
        old = self.labels()
        if not super().assign():
            return False
        return bool((self.keep_limits(old, self.labels()) != old).any())

    def keep_limits(self, old: Labels, new: Labels, may_close: bool = False) -> Labels:
        """Take new labels, but for the moves into and out of clusters that they would spoil."""
        while True:
            self.relabel(new)
            self.update()
            empty = self.counts() == 0
            spoilt = self.faulty() & ~empty if may_close else self.faulty() | empty
            undone = (new != old) & (spoilt[new] | spoilt[old])
            if not undone.any():
                return new
            new = np.where(undone, old, new)

    def far_rows(self, most: int) -> tuple[Ids, Ids]:
        """The search fills empty clusters itself, within the limits."""
        return np.empty(0, np.int64), np.empty(0, np.int64)

    def squares(self) -> Floats:
        """Each row's squared distance from its centre."""
        return distances_to(self.data, self.centers(), self.labels(), self.team)

    def too_far(self) -> NDArray[np.bool_]:
        """The rows that break the radius, measured as the result's `distances` will."""
        if not self.rules.has_radius:
            return np.zeros(self.data.n, bool)
        lengths = np.sqrt(self.squares())
        rounding = 2.0**-50 * np.abs(dense(self.centers())).max(axis=1)  # In the mean of copies.
        far: NDArray[np.bool_] = lengths > rounding[self.labels()]
        return far & (user_distances(self.data.metric, lengths) > self.rules.limits.max_radius)

    def faulty(self) -> NDArray[np.bool_]:
        """The clusters that break a limit."""
        labels = self.labels()
        faulty = self.rules.wrong_sizes(labels, len(self.counts()))
        faulty[labels[self.too_far()]] = True
        return faulty
