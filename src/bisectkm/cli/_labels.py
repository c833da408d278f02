"""Labels for all data rows, those with missing values included."""

from __future__ import annotations

import numpy as np

from bisectkm._results.clustering import Clustering
from bisectkm._rows.gaps import fill_gaps
from bisectkm._rows.preparation import Preparation
from bisectkm.cli._data import Features
from bisectkm.cli.tables.base import NO_LABEL, Labels


def label_all_rows(data: Features, model: Clustering, known: Labels, missing: str) -> Labels:
    """Extend the labels of the complete rows, as `--missing` asks."""
    if not data.gaps:
        return known
    labels = np.full(len(data.X), NO_LABEL, np.int32)
    labels[data.complete] = known
    if missing == "nearest":
        rows = np.flatnonzero(~data.complete)
        X, gaps = fill_gaps(
            model._preparation.encode(data.X[rows]), model._prepared_centers, model.metric
        )
        labels[rows] = model._with(_preparation=Preparation()).predict(X)
        if gaps is not None:
            labels[rows[gaps.rows]] = gaps.labels
    return labels
