"""Rows with missing values: their nearest centres, by the columns that they have."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats, Labels

NO_LABEL = -1
_VALUES_AT_ONCE = 1 << 18


class Gaps(NamedTuple):
    rows: NDArray[np.intp]  #: Those that lack a value.
    labels: Labels  #: Their nearest centres, or NO_LABEL for a row that has no value at all.

    @property
    def empty_rows(self) -> NDArray[np.intp]:
        return np.compress(self.labels == NO_LABEL, self.rows)


def fill_gaps(X: NDArray[Any], centers: Floats, metric: str) -> tuple[NDArray[Any], Gaps | None]:
    """Rows that have their nearest centre's values for their NaNs. X is not written to."""
    rows = np.flatnonzero(np.isnan(X).any(axis=1))
    if not len(rows):
        return X, None
    filled, labels = X.astype(np.float64), []
    for part in _blocks(rows, max(centers.shape) // 8 + 1):
        block = filled[part]
        missing = np.isnan(block)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            found = _NEAREST[metric](block, centers)
            values = centers[found]
            if metric == "cosine":  # The centre is brought to the length of the row.
                lengths = [np.linalg.norm(np.where(missing, 0, x), axis=1) for x in (block, values)]
                values *= np.nan_to_num(lengths[0] / lengths[1], nan=1, posinf=0)[:, None]
        empty = missing.all(axis=1)
        filled[part] = np.where(missing, values, block)
        labels.append(np.where(empty, NO_LABEL, found))
    return filled, Gaps(rows, np.concatenate(labels).astype(np.int32))


def _blocks(rows: NDArray[np.intp], width: int) -> Iterator[NDArray[np.intp]]:
    step = max(1, _VALUES_AT_ONCE // width)
    return (rows[start : start + step] for start in range(0, len(rows), step))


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
    for part in _blocks(unsure, centers.size):
        found[part] = np.nansum(np.square(X[part, None] - centers), axis=2).argmin(axis=1)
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
