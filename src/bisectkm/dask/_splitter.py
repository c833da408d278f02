"""The splitter for Dask blocks: every pass takes each split under way one step further."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from bisectkm._base.types import Floats, Ids
from bisectkm._bisect.growth import Goal
from bisectkm._bisect.nodes import Records
from bisectkm._bisect.splitter import STARTS, Policy
from bisectkm.dask._blocks import Blocks
from bisectkm.dask._passes import Block, joined
from bisectkm.dask._reductions import Draw, Farthest, Question, Reduction, Sums, reduction_kind
from bisectkm.dask._routing import DriverNode, Router
from bisectkm.dask._steps import rows_to_sample
from bisectkm.dask._subtrees import grow_subtrees
from bisectkm.dask._two_means import Asking, SplitByPasses, ask, find_radii, measure

_SAMPLE_BYTES = 32 * 2**20  # That one pass may draw, however small the workers are.


class _Highest:
    """The k - 1 highest priorities among some nodes."""

    def __init__(self, goal: Goal) -> None:
        self._room = goal.n_clusters - 1 if goal.n_clusters else 0
        self._priority = attrgetter("weight" if goal.select == "size" else "sse")
        self._heap: list[float] = []

    def add(self, nodes: Iterable[DriverNode]) -> None:
        for node in nodes:
            push = heapq.heappush if len(self._heap) < self._room else heapq.heappushpop
            push(self._heap, self._priority(node))

    def outrank(self, node: DriverNode) -> bool:
        """Whether there are k - 1, all higher than this node's by more than rounding."""
        is_full = 0 < len(self._heap) == self._room
        return is_full and bool(self._heap[0] > self._priority(node) * (1 + 1e-6))


def _is_split(node: DriverNode) -> bool:
    return node.children is not None and all(child.count for child in node.children)


