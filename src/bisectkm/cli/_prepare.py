"""From a table's columns to the rows that `fit` clusters: --scale, --log and --missing."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._kmeans.incomplete import completed
from bisectkm._results.clustering import Clustering
from bisectkm._rows.gaps import fill_gaps
from bisectkm._rows.preparation import Number, Preparation
from bisectkm.cli._console import count, quote
from bisectkm.cli._data import Features, note_dominant_column
from bisectkm.cli._names import Names

_MUCH = 0.1  # Of the rows: if more have missing values, --missing nearest fits on them too.
_CLUSTERS_FOR_FILLING = 16  # If their number is not yet known


def rows_to_fit(data: Features, args: argparse.Namespace) -> Features:
    """The table, in which all the rows that take part in the fit count as complete."""
    is_euclidean = args.metric in (None, "euclidean")
    if data.gaps and args.missing == "nearest" and is_euclidean:
        missing = np.isnan(data.X)
        usable = ~missing.all(axis=1)
        if data.weights is not None:
            usable &= ~np.isnan(data.weights)
        gained = int(np.count_nonzero(usable & ~data.complete))
        if gained > _MUCH * len(usable) and not missing[usable].all(axis=0).any():
            data.table.notes.append(f"{count(gained, 'row')} with missing values helped the fit")
            return replace(data, complete=usable)
    if not data.complete.any():
        worst = max(data.gaps, key=data.gaps.__getitem__)
        raise ValueError(
            f"every row has a missing value, {data.gaps[worst]:,} of them in "
            f"{quote(data.table.title(worst))}: choose other columns with --columns or --exclude"
        )
    return data


def prepare(data: Features, args: argparse.Namespace, model: Clustering | None) -> Preparation:
    """Learn the preparation of the columns, or take that of the model that the fit starts from."""
    logs, levels = _logarithms(data, args.log), data.levels
    if (logs or levels) and args.metric not in (None, "euclidean"):
        names = [quote(data.table.title(data.columns[place])) for place in levels]
        what = "--log" if logs else f"the text column {names[0]} is a category, which"
        raise ValueError(f"{what} needs the Euclidean metric")
    own = data.named_columns()
    own = replace(own, fills_gaps=args.missing == "nearest")
    if model is None:
        X = data.of_complete_rows(data.X)
        own = own.fitted(X, scale=args.scale, logs=logs, levels=levels)
        if not args.scale and args.metric in (None, "euclidean"):
            note_dominant_column(data, own)
        return own
    steps, scaled = model._preparation.steps, model._preparation.scaled
    logged = [place for place, s in enumerate(steps) if isinstance(s, Number) and s.log_unit]
    if (args.scale and not scaled) or (logs and logs != logged):
        option = "--scale" if args.scale and not scaled else "--log"
        raise ValueError(f"{option} differs from the model of --init, whose preparation is kept")
    return replace(own, steps=steps, scaled=scaled)


def _logarithms(data: Features, spec: str | None) -> list[int]:
    """The places among the used columns of those that --log names."""
    places = []
    for index in [] if spec is None else Names(data.table).find_all(spec, "--log"):
        if index not in data.columns or data.columns.index(index) in data.levels:
            name = quote(data.table.title(index))
            raise ValueError(f"--log: {name} is not among the numeric columns that are clustered")
        places.append(data.columns.index(index))
    return sorted(places)


def prepared_rows(
    data: Features, preparation: Preparation, args: argparse.Namespace
) -> NDArray[Any]:
    """The rows that are clustered, with their missing values filled in."""
    rows = preparation.encode(data.of_complete_rows(data.X))
    if not ((data.gaps or preparation.categories) and np.isnan(rows).any()):
        return rows
    start = args.init if isinstance(args.init, np.ndarray) else None
    weights = None if data.weights is None else data.of_complete_rows(data.weights)
    if weights is not None and not weights.any():
        raise ValueError("weights are all zero: at least one row must have a positive weight")
    if start is not None and args.max_iter == 0:
        return fill_gaps(rows, start, "euclidean")[0]
    k = args.n_clusters if isinstance(args.n_clusters, int) else _CLUSTERS_FOR_FILLING
    return completed(rows, weights, k, start, args.threads)
