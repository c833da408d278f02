"""`bisectkm predict`: label the rows of a table with a saved model."""

from __future__ import annotations

import argparse

import numpy as np

import bisectkm
from bisectkm._results.clustering import Clustering
from bisectkm.cli._console import count
from bisectkm.cli._data import Features, check_positions, read_data
from bisectkm.cli._labels import label_all_rows
from bisectkm.cli._model import locate
from bisectkm.cli._names import Names
from bisectkm.cli._options import add_table_arguments, open_input
from bisectkm.cli._outputs import check_outputs, write_outputs
from bisectkm.cli._summary import summarize
from bisectkm.cli.tables.base import Table

DESCRIPTION = """\
Label the rows of a table with a saved model. The model's columns are found by name, in
any order, and scaled as they were in the fit. The same table is written with a last
column 'cluster', and a summary goes to standard error."""
EXAMPLES = """\
examples:
  bisectkm fit customers.csv -k 5 --scale -o labelled.csv --save model.npz
  bisectkm predict model.npz next_month.csv -o next_labelled.csv
  bisectkm predict model.npz renamed.csv --columns years,salary --missing nearest"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [FILE] [options]"
    parser.description = DESCRIPTION
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from 'bisectkm fit --save' or the library's save")
    add("--columns", metavar="A,B", help="these stand for the model's columns, in its order")
    add(
        "--route",
        choices=["tree", "nearest"],
        help="follow the splits (default; repeats the fit's labels), or take the nearest centre",
    )
    add_table_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_outputs(args, {}, args.model)
    model = bisectkm.load(args.model)
    is_tree = isinstance(model, bisectkm.Tree)
    if args.route == "tree" and not is_tree:
        raise ValueError("--route tree needs a model from --method bisect")
    with open_input(args) as table:
        data = _read(table, args, model)

    known = np.empty(0, np.int32)
    if data.complete.any():
        route = {"route": args.route} if args.route and is_tree else {}
        X = data.of_complete_rows(data.X)
        known = model.predict(X, threads=args.threads, **route)
    labels = label_all_rows(data, model, known, args.missing)
    write_outputs(args, data, labels, summarize(data, model, labels, args.threads), {})


def _read(table: Table, args: argparse.Namespace, model: Clustering) -> Features:
    if args.columns is None:
        named = locate(model._preparation, table)
    else:
        named = Names(table).find_all(args.columns, "--columns")
    data = read_data(table, named, totals=not args.no_totals)
    if len(data.columns) != model.n_features:
        raise ValueError(
            f"the model takes {count(model.n_features, 'column')}, not "
            f"{len(data.columns)}: list them in the order of the fit with --columns"
        )
    if model.metric == "haversine":
        check_positions(data)
    return data
