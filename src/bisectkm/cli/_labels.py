"""Labels for all data rows, those with missing values included."""

from __future__ import annotations

from typing import Any

import numpy as np

from bisectkm._results.clustering import Clustering
from bisectkm._rows.preparation import Numbered
from bisectkm.cli._data import Features
from bisectkm.cli.tables.base import NO_LABEL, Labels


def predicted_labels(data: Features, model: Clustering, **options: Any) -> Labels:
    """Rows with missing values get no label, unless the model places them by their other values."""
    if not data.gaps or model._preparation.fills_gaps:
        return model.predict(Numbered(data.X), **options)
    labels = np.full(len(data.X), NO_LABEL, np.int32)
    labels[data.complete] = model.predict(Numbered(data.X[data.complete]), **options)
    return labels


def fitted_labels(
    data: Features, fitted: Features, model: Clustering, threads: int | None, *, limited: bool
) -> Labels:
    """The labels of the fit, and those of `predict` for the rows with missing values.

    Under limits, such a row that took part in the fit keeps its label, so that the limits hold.
    """
    if not data.gaps:
        return model.labels
    labels = np.full(len(data.X), NO_LABEL, np.int32)
    labels[fitted.complete] = model.labels
    if model._preparation.fills_gaps:
        others = ~(fitted if limited else data).complete
        labels[others] = model.predict(Numbered(data.X[others]), threads=threads)
    return labels
