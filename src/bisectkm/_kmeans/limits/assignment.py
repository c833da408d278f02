"""The best labels for given centres, under limits on the clusters' loads.

That is a transportation problem. Each row is offered only the few centres that were cheapest at
the last prices, and more when those turn out not to be enough.
"""

from __future__ import annotations

import math

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans.limits.rules import Rules
from bisectkm._kmeans.limits.transport import PAUSED, STUCK, Transport
from bisectkm._rows.data import Data
from bisectkm._rows.distances import distances_to
from bisectkm._rows.priced import PricedCenters, blocks

OFFERED = 3  # Centres for each row, besides its own.
_WORK = 100  # Edges for each row that a solve may look at: about the time of some searches.
_ROUGH_WORK = 8  # Times as much, where a full search is to be avoided.
_SLACK = 1 / 4  # Of the mean row: how far loads may be off while the centres still move.
_CROWD = 2  # Times a mean cluster's rows: the most that a first round of offers brings to a centre.
_PENALTY = 30  # While the centres move, squared distance beyond the radius costs this much more.
_SWEEPS = 24  # Each frees the tied rows of at least one more link in a chain of centres.
_PINNINGS = 6  # Halvings of the greatest size that may still be split.
#: Ever harder tries at mending: centres offered to a row, rows tried on each side of a link,
#: centres in one search, and the toll in mean costs.
_MENDINGS = [(0, 12, 64, 0.05), (8, 16, 512, 2), (32, 32, 512, 100)]
_LOOSER = 0.45  # Of the wanted range, added at each end if balance cannot be had within it.
_POLISHED = 16  # Rows that are tried on each side of a swap that is to lower the cost.
_MOST_ARCS = 1 << 22  # That mending may add.


