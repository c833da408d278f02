"""k-means under limits on checked data in memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bisectkm._base.arrays import frozen
from bisectkm._base.checks import warn
from bisectkm._base.native import Team
from bisectkm._base.progress import progress_bar
from bisectkm._base.sparse import SparseRows, dense
from bisectkm._base.steps import Step
from bisectkm._base.types import Ids, Labels
from bisectkm._bisect.fit import fit_tree
from bisectkm._bisect.growth import Goal
from bisectkm._bisect.splitter import Policy
from bisectkm._kmeans.engine import Lloyd
from bisectkm._kmeans.fit import Run, best_run, start_of, watcher
from bisectkm._kmeans.limits.count import divide, grow, prune
from bisectkm._kmeans.limits.engine import LimitedLloyd, Seed
from bisectkm._kmeans.limits.rules import Rules
from bisectkm._kmeans.limits.start import default_seed, first_prices
from bisectkm._kmeans.lloyd import Watcher
from bisectkm._kmeans.options import Options
from bisectkm._kmeans.plan import make_plan
from bisectkm._kmeans.probed import MISSES_AT_END, ProbedSearch
from bisectkm._results.territories import Territories
from bisectkm._rows.data import Data
from bisectkm._rows.distances import sse_about
from bisectkm._rows.nearest import store_by_rows, team_for
from bisectkm._rows.priced import Subset, blocks, order_by_place

_QUICK_PROBED_STEPS = 1  # The start has taken more, without limits.
_ROWS_TO_BALANCE = 4  # In the mean cluster. With fewer, a radius leaves no choice.
_PRICE_OF_BALANCE = 2  # Times the clusters that a radius needs without it; beyond, it is given up.


def kmeans_fields(
    data: Data,
    rows: Ids | None,
    rules: Rules | None,
    options: Options,
    may_add: bool,
    threads: int | None,
    rng: np.random.Generator | None = None,
    progress: bool = False,
    on_step: Callable[[Step], object] | None = None,
) -> dict[str, Any]:
    """The arrays of the best run's result. With `may_add`, `options.k` is only the least."""
    if rules is None:
        return best_run(data, rows, options, threads, rng, progress, on_step).fields(data, rows)
    if isinstance(data.values, SparseRows):
        raise TypeError(
            f"k-means with {rules.limits} needs dense rows; only a plain tree takes sparse ones"
        )
    if may_add and not options.max_iter:
        raise ValueError("max_iter=0 cannot find how many clusters: give n_clusters or centres")
    rules.check(None if may_add else options.k)
    data.check_finite()
    runs, best, failures = options.n_init if options.random else 1, None, []
    with (
        team_for(data, min(options.k, data.n) + 64, threads, passes=4) as team,
        progress_bar(progress, runs * options.max_iter, "iteration") as advance,
    ):
        own, rules = _own_rows(data, rules, team)
        for number in range(runs):
            engine = LimitedLloyd(own, rules, team, fixed=options.max_iter == 0)
            limited = options._replace(max_iter=_steps(engine, options))
            shown = on_step and partial(_show, on_step, data, engine)
            watch = watcher(engine, shown, advance, number * options.max_iter)
            try:
                engine.begin(_seed(engine, options, limited.max_iter, rng))
                fields = _fields(data, engine, _run(engine, limited, may_add, watch))
                best = min(best or fields, fields, key=rank)
            except FloatingPointError:
                data.refuse()
            except ValueError as error:  # Another start may still meet the limits.
                failures.append(error)
            advance((number + 1) * options.max_iter)
    if best is None:
        raise failures[0]
    return best


def _own_rows(data: Data, rules: Rules, team: Team) -> tuple[Data, Rules]:
    """Only the rows that take part. Those of few columns are sorted, for the sake of the cache."""
    order = order_by_place(data, rules.rows, team)
    if order is not None:
        rules = rules.reordered(order)
    if order is not None or rules.n < data.n:
        data = Subset(data, rules.rows, weighted=True)
    store_by_rows(data, team)
    return data, rules


def _all_labels(data: Data, engine: LimitedLloyd) -> Labels:
    """In the user's order. A row that takes no part gets the label of its territory."""
    labels = np.full(data.n, -1, np.int32)
    labels[engine.rules.rows] = engine.labels()
    if engine.data.n < data.n:
        territories = Territories.of(engine.search.territories())
        assert territories is not None
        for rows, block in blocks(data, np.flatnonzero(labels < 0), 1):
            labels[rows] = territories.owners_of(block, engine.team.size)
    return labels


def _show(on_step: Callable[[Step], object], data: Data, engine: LimitedLloyd, step: Step) -> None:
    if step.labels is not None:
        step = step._replace(labels=frozen(_all_labels(data, engine)))
    on_step(step)


def rank(fields: dict[str, Any]) -> tuple[int, float]:
    """The best result has the fewest clusters, and then the least SSE."""
    return len(fields["sizes"]), float(fields["_sse"])


def _steps(engine: LimitedLloyd, options: Options) -> int:
    """The most iterations under the limits. A quick run with many wide rows is also probed."""
    plan = make_plan(engine.shape, options.k, options.effort, options.max_iter)
    if options.effort == "quick" and plan.probed and options.max_iter:
        if not engine.rules.has_radius:
            engine.search.probe = ProbedSearch(engine.data, None, engine.team, MISSES_AT_END)
        return _QUICK_PROBED_STEPS
    return plan.max_iter


