"""The rows of small nodes are gathered by one task, which grows their subtrees in memory."""

from __future__ import annotations

import math
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base import machine
from bisectkm._base.grouping import by_label
from bisectkm._base.types import Floats, Ids
from bisectkm._bisect.growth import Goal, Growth
from bisectkm._bisect.nodes import Records
from bisectkm._bisect.splitter import DenseSplitter, Policy
from bisectkm._rows.data import Data
from bisectkm.dask._blocks import Blocks
from bisectkm.dask._passes import Block, Reading
from bisectkm.dask._routing import DriverNode, Router


class _Request(NamedTuple):
    """The subtree that one node is to get."""

    goal: Goal
    policy: Policy
    weight: float
    sse: float


class _Piece(NamedTuple):
    """One block's rows of one task's nodes. Those of its node i are edges[i] : edges[i + 1]."""

    rows: NDArray[Any]
    weights: Floats | None
    edges: Ids


class _Subtree(NamedTuple):
    nodes: Records
    child: Ids
    centers: Any
    pivots: Any


def grow_subtrees(
    blocks: Blocks, nodes: list[DriverNode], goal: Goal, policy: Policy
) -> list[DriverNode]:
    """Give the nodes more descendants than the result is likely to use, and return these."""
    total_sse = sum(node.sse for node in nodes)
    requests = {}
    for node in nodes:
        k = goal.n_clusters
        if k:
            share = max(node.count / blocks.n_fitted, node.sse / total_sse)
            k = min(k, math.ceil(1.5 * k * share) + 3)
        own = goal._replace(n_clusters=k), policy._replace(seed=node.seed, root_depth=node.depth)
        requests[node] = _Request(*own, node.weight, node.sse)
    cluster, groups, made = blocks.cluster, _packed(blocks, nodes), []
    # A pass moves no more than the workers can hold beside their other work.
    at_once = int(max(cluster.threads, min(cluster.memory / 8 / max(cluster.room, 1), 64)))
    for start in range(0, len(groups), at_once):
        wave = groups[start : start + at_once]
        members = [node for group in wave for node in group]
        router = Router({node: (label, None) for label, node in enumerate(members)})
        edges = np.cumsum([0, *map(len, wave)])
        finishers: list[Any] = [
            partial(_grow, blocks.reading, [requests[node] for node in group]) for group in wave
        ]
        results = blocks.regroup(_cut, (router, edges), finishers)
        for node, subtree in zip(members, (s for result in results for s in result), strict=True):
            made += _graft(node, subtree)
    return made


def _packed(blocks: Blocks, nodes: list[DriverNode]) -> list[list[DriverNode]]:
    """Groups that each fit in a task, and enough of them to keep the workers busy."""
    total = blocks.gathered_bytes(sum(node.count for node in nodes))
    room = min(blocks.cluster.room, total / min(blocks.cluster.threads, 16) * 1.2)
    room = max(room, min(2**20, total))
    groups: list[list[DriverNode]] = []
    free: list[float] = []
    for node in sorted(nodes, key=lambda node: -node.count):
        size = blocks.gathered_bytes(node.count)
        place = next((i for i, left in enumerate(free) if left >= size), len(free))
        if place == len(free):
            groups.append([])
            free.append(room)
        groups[place].append(node)
        free[place] -= size
    return groups


def _cut(block: Block, plan: tuple[Router, Ids]) -> list[_Piece]:
    router, groups = plan
    labels = router.labels(block)
    ids = np.flatnonzero((labels >= 0) & (labels < groups[-1]))
    order, edges = by_label(labels[ids], groups[-1])
    ids = ids[order]
    pieces, weights = [], block.data.weights
    for low, high in pairwise(groups):
        own = ids[edges[low] : edges[high]]
        rows = block.rows.take(own, axis=0) if block.rows.flags.c_contiguous else block.rows[own]
        places = edges[low : high + 1] - edges[low]
        pieces.append(_Piece(rows, None if weights is None else weights[own], places))
    return pieces


def _grow(reading: Reading, requests: list[_Request], pieces: list[_Piece]) -> list[_Subtree]:
    subtrees = []
    for i, request in enumerate(requests):
        parts = [(piece, slice(piece.edges[i], piece.edges[i + 1])) for piece in pieces]
        rows = np.concatenate([piece.rows[part] for piece, part in parts])
        weights = [piece.weights[part] for piece, part in parts if piece.weights is not None]
        data = Data(rows, np.concatenate(weights) if weights else None, *reading[:2])
        with machine.team(reading.threads, 8 * data.size) as team:
            splitter = DenseSplitter(data, None, request.policy, team)
            growth = Growth(splitter, request.goal, data.n)
            # Like the in-memory fit, use the values that the parent's split measured.
            growth.nodes["weight"][0], growth.nodes["sse"][0] = request.weight, request.sse
            growth.grow()
            if growth.count == 1:
                growth.split(np.zeros(1, np.int64))
        ids = np.arange(growth.count, dtype=np.int64)
        vectors = splitter.centers(ids), splitter.pivots(ids)
        subtrees.append(_Subtree(growth.nodes[ids], growth.child[ids], *vectors))
    return subtrees


def _graft(root: DriverNode, subtree: _Subtree) -> list[DriverNode]:
    records = subtree.nodes[["count", "seed", "weight", "sse", "radius"]].tolist()
    nodes = [
        DriverNode(count, seed, weight, sse, center, pivot, radius=radius)
        for (count, seed, weight, sse, radius), center, pivot in zip(
            records, subtree.centers, subtree.pivots, strict=True
        )
    ]
    nodes[0], root.shares = root, None
    for node, child in zip(nodes, subtree.child.tolist(), strict=True):
        if child:
            node.children = nodes[child], nodes[child + 1]
            nodes[child].parent = nodes[child + 1].parent = node
    return nodes[1:]
