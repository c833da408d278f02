"""`on_step` for `bisect`.

Growth splits many nodes at once, and some that the result does not use. So once the true order is
known, the engine makes those same splits again, one at a time and observed. Splits depend only on
their nodes, so they come out the same.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bisectkm._base.steps import Step
from bisectkm._base.types import Floats, Ids
from bisectkm._bisect.growth import Growth
from bisectkm._bisect.nodes import NODE, Splitter
from bisectkm._bisect.splitter import Observer
from bisectkm._results.clustering import user_centers
from bisectkm._results.tree import Hierarchy
from bisectkm._rows.data import Data
from bisectkm._rows.routes import Routes


class Replay:
    def __init__(self, data: Data, tree: Hierarchy, on_step: Callable[[Step], object]) -> None:
        self._data, self._tree, self._on_step = data, tree, on_step
        self._before = tree.cut(1)
        self._pair, self._iteration = (0, 1), 0

    def run(
        self, open_splitter: Callable[[Observer], Splitter], growth: Growth, order: Ids
    ) -> None:
        splitter = open_splitter(self._observe)
        nodes = np.zeros(len(self._tree.nodes), NODE)
        splitter.root(nodes)
        for split, node in enumerate(self._tree._splits):
            self._pair = int(self._tree.nodes.label[node]), split + 1
            shares = growth.shares(order[split : split + 1])
            splitter.split(nodes, np.array([node], np.int64), 2 * split + 1, shares)
            self._before = after = self._tree.cut(split + 2)
            centers, labels = after.centers.copy(), after.labels.copy()
            self._on_step(Step("split", self._iteration, centers, labels, self._pair))

    def _observe(self, iteration: int, pivots: Floats, means: Floats) -> None:
        self._iteration = iteration
        (old, new), before = self._pair, self._before.labels
        test = Routes(np.array([~0, ~1], np.int64), np.ascontiguousarray(pivots), np.zeros(1))
        assigned = before.copy()
        assigned[(before == old) & (test.descend(self._data, 1) == 1)] = new
        steps = [
            ("start", pivots, before),
            ("assign", pivots, assigned),
            ("update", means, assigned),
        ]
        for kind, pair, labels in steps[iteration > 0 :]:
            centers = np.concatenate([self._before.centers, self._before.centers[:1]])
            centers[[old, new]] = user_centers(self._tree.metric, pair)
            self._on_step(Step(kind, iteration, centers, labels.copy(), self._pair))
