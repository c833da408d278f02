"""The clusters of one column: intervals, and the breaks between them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats, Labels
from bisectkm._results.clustering import Clustering
from bisectkm._rows.preparation import Preparation

_HALVINGS = 48
_DIGITS = 6


def in_rising_order(model: Clustering) -> Clustering:
    """The clusters of one column, numbered from the lowest values to the highest."""
    order = np.argsort(model.centers[:, 0], kind="stable")
    return model._renumbered(np.argsort(order).astype(np.int64))


def has_breaks(model: Clustering) -> bool:
    is_number = model.metric == "euclidean" and not model._preparation.categories
    return is_number and model.n_features == 1


def ranges(values: NDArray[Any], labels: Labels, n_clusters: int) -> Floats:
    """The least and the greatest value of each cluster."""
    ends, values = np.full((2, n_clusters + 1), np.nan), values.astype(np.float64, copy=False)
    np.fmin.at(ends[0], labels + 1, values)
    np.fmax.at(ends[1], labels + 1, values)
    return ends.T[1:]


def breaks(model: Clustering, spans: Floats) -> list[float]:
    """The values at which `predict` passes from one cluster with rows to the next, rising."""
    order = np.argsort(spans[:, 0], kind="stable")[: np.count_nonzero(~np.isnan(spans[:, 0]))]
    below, above = spans[order[:-1], 1], spans[order[1:], 0]
    plain, low, high = model._with(_preparation=Preparation()), below, above
    for _ in range(_HALVINGS):
        middle = low / 2 + high / 2
        is_lower = plain.predict(model._preparation.encode(middle[:, None])) == order[:-1]
        low, high = np.where(is_lower, middle, low), np.where(is_lower, high, middle)
    return list(map(_rounded, middle.tolist(), below.tolist(), above.tolist()))


def _rounded(value: float, below: float, above: float) -> float:
    """With few digits, but still between the rows on its two sides."""
    candidates = (float(f"{value:.{digits}g}") for digits in range(_DIGITS, 13))
    return next((each for each in candidates if below < each < above), below / 2 + above / 2)
