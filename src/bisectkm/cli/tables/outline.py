"""The outline of some places, as rings of longitude and latitude that follow RFC 7946.

Rings are closed and anticlockwise, and are cut at the date line. A reader joins their points by
straight lines in degrees, so each great circle gets as many points as keep it near its true course.
"""

from __future__ import annotations

import itertools

import numpy as np

from bisectkm._base.metrics import to_degrees, to_sphere
from bisectkm._base.types import Floats

# An outline stands a little off its places. So it holds them all, and one place has an area too.
_MARGIN = 2e-4  # Of the zone's radius
_LEAST_MARGIN = 2e-7  # In radians, about a metre
_HORIZON = 0.02  # The cosine of the widest angle from the middle at which a place is projected
_CUBE = np.array(list(itertools.product((-1, 1), repeat=3)))


def outline(places: Floats) -> list[Floats]:
    """The convex hull on the globe of rows of latitude and longitude: one ring, or two halves."""
    vectors = to_sphere(places)
    middle = vectors.mean(axis=0)
    middle /= np.linalg.norm(middle) or 1
    if (vectors @ middle).min() < _HORIZON:
        return _cut(_hull_in_degrees(places))
    margin = max(_MARGIN * np.linalg.norm(vectors - middle, axis=1).max(), _LEAST_MARGIN)
    padded = _hull_on_globe(vectors, middle)[:, None] + margin * _CUBE
    ring = _trace(_hull_on_globe(padded.reshape(-1, 3), middle), margin / 4)
    turns = round((ring[-1, 0] - ring[0, 0]) / 360)
    if turns == 0:
        return _cut(ring[:-1])
    # The ring goes round a pole: eastwards round the North Pole, westwards round the South.
    laps = np.vstack([ring[:-1] + np.array([360 * turns * lap, 0]) for lap in (-2, -1, 0, 1)])
    return [_clip(np.vstack([laps, (laps[-1, 0], 90 * turns), (laps[0, 0], 90 * turns)]))]


def _hull(points: Floats) -> list[int]:
    """The corners of the convex hull in a plane, anticlockwise, by Andrew's monotone chain."""
    order = np.lexsort(points.T[::-1])
    # A corner is higher or lower than all the points on one side of it.
    heights, is_outer = points[order, 1], np.zeros(len(points), np.bool_)
    for extreme, step in itertools.product((np.maximum, np.minimum), (1, -1)):
        is_outer |= heights == extreme.accumulate(heights[::step])[::step]
    outer = order[is_outer]
    x, y = points[outer].T.tolist()
    corners: list[int] = []
    for sweep in (range(len(x)), range(len(x))[::-1]):
        chain: list[int] = []
        for c in sweep:
            while len(chain) > 1:
                a, b = chain[-2:]
                if (x[b] - x[a]) * (y[c] - y[a]) > (y[b] - y[a]) * (x[c] - x[a]):
                    break
                chain.pop()
            chain.append(c)
        corners += chain[:-1]
    return list(outer[corners or [0]])


def _hull_on_globe(vectors: Floats, middle: Floats) -> Floats:
    """The gnomonic projection about `middle` turns great circles into straight lines."""
    across = np.cross(np.eye(3)[np.abs(middle).argmin()], middle)
    axes = np.column_stack([across, np.cross(middle, across)])
    return vectors[_hull(vectors @ axes / (vectors @ middle)[:, None])]


def _hull_in_degrees(places: Floats) -> Floats:
    """For places that span half the globe or more: their hull on a map cut at their widest gap."""
    longitudes = np.sort(places[:, 1] % 360)
    west = longitudes[np.diff(longitudes, prepend=longitudes[-1] - 360).argmax()]
    points = np.column_stack([(places[:, 1] % 360 - west) % 360 + west, places[:, 0]])
    padded = points[_hull(points)][:, None] + np.degrees(_LEAST_MARGIN) * _CUBE[::2, :2]
    corners: Floats = np.clip(padded.reshape(-1, 2), (-np.inf, -90), (np.inf, 90))
    return corners[_hull(corners)]


def _trace(corners: Floats, tolerance: float) -> Floats:
    """A closed path along great circles, in degrees. Its longitudes run on past 180."""
    path = np.vstack([corners, corners[:1]])
    while True:
        path /= np.linalg.norm(path, axis=1, keepdims=True)
        degrees = to_degrees(path)
        degrees[:, 1] = np.unwrap(degrees[:, 1], period=360)
        normals = np.cross(path[:-1], np.diff(path, axis=0))
        strays = np.zeros(len(normals), np.bool_)
        for share in (0.25, 0.5, 0.75):
            between = degrees[:-1] + share * np.diff(degrees, axis=0)
            between[:, 1] %= 360
            heights = np.abs((to_sphere(between) * normals).sum(axis=1))
            strays |= heights > tolerance * np.linalg.norm(normals, axis=1)
        if not strays.any():
            return degrees[:, ::-1]
        edges = np.flatnonzero(strays)
        path = np.insert(path, edges + 1, path[edges] + path[edges + 1], axis=0)


def _cut(ring: Floats) -> list[Floats]:
    pieces = [_clip(ring + np.array([shift, 0])) for shift in (0, -360, 360, -720)]
    return [piece for piece in pieces if len(piece) and np.ptp(piece[:, 0]) > 0]


def _clip(ring: Floats) -> Floats:
    """The closed part of a ring within 180 degrees east and west (Sutherland and Hodgman)."""
    for side in (-1, 1):
        following = np.roll(ring, -1, axis=0)
        beyond, next_beyond = side * ring[:, 0] - 180, side * following[:, 0] - 180
        edges = np.flatnonzero(beyond * next_beyond < 0)
        shares = beyond[edges] / (beyond[edges] - next_beyond[edges])
        crossings = ring[edges] + shares[:, None] * (following[edges] - ring[edges])
        crossings[:, 0] = side * 180
        ring = np.insert(ring, edges + 1, crossings, axis=0)
        ring = ring[side * ring[:, 0] <= 180]
    return np.vstack([ring, ring[:1]])
