"""Where k-means under limits begins.

Limits that hardly bind begin from the clusters of free k-means. Tight ones leave little of those,
so other starts are tried beside them. Many rows are approached through ever larger samples, which
also find the prices.
"""

from __future__ import annotations

import math

import numpy as np

from bisectkm._base.grouping import by_label
from bisectkm._base.native import Team
from bisectkm._base.sparse import dense
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._bisect.fit import fit_tree, grow_tree
from bisectkm._bisect.growth import Goal
from bisectkm._bisect.splitter import Policy
from bisectkm._kmeans.limits.assignment import Assignment
from bisectkm._kmeans.limits.engine import LimitedLloyd, Seed
from bisectkm._kmeans.limits.rules import Band, Limits, Rules
from bisectkm._rows.data import Data
from bisectkm._rows.priced import Subset

_SHRINK = 8  # Each sample has this many times fewer rows than the last,
_SAMPLE_ROWS = 256  # and at least this many for each cluster,
_RACE_ROWS = 48  # or this many if it is to compare starts.
_TIGHT = 0.1  # Limits are tight if this share of the load must leave its free cluster.
_FAR = 1.5  # Times the root of k, that share tells how many clusters the rows must cross.
_REGIONS, _CLUSTERS_FOR_REGIONS = 16, 512  # A small share between regions also has far to go.
_FAR_BETWEEN = 0.6  # As _FAR, for that share. Uniform rows reach about 0.45 by chance.
_RACE_WORK = 1 << 21  # Starts are compared only up to so many rows times columns and clusters.
_GOLDEN = 0.6180339887498949


def default_seed(
    data: Data, rules: Rules, free: Seed, k: int, team: Team, max_iter: int, tol: float
) -> Seed:
    """`free` has the centres and labels of free k-means, which may have found fewer than k."""
    assert free.labels is not None
    sizes, aimed, _ = rules.targets(k)
    loads = rules.loads(free.labels, k, sizes)
    centers = np.resize(free.centers, (k, data.d))
    if not aimed.misses(loads).any():
        return Seed(centers, free.labels)
    displaced = _displaced(loads, aimed, 1)
    # Far from the limits, centres that ignore them take the longest to settle.
    is_far = displaced > _TIGHT and displaced * math.sqrt(k) >= _FAR
    if not is_far and k >= _CLUSTERS_FOR_REGIONS:
        regions = grow_tree(Data(centers), _REGIONS, team).labels
        between = _displaced(np.bincount(regions, loads).astype(float), aimed, np.bincount(regions))
        is_far = between * math.sqrt(k) >= _FAR_BETWEEN
    is_tight = is_far or displaced > _TIGHT
    counts = _sample_sizes(data.n, k, is_tight)
    engines = (LimitedLloyd(*_sample(data, rules, k, n, free.labels), team) for n in counts)
    seed = Seed(centers, None if counts else free.labels)
    if is_tight:
        engine = next(engines, None) or LimitedLloyd(data, rules, team)
        seeds = _rivals(engine, seed, not is_far)
        seed = _best(engine, seeds, max_iter, tol) if counts or len(seeds) > 1 else seeds[0]
    for engine in engines:
        seed = _best(engine, [seed._replace(labels=None)], max_iter, tol)
    return seed._replace(labels=None) if counts else seed


def _displaced(loads: Floats, band: Band, clusters: Ids | int) -> float:
    """The share of the load that must move, when each load is that of some clusters."""
    surplus, lack = loads - band.high * clusters, band.low * clusters - loads
    return float(max(np.maximum(surplus, 0).sum(), np.maximum(lack, 0).sum()) / loads.sum())


def first_prices(data: Data, rules: Rules, centers: Floats, team: Team) -> Floats:
    """Prices for given centres, from samples. They leave the full assignment little to do."""
    k, prices = len(centers), np.zeros(len(centers))
    for count in _sample_sizes(data.n, k, is_tight=True):
        assignment = Assignment(*_sample(data, rules, k, count, None), k, team, fixed=True)
        assignment.prices = prices
        assignment.pose(centers)
        assignment.solve(exact=True)
        prices = assignment.prices
    return prices


def _sample_sizes(n: int, k: int, is_tight: bool) -> list[int]:
    """From the smallest."""
    counts = [n]
    while counts[-1] // _SHRINK >= _SAMPLE_ROWS * k:
        counts.append(counts[-1] // _SHRINK)
    if is_tight and counts[-1] >= 3 * _RACE_ROWS * k:
        counts.append(max(counts[-1] // _SHRINK, _RACE_ROWS * k))
    return counts[:0:-1]


def _sample(
    data: Data, rules: Rules, k: int, count: int, strata: Labels | None
) -> tuple[Data, Rules]:
    """Rows drawn in proportion to their sizes, and the limits on size scaled to suit them."""
    sizes, (low, high), _ = rules.targets(k, may_be_empty=True)
    rows = np.arange(data.n)
    if strata is not None:
        rows = by_label(strata, k)[0]
    total = data.n if sizes is None else sizes.sum()
    # The tighter limit is to be a whole number of rows, or its rounding would loosen it.
    if high * k - total <= total - low * k:
        count = math.floor(math.ceil(high * count / total) * total / high)
    elif low * count >= total:
        count = math.ceil(math.floor(low * count / total) * total / low)
    steps = np.arange(count)
    places = (steps + steps * _GOLDEN % 1) / count
    if sizes is None:
        drawn = (places * data.n).astype(np.int64)
    else:
        ends = sizes[rows].cumsum()
        drawn = ends.searchsorted(places * ends[-1])
    sample = Subset(data, np.sort(rows[drawn]))
    limits = Limits(math.floor(low * count / total + 1e-9), np.ceil(high * count / total - 1e-9))
    return sample, Rules(sample, None, limits)


def _rivals(engine: LimitedLloyd, free: Seed, is_near: bool) -> list[Seed]:
    """The starts that are worth a try under tight limits."""
    data, team, k = engine.data, engine.team, len(free.centers)
    work = data.n * (data.d + k)
    trees = []
    if work <= _RACE_WORK or not is_near:
        trees.append(fit_tree(data, None, Goal(k, balanced=True), Policy(balanced=True), team))
    if work <= _RACE_WORK // 4 and is_near:
        trees.append(grow_tree(data, k, team))
    seeds = [Seed(np.resize(dense(tree._vectors), (k, data.d))) for tree in trees]
    return [free, *seeds] if is_near else seeds


def _best(engine: LimitedLloyd, seeds: list[Seed], max_iter: int, tol: float) -> Seed:
    """Settle from each seed, and return where the best run ended."""
    ends: list[tuple[int, float, int, Seed]] = []
    for seed in seeds:
        engine.begin(seed)
        engine.settle(max_iter, max(tol, 1 / engine.data.n))
        ends.append((engine.faulty().sum(), engine.search.cost, len(ends), engine.seed()))
    return min(ends)[-1]
