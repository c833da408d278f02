"""`-k auto` and `-k 2-12`."""

from __future__ import annotations

import argparse
import functools
import re
import sys
import warnings
from typing import Any

from numpy.typing import NDArray

import bisectkm
from bisectkm._base.types import Floats
from bisectkm._choose.choice import NOISE
from bisectkm.cli._console import quote

_LONG_WORK = 1_000_000  # Values, from which the fits get a progress bar


def cluster_counts(text: str) -> int | range | str:
    """The argument of -k: one number, a range of them, or "auto"."""
    if text.lower() == "auto":
        return "auto"
    if text.isdecimal() and int(text) >= 1:
        return int(text)
    span = re.fullmatch(r"(\d+)-(\d+)", text)
    if span and 1 <= int(span[1]) <= int(span[2]) > 1:
        return range(int(span[1]), int(span[2]) + 1)
    raise argparse.ArgumentTypeError(
        f"needs a whole number of 1 or more, a range such as 2-12, or 'auto', not {quote(text)}"
    )


def is_choosing(args: argparse.Namespace) -> bool:
    return isinstance(args.n_clusters, range | str)


def choose(
    args: argparse.Namespace, rows: NDArray[Any], weights: Floats | None
) -> bisectkm.Choice | None:
    """If -k asks for a choice, make it on the prepared rows, and set -k to the result."""
    if not is_choosing(args):
        return None
    best_of = functools.partial(
        bisectkm.choose_k,
        rows,
        weights=weights,
        metric=args.metric or "euclidean",
        effort=args.effort or "full",
        threads=args.threads,
        progress=sys.stderr.isatty() and rows.size >= _LONG_WORK,
    )
    total = len(rows) if weights is None else weights.sum()
    with warnings.catch_warnings():
        if not args.quiet:  # The summary says it.
            warnings.filterwarnings("ignore", NOISE)
        choice = best_of(None if args.n_clusters == "auto" else args.n_clusters)
        possible = [k for k in choice.scores if k * (args.min_size or 0) <= total]
        if choice.k > max(possible, default=0) > 1:
            choice = best_of(possible)
    args.n_clusters = choice.k
    return choice
