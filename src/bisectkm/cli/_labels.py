"""Labels for all data rows, those with missing values included."""

from __future__ import annotations

from typing import Any

import numpy as np

from bisectkm._base.types import Floats
from bisectkm.cli._data import Features
from bisectkm.cli._model import Model
from bisectkm.cli.tables.base import NO_LABEL, Labels, row_slices


def label_all_rows(data: Features, model: Model, known: Labels, missing: str) -> Labels:
    """Extend the labels of the complete rows, as `--missing` asks."""
    if not data.gaps:
        return known
    labels = np.full(len(data.X), NO_LABEL, np.int32)
    labels[data.complete] = known
    if missing == "nearest":
        rows, centers = np.flatnonzero(~data.complete), model.result.centers
        nearest = _NEAREST[model.result.metric]
        for part in row_slices(len(rows), max(centers.shape) // 8 + 1):
            X = model.scaled(data.X[rows[part]]).astype(np.float64, copy=False)
            with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
                found = nearest(X, centers)
            labels[rows[part]] = np.where(np.isnan(X).all(axis=1), NO_LABEL, found)
    return labels


def _by_distance(X: Floats, centers: Floats) -> Any:
    """A matrix product ranks the centres. Rows that its rounding may mislead are measured."""
    middle = centers.mean(axis=0)
    rows, steps = np.nan_to_num(X - middle), centers - middle
    # Over the columns that x has, |x - c|^2 - |x|^2 = c^2 . 1 - 2 x . c.
    scores = np.hstack([~np.isnan(X), rows]) @ np.hstack([np.square(steps), -2 * steps]).T
    found, each = scores.argmin(axis=1), np.arange(len(X))
    reach = np.square(rows).sum(axis=1) + np.square(steps).sum(axis=1).max()
    bound = scores[each, found] + 16 * (X.shape[1] + 1) * np.finfo(np.float64).eps * reach
    scores[each, found] = np.inf
    unsure = np.flatnonzero(~(scores.min(axis=1) > bound))
    for part in row_slices(len(unsure), centers.size):
        squares = np.square(X[unsure[part], None] - centers)
        found[unsure[part]] = np.nansum(squares, axis=2).argmin(axis=1)
    return found


def _by_direction(X: Floats, centers: Floats) -> Any:
    lengths = np.sqrt(~np.isnan(X) @ np.square(centers).T)
    return np.nan_to_num(np.nan_to_num(X) @ centers.T / lengths).argmax(axis=1)


def _on_the_globe(X: Floats, centers: Floats) -> Any:
    halves = np.square(np.sin(np.radians(X[:, None] - centers) / 2))
    parallels = np.cos(np.radians(X[:, :1])) * np.cos(np.radians(centers[:, 0]))
    halves[:, :, 1] *= np.nan_to_num(parallels, nan=1.0)
    return np.nansum(halves, axis=2).argmin(axis=1)


#: For each metric, the nearest centre by the columns that each row has.
_NEAREST = {"euclidean": _by_distance, "cosine": _by_direction, "haversine": _on_the_globe}
