"""Cheap steps of Lloyd's loop under limits, in which only the rows near a boundary may move."""

from __future__ import annotations

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.types import Floats, Labels
from bisectkm._kmeans.limits.assignment import OFFERED, Assignment
from bisectkm._kmeans.limits.rules import Rules
from bisectkm._kmeans.limits.transport import PAUSED, Transport
from bisectkm._rows.data import Data
from bisectkm._rows.distances import distances_to
from bisectkm._rows.priced import PricedCenters, Subset

_ROWS_PER_MOVE = 24  # A border has this many rows for each that moved in the last full step,
_LEAST_SHARE, _MOST_SHARE = 1 / 32, 1 / 4  # but between these shares of all.
_WORN = 1 / 5  # Once this share of its rows has moved, it no longer follows the boundaries.
_MOST_STEPS = 12
_SAMPLED = 1 << 14  # Rows from which the width of the border is judged.


def is_worthwhile(n: int, k: int, moved: int) -> bool:
    return n >= max(1024, 16 * k) and 0 < moved < n * _MOST_SHARE * _WORN


class Border:
    """The rows that a full assignment, which moved `moved` rows, left nearest to moving."""

    def __init__(
        self, data: Data, rules: Rules, full: Assignment, labels: Labels, moved: int, team: Team
    ) -> None:
        k, sizes = len(full.prices), full.targets.sizes
        margins = full.margins()
        # Each cluster has its own scale.
        sums = np.bincount(labels, np.where(margins < np.inf, margins, 0), k)
        scales = sums / np.maximum(np.bincount(labels, minlength=k), 1)
        margins /= np.where(scales > 0, scales, 1)[labels]
        share = np.clip(_ROWS_PER_MOVE * moved / data.n, _LEAST_SHARE, _MOST_SHARE)
        sample = np.sort(margins[:: 1 + data.n // _SAMPLED])
        self._rows = np.flatnonzero(margins <= sample[int(share * len(sample))])
        self._data, self._full, self._team = Subset(data, self._rows), full, team
        self._first = labels[self._rows]
        own_sizes = None if sizes is None else sizes[self._rows]
        self._others = rules.loads(labels, k, sizes) - np.bincount(self._first, own_sizes, k)
        self._flow = Transport(len(self._rows), k, own_sizes, team)
        self._steps = 0
        self.is_worn = False

    def improve(self, centers: Floats, labels: Labels) -> bool:
        """Change the border's labels to suit new centres. False if none changed."""
        flow, full, data = self._flow, self._full, self._data
        old, ids = labels[self._rows], np.arange(data.n, dtype=np.int64)
        squares = distances_to(data, centers, old, self._team)
        flow.reset(full.prices, self._others)
        flow.offer(ids, old[:, None], squares[:, None])
        flow.offer(ids, *PricedCenters(centers, self._team).cheapest(data, OFFERED, full.prices))
        if flow.solve(*full.targets.aimed, full.slack, full.work, persist=True) == PAUSED:
            return False  # The border is too narrow for so large a change.
        new, costs = flow.assignment()
        if (new == old).all() or (full.targets.sizes is None and costs.sum() >= squares.sum()):
            return False
        labels[self._rows], full.prices = new, flow.prices()
        self._steps += 1
        self.is_worn = self._steps == _MOST_STEPS or (new != self._first).mean() > _WORN
        return True
