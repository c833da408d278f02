"""The driver's tree of nodes, and the routes that take a block's rows to some of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bisectkm._base.types import Floats, Labels
from bisectkm._rows.routes import Routes
from bisectkm.dask._passes import Block

_ELSEWHERE = 2**31 - 2  # The label of rows that a pass has no use for.


@dataclass(eq=False, repr=False, slots=True)
class DriverNode:
    count: int
    seed: int
    weight: float
    sse: float
    center: Floats
    pivot: Floats
    parent: DriverNode | None = None
    #: Each block's part of the weight, for as long as the node may be split by passes.
    shares: Floats | None = None
    radius: float = 0.0
    children: tuple[DriverNode, DriverNode] | None = None

    @property
    def depth(self) -> int:
        depth, node = 0, self.parent
        while node:
            depth, node = depth + 1, node.parent
        return depth


class Router:
    """Gives the rows of some nodes, none of them below another, their node's label.

    A node that is given two pivots has its label for the first side, and the next for the second.
    """

    def __init__(self, targets: Mapping[DriverNode, tuple[int, Floats | None]]) -> None:
        splits: dict[DriverNode, int] = {}
        for target, (_, pair) in targets.items():
            path, node = [], target if pair is not None else target.parent
            while node and node not in splits:
                path.append(node)
                node = node.parent
            for node in reversed(path):  # So the root's split is the first.
                splits[node] = len(splits)
        onward, pivots = [], []
        for node in splits:
            label, pair = targets.get(node, (0, None))
            if pair is not None:
                onward += [~label, ~(label + 1)]
                pivots += list(pair)
                continue
            for child in node.children or ():
                onward.append(splits.get(child, ~targets.get(child, (_ELSEWHERE,))[0]))
                pivots.append(child.pivot)
        # With no split, the only target is the root, whose label is 0.
        self._routes = np.array(onward, np.int64), np.array(pivots), np.zeros(len(splits))

    def labels(self, block: Block) -> Labels:
        if not len(self._routes[0]):
            return block.one_group()
        return block.fitted(Routes(*self._routes).descend(block.data, block.threads))
