"""Writing GeoJSON (RFC 7946): each zone's outline, then the rows as points, then the centres."""

from __future__ import annotations

import datetime
import itertools
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.arrays import by_cluster
from bisectkm.cli.tables.base import NO_LABEL
from bisectkm.cli.tables.outline import outline
from bisectkm.cli.tables.output import NEEDS_PLACES, Output, Zones
from bisectkm.cli.tables.spelling import Spelling

_ROLE = "feature"  # The property that tells "zone", "point" and "center" apart
_DECIMALS = 8  # Of an outline's degrees: a millimetre

Json = dict[str, Any]


def write(file: BinaryIO, output: Output) -> None:
    zones = output.zones
    if zones is None:
        raise ValueError(NEEDS_PLACES)
    features = itertools.chain(
        _outlines(output, zones), _points(output, zones), _centers(output, zones)
    )
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    file.write(b'{"type": "FeatureCollection", "features": [')
    separator = "\n"
    for geometry, properties in features:
        feature = {"type": "Feature", "geometry": geometry, "properties": properties}
        file.write((separator + encode(feature)).encode())
        separator = ",\n"
    file.write(b"\n]}\n")


def _outlines(output: Output, zones: Zones) -> Iterator[tuple[Json, Json]]:
    labels = next(iter(output.added.values())).filled(NO_LABEL)
    placed = np.where(np.isfinite(zones.places).all(axis=1), labels, NO_LABEL)
    groups = by_cluster(placed, len(zones.clusters))
    for cluster, members in zip(zones.clusters, groups, strict=True):
        if len(members):
            parts = [[ring.round(_DECIMALS).tolist()] for ring in outline(zones.places[members])]
            kind, rings = ("Polygon", parts[0]) if len(parts) == 1 else ("MultiPolygon", parts)
            yield {"type": kind, "coordinates": rings}, _about(output, cluster, "zone")


def _centers(output: Output, zones: Zones) -> Iterator[tuple[Json | None, Json]]:
    for cluster in zones.clusters:
        yield _point(*cluster["center"]), _about(output, cluster, "center")


def _about(output: Output, cluster: Json, role: str) -> Json:
    figures = {"size": cluster["size"], "load": cluster["load"], "radius_km": cluster["radius"]}
    return {_ROLE: role, next(iter(output.added)): cluster["cluster"], **figures}


def _point(latitude: float, longitude: float) -> Json | None:
    if math.isnan(latitude + longitude):
        return None
    if abs(longitude) > 180:
        longitude -= math.copysign(360, longitude)
    return {"type": "Point", "coordinates": [longitude, latitude]}


def _points(output: Output, zones: Zones) -> Iterator[tuple[Json | None, Json]]:
    table = output.table
    titles = [table.title(index) for index in output.kept]
    names = _distinct(titles, {_ROLE, *output.added}) + list(output.added)
    spellings = [spelling if table.kind == "text" else None for spelling in output.spellings]
    # The positions travel as two more columns, so that they stay beside their rows.
    positions = dict(zip(("\0y", "\0x"), np.ma.asarray(zones.places.T), strict=True))
    parts = Output(table, output.added | positions, output.keep).parts()
    if table.kind == "text":  # Whether a column holds numbers is judged on all of it.
        parts = iter([list(map(np.ma.concatenate, zip(*parts, strict=True)))])
    for *columns, latitudes, longitudes in parts:
        places = (np.ma.filled(values, np.nan).tolist() for values in (latitudes, longitudes))
        for y, x, *cells in zip(*places, *map(_values, columns, spellings), strict=True):
            yield _point(y, x), {_ROLE: "point"} | dict(zip(names, cells, strict=True))


def _distinct(names: Iterable[str], taken: set[str]) -> list[str]:
    """A second column of one name becomes name_2, since an object keeps one value a name."""
    distinct = []
    for name in names:
        others = (f"{name}_{number}" for number in itertools.count(2))
        distinct.append(next(n for n in itertools.chain([name], others) if n not in taken))
        taken.add(distinct[-1])
    return distinct


def _values(column: NDArray[Any], spelling: Spelling | None) -> list[Any]:
    """Cells of a text file are numbers only if all in their column are, so 007 stays text."""
    cells = column.tolist()
    if spelling and column.dtype == object:
        typed = [spelling.typed(cell) if cell else None for cell in cells]
        return cells if str in map(type, typed) else typed
    return list(map(_plain, cells))


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, int | float | str):
        return value
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