class Assignment:
    """Labels rows for k centres again and again. With `fixed` centres it finds the optimum."""

    def __init__(self, data: Data, rules: Rules, k: int, team: Team, fixed: bool = False) -> None:
        self._data, self._rules, self._k, self._team, self._fixed = data, rules, k, team, fixed
        self.targets = rules.targets(k, may_be_empty=fixed)
        self.slack = 0 if self.targets.sizes is None else _SLACK * self.targets.sizes.mean()
        self.prices: Floats = np.zeros(k)
        self._flow = Transport(data.n, k, self.targets.sizes, team)
        self._rows, self.work = np.arange(data.n, dtype=np.int64), _WORK * data.n

    def pose(
        self,
        centers: Floats,
        known: tuple[Labels, Floats] | None = None,
        near: tuple[Labels, Floats] | None = None,
    ) -> None:
        """Begin with new centres. `known` has labels, and the rows' squares under them.

        The solution will be no worse than those labels, if they keep the limits. `near` has some
        near centres of each row and their squares, in the place of a search for the cheapest.
        """
        rules, flow = self._rules, self._flow
        self._centers, self._is_rough = PricedCenters(centers, self._team), near is not None
        self._prices_are_wild = known is None  # They may be far from suiting the other centres.
        self._crowd = _CROWD * len(self._rows) // self._k + 8
        flow.reset(self.prices)
        if known is not None:  # First, so that a tie moves no row.
            self._offer_all(known[0][:, None], known[1][:, None])
        if near is not None:
            self._offer_all(*near)
        elif rules.has_radius:  # The cheapest centres may all be too far.
            self._offer_all(*self._centers.cheapest(self._data, 2 * OFFERED, None))
        elif known is None:
            self._offer_all(*self._cheapest())
        else:
            self._offer_cheapest()
        if self._fixed and rules.has_radius:
            self._check_reach()

    def solve(self, exact: bool, has_slack: bool = False) -> None:
        """With rows that may be split. `exact` asks for the optimum among all the centres."""
        rules, flow = self._rules, self._flow
        work = self.work * (_ROUGH_WORK if self._is_rough else 1)
        while True:
            outcome = flow.solve(*self.targets.aimed, self.slack if has_slack else 0, work)
            self.prices = flow.prices()
            if outcome == PAUSED:  # The prices have moved far, and other centres are now cheap.
                self._offer_cheapest()
                work *= 2  # Offers undo some of the work, so equal spells might never end.
            elif outcome == STUCK:
                self._prices_are_wild = True
                self._open_way(1 if flow.stuck(1).any() else -1)
            elif rules.has_radius:
                if not (self._fixed and self._offer_cheapest()):
                    return
            elif self._is_rough:
                return
            elif self._prices_are_wild:
                if not self._offer_cheapest():
                    return
            elif not (exact and self._offer_to_doubtful()):
                return

    def rounded(self) -> tuple[Labels, Floats]:
        """Each row's main centre and its cost there."""
        return self._flow.assignment()

    def mended(self) -> tuple[Labels, Floats]:
        """As `rounded`, with the loads as near to their limits as mending brings them."""
        rules, flow, (sizes, aimed, wanted) = self._rules, self._flow, self.targets
        wanted, limits = rules.inside(wanted), rules.inside(rules.band)
        labels, costs = self.rounded()
        if sizes is None or not self.miss(labels):
            return labels, costs
        toll = float(costs.mean()) or 1.0
        # Heavy rows are made whole first, so that lighter ones can make up for it.
        best, least = labels, self.miss(labels)
        for heaviest in sizes.max() / 2.0 ** np.arange(1, _PINNINGS + 1):
            if not least or (sizes <= heaviest).sum() < 4 * self._k:
                break
            flow.pin(heaviest)
            flow.solve(*aimed, 0, self.work, persist=True)
            labels = self.rounded()[0]
            if (miss := self.miss(labels)) < least:
                best, least = labels, miss
        flow.place(best, self.prices)
        for offered, width, most_settled, factor in _MENDINGS:
            if offered := min(offered, _MOST_ARCS // self._data.n):
                self._offer_all(*self._centers.cheapest(self._data, offered, None), may_move=False)
            flow.mend(*wanted, width, most_settled, factor * toll)
            labels = self.rounded()[0]
            if not self.miss(labels):
                break
        flow.polish(*wanted, _POLISHED)
        if rules.limits.balanced and self.miss(labels):
            # The worst loads come first, and the limits before balance.
            spare = _LOOSER * (wanted.high - wanted.low)
            low, high = limits
            for band in (max(wanted.low - spare, low), min(wanted.high + spare, high)), limits:
                flow.mend(*band, width, most_settled, factor * toll)
        return self.rounded()

    def polished(self, labels: Labels) -> tuple[Labels, Floats]:
        """As `rounded`, for labels known to `pose`, after moves and swaps that improve them."""
        self._flow.place(labels, self.prices)
        self._flow.polish(*self._rules.inside(self.targets.wanted), _POLISHED)
        return self.rounded()

    def miss(self, labels: Labels) -> float:
        """How far the loads are from the wanted ones: the length of the vector of misses."""
        loads = self._rules.loads(labels, self._k, self.targets.sizes)
        return math.hypot(*self.targets.wanted.misses(loads).tolist())

    def relaxed_cost(self, labels: Labels, costs: Floats) -> float:
        """The cost of the split rows' solution, from its rounding: a split row's arcs are tied."""
        sizes, (low, high), _ = self.targets
        quotas = np.where(self.prices > 0, high, low)
        surplus = self._rules.loads(labels, self._k, sizes) - quotas
        return float(
            (costs if sizes is None else costs * sizes).sum() + (surplus * self.prices).sum()
        )

    def margins(self) -> Floats:
        """How much dearer each row's second choice is; infinite for a row without one."""
        return self._flow.margins()

    def separating_prices(self) -> Floats:
        """Prices at which, where that is possible, no row is tied between two centres."""
        return self._flow.centered_prices(0 if self._is_rough else _SWEEPS)

    def costs(self, squares: Floats) -> Floats:
        reach = self._rules.reach
        if reach == math.inf:
            return squares
        if self._fixed:
            return np.where(squares <= reach, squares, np.inf)
        costs: Floats = squares + _PENALTY * np.maximum(squares - reach, 0)
        return costs

    def _offer_all(self, centers: Labels, squares: Floats, may_move: bool = True) -> int:
        return self._flow.offer(self._rows, centers, self.costs(squares), may_move)

    def _cheapest(self) -> tuple[Labels, Floats]:
        found, squares = self._centers.cheapest(self._data, OFFERED, self.prices)
        self._dearest = found[:, -1].copy(), squares[:, -1].copy(), self.prices
        return found, squares

    def _offer_cheapest(self) -> int:
        """Offer each row its cheapest centre of all. If no row takes it, the flow is optimal."""
        data, centers = self._data, self._centers
        if not self._rules.has_radius:
            self._prices_are_wild = False
            return self._offer_gradually(self._rows, *self._cheapest())
        labels = centers.cheapest_within(data, self.prices, self._rules.reach)
        squares = distances_to(data, centers.centers, labels, self._team)
        return self._offer_all(labels[:, None], squares[:, None])

    def _offer_to_doubtful(self) -> int:
        """As `_offer_cheapest`, for the rows whose last offers the prices may have overtaken."""
        found, squares, then = self._dearest
        least_of_others = squares + (then + (self.prices - then).min())[found]
        labels, costs = self.rounded()
        doubtful = costs + self.prices[labels] > least_of_others
        return sum(
            self._offer_gradually(rows, *self._centers.cheapest(block, OFFERED, self.prices))
            for rows, block in blocks(self._data, np.flatnonzero(doubtful), OFFERED)
        )

    def _offer_gradually(self, rows: Ids, found: Labels, squares: Floats) -> int:
        """Offer some rows their cheapest centres, but of a crowd only those that gain most.

        A price that suits the arcs offered so far may draw nearly all other rows. A few of them are
        enough to correct it. The rest are offered their nearest centres for now.
        """
        most, best = self._crowd, found[:, 0]
        counts = np.bincount(best, minlength=self._k)
        is_crowded = counts > 2 * most
        # A few small crowds, such as copies of a row make, are quicker to send back.
        if counts.max() > 8 * most or counts[is_crowded].sum() > len(self._rows) / 8:
            labels, costs = self.rounded()
            labels, costs = labels[rows], costs[rows]
            crowd = np.flatnonzero(is_crowded[best] & (best != labels))
            losses = squares[crowd, 0] - costs[crowd] - self.prices[labels[crowd]]
            crowd = crowd[np.lexsort((losses, best[crowd]))]
            waiting = np.sort(crowd[most:][best[crowd[most:]] == best[crowd[:-most]]])
            for ids, block in blocks(self._data, rows[waiting], OFFERED):
                places = rows.searchsorted(ids)
                found[places], squares[places] = self._centers.cheapest(block, OFFERED, None)
                self._prices_are_wild = True
            self._crowd += most // 2  # So the rounds are few.
        return self._flow.offer(rows, found, squares)

    def _check_reach(self) -> None:
        rules = self._rules
        lost = rules.rows[self.rounded()[0] < 0]
        if len(lost):
            raise ValueError(
                f"max_radius={rules.limits.max_radius:g} cannot be met: row {lost.min()} is "
                "farther than that from every centre"
            )

    def _open_way(self, sign: int) -> None:
        """Offer a way out of the centres with too much (1), or into those that lack load."""
        rules, flow = self._rules, self._flow
        group = flow.stuck(sign)
        giving = group if sign > 0 else ~group
        taking = np.flatnonzero(~giving).astype(np.int32)
        rows = np.flatnonzero(giving[self.rounded()[0]])
        if not (len(rows) and len(taking)):
            raise self._no_way(sign, np.flatnonzero(group))
        others = PricedCenters(self._centers.centers[taking], self._team)
        prices = None if rules.has_radius else flow.prices()[taking]
        reachable = False
        for ids, block in blocks(self._data, rows, 1):
            found, squares = others.cheapest(block, 1, prices)
            costs = self.costs(squares)
            reachable |= bool(np.isfinite(costs).any())
            flow.offer(ids, taking[found], costs)
        if not reachable:
            raise self._no_way(sign, np.flatnonzero(group))

    def _no_way(self, sign: int, group: Ids) -> ValueError:
        names = ", ".join(map(str, group[:8])) + (", ..." if len(group) > 8 else "")
        centers = f"centre {names}" if len(group) == 1 else f"centres {names}"
        cause = (
            f"too much can reach only {centers}" if sign > 0 else f"too little can reach {centers}"
        )
        return ValueError(f"{self._rules.limits} cannot be met with these centres: {cause}")
