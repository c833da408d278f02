"""The metrics. All cluster by Euclidean distance: two of them on the unit sphere."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats

METRICS = ("euclidean", "cosine", "haversine")
EARTH_RADIUS_KM = 6371.0088


def to_sphere(degrees: NDArray[np.generic], name: str = "X") -> Floats:
    """Rows of latitude and longitude as unit vectors; one place always gives one vector."""
    if degrees.shape[1] != 2:
        raise ValueError(
            f"metric='haversine' needs 2 columns, latitude and longitude; "
            f"{name} has {degrees.shape[1]}"
        )
    lat, lon = degrees[:, 0].astype(np.float64), degrees[:, 1].astype(np.float64)
    for what, values, limit in (("latitude", lat, 90), ("longitude", lon, 360)):
        wrong = ~(np.abs(values) <= limit)
        if wrong.any():
            row = wrong.argmax()
            raise ValueError(
                f"{name} has the {what} {values[row]} in row {row}; it must lie within ±{limit}"
            )
    lon[lon > 180] -= 360
    lon[lon <= -180] += 360
    np.radians(lon, out=lon)
    ring = np.cos(np.radians(lat))
    ring[np.abs(lat) == 90] = 0
    return np.stack([ring * np.cos(lon), ring * np.sin(lon), np.sin(np.radians(lat))]).T


def to_degrees(vectors: Floats) -> Floats:
    x, y, z = vectors.T
    radians: Floats = np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], axis=1)
    return np.degrees(radians)


def sse_unit(metric: str) -> float:
    """The factor from the engine's squared distances to the user's."""
    return EARTH_RADIUS_KM**2 if metric == "haversine" else 1.0


def user_distances(metric: str, lengths: Floats) -> Floats:
    """The engine's distances in the user's units: great-circle km for a chord."""
    if metric == "haversine":
        return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(lengths / 2, 1))
    return lengths


def engine_distance(metric: str, distance: float) -> float:
    if metric != "haversine":
        return distance
    half_angle = distance / EARTH_RADIUS_KM / 2
    return 2 * math.sin(half_angle) if half_angle < math.pi / 2 else math.inf
