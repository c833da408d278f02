"""Writing GeoJSON (RFC 7946): each zone's outline, then the rows as points, then the centres."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from bisectkm._base.arrays import by_cluster
from bisectkm._base.types import Floats
from bisectkm.cli.tables.base import NO_LABEL
from bisectkm.cli.tables.cells import Cells, joined, to_text
from bisectkm.cli.tables.new_json_lines import members
from bisectkm.cli.tables.outline import outline
from bisectkm.cli.tables.output import Output, Zones, free_names

_ROLE = "feature"  # The property that tells "zone", "point" and "center" apart
_DECIMALS = 8  # Of an outline's degrees: a millimetre

Json = dict[str, Any]


def write(file: BinaryIO, output: Output) -> None:
    zones = output.zones
    assert zones is not None
    file.write(b'{"type": "FeatureCollection", "features": [\n')
    for feature in _outlines(output, zones):
        file.write(f"{feature},\n".encode())
    for points in _points(output, zones):
        file.write(to_text(points.data).encode())
    centers = _wrapped(np.array([cluster["center"] for cluster in zones.clusters])).tolist()
    features = (
        _feature(output, cluster, "center", "Point", center)
        for cluster, center in zip(zones.clusters, centers, strict=True)
    )
    file.write(",\n".join(features).encode() + b"\n]}\n")


def _outlines(output: Output, zones: Zones) -> Iterator[str]:
    labels = next(iter(output.added.values())).filled(NO_LABEL)
    placed = np.where(np.isfinite(zones.places).all(axis=1), labels, NO_LABEL)
    groups = by_cluster(placed, len(zones.clusters))
    for cluster, rows in zip(zones.clusters, groups, strict=True):
        if len(rows):
            parts = [[ring.round(_DECIMALS).tolist()] for ring in outline(zones.places[rows])]
            kind, rings = ("Polygon", parts[0]) if len(parts) == 1 else ("MultiPolygon", parts)
            yield _feature(output, cluster, "zone", kind, rings)


def _feature(output: Output, cluster: Json, role: str, kind: str, coordinates: list[Any]) -> str:
    figures = {"size": cluster["size"], "load": cluster["load"], "radius_km": cluster["radius"]}
    about = {_ROLE: role, next(iter(output.added)): cluster["cluster"], **figures}
    geometry = {"type": kind, "coordinates": coordinates}
    feature = {"type": "Feature", "geometry": geometry, "properties": about}
    return json.dumps(feature, allow_nan=False)


def _wrapped(places: Floats) -> Floats:
    """Rows of latitude and longitude as GeoJSON has them: the longitude first, and within 180."""
    y, x = places.T
    return np.column_stack([np.where(np.abs(x) > 180, x - np.copysign(360, x), x), y])


def _points(output: Output, zones: Zones) -> Iterator[Cells]:
    names = free_names(map(output.table.title, output.kept), [_ROLE, *output.added])
    for columns, rows in output.typed_parts():
        places = _wrapped(zones.places[rows])
        x, y = map(Cells.spelled, places.T)
        points = joined(['{"type": "Point", "coordinates": [', x, ", ", y, "]}"])
        geometry = points.changed((rows < 0) | np.isnan(places).any(axis=1), lambda _: "null")
        start = (
            '{"type": "Feature", "geometry": ',
            geometry,
            f', "properties": {{"{_ROLE}": "point", ',
        )
        yield joined([*start, *members([*names, *output.added], columns), "}},\n"])