class DaskSplitter:
    """A `Splitter` with a tree of its own, which may be ahead of the one that `Growth` has.

    Growth asks for a batch of splits and waits for the slowest. Meanwhile the same passes serve the
    children of the finished ones, if the result may need them. Knowing more nodes, this splitter
    can also tell that the result cannot need a split that was asked for. It declines that one, by
    reporting two empty children.
    """

    patience = 0.0

    def __init__(self, blocks: Blocks, goal: Goal, policy: Policy) -> None:
        self._blocks, self._goal, self._policy = blocks, goal, policy
        self._known: list[DriverNode] = []  # Those that Growth knows, by its numbers.
        self._running: dict[DriverNode, tuple[Asking[None], dict[DriverNode, Question]]] = {}
        self._small: dict[DriverNode, None] = {}  # The leaves to be gathered, in order.
        self._seen, self._made = _Highest(goal), _Highest(goal)  # Of all nodes; of those split.

    def root(self, nodes: Records) -> None:
        blocks, nowhere = self._blocks, np.zeros(self._blocks.d)
        root = DriverNode(
            blocks.n_fitted, self._policy.seed, 0, 0, nowhere, nowhere, None, blocks.shares
        )
        self._answer(measure(root, blocks.first_row, blocks.spherical))
        blocks.check_sse(root.sse)
        if self._policy.radii:
            self._answer(find_radii((root,), self._blocks.spherical))
        self._seen.add([root])
        self._record(nodes, [root])

    def split(self, nodes: Records, batch: Ids, first_child: int, shares: Floats | None) -> None:
        wanted = [self._known[i] for i in batch.tolist()]
        if self._goal.select != "gain":  # Only a split tells its gain, so none can be ruled out.
            self._run(list(filter(self._promising, wanted)))
            if not all(node.children for node in wanted):
                self._run_promising()
        needed = [node for node in wanted if not (node.children or self._needless(node))]
        self._run(needed)
        if not all(node.children for node in needed):
            self._gather(needed)
        none = DriverNode(0, 0, 0, 0, wanted[0].center, wanted[0].pivot)
        self._record(nodes, [child for node in wanted for child in node.children or (none, none)])

    def centers(self, ids: Ids) -> Floats:
        return self._stacked(self._known[i].center for i in ids.tolist())

    def pivots(self, ids: Ids) -> Floats:
        return self._stacked(self._known[i].pivot for i in ids.tolist())

    def first_row(self, nodes: Records, node: int) -> int:
        copies = self._known[node]
        return int(self._answer(ask(copies, Farthest(copies.center))).number)

    def _stacked(self, vectors: Iterable[Floats]) -> Floats:
        return np.array(list(vectors)).reshape(-1, self._blocks.d)

    def _record(self, nodes: Records, new: list[DriverNode]) -> None:
        start = len(self._known)
        self._known += new
        for name in ("count", "weight", "sse", "radius"):
            nodes[name][start : len(self._known)] = [getattr(node, name) for node in new]

    def _is_small(self, node: DriverNode) -> bool:
        """Whether to gather a node's rows on one worker, rather than split it by passes."""
        blocks, k = self._blocks, self._goal.n_clusters
        fits = blocks.gathered_bytes(node.count) <= blocks.cluster.room
        if STARTS[self._policy.start] == "principal":
            sample = rows_to_sample(node.count, blocks.d, self._policy.tol)
            if sample == node.count or (fits and node.count // 4 <= sample):
                return True  # Drawing its sample would move much of it anyway.
        if not fits:
            return False
        # Each gathering task needs a small task for every block. So the more of them there would
        # be, the more levels of passes they must save.
        tasks = blocks.gathered_bytes(blocks.n_fitted) / blocks.cluster.room
        return tasks <= 12 * max(math.log2(k / tasks) if k else 8, 1)

    def _begin(self, node: DriverNode) -> None:
        if node.children or node in self._running:
            return
        if self._is_small(node):
            self._small[node] = None
        else:
            steps = SplitByPasses(node, self._policy, self._blocks.spherical).run()
            self._running[node] = steps, next(steps)

    def _run(self, nodes: list[DriverNode]) -> None:
        """Split those of these nodes that are not small."""
        for node in nodes:
            self._begin(node)
        while not self._running.keys().isdisjoint(nodes):
            self._step()

    def _run_promising(self) -> None:
        """Make every split that is promising now, or comes to be."""
        while any(map(self._promising, self._running)):
            self._running = {n: run for n, run in self._running.items() if self._promising(n)}
            self._step()
        self._gather([])

    def _gather(self, needed: list[DriverNode]) -> None:
        small = dict.fromkeys([*filter(self._promising, self._small), *needed])
        self._small.clear()
        if leaves := [node for node in small if not node.children]:
            made = grow_subtrees(self._blocks, leaves, self._goal, self._policy)
            self._seen.add(made)
            self._made.add(filter(_is_split, leaves + made))

    def _breaks_limits(self, node: DriverNode) -> bool:
        return node.weight > self._goal.max_size or math.sqrt(node.radius) > self._goal.max_radius

    def _promising(self, node: DriverNode) -> bool:
        """A guess at whether the result has this node's split. It affects only the cost."""
        if not node.sse > 0:
            return False
        has_room = self._goal.n_clusters is not None and not self._seen.outrank(node)
        return has_room or self._breaks_limits(node)

    def _needless(self, node: DriverNode) -> bool:
        """Whether all the splits of the result are sure to come before this node's."""
        is_ranked = self._goal.select != "gain" and not self._breaks_limits(node)
        return is_ranked and self._made.outrank(node)

    def _step(self) -> None:
        """One pass. All its samples go to one worker, so those that do not fit there must wait."""
        blocks, chosen = self._blocks, {}
        spare = max(_SAMPLE_BYTES, 2 * blocks.cluster.room) / max(blocks.row_bytes, 128)
        for node, (_, questions) in self._running.items():
            drawn = sum(len(q.targets) for q in questions.values() if isinstance(q, Draw))
            if spare > 0 or not drawn:
                chosen[node] = questions
                spare -= drawn
        answers = self._pass({n: q for questions in chosen.values() for n, q in questions.items()})
        born: list[DriverNode] = []
        for node, questions in chosen.items():
            steps = self._running[node][0]
            try:
                self._running[node] = steps, steps.send({n: answers[n] for n in questions})
            except StopIteration:
                del self._running[node]
                born += node.children or ()
                self._made.add(filter(_is_split, [node]))
        self._seen.add(born)
        for node in filter(self._promising, born):
            self._begin(node)

    def _answer(self, steps: Asking[Any]) -> Any:
        try:
            questions = next(steps)
            while True:
                questions = steps.send(self._pass(questions))
        except StopIteration as stop:
            return stop.value

    def _pass(self, questions: dict[DriverNode, Question]) -> dict[DriverNode, Any]:
        kinds = defaultdict(list)
        for node, question in questions.items():
            kinds[reduction_kind(question)].append(node)
        reductions: list[Reduction] = []
        targets, label = {}, 0
        for (kind, _), nodes in kinds.items():
            reductions.append(kind([questions[node] for node in nodes]))
            for node in nodes:
                question = questions[node]
                targets[node] = label, question.pivots if isinstance(question, Sums) else None
                label += reductions[-1].groups // len(nodes)
        merge = partial(_merge, [reduction.merge for reduction in reductions])
        then = partial(_answers, self._blocks.metric)
        answers = self._blocks.reduce(_on_block, (Router(targets), reductions), merge, then)
        return dict(zip(targets, answers, strict=True))


def _on_block(block: Block, plan: tuple[Router, list[Reduction]]) -> list[Any]:
    router, reductions = plan
    labels, parts = router.labels(block), []
    for reduction in reductions:
        parts.append(reduction.on_block(block, labels))
        labels -= reduction.groups  # The next reduction's groups have the next labels.
    return parts


def _merge(merges: list[Any], blocks: list[list[Any]]) -> list[Any]:
    return [merge(parts) for merge, *parts in zip(merges, *blocks, strict=True)]


def _answers(metric: str, plan: tuple[Router, list[Reduction]], parts: list[Any]) -> list[Any]:
    return joined([each.answers(part, metric) for each, part in zip(plan[1], parts, strict=True)])
