"""`bisectkm sizes`: the cluster sizes after each split, by the reference rule."""

from __future__ import annotations

import argparse
import sys

from bisectkm._bisect.reference import MAX_CLUSTERS, iter_sizes
from bisectkm.cli._console import count, note, results, whole_number
from bisectkm.cli._input import STDIN, measure, open_bytes, open_text
from bisectkm.cli._points import parse_problem

DESCRIPTION = f"""\
Split points into N clusters. After each split, print all sizes, largest first.

The input is N, M, then M pairs 'x y', separated by any white space.
N is at most {MAX_CLUSTERS:,}, and coordinates are at most 2^53 in magnitude."""
EXAMPLES = """\
examples:
  echo 3 5  0 0  1 0  10 0  11 0  12 0 | bisectkm sizes
  bisectkm sizes points.txt --select gain"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = DESCRIPTION
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("file", nargs="?", default=STDIN, metavar="FILE", help="default: standard input")
    add(
        "--select",
        choices=["sse", "gain"],
        default="sse",
        help="split the cluster with the largest SSE (default), or the largest drop in SSE",
    )
    add("--threads", type=whole_number(1), metavar="N", help="default: all available cores")


def run(args: argparse.Namespace) -> None:
    if args.file == STDIN and sys.stdin.isatty():
        note("Type N, M and the M points, then Ctrl-D.")
    with open_bytes(args.file) as file:
        measure(file)
        with open_text(file) as stream:
            problem = parse_problem(stream.read(), MAX_CLUSTERS)
    lines = iter_sizes(problem.points, problem.n_clusters, select=args.select, threads=args.threads)
    if problem.has_surplus:
        promised = count(len(problem.points), "point")
        note(f"note: ignored the input that follows the {promised} that M promises")
    with results() as out:
        for sizes in lines:
            out.write((b"%d " * len(sizes))[:-1] % tuple(sizes) + b"\n")
        if problem.n_clusters == 1:
            out.write(b"\n")