def _seed(
    engine: LimitedLloyd, options: Options, steps: int, rng: np.random.Generator | None
) -> Seed:
    data, rules, team = engine.data, engine.rules, engine.team
    k, given = min(options.k, rules.n), data
    if not isinstance(rules.as_given, slice):  # Limits that do not bind then change nothing.
        given = Subset(data, rules.as_given, weighted=True)
    if options.random or not isinstance(options.init, str) or not options.max_iter:
        centers = dense(start_of(Lloyd(given, None, team), options, k, rng)[0])
        centers = np.resize(centers, (k if options.max_iter else max(k, len(centers)), data.d))
        return Seed(centers, None, first_prices(data, rules, centers, team))
    free = best_run(given, None, options._replace(k=k), team.size)
    labels = np.empty_like(free.labels)
    labels[rules.as_given] = free.labels
    seed = Seed(dense(free.centers), labels)
    return default_seed(data, rules, seed, k, team, steps, options.tol)


def _run(engine: LimitedLloyd, options: Options, may_add: bool, watch: Watcher) -> int:
    """Leave the engine with clusters that keep the limits, and return its last iterations."""
    watch("start", 0)
    k = len(engine.counts())
    if not options.max_iter:
        engine.assign()
        watch("assign", 1)
        if engine.faulty().any():
            raise _not_met(engine)
        return 0
    n_iter = engine.settle(options.max_iter, options.tol, watch)
    if not engine.faulty().any():
        return n_iter
    if may_add:
        _make_fewest(engine, options)
    else:
        _make_exactly(engine, k, options)
    watch("start", 0)
    engine.guarded = True
    return engine.settle(options.max_iter, options.tol, watch)


def _make_fewest(engine: LimitedLloyd, options: Options) -> None:
    """Go on from clusters that break a limit to as few as can be found that do not."""
    rules = engine.rules
    goal = Goal(None, "sse", rules.limits.max_size, math.sqrt(rules.reach))
    tree = _from_tree(engine, rules.unbalanced(), goal)
    most = rules.most if tree is None else len(tree.centers)
    if rules.limits.balanced and rules.has_radius:
        allowed = min(_PRICE_OF_BALANCE * most, rules.n // _ROWS_TO_BALANCE)
        if most <= allowed and grow(engine, allowed):
            return
        warn("the clusters are not balanced: too many of them would be needed for max_radius")
        engine.search.rules = rules.unbalanced()
        engine.begin(_seed(engine, _afresh(options, rules), options.max_iter, None))
        engine.settle(options.max_iter, options.tol)
    if not grow(engine, most):
        failure = _not_met(engine)
        if tree is None:
            raise failure
        engine.begin(tree)
    if rules.has_radius:
        prune(engine, rules.fewest)


def _make_exactly(engine: LimitedLloyd, k: int, options: Options) -> None:
    """Go on from k clusters that break a limit to k that do not, by way of more or fewer."""
    rules, failure = engine.rules, _not_met(engine)
    if rules.limits.balanced and rules.has_radius:
        tree = _from_tree(engine, rules, Goal(k, balanced=True))
        if tree is None or len(tree.centers) != k:
            raise ValueError(f"n_clusters={k} is too small: {failure}")
        return engine.begin(tree)
    if rules.has_radius and grow(engine, 2 * k):
        prune(engine, k)
        if len(engine.counts()) == k:
            return None
    engine.begin(_seed(engine, _afresh(options, rules), options.max_iter, None))
    engine.settle(options.max_iter, options.tol)
    if engine.faulty().any():
        _make_fewest(engine, options)
    if (fewest := len(engine.counts())) > k:
        raise ValueError(
            f"n_clusters={k} is too small for {rules.limits}: the fewest that were found to be "
            f"enough are {fewest}; raise n_clusters or leave it out"
        )
    if not divide(engine, k):
        raise failure
    return None


def _afresh(options: Options, rules: Rules) -> Options:
    return options._replace(k=rules.fewest, init="bisect")


def _from_tree(engine: LimitedLloyd, rules: Rules, goal: Goal) -> Seed | None:
    """The clusters of plain bisection, if they keep the limits."""
    policy = Policy(radii=goal.max_radius < math.inf, balanced=goal.balanced)
    try:
        tree = fit_tree(engine.data, None, goal, policy, engine.team)
    except ValueError:
        return None
    trial = LimitedLloyd(engine.data, rules, engine.team)
    trial.begin(Seed(dense(tree._vectors), tree.labels))
    trial.update()
    return None if trial.faulty().any() else trial.seed()


def _not_met(engine: LimitedLloyd) -> ValueError:
    far = engine.too_far()
    cause = "no way was found to share out the weights"
    if far.any():
        cause = f"the cluster of row {engine.rules.rows[engine.squares().argmax()]} stays too wide"
    return ValueError(f"{engine.rules.limits} cannot be met: {cause}")


def _fields(data: Data, engine: LimitedLloyd, n_iter: int) -> dict[str, Any]:
    own, labels, rules = engine.data, engine.labels(), engine.rules
    centers = np.ascontiguousarray(dense(engine.centers()))
    sse = sse_about(own, centers, labels, engine.team)
    own.check_sse(max(sse, 1))
    weights = rules.loads(labels, len(centers)) * rules.unit  # The sums that kept the limits.
    run = Run(centers, _all_labels(data, engine), weights, sse, n_iter)
    return run.fields(data, rules.rows) | engine.search.territories()
