"""`fit --init FILE`: starting from a saved model, or from a table of centres."""

from __future__ import annotations

import argparse
import os
import zipfile

import numpy as np

import bisectkm
from bisectkm._base.types import Floats
from bisectkm._results.clustering import Clustering
from bisectkm._rows.preparation import Preparation
from bisectkm.cli._console import count, note
from bisectkm.cli._model import read_for
from bisectkm.cli.tables.base import ReadOptions, nth
from bisectkm.cli.tables.formats import open_table

STARTS = {
    "bisect": ("principal", "extremes", "k-means++", "random"),
    "kmeans": ("bisect", "k-means++", "random"),
}


def start_file(args: argparse.Namespace) -> str | None:
    """The file that --init names, if any. This settles the method too."""
    is_file = args.init not in (None, *STARTS["bisect"], *STARTS["kmeans"])
    args.method = args.method or ("kmeans" if is_file else "bisect")
    if args.init not in (None, *STARTS[args.method]) and not (
        is_file and os.path.exists(args.init)
    ):
        raise ValueError(
            f"--init {args.init} is neither a file nor a start of --method {args.method}: "
            f"{', '.join(STARTS[args.method])}"
        )
    if is_file and args.method != "kmeans":
        raise ValueError("--init FILE starts k-means from given centres: drop --method bisect")
    if is_file and not isinstance(args.n_clusters, int | None):
        raise ValueError("--init FILE and a choice by -k both set how many clusters: drop one")
    if is_file and args.n_init not in (None, 1):
        raise ValueError("--init FILE is one start: drop --n-init")
    return str(args.init) if is_file else None


def start_model(path: str | None, args: argparse.Namespace) -> Clustering | None:
    """The model in the file, unless that is a table. Its metric and --missing are the defaults."""
    if path is None or not _is_model(path):
        return None
    model: Clustering = bisectkm.load(path)
    if ("haversine" if args.latlon else args.metric) not in (None, model.metric):
        raise ValueError(f"--init {path} has the metric {model.metric}: drop --metric or --latlon")
    if args.exclude is not None and model.columns:
        raise ValueError(f"--init {path} sets the columns: drop --exclude")
    if args.weight is None and (model.weights != model.sizes).any():
        note(f"warning: {path} was fitted with weights, and this fit has none: see --weight")
    args.metric = model.metric
    if args.missing is None and model._preparation.fills_gaps:
        args.missing = "nearest"
    return model


def _is_model(path: str) -> bool:
    if not zipfile.is_zipfile(path):
        return path.lower().endswith(".npz")
    with zipfile.ZipFile(path) as archive:
        return "header.npy" in archive.namelist()


def set_start(
    path: str,
    model: Clustering | None,
    preparation: Preparation,
    width: int,
    args: argparse.Namespace,
) -> None:
    """Set --init to the file's centres, prepared like the rows, and -k to their number."""
    try:
        centers = (
            _read_centers(path, preparation, width) if model is None else model._prepared_centers
        )
    except ValueError as error:
        raise ValueError(f"--init {path}: {error}") from None
    if args.n_clusters not in (None, len(centers)):
        raise ValueError(f"-k is {args.n_clusters}, but {path} has {count(len(centers), 'centre')}")
    args.init, args.n_clusters = centers, len(centers)


def _read_centers(path: str, preparation: Preparation, width: int) -> Floats:
    with open_table(path, ReadOptions()) as table:
        data = read_for(preparation, width, table, None, totals=False)
    centers = preparation.encode(data.X).astype(np.float64)
    if (unknown := np.isnan(centers).any(axis=1)).any():
        line = table.row(nth(data.body, unknown.argmax())).line
        raise ValueError(f"the centre in {table.line_word} {line} has a missing or unknown value")
    return centers
