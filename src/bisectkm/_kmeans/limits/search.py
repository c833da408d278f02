"""The search that Lloyd's loop is given under limits."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.sparse import Vectors, dense
from bisectkm._base.types import Floats, Labels
from bisectkm._kmeans.limits.assignment import Assignment
from bisectkm._kmeans.limits.border import Border, is_worthwhile
from bisectkm._kmeans.limits.rules import Rules
from bisectkm._kmeans.probed import ProbedSearch
from bisectkm._results.territories import territory_fields
from bisectkm._rows.data import Data
from bisectkm._rows.dense_search import DenseSearch
from bisectkm._rows.distances import distances_to
from bisectkm._rows.nearest import nearest
from bisectkm._rows.priced import PricedCenters, has_boxes

_PROBED = 4  # Near centres of each row that a probed search gives.
_MOST_FAILURES = 3  # Of mending in one run: it is slow, and partly a matter of luck.
_SLOW_ROWS = 10_000  # From so many on, mending that gains nothing counts as a failure too.
_AHEAD = 0.7  # In steps. Below 1, the cost still falls.
_LEAST_GAIN = 1e-13  # New labels must lower the cost by more than rounding could.
_LEAST_RELAXED_GAIN = 1e-4  # Below this, rounding split rows costs more than a step gains.


class LimitedSearch(DenseSearch):
    """Takes new labels only if they keep the limits better, or as well and at a lower cost.

    Three things save time until the last assignment of a run. Rows of unequal weight are only
    rounded, not made to keep the limits, for as long as the cost falls quickly. Most steps move
    only a `Border`. And the rows are assigned to `sites` a little ahead of the centres, in the
    direction of their last step: that is over-relaxation, under which the cost still falls.
    """

    def __init__(self, data: Data, rules: Rules, team: Team, fixed: bool) -> None:
        super().__init__(data.matrix, team)
        self._data, self.rules, self._team, self._fixed = data, rules, team, fixed
        self.probe: ProbedSearch | None = None  #: If set, it finds the rows' near centres.

    def start(self, centers: Vectors, guess: Labels | None = None) -> None:
        super().start(centers, guess)
        centers = dense(centers)
        self.assignment = Assignment(self._data, self.rules, len(centers), self._team, self._fixed)
        self.cost = math.inf  #: Of the last full assignment.
        self._sites, self._labelled = np.array(centers), guess is not None
        self.plan(0)
        if self.probe:
            self.probe.start(centers, guess)

    def plan(self, steps: int, strict: bool = False) -> None:
        """Begin a run whose last assignment follows at most `steps` others."""
        self._steps_left, self._steps_taken, self._failures = steps, 0, 0
        self._strict, self._relaxed_costs = strict or self.rules.sizes is None, 3 * [math.inf]
        self._border: Border | None = None
        self._was_full, self._is_settled = True, False

    def may_end(self) -> bool:
        """Call after a small step. One of a border proves little, so a full one must follow it."""
        if self._was_full:
            self._steps_left, self._is_settled = 0, True
        self._border = None
        return self._was_full

    def territories(self) -> dict[str, Any]:
        """Those of the last assignment, as fields of a result."""
        prices = self.assignment.separating_prices() if self.assignment.prices.any() else None
        return territory_fields(self._sites, prices, self.rules.reach)

    def assign(self) -> None:
        rules = self.rules
        if not (rules.has_sizes or self._fixed):
            labels = self._assign_nearest()
        elif self._is_settled and rules.sizes is None and not rules.has_radius:
            self.assignment.solve(exact=True)  # The centres have hardly moved from the sites.
            labels, costs = self.assignment.rounded()
            self._complete(labels, costs)
        else:
            labels = self._step()
        self._labelled = True
        self.relabel(labels)

    def _assign_nearest(self) -> Labels:
        data, self._sites = self._data, np.array(self.centers())
        if has_boxes(data):
            found, squares = PricedCenters(self._sites, self._team).cheapest(data, 1, None)
            labels, costs = found[:, 0], squares[:, 0]
        else:
            guess = self.labels() if self._labelled else None
            labels = nearest(data, self._sites, self._team, guess)
            costs = distances_to(data, self._sites, labels, self._team)
        self._fill_empty(labels, costs)
        self.cost = self._total(costs)
        return labels

    def _step(self) -> Labels:
        rules, old, centers = self.rules, self.labels(), np.array(self.centers())
        is_last = self._steps_left <= 0
        self._steps_left, self._steps_taken = self._steps_left - 1, self._steps_taken + 1
        self._strict |= is_last
        is_exact = is_last or rules.has_radius or (self._strict and rules.sizes is not None)
        labels, self._was_full = old.copy(), False
        if not is_exact and self._steps_taken > 2:
            self._sites = centers + _AHEAD * (centers - self._sites)
            if self._border is None or self._border.is_worn:
                labels = self._assign_all(old, exact=False)
            else:
                self._border.improve(self._sites, labels)
        if np.array_equal(labels, old):
            self._sites = centers
            labels = self._assign_all(old, is_exact)
        return labels

    def _assign_all(self, old: Labels, exact: bool) -> Labels:
        data, rules, assignment, known = self._data, self.rules, self.assignment, None
        near = self._probed(old)
        if self._labelled and not near:
            known = old, distances_to(data, self._sites, old, self._team)
        assignment.pose(self._sites, known, near)
        assignment.solve(exact, has_slack=not self._strict)
        labels, costs = assignment.rounded()
        is_repeated = np.array_equal(labels, old)
        if not self._strict:
            self._strict = is_repeated or self._has_stalled(assignment.relaxed_cost(labels, costs))
            if self._strict:
                assignment.solve(exact or is_repeated)
        elif is_repeated and not exact:  # The run may end here.
            assignment.solve(exact=True)
            labels, costs = assignment.rounded()
        if self._strict and rules.sizes is not None:
            labels, exact = self._whole_rows(known), True
        else:
            self._complete(labels, costs)
            if self._strict and known and not self._is_better(labels, *known):
                labels = old
        self._was_full = True
        self._border, moved = None, int(np.count_nonzero(labels != old))
        if not (exact or near) and is_worthwhile(data.n, len(self._sites), moved):
            self._border = Border(data, rules, assignment, labels, moved, self._team)
        return labels

    def _has_stalled(self, cost: float) -> bool:
        """Whether the cost with split rows has stopped falling. Single steps may raise it."""
        costs = self._relaxed_costs
        costs.append(cost)
        least_gain = _LEAST_RELAXED_GAIN * abs(cost)
        return (
            abs(costs[-2] - cost) <= least_gain or min(costs[-3:]) >= min(costs[:-3]) - least_gain
        )

    def _whole_rows(self, known: tuple[Labels, Floats] | None) -> Labels:
        """Labels for rows of unequal weight: mended ones, or the known ones after some swaps."""
        if known is None or self._failures < _MOST_FAILURES:
            labels, costs = self.assignment.mended()
            self._complete(labels, costs)
            is_taken = known is None or self._is_better(labels, *known)
            is_wasted = not is_taken and self._data.n >= _SLOW_ROWS
            self._failures += is_wasted or self.assignment.miss(labels) > 0
            if is_taken:
                return labels
        assert known is not None
        labels, costs = self.assignment.polished(known[0])
        self._complete(labels, costs)
        return labels if self._is_better(labels, *known) else known[0]

    def _probed(self, old: Labels) -> tuple[Labels, Floats] | None:
        if self.probe is None:
            return None
        self.probe.centers()[:] = self._sites
        self.probe.relabel(old)
        squares = np.empty((self._data.n, _PROBED))
        found = self.probe.candidates(_PROBED, squares)
        return None if found is None else (found, squares)

    def _complete(self, labels: Labels, costs: Floats) -> None:
        """Fill empty clusters, and note the cost."""
        if not (self._fixed or self.rules.sizes is None):
            self._fill_empty(labels, costs)
        self.cost = self._total(costs)

    def _fill_empty(self, labels: Labels, costs: Floats) -> None:
        counts = np.bincount(labels, minlength=len(self._sites))
        empty = np.flatnonzero(counts == 0).tolist()
        if empty:
            for row in np.argsort(-costs, kind="stable"):
                if not empty:
                    break
                if counts[labels[row]] > 1:
                    counts[labels[row]] -= 1
                    labels[row], costs[row] = empty.pop(), 0

    def _total(self, costs: Floats) -> float:
        return float((costs if self.rules.sizes is None else costs * self.rules.sizes).sum())

    def _is_better(self, labels: Labels, old: Labels, old_squares: Floats) -> bool:
        old_cost = self._total(self.assignment.costs(old_squares)) * (1 - _LEAST_GAIN)
        return (self._faults(labels), self.cost) < (self._faults(old), old_cost)

    def _faults(self, labels: Labels) -> tuple[float, ...]:
        """The gravest first: empty clusters, broken limits, and lack of balance."""
        rules, miss = self.rules, self.assignment.miss(labels)
        if rules.sizes is None:
            return (miss,)
        loads = rules.loads(labels, len(self._sites))
        return (loads == 0).sum(), rules.band.misses(loads).sum(), miss
