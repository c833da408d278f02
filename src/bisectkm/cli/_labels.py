"""Labels and distances for all data rows, those with missing values included."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats, Labels
from bisectkm._results.clustering import Clustering
from bisectkm._rows.preparation import Numbered, Preparation
from bisectkm.cli._data import Features
from bisectkm.cli.tables.base import NO_LABEL


class Labelled(NamedTuple):
    data: Features
    model: Clustering
    labels: Labels
    distances: Floats  # From the centres, in the units of --max-radius; NaN for an incomplete row


def by_prediction(data: Features, model: Clustering, threads: int | None, **route: Any) -> Labelled:
    """Rows with missing values get no label, unless the model places them by their other values."""
    rows = np.s_[:] if not data.gaps or model._preparation.fills_gaps else data.complete
    labels = np.full(len(data.X), NO_LABEL, np.int32)
    labels[rows] = model.predict(Numbered(data.X[rows]), threads=threads, **route)
    return _measured(data, model, labels, threads)


def by_fit(
    data: Features,
    fitted: Features,
    rows: NDArray[Any],
    model: Clustering,
    threads: int | None,
    is_limited: bool,
) -> Labelled:
    """The labels of the fit on `rows`, and those of `predict` for the rows with missing values.

    Under limits, such a row that took part in the fit keeps its label, so that the limits hold.
    """
    if not data.gaps:
        plain = model._with(_preparation=Preparation())
        distances = plain.distances(rows, model.labels, threads=threads)
        return Labelled(data, model, model.labels, distances)
    labels = np.full(len(data.X), NO_LABEL, np.int32)
    labels[fitted.complete] = model.labels
    if model._preparation.fills_gaps:
        others = ~(fitted if is_limited else data).complete
        labels[others] = model.predict(Numbered(data.X[others]), threads=threads)
    return _measured(data, model, labels, threads)


def _measured(data: Features, model: Clustering, labels: Labels, threads: int | None) -> Labelled:
    distances = np.full(len(labels), np.nan)
    X, known = data.of_complete_rows(data.X), data.of_complete_rows(labels)
    if len(X):
        distances[data.complete] = model.distances(Numbered(X), known, threads=threads)
    return Labelled(data, model, labels, distances)
