"""The summary as people read it: a few lines on the table, then a line for each cluster."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from bisectkm._base import text
from bisectkm.cli._console import count, printable
from bisectkm.cli._summary import MOST_SHOWN, Summary

_MOST_NAMES = 32


def describe(summary: Summary) -> Iterator[str]:
    """Yield lines that fit 100 columns."""
    for line in _about_the_table(summary):
        yield from text.wrapped(printable(line))
    yield from _cluster_table(summary)


def _about_the_table(summary: Summary) -> Iterator[str]:
    heading = f"{count(summary['rows'], 'row')}, {count(summary['n_clusters'], 'cluster')}"
    if "sse" in summary:
        heading += f", SSE {text.number(summary['sse'])}"
    if _is_prepared(summary):
        measures = "SSE and radii" if "sse" in summary else "radii"
        heading += f" ({measures} in {'scaled' if summary['scaled'] else 'prepared'} units)"
    yield heading
    kinds = dict.fromkeys(summary["logarithms"], " (log)")
    kinds |= dict.fromkeys(summary["categories"], " (category)")
    names = _list(list(_as_vectors([name + kinds.get(name, "") for name in summary["columns"]])))
    yield f"columns (scaled): {names}" if summary["scaled"] else f"columns: {names}"
    if summary["weight"] is not None:
        yield f"weight: {summary['weight']}"
    if "fewest_clusters" in summary:
        fewest, limit = count(summary["fewest_clusters"], "cluster"), summary["max_size"]
        yield f"least possible: {fewest} of at most {text.number(limit)} each"
    yield from _left_out(summary)
    if summary["incomplete"]:
        yield _gaps(summary)
    yield from (f"note: {note}" for note in summary["notes"])
    if breaks := summary.get("breaks"):
        yield f"breaks: {_list([f'{value:.15g}' for value in breaks])}"


def _is_prepared(summary: Summary) -> bool:
    return bool(summary["scaled"] or summary["logarithms"] or summary["categories"])


def _left_out(summary: Summary) -> Iterator[str]:
    by_reason = defaultdict(list)
    texts = [entry for entry in summary["left_out"] if entry["reason"].startswith("text")]
    for entry in summary["left_out"]:
        if len(texts) > 1 and entry["reason"].startswith("text"):
            by_reason["text; named in --columns, it is a category"].append(entry["column"])
        else:
            by_reason[entry["reason"]].append(entry["column"])
    for reason, names in by_reason.items():
        yield f"left out: {_list(names)} ({reason})"


def _gaps(summary: Summary) -> str:
    where = _list([f"{name}: {n:,}" for name, n in summary["missing"].items()])
    nearest, fates = summary["incomplete"] - summary["unlabelled"], []
    if nearest > 0:
        fates.append(f"{nearest:,} labelled by the nearest centre")
    if summary["unlabelled"]:
        fates.append(f"{summary['unlabelled']:,} without a label")
    advice = "" if nearest > 0 else " (see --missing nearest)"
    rows = count(summary["incomplete"], "row")
    return f"{rows} with missing values ({where}): {', '.join(fates)}{advice}"


def _cluster_table(summary: Summary) -> Iterator[str]:
    clusters = summary["clusters"][:MOST_SHOWN]
    columns = {key: [str(entry[key]) for entry in clusters] for key in ("cluster", "size")}
    if summary["weight"] is not None:
        columns["load"] = [text.number(entry["load"]) for entry in clusters]
    if "fill" in clusters[0]:
        columns["fill"] = [text.percent(entry["fill"]) for entry in clusters]
    columns["share"] = [text.percent(entry["share"]) for entry in clusters]
    largest = max(entry["radius"] for entry in clusters)
    radius = "radius (km)" if summary["metric"] == "haversine" else "radius"
    columns[radius] = [text.number(entry["radius"], largest) for entry in clusters]
    if "range" in clusters[0]:
        for end, name in enumerate(["from", "to"]):
            spans = (entry["range"] for entry in clusters)
            columns[name] = [text.number(span[end]) if span else "" for span in spans]
    heading, *starts = text.aligned_right([list(columns), *zip(*columns.values(), strict=True)])
    room = text.LINE_WIDTH - len(heading) - 2
    if any(entry["description"] for entry in clusters if entry["size"]):
        heading += "  centre" if summary["metric"] == "haversine" else "  what sets it apart"
    yield heading
    for start, entry in zip(starts, clusters, strict=True):
        phrases = list(map(printable, entry["description"]))
        yield f"{start}  {text.fitting(phrases, room)}".rstrip()
    if summary["n_clusters"] > MOST_SHOWN:
        yield "... --json gives every cluster"


def _as_vectors(names: Sequence[str]) -> Iterator[str]:
    """Shorten the elements of a column of vectors to "v[0] to v[383]"."""
    for _, run in itertools.groupby(names, lambda name: re.sub(r"\[\d+\]$", "[]", name)):
        first, *others = run
        if len(others) > 1 and first.endswith("[0]"):
            yield f"{first} to {others[-1]}"
        else:
            yield from (first, *others)


def _list(names: Sequence[str]) -> str:
    listed = ", ".join(names[:_MOST_NAMES])
    return (
        listed if len(names) <= _MOST_NAMES else f"{listed} and {len(names) - _MOST_NAMES:,} more"
    )
