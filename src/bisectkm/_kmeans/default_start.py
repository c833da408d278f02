"""The default start of k-means: summarise the rows, then search for k clusters of the summary.

`plan` sizes both parts. The search breathes (see src/kernel/start/breathing) where the summary is
small. Elsewhere it merges once: twice as many leaves as clusters take a few of Lloyd's steps on the
rows, which is called settling, and are then merged by Ward's criterion. Sparse rows that are
nearly orthogonal need no summary: see `sparse_start`.
"""

from __future__ import annotations

import copy

import numpy as np

from bisectkm._base.sparse import dense, stack, take
from bisectkm._bisect.fit import grow_leaves, grow_tree
from bisectkm._kmeans import starts
from bisectkm._kmeans.engine import Lloyd, rows_apart
from bisectkm._kmeans.plan import Plan, hartigan_passes, make_plan
from bisectkm._kmeans.probed import ProbedLloyd
from bisectkm._kmeans.random_starts import Start
from bisectkm._kmeans.sparse_start import hartigan_labels
from bisectkm._kmeans.summary import Leaves, float_leaves
from bisectkm._kmeans.ward import merge
from bisectkm._rows.data import Data, row_vectors
from bisectkm._rows.dense_search import WIDEST_BOX
from bisectkm._rows.distances import distances_to

_HEAVIEST = 1e8  # Beside a row of more times their weight, a split loses sight of the other rows.


def default_start(lloyd: Lloyd, k: int, effort: str, max_iter: int) -> Start:
    shape = lloyd.shape
    plan = make_plan(shape, k, effort, max_iter)
    if passes := hartigan_passes(shape, k, plan.max_iter):
        labels = hartigan_labels(lloyd.data, lloyd.rows, k, passes, lloyd.team)
        if labels is not None:
            return lloyd.take_clusters(labels), labels
    if plan.rounds:
        if found := _breathe(lloyd, k, plan):
            return found
        plan = make_plan(shape, k, effort, max_iter, breathing=False)
    leaves = _leaves_to_merge(lloyd, k, plan)
    if len(leaves.weights) <= k:
        return _completed(lloyd, leaves, k)
    centers, weights, labels = _settled(lloyd, leaves, k, plan)
    kept = np.flatnonzero(weights)
    merged = np.zeros(len(weights), np.int32)
    centers, merged[kept] = merge(lloyd, take(centers, kept), weights[kept], k)
    return centers, merged[labels]


def _float_leaves(lloyd: Lloyd, plan: Plan) -> Leaves | None:
    """Leaves about their means, if the plan wants them in floats and those are enough."""
    if not plan.in_floats:
        return None
    data, rows = lloyd.data, lloyd.rows
    try:
        leaves = float_leaves(data, rows, plan.leaves, lloyd.team)
    except OverflowError:
        return None
    wanted = min(plan.leaves, lloyd.shape.n)
    # With many fewer, floats may have made different rows equal.
    return leaves if len(leaves.weights) >= 0.9 * wanted else None


def _leaves_to_merge(lloyd: Lloyd, k: int, plan: Plan) -> Leaves:
    """Leaves about their centres, which have unit length under the cosine metric."""
    if leaves := _float_leaves(lloyd, plan):
        if not lloyd.data.spherical:
            return leaves
        means = dense(leaves.centers)
        lengths = np.sqrt(np.square(means).sum(axis=1, keepdims=True))
        if lengths.all():
            means /= lengths
            return leaves
    data = _with_capped_weights(lloyd, k)
    labels = grow_leaves(data, plan.leaves, lloyd.team, rows=lloyd.rows, select="gain", tol=1)
    return Leaves(*lloyd.means_of(labels), labels)


def _with_capped_weights(lloyd: Lloyd, k: int) -> Data:
    """The data, with a cap on the k largest weights. Capped rows still get leaves of their own."""
    data, rows = lloyd.data, lloyd.rows
    if data.weights is None:
        return data
    weights = data.weights if rows is None else data.weights[rows]
    place = max(len(weights) - k - 1, 0)
    cap = _HEAVIEST * float(np.partition(weights, place)[place])
    if weights.max() <= cap:
        return data
    capped = copy.copy(data)
    capped.weights = np.minimum(data.weights, cap)
    capped.matrix = capped.view(capped.values)
    return capped


def _leaves_to_breathe(lloyd: Lloyd, k: int, plan: Plan) -> Leaves:
    """Leaves about their means, under either metric."""
    tree = grow_tree(lloyd.data, plan.leaves, lloyd.team, rows=lloyd.rows, tol=1, summary_for=k)
    means = dense(tree._vectors)
    if lloyd.data.spherical:  # A leaf's centre has unit length, and its mean this much less.
        means = means * (1 - tree._node_sse[tree.leaves] / tree.weights / 2)[:, None]
    return Leaves(means, tree.weights, tree.labels)


def _breathe(lloyd: Lloyd, k: int, plan: Plan) -> Start | None:
    """None if floats are too coarse to tell k clusters apart."""
    options = lloyd.team, k, lloyd.data.spherical, plan.rounds, plan.cycles
    if not plan.leaves:
        return starts.breathe(lloyd.data.matrix, lloyd.rows, *options)
    means, weights, labels = _leaves_to_breathe(lloyd, k, plan)
    found = starts.breathe(Data(means, weights).matrix, None, *options)
    return found and (found[0], found[1][labels])


def _settled(lloyd: Lloyd, leaves: Leaves, k: int, plan: Plan) -> Leaves:
    """The leaves after some of Lloyd's steps, unless those leave too few with rows."""
    if not plan.settling:
        return leaves
    if plan.probed:
        lloyd = ProbedLloyd(lloyd.data, lloyd.rows, lloyd.team)
    elif lloyd.data.d > WIDEST_BOX:  # A search by bounds is large, so free it before merging.
        lloyd = lloyd.using(None)
    lloyd.start(leaves.centers, leaves.labels)
    for _ in range(plan.settling):
        if not lloyd.assign() or lloyd.update() == 0:
            break
    if np.count_nonzero(lloyd.weights()) <= k:
        return leaves
    return Leaves(lloyd.centers(), lloyd.weights(), lloyd.labels())


def _completed(lloyd: Lloyd, leaves: Leaves, k: int) -> Start:
    """The leaves' centres. If they are too few, add rows that were too light to cause a split."""
    centers, missing = leaves.centers, k - len(leaves.weights)
    if missing:
        squares = distances_to(lloyd.data, centers, leaves.labels, lloyd.team)
        rows = rows_apart(lloyd.data, lloyd.rows, squares)[:missing]
        centers = stack(centers, row_vectors(lloyd.data, rows))
    return centers, leaves.labels
