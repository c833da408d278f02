"""The splitter for Dask blocks: every pass takes each split under way one step further."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from .._blockwise import rows_to_sample
from .._growth import Goal
from .._metrics import Floats
from .._nodes import Ids, Records
from .._splitter import STARTS, Policy
from ._blocks import Block, Blocks
from ._node import Node, Router
from ._questions import Draw, Farthest, Job, Question, Tally, job_kind
from ._subtrees import finish, gathered_bytes
from ._two_means import Asking, Split, ask, find_radii, measure

_SAMPLE_BYTES = 32 * 2**20  # That one pass may draw, however small the workers are.


class DaskSplitter:
    """Keeps a tree of its own, which runs ahead of growth.

    While a round waits for its slowest split, the children of the finished ones use the same
    passes, if the result may need them.
    """

    patience = 0.0

    def __init__(self, blocks: Blocks, goal: Goal, policy: Policy) -> None:
        self._blocks, self._goal, self._policy = blocks, goal, policy
        self._known: list[Node] = []  # By growth's numbers.
        self._running: dict[Node, tuple[Asking[None], dict[Node, Question]]] = {}
        self._small: dict[Node, None] = {}  # Leaves that are to be finished, in a fixed order.
        self._best: list[float] = []  # A heap of the k - 1 highest priorities so far.

    def root(self, nodes: Records) -> None:
        blocks, nowhere = self._blocks, np.zeros(self._blocks.d)
        root = Node(blocks.n_fitted, self._policy.seed, 0, 0, nowhere, nowhere, None, blocks.shares)
        self._answer(measure(root, blocks.first_row, blocks.spherical))
        blocks.check_sse(root.sse)
        if self._policy.radii:
            self._answer(find_radii((root,), self._blocks.spherical))
        self._note([root])
        self._record(nodes, [root])

    def split(self, nodes: Records, batch: Ids, first_child: int, shares: Floats | None) -> None:
        wanted = [self._known[i] for i in batch.tolist()]
        for node in wanted:
            self._begin(node)
        while not self._running.keys().isdisjoint(wanted):
            self._step()
        if not self._small.keys().isdisjoint(wanted):
            small = [n for n in self._small if self._promising(n)] + wanted
            small = [node for node in dict.fromkeys(small) if not node.children]
            self._small.clear()
            self._note(finish(self._blocks, small, self._goal, self._policy))
        self._record(nodes, [child for node in wanted for child in node.children or ()])

    def centers(self, ids: Ids) -> Floats:
        return self._stacked(self._known[i].center for i in ids.tolist())

    def pivots(self, ids: Ids) -> Floats:
        return self._stacked(self._known[i].pivot for i in ids.tolist())

    def first_row(self, nodes: Records, node: int) -> int:
        copies = self._known[node]
        return int(self._answer(ask(copies, Farthest(copies.center))).number)

    def _stacked(self, vectors: Iterable[Floats]) -> Floats:
        return np.array(list(vectors)).reshape(-1, self._blocks.d)

    def _record(self, nodes: Records, new: list[Node]) -> None:
        start = len(self._known)
        self._known += new
        for name in ("count", "weight", "sse", "radius"):
            nodes[name][start : len(self._known)] = [getattr(node, name) for node in new]

    def _is_small(self, node: Node) -> bool:
        """Whether to finish a node on one worker, rather than split it by passes."""
        blocks, k = self._blocks, self._goal.n_clusters
        fits = gathered_bytes(blocks, node.count) <= blocks.cluster.room
        if STARTS[self._policy.start] == "principal":
            sample = rows_to_sample(node.count, blocks.d)
            if sample == node.count or (fits and node.count // 4 <= sample):
                return True  # Its sample alone would move much of it.
        if not fits:
            return False
        # A task that gathers costs a small one for every block, so many must save many levels.
        tasks = gathered_bytes(blocks, blocks.n_fitted) / blocks.cluster.room
        return tasks <= 12 * max(math.log2(k / tasks) if k else 8, 1)

    def _begin(self, node: Node) -> None:
        if node.children or node in self._running:
            return
        if self._is_small(node):
            self._small[node] = None
        else:
            steps = Split(node, self._policy, self._blocks.spherical).run()
            self._running[node] = steps, next(steps)

    def _priority(self, node: Node) -> float:
        return node.weight if self._goal.select == "size" else node.sse

    def _note(self, nodes: Iterable[Node]) -> None:
        for node in nodes if self._goal.n_clusters else ():
            full = len(self._best) + 1 >= (self._goal.n_clusters or 0)
            (heapq.heappushpop if full else heapq.heappush)(self._best, self._priority(node))

    def _promising(self, node: Node) -> bool:
        """A guess at whether growth will ask for this node's split. It affects only the cost."""
        goal = self._goal
        if not node.sse > 0:
            return False
        if node.weight > goal.max_size or math.sqrt(node.radius) > goal.max_radius:
            return True
        if not goal.n_clusters:
            return False
        return len(self._best) + 1 < goal.n_clusters or self._priority(node) >= self._best[0]

    def _step(self) -> None:
        """One pass. Its samples go to one worker, so the draws beyond its room wait."""
        blocks, chosen = self._blocks, {}
        spare = max(_SAMPLE_BYTES, 2 * blocks.cluster.room) / max(blocks.row_bytes, 128)
        for node, (_, questions) in self._running.items():
            drawn = sum(len(q.targets) for q in questions.values() if isinstance(q, Draw))
            if spare > 0 or not drawn:
                chosen[node] = questions
                spare -= drawn
        answers = self._pass({n: q for questions in chosen.values() for n, q in questions.items()})
        born: list[Node] = []
        for node, questions in chosen.items():
            steps = self._running[node][0]
            try:
                self._running[node] = steps, steps.send({n: answers[n] for n in questions})
            except StopIteration:
                del self._running[node]
                born += node.children or ()
        self._note(born)
        for node in filter(self._promising, born):
            self._begin(node)

    def _answer(self, steps: Asking[Any]) -> Any:
        try:
            questions = next(steps)
            while True:
                questions = steps.send(self._pass(questions))
        except StopIteration as stop:
            return stop.value

    def _pass(self, questions: dict[Node, Question]) -> dict[Node, Any]:
        kinds = defaultdict(list)
        for node, question in questions.items():
            kinds[job_kind(question)].append(node)
        jobs: list[Job] = []
        targets, label = {}, 0
        for (kind, _), nodes in kinds.items():
            jobs.append(kind([questions[node] for node in nodes]))
            for node in nodes:
                question = questions[node]
                targets[node] = label, question.pivots if isinstance(question, Tally) else None
                label += jobs[-1].groups // len(nodes)
        then = partial(_answers, self._blocks.metric)
        answers = self._blocks.reduce(_on_block, (Router(targets), jobs), _merge, then)
        return dict(zip(targets, answers, strict=True))


Parts = list[tuple[type[Job], Any]]


def _on_block(block: Block, plan: tuple[Router, list[Job]]) -> Parts:
    router, jobs = plan
    labels, parts = router.labels(block), []
    for job in jobs:
        parts.append((type(job), job.on_block(block, labels)))
        labels -= job.groups  # The next job has the next range of labels.
    return parts


def _merge(blocks: list[Parts]) -> Parts:
    return [
        (parts[0][0], parts[0][0].merge([part for _, part in parts]))
        for parts in zip(*blocks, strict=True)
    ]


def _answers(metric: str, plan: tuple[Router, list[Job]], parts: Parts) -> list[Any]:
    pairs = zip(plan[1], parts, strict=True)
    return [answer for job, (_, part) in pairs for answer in job.answers(part, metric)]
