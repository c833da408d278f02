"""From a table's columns to the rows that `fit` clusters: --scale, --log and --missing."""

from __future__ import annotations

import argparse
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._kmeans.incomplete import completed
from bisectkm._results.clustering import Clustering
from bisectkm._rows.gaps import fill_gaps
from bisectkm._rows.preparation import Number, Preparation
from bisectkm.cli._columns import are_named_as_positions
from bisectkm.cli._console import count, quote
from bisectkm.cli._data import Features
from bisectkm.cli._names import Names

_MUCH = 0.1  # Of the rows: if more have missing values, --missing nearest fits on them too.
_CLUSTERS_FOR_FILLING = 16  # If their number is not yet known
_SAMPLE_VALUES = 1 << 18
_NEARLY_ALL = 0.95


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
    own = replace(data.named_columns(), fills_gaps=args.missing == "nearest")
    if model is None:
        X = data.of_complete_rows(data.X)
        own = own.fitted(X, scale=args.scale, logs=logs, levels=levels)
        if not args.scale and args.metric in (None, "euclidean"):
            _note_dominant_column(data, own)
            if are_named_as_positions(list(map(data.table.title, data.columns))):
                data.table.notes.append("distances are in degrees: --latlon gives km on the globe")
        return own
    steps, scaled = model._preparation.steps, model._preparation.scaled
    logged = [place for place, s in enumerate(steps) if isinstance(s, Number) and s.log_unit]
    if (args.scale and not scaled) or (logs and logs != logged):
        option = "--scale" if args.scale and not scaled else "--log"
        raise ValueError(f"{option} differs from the model of --init, whose preparation is kept")
    return replace(own, steps=steps, scaled=scaled)


def _note_dominant_column(data: Features, preparation: Preparation) -> None:
    """Say so if one unscaled column all but decides the clusters."""
    if data.X.shape[1] != len(data.columns):  # The coordinates of a vector share one unit.
        return
    rows = np.flatnonzero(data.complete)
    step = 1 + len(rows) // max(100, _SAMPLE_VALUES // len(data.columns))
    sample = preparation.encode(data.X[rows[::step]])
    with np.errstate(over="ignore", invalid="ignore"), warnings.catch_warnings(action="ignore"):
        variances = np.nan_to_num(np.nanvar(sample, axis=0, dtype=np.float64))
        if preparation.steps:
            variances = np.array([variances[span].sum() for span in preparation.spans])
        is_dominant = variances.max() > _NEARLY_ALL * variances.sum()
    if is_dominant and np.count_nonzero(variances) > 1:
        name = quote(data.table.title(data.columns[variances.argmax()]))
        data.table.notes.append(
            f"{name} holds nearly all the variance, so the other columns hardly count: "
            "--scale gives each the same weight"
        )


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
    weights = data.complete_weights
    if weights is not None and not weights.any():
        raise ValueError("weights are all zero: at least one row must have a positive weight")
    if start is not None and args.max_iter == 0:
        return fill_gaps(rows, start, "euclidean")[0]
    k = args.n_clusters if isinstance(args.n_clusters, int) else _CLUSTERS_FOR_FILLING
    return completed(rows, weights, k, start, args.threads)
