"""How much work k-means spends where. It depends only on the data's shape and on the options.

The default start summarises the rows by weighted points, searches for k clusters of those, and
leaves Lloyd's loop to polish them on the rows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

# The summary.
_ROWS = 8192  # So many rows are their own summary: a tree would save little.
_VALUES = 1 << 20  # Beyond this, a copy of the rows would not stay in the cache.
# Leaves favour the tree's first cuts, which harms few clusters most. So those keep more rows.
_FEW_CLUSTERS, _ROWS_FOR_FEW = 16, 32_768
_LEAVES_EACH = 24  # Leaves for each cluster, when they are cheap.
_LEAVES_TO_MERGE = 2  # For each cluster, as in a round of breathing.
_LEAF_VALUES = 1 << 16  # The most in the leaves' centres, if they are to be searched many times.
_ROOM_EACH = 8  # If that leaves room for fewer leaves a cluster, one merge does as well.
_LEAST_LEAVES = 256  # Fewer would hardly be quicker.
_NARROW = 4  # Up to so many columns, the least leaves are faithful enough.
_WIDE, _LEAST_WIDE_LEAVES = 32, 96  # From so many on, more leaves are hardly more faithful.
# Between the two, more leaves pay, up to these limits: in all, for each cluster, and by the rows.
_AMPLE_LEAVES, _AMPLE_EACH, _AMPLE_LEAF_ROWS = 1024, 64, 16
# Leaves of fewer rows cost more than they gain, unless the clusters would have fewer leaves each.
_LEAF_ROWS, _LEAST_EACH = 4, 6
_FLOAT_COLUMNS, _FLOAT_LEAVES = 24, 128  # From these on, a tree in floats is much the quicker.
# The search. Breathing costs more and gains less as k grows. So first its summary shrinks and then
# its budget, down to those of the single merge that takes its place from the last of these on.
_FULL_SUMMARY, _FULL_BUDGET, _NO_SEARCH = 128, 512, 640
_ROUNDS = 64  # More rarely find anything better.
_ITERATIONS_A_ROUND = 2  # Of `max_iter`, since a round takes about so many steps before it merges.
_FIXED_CYCLES, _CYCLES_EACH = 300_000, 30_000  # What any fit costs in Python, and each centre.
# One pass takes so many cycles for each value. A row costs a few values more, and long rows are
# mostly skipped.
_VALUE_CYCLES, _ROW_VALUES, _MOST_ROW_VALUES = 6, 4, 64
_MOST_EXTRA_CYCLES = 10**7  # The rounds may cost a few passes over the rows, or one and this.
_SETTLING = 3  # Steps on the rows before a single merge; more gain under 0.1%.
_SPARSE_SETTLING = 1  # Each step on sparse rows makes the centres denser, and the next slower.
_ITERATIONS_A_SETTLING = 5  # Of `max_iter`, so that these steps stay a small part of the time.
# Hartigan's method on sparse rows. Its passes are serial, and their cost grows with k.
_MOST_HARTIGAN_CLUSTERS, _HARTIGAN_PASSES = 128, 32
# The polish.
_PROBED_CLUSTERS, _PROBED_COLUMNS = 256, 24  # With fewer, a probe would read most centres anyway.
_PROBED_ROWS = 4096  # With fewer, measuring how far to probe costs more than it saves.
_QUICK_STEPS = 4  # Most of what Lloyd's loop gains from the default start, it gains in these.
_LOOSER_FROM, _LOOSEST = 400, 10  # `tol` counts in full at this k, and at most so many times.
_LEAST_MISSES = 0.01  # Up to that k a wide probe is cheap, and lowers the SSE by up to 0.7%.


class Shape(NamedTuple):
    n: int  #: The rows that take part.
    d: int
    sparse: bool = False
    even_weights: bool = True  #: Floats can sum rows of these weights.


class Plan(NamedTuple):
    leaves: int  #: The size of the summary; 0 for the rows themselves.
    in_floats: bool  #: The leaves need not be those of an exact tree.
    rounds: int  #: Of breathing. With 0, the leaves settle and are merged once.
    cycles: int  #: About the most that the rounds may take. It counts work, not time.
    settling: int
    probed: bool  #: Steps on the rows use the probed search.
    max_iter: int


def make_plan(
    shape: Shape,
    k: int,
    effort: str,
    max_iter: int,
    *,
    own_start: bool = True,
    breathing: bool = True,
) -> Plan:
    """A small `max_iter` is a wish for speed, so it shortens the start too."""
    n, d = shape.n, shape.d
    quick = effort == "quick"
    if quick:
        max_iter = min(max_iter, _QUICK_STEPS)
    floats = shape.even_weights and not shape.sparse
    summary = _breathing_summary(n, d, k) if breathing and floats and k > 1 else None
    probed = not shape.sparse and k >= _PROBED_CLUSTERS and d >= _PROBED_COLUMNS
    # With few rows in each cluster, moving single rows lowers the SSE by several percent. Only
    # breathing on the rows does that, so at full effort it comes before probing.
    probed = probed and n >= _PROBED_ROWS and (quick or summary != 0)
    if quick and probed and own_start:  # Its leaves are so good that one step will do.
        max_iter = min(max_iter, 1)
    if summary is None or probed:
        leaves = k if k == 1 or (quick and probed) else _LEAVES_TO_MERGE * k
        most = _SPARSE_SETTLING if shape.sparse else _SETTLING
        settling = min(max_iter // _ITERATIONS_A_SETTLING, most)
        in_floats = floats and d >= _FLOAT_COLUMNS and leaves >= _FLOAT_LEAVES
        return Plan(leaves, in_floats, 0, 0, settling, probed, max_iter)
    rounds = min(_ROUNDS, 1 + max_iter // _ITERATIONS_A_ROUND)
    return Plan(summary, False, rounds, _breathing_cycles(n, d, k), 0, probed, max_iter)


def hartigan_passes(shape: Shape, k: int, max_iter: int) -> int:
    """The most passes of Hartigan's method in the start, or 0 if it is not to be tried."""
    if not (shape.sparse and shape.even_weights and 1 < k <= _MOST_HARTIGAN_CLUSTERS):
        return 0
    return min(_HARTIGAN_PASSES, 1 + max_iter // _ITERATIONS_A_ROUND)


def least_gain(k: int, tol: float) -> float:
    """The share of the SSE that a probed step must gain for another to follow.

    With more clusters, the start is further ahead of any other, and the last steps matter less.
    """
    return tol * min(k / _LOOSER_FROM, _LOOSEST)


def step_misses(k: int) -> float:
    """At full effort, the share of rows that a probed step may leave at another centre."""
    return _LEAST_MISSES * max(1, k / _LOOSER_FROM)


def _faded(k: int, full: int) -> float:
    """How far k has come from `full`, at 0, to where breathing ends, at 1."""
    return max(k - full, 0) / (_NO_SEARCH - full)


def _breathing_cycles(n: int, d: int, k: int) -> int:
    one_pass = _VALUE_CYCLES * n * (min(d, _MOST_ROW_VALUES) + _ROW_VALUES)
    passes = min(one_pass * math.sqrt(k), one_pass + _MOST_EXTRA_CYCLES)
    share = 1 - _faded(k, _FULL_BUDGET)
    return int(share * (_FIXED_CYCLES + _CYCLES_EACH * k + passes))


def _breathing_summary(n: int, d: int, k: int) -> int | None:
    """The leaves to breathe on, 0 for the rows, or None if breathing would cost too much."""
    if k >= _NO_SEARCH:
        return None
    most_rows = _ROWS_FOR_FEW if d > _NARROW and k <= _FEW_CLUSTERS else _ROWS
    if n <= most_rows and n * d <= _VALUES:
        return 0
    room = _LEAF_VALUES // d
    if room < max(_LEAST_LEAVES, _ROOM_EACH * k):
        return None
    least = _LEAST_LEAVES
    if d >= _WIDE:
        least = _LEAST_WIDE_LEAVES
    elif d > _NARROW:
        least = max(least, min(_AMPLE_LEAVES, _AMPLE_EACH * k, n // _AMPLE_LEAF_ROWS))
    each = _LEAVES_EACH - math.sqrt(_faded(k, _FULL_SUMMARY)) * (_LEAVES_EACH - _LEAVES_TO_MERGE)
    return min(max(int(each * k), least), max(n // _LEAF_ROWS, _LEAST_EACH * k), room)
