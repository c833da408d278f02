"""What was read and what was found, as plain values for JSON."""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bisectkm._base.types import Floats
from bisectkm._results import profiles
from bisectkm._results.clustering import Clustering
from bisectkm._results.description import Description
from bisectkm._results.profiles import Groups, Measure, Mix
from bisectkm._rows.preparation import Category, Number
from bisectkm.cli._breaks import breaks, has_breaks, ranges
from bisectkm.cli._categories import read_texts
from bisectkm.cli._data import Features
from bisectkm.cli._labels import Labelled
from bisectkm.cli._names import has_undecoded_names
from bisectkm.cli.tables.base import NO_LABEL, nth

Summary = dict[str, Any]

MOST_SHOWN = 256  # Clusters, on a terminal
_MOST_PROFILES = 200  # More columns than this are the coordinates of vectors.
_MOST_CELLS = 500_000  # A larger table is read again for its unused columns only for a report.


def summarize(result: Labelled, args: argparse.Namespace) -> Summary:
    data, model, labels, distances = result
    table, preparation, k = data.table, model._preparation, model.n_clusters
    titles = [table.title(index) for index in data.columns]
    shifted = labels - NO_LABEL  # Bin 0 takes the rows without a label.
    unlabelled, *sizes = np.bincount(shifted, minlength=k + 1).tolist()
    weights = None if data.weights is None else np.nan_to_num(data.weights)
    loads = sizes if weights is None else np.bincount(shifted, weights, k + 1)[1:].tolist()
    radii = np.zeros(k + 1)
    np.fmax.at(radii, shifted, distances)
    clusters = zip(sizes, loads, radii[1:].tolist(), strict=True)
    notes = list(table.notes)
    if has_undecoded_names(table):
        notes.append("the column names are not UTF-8: to see them, add --encoding")
    steps = list(zip(titles, preparation.steps, strict=False))
    summary: Summary = {
        "rows": len(labels),
        "unlabelled": unlabelled,
        "incomplete": int(np.count_nonzero(~data.complete)),
        "missing": {table.title(index): n for index, n in data.gaps.items()},
        "columns": titles,
        "logarithms": [name for name, step in steps if isinstance(step, Number) and step.log_unit],
        "categories": [name for name, step in steps if isinstance(step, Category)],
        "weight": None if data.weight_column is None else table.title(data.weight_column),
        "left_out": [
            {"column": table.title(index), "reason": reason}
            for index, reason in sorted(data.left_out.items())
        ],
        "notes": notes,
        "metric": model.metric,
        "scaled": preparation.scaled,
        "n_clusters": k,
        "clusters": [
            {"cluster": label, "size": size, "load": load, "radius": radius}
            for label, (size, load, radius) in enumerate(clusters)
        ],
    }
    is_full = bool(args.json or args.report)  # The terminal shows only a part.
    if is_full or model.metric == "haversine":
        for entry, center in zip(summary["clusters"], _centers(model), strict=True):
            entry["center"] = center
    if is_full or not args.quiet:
        groups = Groups(labels, k, weights)
        places = model.centers if model.metric == "haversine" else None
        description = Description(groups, _profiles(data, model, groups, args), distances, places)
        for cluster, entry in enumerate(summary["clusters"][: k if is_full else MOST_SHOWN]):
            entry["share"] = float(description.shares[cluster])
            entry["description"] = description.phrases(cluster)
        if is_full:
            _add_details(summary, description, data)
        if has_breaks(model):
            spans = ranges(data.X[:, 0], labels, k)
            summary["breaks"] = breaks(model, spans)
            for entry, span in zip(summary["clusters"], spans.tolist(), strict=True):
                entry["range"] = span if entry["size"] else None
    return summary


def add_fill(summary: Summary, max_size: float) -> None:
    """How full each cluster is, and how few could hold the total load."""
    clusters, is_counted = summary["clusters"], summary["weight"] is None
    total = math.fsum(entry["load"] for entry in clusters)
    summary["max_size"] = max_size
    summary["fewest_clusters"] = math.ceil(total / (max_size // 1 if is_counted else max_size))
    for entry in clusters:
        entry["fill"] = entry["load"] / max_size


def _centers(model: Clustering) -> list[list[Any]]:
    """The centres with one value for each column: for a category, its commonest level."""
    preparation, centers = model._preparation, model.centers
    if not preparation.categories:
        return list(centers.tolist())
    columns = [
        [step.levels[place] for place in centers[:, span].argmax(axis=1)]
        if isinstance(step, Category)
        else centers[:, span.start].tolist()
        for step, span in zip(preparation.steps, preparation.spans, strict=True)
    ]
    return [list(center) for center in zip(*columns, strict=True)]


def _profiles(
    data: Features, model: Clustering, groups: Groups, args: argparse.Namespace
) -> Iterator[Measure | Mix]:
    """Those of the used columns, then those of the unused ones that have few distinct values."""
    table, width = data.table, data.X.shape[1]
    if width == len(data.columns) <= _MOST_PROFILES:
        names = [table.title(index) for index in data.columns]
        yield from profiles.of_used(groups, data.X, names, model._preparation)
    if args.report or table.n_rows * (width + len(data.left_out)) <= _MOST_CELLS:
        most = dict.fromkeys(sorted(data.left_out), min(profiles.MOST_LEVELS, len(data.X) // 2))
        for index, (levels, numbers) in read_texts(table, most, data.body, args.na).items():
            if levels:
                yield groups.mix(table.title(index), numbers, levels, used=False)


def _add_details(summary: Summary, description: Description, data: Features) -> None:
    measures, mixes = description.measures, description.mixes
    summary["overall"] = {
        "means": {name: _finite(each.overall) for name, each in measures.items()},
        "mix": {name: _shares(each, each.overall) for name, each in mixes.items()},
    }
    for cluster, entry in enumerate(summary["clusters"]):
        entry["traits"] = [trait._asdict() for trait in description.traits[cluster]]
        entry["means"] = {name: _finite(each.means[cluster]) for name, each in measures.items()}
        entry["mix"] = {name: _shares(each, each.shares[cluster]) for name, each in mixes.items()}
        entry["exemplars"] = [nth(data.body, row) for row in description.exemplars[cluster]]


def _shares(mix: Mix, shares: Floats) -> dict[str, float]:
    return dict(zip(mix.levels, shares.tolist(), strict=True))


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
