"""`bisectkm fit`: cluster the rows of a table, and write it back with a column of labels."""

from __future__ import annotations

import argparse
import math
import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import bisectkm
from bisectkm._base.metrics import METRICS
from bisectkm._results.clustering import Clustering
from bisectkm.cli._breaks import has_breaks, in_rising_order
from bisectkm.cli._choosing import choose, cluster_counts, is_choosing
from bisectkm.cli._console import note, quote, whole_number
from bisectkm.cli._data import Features, check_positions, read_data
from bisectkm.cli._labels import by_fit
from bisectkm.cli._model import read_for
from bisectkm.cli._names import Names
from bisectkm.cli._options import add_table_arguments, open_input
from bisectkm.cli._outputs import check_outputs, write_outputs
from bisectkm.cli._pictures import picture_paths, picture_writers
from bisectkm.cli._prepare import prepare, prepared_rows, rows_to_fit
from bisectkm.cli._start import STARTS, set_start, start_file, start_model
from bisectkm.cli._summary import add_fill, summarize
from bisectkm.cli.tables.base import Table, nth
from bisectkm.cli.tables.endings import check_places

DESCRIPTION = """\
Cluster the rows of a table, by default on its numeric columns apart from ids.
The table is written with a last column 'cluster', and a summary goes to stderr."""
EXAMPLES = """\
examples:
  bisectkm fit customers.csv -k auto --scale -o out.csv --report report.html
  bisectkm fit sites.csv --latlon lat,lng --weight load --max-size 1000
  bisectkm fit embeddings/ -k 256 --metric cosine --keep id -o cells.parquet"""

_K_HELP = "how many; 'auto' or a range such as 2-12 takes the best"
_SHARED_OPTIONS = ("metric", "init", "n_init", "max_iter", "tol", "seed", "threads")
_LIMITS = ("min_size", "max_size", "max_radius", "balanced")
_LONG_WORK = 50_000_000  # Values times passes over them, from which a fit gets a progress bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FILE ...] (-k K | --max-size N | --max-radius R) [options]"
    parser.description = DESCRIPTION
    parser.epilog = EXAMPLES

    add = parser.add_argument_group("clusters").add_argument
    add("-k", "--n-clusters", "--clusters", type=cluster_counts, metavar="K", help=_K_HELP)
    add("--min-size", type=_amount, metavar="N", help="least rows, or weight, in a cluster")
    add("--max-size", type=_amount, metavar="N", help="most rows, or weight, in a cluster")
    add("--max-radius", type=_amount, metavar="R", help="farthest from a centre; km for --latlon")
    add("--balanced", action="store_true", default=None, help="clusters of equal size or weight")
    add("--method", choices=list(STARTS), metavar="NAME", help="bisect (default) or kmeans")

    add = parser.add_argument_group("columns, by name or by number from 1").add_argument
    add("--columns", metavar="A,B", help="names, or a range such as 2-5; text is a category")
    add("--exclude", metavar="A,B", help="leave these out")
    add("--latlon", metavar="LAT,LON", help="cluster positions on the globe, in degrees")
    add("--weight", "--weights", metavar="COLUMN", help="each row's load (default: 1)")
    add("--scale", action="store_true", help="give each column mean 0 and standard deviation 1")
    add("--log", metavar="A,B", help="take the logarithms of these skewed amounts")

    add = parser.add_argument_group("algorithm").add_argument
    add(
        "--metric", choices=METRICS, metavar="NAME", help="euclidean (default), cosine or haversine"
    )
    add(
        "--select",
        choices=["sse", "gain", "size"],
        metavar="RULE",
        help="what to split: sse (default), gain or size",
    )
    add(
        "--effort",
        choices=["full", "quick"],
        metavar="LEVEL",
        help="k-means: full (default), or quick for many clusters",
    )
    add("--no-refine", action="store_true", default=None, help="keep bisection's plain cuts")
    add("--init", metavar="START", help="a model, a table of centres, or a rule such as random")
    add("--n-init", type=whole_number(1), metavar="N", help="keep the best of N starts")
    add("--max-iter", type=whole_number(0), metavar="N", help="most steps; 0 keeps the --init")
    add("--tol", type=_amount, help="relative tolerance; 0 runs until the labels repeat")
    add("--seed", type=whole_number(0), metavar="N", help="makes random starts repeatable")

    add = add_table_arguments(parser).add_argument
    add("--save", metavar="MODEL", help="save the model, for 'bisectkm predict'")
    add("--report", metavar="FILE.html", help="one page with the clusters, for people to read")
    add("--plot", metavar="IMAGE", help="draw the clusters")
    add("--elbow", metavar="IMAGE", help="draw the SSE for each number of clusters up to K")
    add("--dendrogram", metavar="IMAGE", help="draw the tree of splits")


