"""The report's tables, as text, from the summary."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from bisectkm._base import text
from bisectkm.cli._data import Features
from bisectkm.cli._summary import Summary
from bisectkm.plot._colors import DISTINCT, colors

_MOST_LISTED, _MOST_PROFILED = 500, 30  # Clusters
_MOST_COMPARED, _MOST_IN_A_ROW = 60, 12  # Columns
_MOST_LEVELS = 6

Json = dict[str, Any]


class Line(NamedTuple):
    """Of the table that compares clusters: a numeric column, or one level of a category."""

    name: str
    overall: str
    cells: list[tuple[str, str]]  # For each cluster: its value, and "high", "low" or ""


def content(data: Features, summary: Summary) -> Json:
    clusters = summary["clusters"]
    profiled = _largest(clusters, _MOST_PROFILED)
    lines = list(_comparison(summary, profiled))
    left_out = defaultdict(list)
    for entry in summary["left_out"]:
        # The rest of a reason quotes a cell, which may be private, or advises on options.
        reason = re.split(", such as|;", entry["reason"])[0].replace("--exclude", "not asked for")
        left_out[reason].append(entry["column"])
    # Typical rows show only what was clustered: other columns may say who a row is.
    columns = data.columns[:_MOST_IN_A_ROW] if data.X.shape[1] == len(data.columns) else []
    rows = data.table.rows(index for cluster in profiled for index in cluster["exemplars"])
    return {
        "listed": _largest(clusters, _MOST_LISTED),
        "profiled": profiled,
        "comparison": lines,
        "left_out": left_out,
        "colors": _swatches(len(clusters)),
        "amount": _amount,
        "row_heading": [data.table.line_word, *map(data.table.title, columns)],
        "typical_rows": {
            cluster["cluster"]: [
                [row.line, *(text.clipped(row.cell(index), 40) for index in columns)]
                for row in map(rows.__getitem__, cluster["exemplars"])
            ]
            for cluster in profiled
        },
    }


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e15 else f"{value:.3g}"


def _largest(clusters: Sequence[Json], most: int) -> list[Json]:
    kept = sorted(clusters, key=lambda cluster: -cluster["share"])[:most]
    return sorted(kept, key=lambda cluster: cluster["cluster"])


def _swatches(k: int) -> list[str]:
    """None if there are so many clusters that the picture reuses its colours."""
    if k > DISTINCT:
        return []
    return ["#" + bytes(round(255 * x) for x in rgba[:3]).hex() for rgba in colors(range(k))]


def _comparison(summary: Summary, clusters: Sequence[Json]) -> Iterator[Line]:
    marks = [{(t["column"], t["level"]): t["direction"] for t in c["traits"]} for c in clusters]

    def line(name: str, level: str | None, overall: str, texts: Sequence[str]) -> Line:
        cells = [(cell, own.get((name, level), "")) for cell, own in zip(texts, marks, strict=True)]
        return Line(name if level is None else f"{name}: {level}", overall, cells)

    first = 2 if summary["metric"] == "haversine" else 0  # Positions are on the map.
    for name, mean in list(summary["overall"]["means"].items())[first:_MOST_COMPARED]:
        means = [mean, *(cluster["means"][name] for cluster in clusters)]
        known = [value for value in means if value is not None]
        spread = (max(known, default=0) - min(known, default=0)) / 2
        overall, *texts = ("-" if value is None else text.number(value, spread) for value in means)
        yield line(name, None, overall, texts)
    for name, shares in list(summary["overall"]["mix"].items())[:_MOST_COMPARED]:
        marked = {level for own in marks for column, level in own if column == name}
        for level in _main_levels(shares, marked):
            texts = [text.percent(cluster["mix"][name][level]) for cluster in clusters]
            yield line(name, level, text.percent(shares[level]), texts)


def _main_levels(shares: Mapping[str, float], marked: set[str]) -> list[str]:
    """The commonest, and those that set a cluster apart."""
    ranked = sorted(shares, key=lambda level: -shares[level])
    return [level for rank, level in enumerate(ranked) if rank < _MOST_LEVELS or level in marked]
