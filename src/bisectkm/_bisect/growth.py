"""Which leaf to split next, and when to stop.

The result is that of splitting one leaf at a time, always the one of highest priority. The work is
done in rounds instead. A node cannot be split before its ancestors, so its place in that order is
set by its *bound*, the lowest priority on its path from the root. The first k - 1 splits are those
of the highest bounds; each round splits the nodes that are among them so far.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.arrays import enlarged
from bisectkm._base.types import Floats, Ids
from bisectkm._bisect.nodes import NODE, Records, Splitter

SELECTS = ("sse", "gain", "size")
_NEVER = -math.inf  # The priority of a node that is not to be split.
_LEAST = -1.7e308
_SLIGHT_GAIN = 5e-3  # Of what the last cluster gains.


class Goal(NamedTuple):
    n_clusters: int | None
    select: str = "sse"
    max_size: float = math.inf
    max_radius: float = math.inf  # In the engine's space.
    balanced: bool = False
    #: If the leaves are only a summary for finding so many clusters, it may have fewer of them.
    summary_for: int = 0

    @property
    def limited(self) -> bool:
        return min(self.max_size, self.max_radius) < math.inf

    def breaks_limits(self, nodes: Records) -> NDArray[np.bool_]:
        over: NDArray[np.bool_] = nodes["weight"] > self.max_size
        over |= np.sqrt(nodes["radius"]) > self.max_radius
        return over


def one_at_a_time(
    leaves: Iterable[int], cost: Callable[[int], Any], children: Callable[[int], Iterable[int]]
) -> Iterator[int]:
    """Yield the leaf of least cost, the oldest among equals; replace it by its children; repeat."""
    age = itertools.count()
    heap = [(cost(leaf), next(age), leaf) for leaf in leaves]
    heapq.heapify(heap)
    while heap:
        node = heapq.heappop(heap)[2]
        yield node
        for child in children(node):
            heapq.heappush(heap, (cost(child), next(age), child))


class Growth:
    """All the nodes made so far, of which the result may use only some."""

    def __init__(self, splitter: Splitter, goal: Goal, rows: int) -> None:
        room = min(goal.n_clusters or 1, rows) * 5 // 2 + 8
        self.splitter, self.goal, self.count = splitter, goal, 1
        self.nodes: Records = np.zeros(room, NODE)
        self.parent: Ids = np.zeros(room, np.int64)
        self.child: Ids = np.zeros(room, np.int64)  # The first of two; 0 for a leaf.
        self._priority: Floats = np.zeros(room)
        self._bound: Floats = np.zeros(room)
        self._quota: Ids = np.zeros(room, np.int64)  # If balanced: the leaves to make of a node.
        self._waiting: Ids = np.zeros(1, np.int64)  # The leaves.
        self._best_gains: Floats = np.zeros(max(goal.summary_for - 1, 0))  # Ascending.
        splitter.root(self.nodes)
        self._quota[0] = goal.n_clusters or 1
        self._bound[:1] = self._rank(slice(0, 1))

    def grow(self, report: Callable[[int], object] = lambda splits: None) -> None:
        """Split until the goal's splits are all among those made."""
        patience = 0 if self.goal.limited or self.goal.balanced else self.splitter.patience
        while len(self._waiting):
            bounds, threshold = self._bound[self._waiting], self._threshold()
            top = bounds.max()
            if top < threshold:
                break
            chosen = bounds >= (max(threshold, top * patience) if top * patience > 0 else threshold)
            batch, self._waiting = self._waiting[chosen], self._waiting[~chosen]
            self.split(batch)
            report(self.count // 2)

    def split(self, batch: Ids) -> None:
        if len(batch) > 1:  # Large nodes go first, to share out best. Small ones keep their order.
            sizes = self.nodes["count"][batch]
            batch = batch[(sizes // -(1 + sizes.sum() // 2048)).argsort(kind="stable")]
        start, end = self.count, self.count + 2 * len(batch)
        if end > len(self.nodes):
            for name in ("nodes", "parent", "child", "_priority", "_bound", "_quota"):
                setattr(self, name, enlarged(getattr(self, name), end, end + end // 2))
        self.splitter.split(self.nodes, batch, start, self.shares(batch))
        self.count = end
        new, firsts, seconds = slice(start, end), slice(start, end, 2), slice(start + 1, end, 2)
        ids = np.arange(start, end, dtype=np.int64)
        self.child[batch] = ids[::2]
        self.parent[firsts] = self.parent[seconds] = batch
        counts, sse = self.nodes["count"], self.nodes["sse"]
        if self.goal.balanced:
            quota = self._quota[batch]
            self._quota[firsts] = np.clip(quota // 2, quota - counts[seconds], counts[firsts])
            self._quota[seconds] = quota - self._quota[firsts]
        if self.goal.select == "gain":  # Until now the SSE, which is no lower, stood in.
            gains = np.maximum(sse[batch] - (sse[firsts] + sse[seconds]), 0)
            self._priority[batch] = self._limits_first(self.nodes[batch], gains)
            self._bound[batch] = np.minimum(self._bound[batch], self._priority[batch])
        if not counts[new].all():
            self._bound[batch[(counts[firsts] == 0) | (counts[seconds] == 0)]] = _NEVER
        self._bound[new] = np.minimum(self._rank(new), self._bound[self.parent[new]])
        self._waiting = np.concatenate([self._waiting, ids])
        if len(self._best_gains):
            self._keep_whole(ids, sse[batch] - (sse[firsts] + sse[seconds]))

    def _keep_whole(self, children: Ids, gains: Floats) -> None:
        """Leave the children that a summary gains nothing by splitting.

        The split that made them found no structure to compare with that of the clusters, and they
        have too little SSE to hide a cluster.
        """
        self._best_gains = np.sort(np.append(self._best_gains, gains))[len(gains) :]
        last = self._best_gains[0]
        fine = (gains < _SLIGHT_GAIN * last).repeat(2) & (self.nodes["sse"][children] < last)
        self._bound[children[fine]] = _NEVER

    def shares(self, batch: Ids) -> Floats | None:
        """The weight that each node's first child is to get, if cuts are balanced."""
        if not self.goal.balanced:
            return None
        quota = self._quota[batch]
        shares: Floats = self.nodes["weight"][batch] * (quota // 2) / quota
        return shares

    def order(self) -> Ids:
        """After `grow`: the nodes that the result splits, in the one-at-a-time order."""
        ids = (self._bound[: self.count] >= self._threshold()).nonzero()[0]
        order = ids[(-self._bound[ids]).argsort()]
        bounds = self._bound[order]
        tied = bounds[1:] == bounds[:-1]
        if tied.any():
            order = self._play_out(order, tied)
        return order[: self.goal.n_clusters - 1] if self.goal.n_clusters else order

    def _play_out(self, order: Ids, tied: NDArray[np.bool_]) -> Ids:
        """Put each run of equal bounds in order, by following it one split at a time."""
        place = np.zeros(self.count, np.int64)
        place[order] = np.arange(len(order))
        edges = np.flatnonzero(np.diff(tied, prepend=False, append=False)).reshape(-1, 2)
        for start, last in edges.tolist():
            run = order[start : last + 1]
            ids, parents = run.tolist(), self.parent[run]
            cost = dict(zip(ids, (-self._priority[run]).tolist(), strict=True))
            pairs = {
                node: [kid for kid in (child, child + 1) if kid in cost]
                for node, child in zip(ids, self.child[run].tolist(), strict=True)
            }
            by_age = sorted(zip(place[parents].tolist(), ids, parents.tolist(), strict=True))
            leaves = [node for _, node, parent in by_age if node == 0 or parent not in cost]
            run[:] = list(one_at_a_time(leaves, cost.__getitem__, pairs.__getitem__))
            place[run] = range(start, last + 1)
        return order

    def _threshold(self) -> float:
        """The lowest bound that can be among the goal's splits."""
        if self.goal.n_clusters == 1:
            return math.inf
        spare = self.count - (self.goal.n_clusters - 1) if self.goal.n_clusters else 0
        if spare <= 0:
            return _LEAST
        bounds = self._bound[: self.count].copy()
        bounds.partition(spare)
        return max(float(bounds[spare]), _LEAST)

    def _rank(self, new: slice) -> Floats:
        """Set and return the priorities of new nodes."""
        goal, nodes = self.goal, self.nodes[new]
        if goal.balanced:
            quota = self._quota[new]
            if not goal.n_clusters:  # Equal shares of unequal weights may still be too heavy.
                needed = np.maximum(np.ceil(nodes["weight"] / goal.max_size), 2)
                needed = np.minimum(needed, nodes["count"])
                np.copyto(quota, needed, "unsafe", (quota == 1) & goal.breaks_limits(nodes))
            np.minimum(quota, nodes["count"], out=quota)
            wanted = quota > 1
        else:
            wanted = nodes["sse"] > 0
            if not goal.n_clusters:
                wanted &= goal.breaks_limits(nodes)
        priority = self._limits_first(nodes, nodes["weight" if goal.select == "size" else "sse"])
        self._priority[new] = ranked = np.where(wanted, priority, _NEVER)
        return ranked

    def _limits_first(self, nodes: Records, priority: Floats) -> Floats:
        """Keep the order, but put every node within the limits below every one that is not."""
        if not self.goal.limited:
            return priority
        return np.where(self.goal.breaks_limits(nodes), priority, -1 / (priority + 1e-300))
