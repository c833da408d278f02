"""From the options of `bisect` to a goal and a policy."""

from __future__ import annotations

import math
from typing import Any

from bisectkm._base.checks import flag, non_negative, one_of, seed_bits, whole_number
from bisectkm._base.metrics import METRICS, engine_distance
from bisectkm._bisect.growth import SELECTS, Goal
from bisectkm._bisect.splitter import GIVEN, STARTS, Policy

MOST_CLUSTERS = 2**30


def read_goal(
    n_clusters: Any, metric: Any, select: Any, max_size: Any, max_radius: Any, balanced: Any
) -> Goal:
    if n_clusters is not None:
        n_clusters = whole_number("n_clusters", n_clusters, 1, MOST_CLUSTERS)
    elif max_size is None and max_radius is None:
        raise ValueError("give n_clusters, or a limit to split down to: max_size or max_radius")
    size = math.inf if max_size is None else non_negative("max_size", max_size)
    radius = math.inf if max_radius is None else non_negative("max_radius", max_radius)
    radius = engine_distance(one_of("metric", metric, METRICS), radius)
    return Goal(
        n_clusters, one_of("select", select, SELECTS), size, radius, flag("balanced", balanced)
    )


def read_policy(goal: Goal, init: Any, n_init: Any, max_iter: Any, tol: Any, seed: Any) -> Policy:
    start = GIVEN if callable(init) else STARTS.index(one_of("init", init, STARTS))
    trials = whole_number("n_init", n_init, 1, 2**20)
    fixed = start < STARTS.index("k-means++") and (trials == 1 or seed is None)
    return Policy(
        start=start,
        trials=trials,
        max_passes=whole_number("max_iter", max_iter, 1) + 1,  # A last one follows the last move.
        tol=non_negative("tol", tol),
        radii=goal.max_radius < math.inf,
        balanced=goal.balanced,
        seed=seed_bits(seed, deterministic=fixed),
    )


def with_one_trial(policy: Policy) -> Policy:
    """The policy that `n_init=1` gives."""
    if policy.start < STARTS.index("k-means++"):
        policy = policy._replace(seed=seed_bits(None, deterministic=True))
    return policy._replace(trials=1)


def check_room(goal: Goal, total: float, heaviest: float, row: int) -> None:
    """Refuse, before any split, a `max_size` that the weights rule out."""
    if heaviest > goal.max_size:
        raise ValueError(
            f"max_size={goal.max_size:g} cannot be met: row {row} alone weighs {heaviest:g}"
        )
    if goal.n_clusters and total > goal.n_clusters * goal.max_size:
        raise ValueError(
            f"n_clusters={goal.n_clusters} is too small for max_size={goal.max_size:g}: "
            f"a total of {total:g} needs at least {math.ceil(total / goal.max_size)} clusters"
        )
