"""Labels for all data rows, those with missing values included."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._data import Data
from bisectkm.cli._model import Model
from bisectkm.cli.tables.base import NO_LABEL, Labels

_CELLS_AT_ONCE = 1 << 18


def label_all_rows(data: Data, model: Model, known: Labels, missing: str) -> Labels:
    """Extend the labels of the complete rows, as `--missing` asks."""
    if not data.gaps:
        return known
    labels = np.full(len(data.X), NO_LABEL, np.int32)
    labels[data.complete] = known
    if missing == "nearest":
        rows = np.flatnonzero(~data.complete)
        centers = model.result.centers
        step = max(1, _CELLS_AT_ONCE // centers.size)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            labels[part] = _nearest(model.scaled(data.X[part]), centers, model.result.metric)
    return labels


def _nearest(X: NDArray[Any], centers: NDArray[np.float64], metric: str) -> NDArray[np.intp]:
    """The nearest centre by the columns that each row has; none for a row that has none."""
    has = ~np.isnan(X)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if metric == "cosine":
            lengths = np.sqrt(has @ np.square(centers).T)
            distances = -np.nan_to_num(np.nan_to_num(X) @ centers.T / lengths)
        elif metric == "haversine":
            halves = np.square(np.sin(np.radians(X[:, None] - centers) / 2))
            parallels = np.cos(np.radians(X[:, :1])) * np.cos(np.radians(centers[:, 0]))
            halves[:, :, 1] *= np.nan_to_num(parallels, nan=1.0)
            distances = np.nansum(halves, axis=2)
        else:
            distances = np.nansum(np.square(X[:, None] - centers), axis=2)
    return np.where(has.any(axis=1), distances.argmin(axis=1), NO_LABEL)
