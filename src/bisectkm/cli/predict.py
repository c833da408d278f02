"""`bisectkm predict`: label the rows of a table with a saved model."""

from __future__ import annotations

import argparse
from dataclasses import replace

import bisectkm
from bisectkm.cli._data import check_positions
from bisectkm.cli._labels import by_prediction
from bisectkm.cli._model import read_for
from bisectkm.cli._names import Names
from bisectkm.cli._options import add_table_arguments, open_input
from bisectkm.cli._outputs import check_outputs, write_outputs
from bisectkm.cli._summary import summarize
from bisectkm.cli.tables.endings import check_places

DESCRIPTION = """\
Label the rows of a table with a saved model. The model's columns are found by name, in
any order, and prepared as they were in the fit. The same table is written with a last
column 'cluster', and a summary goes to standard error."""
EXAMPLES = """\
examples:
  bisectkm fit customers.csv -k 5 --scale -o labelled.csv --save model.npz
  bisectkm predict model.npz next_month.csv -o next_labelled.csv
  bisectkm predict model.npz renamed.csv --columns years,salary --missing nearest"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [FILE ...] [options]"
    parser.description = DESCRIPTION
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("model", metavar="MODEL", help="from 'bisectkm fit --save' or the library's save")
    add("--columns", metavar="A,B", help="these stand for the model's columns, in its order")
    add(
        "--route",
        choices=["tree", "nearest"],
        metavar="WAY",
        help="tree (default: as in the fit), or the nearest centre",
    )
    add_table_arguments(parser)
    parser.set_defaults(save=None, report=None)


def run(args: argparse.Namespace) -> None:
    check_outputs(args, {}, args.model)
    model = bisectkm.load(args.model)
    check_places(args.output, model.metric)
    is_tree = isinstance(model, bisectkm.Tree)
    if args.route == "tree" and not is_tree:
        raise ValueError("--route tree needs a model from --method bisect")
    with open_input(args) as table:
        named = None if args.columns is None else Names(table).find_all(args.columns, "--columns")
        options = {"totals": not args.no_totals, "na": args.na}
        data = read_for(model._preparation, model.n_features, table, named, **options)
    if model.metric == "haversine":
        check_positions(data)

    # With this table's names, a warning speaks of the columns as the user has them.
    old, own = model._preparation, data.named_columns()
    fills_gaps = old.fills_gaps if args.missing is None else args.missing == "nearest"
    own = replace(own, steps=old.steps, scaled=old.scaled, fills_gaps=fills_gaps)
    model = model._with(_preparation=own)
    if args.route == "nearest" and isinstance(model, bisectkm.KMeansResult):
        model = model._without_territories()
    route = {"route": args.route} if args.route and is_tree else {}
    result = by_prediction(data, model, args.threads, **route)
    write_outputs(args, result, summarize(result, args), {})
