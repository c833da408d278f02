"""What was read and what was found, as plain values for JSON, and as text."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bisectkm._results.clustering import Clustering
from bisectkm.cli._console import count, printable
from bisectkm.cli._data import Features
from bisectkm.cli._names import has_undecoded_names
from bisectkm.cli.tables.base import NO_LABEL, Labels

Summary = dict[str, Any]

_MOST_CLUSTERS = 256
_MOST_COLUMNS = 16


def summarize(data: Features, model: Clustering, labels: Labels, threads: int | None) -> Summary:
    table = data.table
    k = model.n_clusters
    shifted = labels - NO_LABEL  # Bin 0 takes the rows without a label.
    unlabelled, *sizes = np.bincount(shifted, minlength=k + 1).tolist()
    loads = sizes
    if data.weights is not None:
        loads = np.bincount(shifted, np.nan_to_num(data.weights), k + 1)[1:].tolist()
    X, known = data.of_complete_rows(data.X), data.of_complete_rows(labels)
    radii = np.zeros(k)
    if len(X):
        np.maximum.at(radii, known, model.distances(X, known, threads=threads))
    clusters = zip(sizes, loads, radii.tolist(), model.centers.tolist(), strict=True)
    notes = list(table.notes)
    if has_undecoded_names(table):
        notes.append("the column names are not UTF-8: to see them, add --encoding")
    return {
        "rows": len(labels),
        "unlabelled": unlabelled,
        "incomplete": len(labels) - len(X),
        "missing": {table.title(index): n for index, n in data.gaps.items()},
        "columns": [table.title(index) for index in data.columns],
        "weight": None if data.weight_column is None else table.title(data.weight_column),
        "left_out": [
            {"column": table.title(index), "reason": reason}
            for index, reason in sorted(data.left_out.items())
        ],
        "notes": notes,
        "metric": model.metric,
        "scaled": model._preparation.scaled,
        "n_clusters": k,
        "clusters": [
            {"cluster": label, "size": size, "load": load, "radius": radius, "center": center}
            for label, (size, load, radius, center) in enumerate(clusters)
        ],
    }


def describe(summary: Summary) -> Iterator[str]:
    """Yield the lines of the summary as people read it."""
    heading = f"{count(summary['rows'], 'row')}, {count(summary['n_clusters'], 'cluster')}"
    if "sse" in summary:
        heading += f", SSE {_number(summary['sse'])}" + " in scaled units" * summary["scaled"]
    yield heading
    yield f"columns{' (scaled)' * summary['scaled']}: {_list(summary['columns'])}"
    if summary["weight"] is not None:
        yield f"weight: {summary['weight']}"
    by_reason = defaultdict(list)
    for entry in summary["left_out"]:
        by_reason[entry["reason"]].append(entry["column"])
    for reason, names in by_reason.items():
        yield f"left out: {_list(names)} ({reason})"
    if summary["incomplete"]:
        yield _describe_gaps(summary)
    yield from (f"note: {note}" for note in summary["notes"])
    yield from _cluster_table(summary)


def _describe_gaps(summary: Summary) -> str:
    where = _list([f"{name}: {n:,}" for name, n in summary["missing"].items()])
    nearest = summary["incomplete"] - summary["unlabelled"]
    fates = [f"{nearest:,} labelled by the nearest centre"] * bool(nearest)
    fates += [f"{summary['unlabelled']:,} without a label"] * bool(summary["unlabelled"])
    advice = "" if nearest else " (see --missing nearest)"
    rows = count(summary["incomplete"], "row")
    return f"{rows} with missing values ({where}): {', '.join(fates)}{advice}"


def _cluster_table(summary: Summary) -> Iterator[str]:
    names = summary["columns"][:_MOST_COLUMNS]
    radius = "radius (km)" if summary["metric"] == "haversine" else "radius"
    rows = [["cluster", "size", "load", radius, "centre:", *map(printable, names)]]
    for entry in summary["clusters"][:_MOST_CLUSTERS]:
        counts = map(_number, (entry[key] for key in ("size", "load", "radius")))
        center = map(_number, entry["center"][:_MOST_COLUMNS])
        rows.append([str(entry["cluster"]), *counts, "", *center])
    widths = [max(map(_width, cells)) for cells in zip(*rows, strict=True)]
    for cells in rows:
        yield "  ".join(" " * (w - _width(c)) + c for w, c in zip(widths, cells, strict=True))
    if summary["n_clusters"] > _MOST_CLUSTERS or len(summary["columns"]) > _MOST_COLUMNS:
        yield "... --json gives every cluster and column"


def _list(names: Sequence[str]) -> str:
    more = len(names) - 2 * _MOST_COLUMNS
    return ", ".join(names[: 2 * _MOST_COLUMNS]) + f" and {more:,} more" * (more > 0)


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