def run(args: argparse.Namespace) -> None:
    if args.effort is not None and args.method is None:
        args.method = "kmeans"
    start = start_file(args)
    earlier = start_model(start, args)
    _check_options(args, has_start=start is not None)
    renews = earlier is not None and args.save == start  # A refit may replace its model.
    pictures = picture_paths(args)
    check_outputs(args, {"--save": None if renews else args.save, **pictures}, start)
    with open_input(args) as table:
        data = _read(table, args, earlier)

    fitted = rows_to_fit(data, args)
    preparation = prepare(fitted, args, earlier)
    if start is not None:
        set_start(start, earlier, preparation, data.X.shape[1], args)
    rows = prepared_rows(fitted, preparation, args)
    choice = choose(args, rows, fitted.complete_weights)
    model = _cluster(rows, fitted, args)._with(_preparation=preparation)
    if has_breaks(model) and start is None:
        model = in_rising_order(model)
    is_limited = any(getattr(args, name) is not None for name in _LIMITS)
    result = by_fit(data, fitted, rows, model, args.threads, is_limited)

    summary = {"method": args.method, "sse": model.sse} | summarize(result, args)
    if args.max_size is not None:
        add_fill(summary, args.max_size)
    if choice:
        summary["choice"] = choice._summary()
    if is_limited and summary["rows"] - summary["unlabelled"] > len(rows):
        note("warning: rows labelled by --missing nearest may take a cluster past its limits")
    del rows
    writers = picture_writers(args, data, fitted, model, choice, summary) if pictures else {}
    write_outputs(args, result, summary, writers)


def _amount(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"needs a number of 0 or more, not {quote(text)}")


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _check_options(args: argparse.Namespace, *, has_start: bool) -> None:
    for option in ("max_size", "max_radius"):
        if is_choosing(args) and getattr(args, option) is not None:
            flag = _flag(option)
            raise ValueError(f"{flag} and a choice by -k both set how many clusters: drop one")
    if args.method == "kmeans":
        for option in ("select", "no_refine", "elbow", "dendrogram"):
            if getattr(args, option) is not None and not (option == "elbow" and is_choosing(args)):
                why = (
                    ", which rules out --effort and --init FILE" if args.effort or has_start else ""
                )
                raise ValueError(f"{_flag(option)} needs --method bisect{why}")
    elif args.effort is not None:
        raise ValueError("--effort needs --method kmeans")
    elif args.max_iter == 0:
        raise ValueError("--max-iter 0 keeps the centres of --init FILE, or needs --method kmeans")
    elif args.no_refine and args.min_size:
        raise ValueError("--min-size needs refined clusters: drop --no-refine")
    if not has_start and (args.n_clusters, args.max_size, args.max_radius) == (None, None, None):
        raise ValueError("say how many clusters with -k, or set --max-size or --max-radius")
    if args.latlon is not None:
        if args.columns is not None or args.metric not in (None, "haversine"):
            raise ValueError(
                "--latlon sets the columns and the metric: drop --columns and --metric"
            )
        args.metric = "haversine"
    check_places(args.output, args.metric)
    if args.scale and args.metric not in (None, "euclidean"):
        raise ValueError("--scale would distort directions and positions: use the Euclidean metric")


def _read(table: Table, args: argparse.Namespace, earlier: Clustering | None) -> Features:
    named, exclude, weight = (
        None if spec is None else Names(table).find_all(spec, option)
        for option, spec in [
            ("--columns", args.columns) if args.latlon is None else ("--latlon", args.latlon),
            ("--exclude", args.exclude),
            ("--weight", args.weight),
        ]
    )
    if weight and len(weight) > 1:
        raise ValueError("--weight takes one column")
    options: dict[str, Any] = {
        "exclude": exclude or (),
        "weight": weight[0] if weight else None,
        "totals": not args.no_totals,
        "na": args.na,
    }
    if earlier is None:
        data = read_data(table, named, categories=None if args.columns else (), **options)
    else:
        data = read_for(earlier._preparation, earlier.n_features, table, named, **options)
    if args.metric == "haversine":
        check_positions(data)
    return data


def _cluster(X: NDArray[Any], data: Features, args: argparse.Namespace) -> Clustering:
    given = {name: getattr(args, name) for name in (*_SHARED_OPTIONS, *_LIMITS, "select", "effort")}
    options = {name: value for name, value in given.items() if value is not None}
    options["weights"] = data.complete_weights
    if args.method == "bisect":
        options["refine"] = not args.no_refine
    k = args.n_clusters or len(X)
    passes = (args.n_init or 1) * (k.bit_length() if args.no_refine else k)
    options["progress"] = sys.stderr.isatty() and X.size * passes >= _LONG_WORK
    try:
        result: Clustering = getattr(bisectkm, args.method)(X, args.n_clusters, **options)
    except ValueError as error:
        raise ValueError(_in_table_terms(str(error), data)) from None
    return result


def _in_table_terms(message: str, data: Features) -> str:
    """Reword a message of the library, which knows options and rows by other names."""

    def place(match: re.Match[str]) -> str:
        row = nth(data.body, np.flatnonzero(data.complete)[int(match[1])])
        return f"{data.table.line_word} {data.table.row(row).line}"

    message = re.sub(r"\brow (\d+)", place, message).replace("balanced=True", "--balanced")
    return re.sub(
        r"\b(min_size|max_size|max_radius|n_clusters)\b", lambda name: _flag(name[0]), message
    )
