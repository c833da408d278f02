"""Changing the number of clusters: adding some until the limits hold, and closing spare ones."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans.limits.engine import LimitedLloyd, Seed
from bisectkm._rows.priced import PricedCenters

_STEPS = 4  # Of Lloyd's loop, after each change.
_HOPELESS = 2.0  # A cluster stays if one of its rows is this many squared radii from all others.
_MOST_ROUNDS = 48  # Of closing clusters, each of which takes a few passes over the rows.


def grow(engine: LimitedLloyd, most: int) -> bool:
    """Add centres until no cluster breaks a limit; False if `most` are not enough."""
    rules = engine.rules
    while engine.faulty().any():
        k = len(engine.counts())
        if k >= min(most, rules.most):
            return False
        squares = engine.squares()
        farthest = _farthest_rows(engine, squares)
        rows = farthest[engine.too_far()[farthest]]
        if len(rows):
            rows = rows[np.argsort(-squares[rows], kind="stable")]
        else:  # The weights did not pack. Add a hundredth, or half of what was added so far.
            fullest = np.argsort(-engine.weights(), kind="stable")
            rows = farthest[fullest[: max(1, k // 100, (k - rules.fewest) // 2)]]
        _add_centers(engine, rows[: min(most, rules.most) - k])
        engine.settle(_STEPS)
    return True


def divide(engine: LimitedLloyd, k: int) -> bool:
    """Go up to k clusters from fewer that keep the limits, and keep them; False if that fails."""
    failures = 0
    while (count := len(engine.counts())) < k and failures < 8:
        old, squares, weights = engine.labels(), engine.squares(), engine.data.weights
        sse = np.bincount(old, squares if weights is None else squares * weights, count)
        order = np.lexsort((-sse, engine.counts() < 2))
        chosen = np.roll(order, -failures)[: min(k - count, count // 4 + 1)]
        _add_centers(engine, _farthest_rows(engine, squares)[chosen])
        engine.settle(_STEPS if failures == 0 else 1)
        _take(engine, old, engine.labels())
        failures = failures + 1 if len(engine.counts()) <= count else 0
    return count == k and not engine.faulty().any()


def prune(engine: LimitedLloyd, fewest: int) -> None:
    """Close clusters whose rows the others can take within the limits, down to `fewest`."""
    tried = np.zeros(len(engine.counts()), bool)
    for _ in range(_MOST_ROUNDS):
        k = len(engine.counts())
        closing = _closable(engine, tried, k - fewest) if k > fewest else []
        if not closing:
            return
        tried[closing] = True
        old, kept = engine.labels(), np.delete(np.arange(k, dtype=np.int32), closing)
        seed = engine.seed()
        trial = LimitedLloyd(engine.data, engine.rules, engine.team)
        trial.begin(Seed(seed.centers[kept], None, engine.search.assignment.prices[kept]))
        trial.settle(_STEPS // 2)
        tried = tried[_take(engine, old, kept[trial.labels()])]


def _farthest_rows(engine: LimitedLloyd, squares: Floats) -> Ids:
    """For each cluster, its row that is farthest from its centre."""
    labels, k = engine.labels(), len(engine.counts())
    largest, farthest = np.zeros(k), np.zeros(k, np.int64)
    np.maximum.at(largest, labels, squares)
    rows = np.flatnonzero(squares == largest[labels])
    np.maximum.at(farthest, labels[rows], rows)
    return farthest


def _add_centers(engine: LimitedLloyd, rows: Ids) -> None:
    """Put a new centre on each of some rows."""
    centers, labels, prices = engine.centers(), engine.labels(), engine.search.assignment.prices
    centers = np.concatenate([centers, engine.data.rows(rows)])
    engine.begin(Seed(centers, labels, np.concatenate([prices, prices[labels[rows]]])))


def _take(engine: LimitedLloyd, old: Labels, new: Labels) -> Ids:
    """Take what keeps the limits of some new labels. Return the clusters that are left."""
    labels = engine.keep_limits(old, new, may_close=True)
    kept = np.flatnonzero(engine.counts())
    numbers = np.zeros(len(engine.counts()), np.int32)
    numbers[kept] = np.arange(len(kept))
    prices = engine.search.assignment.prices[kept]
    engine.begin(Seed(engine.seed().centers[kept], numbers[labels], prices))
    return kept


def _closable(engine: LimitedLloyd, tried: NDArray[np.bool_], most: int) -> list[int]:
    """The clusters that would cost least to close, no two of which would fill the same one."""
    rules, k = engine.rules, len(tried)
    centers = PricedCenters(np.array(engine.centers()), engine.team)
    found, squares = centers.cheapest(engine.data, 2, None)
    labels = engine.labels()
    place = np.arange(len(labels)), (found[:, 0] == labels).astype(np.intp)
    others, squares = found[place], squares[place]
    worst = np.zeros(k)
    np.maximum.at(worst, labels, squares)
    pairs = np.unique(labels.astype(np.int64) * k + others)
    neighbours = (pairs % k).tolist()
    starts = np.searchsorted(pairs, k * np.arange(k + 1)).tolist()
    order = np.argsort(worst, kind="stable")
    busy, chosen = set[int](), list[int]()
    for cluster in order[~tried[order] & (worst[order] <= _HOPELESS * rules.reach)].tolist():
        touched = [cluster, *neighbours[starts[cluster] : starts[cluster + 1]]]
        if len(chosen) < most and busy.isdisjoint(touched):
            chosen.append(cluster)
            busy.update(touched)
    return chosen
