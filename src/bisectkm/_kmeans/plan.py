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
_FEW_CLUSTERS = 16  # Leaves favour the tree's first cuts, which harms so few: keep more rows.
_LEAVES_EACH = 24  # Leaves for each cluster, when they are cheap.
_LEAF_VALUES = 1 << 16  # The most in the leaves' centres, if they are to be searched many times.
_FLOAT_COLUMNS, _FLOAT_LEAVES = 24, 128  # From these on, a tree in floats is much the quicker.
# The search. A round of breathing costs k times the summary, and gains less as k grows. So the
# summary shrinks between these two, down to the 2k leaves that one merge needs.
_FULL_SEARCH, _NO_SEARCH = 128, 640
_ROUNDS = 24
_FIXED_CYCLES, _CYCLES_EACH = 300_000, 30_000  # What any fit costs in Python, and each centre.
_MOST_EXTRA_CYCLES = 10**7  # The rounds may cost a few passes over the rows, or one and this.
_SETTLING = 3  # Steps on the rows before a single merge; more gain under 0.1%.
# The polish.
_PROBED_CLUSTERS, _PROBED_COLUMNS = 256, 24  # With fewer, a probe would read most centres anyway.
_PROBED_ROWS = 4096  # With fewer, measuring how far to probe costs more than it saves.
_QUICK_STEPS = 4
_LOOSER_FROM, _LOOSEST = 400, 10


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
    probed = not shape.sparse and k >= _PROBED_CLUSTERS and d >= _PROBED_COLUMNS
    probed = probed and n >= _PROBED_ROWS
    if quick and probed and own_start:  # Its leaves are so good that one step will do.
        max_iter = min(max_iter, 1)
    summary = _breathing_summary(n, d, k) if breathing and floats and k > 1 and not probed else None
    if summary is None:
        leaves = k if k == 1 or (quick and probed) else 2 * k
        settling = min(max_iter // 5, 1 if shape.sparse else _SETTLING)
        in_floats = floats and d >= _FLOAT_COLUMNS and leaves >= _FLOAT_LEAVES
        return Plan(leaves, in_floats, 0, 0, settling, probed, max_iter)
    one_pass = 6 * n * (min(d, 64) + 4)
    passes = min(int(one_pass * math.sqrt(k)), one_pass + _MOST_EXTRA_CYCLES)
    cycles = _FIXED_CYCLES + _CYCLES_EACH * k + passes
    return Plan(summary, False, min(_ROUNDS, 1 + max_iter // 2), cycles, 0, probed, max_iter)


def least_gain(k: int, tol: float) -> float:
    """The share of the SSE that a probed step must gain for another to follow.

    With more clusters, the start is further ahead of any other, and the last steps matter less.
    """
    return tol * min(k / _LOOSER_FROM, _LOOSEST)


def _breathing_summary(n: int, d: int, k: int) -> int | None:
    """The leaves to breathe on, 0 for the rows, or None if breathing would cost too much."""
    if k >= _NO_SEARCH:
        return None
    fading = math.sqrt(max(k - _FULL_SEARCH, 0) / (_NO_SEARCH - _FULL_SEARCH))
    share = 1 - fading * (1 - 2 / _LEAVES_EACH)
    rows = _ROWS * (4 if d > 4 and k <= _FEW_CLUSTERS else share)
    if n <= rows and n * d <= _VALUES:
        return 0
    room = _LEAF_VALUES // d
    if room < max(256, 8 * k):
        return None
    # Up to 4 columns, few leaves are faithful enough. From 32 on, many are hardly more so.
    least = 256 if d <= 4 else max(256, min(n // 16, 1024, 64 * k)) if d < 32 else 96
    return min(max(int(_LEAVES_EACH * share * k), least), max(n // 4, 6 * k), room)
