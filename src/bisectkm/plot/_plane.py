"""Where rows and centres go on the page, and what the axes say."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bisectkm._base.metrics import to_degrees
from bisectkm._base.sparse import Vectors, dense
from bisectkm._base.types import Floats
from bisectkm._rows.data import Data
from bisectkm.plot._projection import Projection

ALL_DRAWN = 50_000  # Beyond this many rows, those that others would hide are left out.
_CELLS = 450  # Along each axis: a cell is smaller than the dot that is drawn in it.


class Plane:
    """One column is a strip, two are themselves or a map, and more are projected."""

    def __init__(self, X: Any, metric: str, names: Sequence[object] | None) -> None:
        if names is None:
            names = getattr(X, "columns", None)
        self.data = data = Data(np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X, None, metric)
        if data.n == 0:
            raise ValueError("X has no rows")
        data.check_finite()
        if names is not None and (isinstance(names, str) or len(names) != data.n_features):
            raise ValueError(f"names must have one entry for each of {data.n_features} columns")
        self.is_map = metric == "haversine"
        self.projection = Projection(data) if data.n_features > 2 else None
        self._west = _western_edge(np.asarray(X, np.float64)[:, 1]) if self.is_map else 0
        # By column, along which NumPy finds extremes many times as fast.
        self.points = np.asfortranarray(self.place(data.values, data.scale))
        if data.d == 1:
            self.points[:, 1] = np.random.default_rng(0).uniform(-1, 1, data.n)
        self._titles = self._axis_titles(names)

    def place(self, vectors: Vectors, scale: Floats | None = None) -> Floats:
        """The x and y of vectors in the engine's space."""
        if self.projection:
            return self.projection(vectors, scale)
        array = dense(vectors).astype(np.float64)
        if self.is_map:
            latitude, longitude = to_degrees(array).T
            return np.column_stack([(longitude - self._west) % 360 + self._west, latitude])
        points = np.zeros((len(array), 2))
        points[:, : self.data.d] = array if scale is None else array * scale[:, None]
        return points

    def vectors(self, centers: Any) -> Floats:
        """The user's centres in the engine's space."""
        given = Data(centers, None, self.data.metric)
        self.check_width(given.n_features)
        return given.rows(np.arange(given.n))

    def check_width(self, width: int) -> None:
        if width != self.data.n_features:
            raise ValueError(f"X has {self.data.n_features} columns, but the centres have {width}")

    def check_labels(self, labels: NDArray[Any]) -> None:
        if labels.shape != (self.data.n,):
            raise ValueError(
                f"X has {self.data.n} rows, but the labels have shape {labels.shape}: "
                "give the rows that were clustered, or labels from predict(X)"
            )

    def visible(self) -> NDArray[np.intp]:
        """The rows worth drawing: a sample, on top of one from every spot that has any."""
        if self.data.n <= ALL_DRAWN:
            return np.arange(self.data.n)
        shuffled = np.random.default_rng(0).permutation(self.data.n)
        shares = (self.points - self.points.min(axis=0)) / self.spans()
        x, y = (shares * (_CELLS - 1)).astype(np.intp).T
        owners = np.full(_CELLS**2, -1)
        owners[(x * _CELLS + y)[shuffled]] = np.arange(self.data.n)  # The last in a cell stays.
        first = self.data.n - ALL_DRAWN  # Of the sample
        others = np.sort(owners[(owners >= 0) & (owners < first)])
        return np.concatenate([shuffled[others], shuffled[first:]])

    def spans(self) -> Floats:
        spans = np.ptp(self.points, axis=0)
        return np.where(spans > 0, spans, spans.max() or 1)

    def aspect(self) -> float | None:
        """The ratio of scales that shows distances truly, unless it would flatten the picture."""
        if self.is_map:
            middle = (self.points[:, 1].min() + self.points[:, 1].max()) / 2
            return 1 / max(float(np.cos(np.radians(middle))), 0.2)
        spans = self.spans()
        return 1 if self.data.d > 1 and spans.max() <= 4 * spans.min() else None

    def name_axes(self, ax: Axes) -> None:
        for axis, title in zip((ax.xaxis, ax.yaxis), self._titles, strict=True):
            axis.set_label_text(title, parse_math=False, usetex=False)
        if self.data.d == 1:
            ax.set_yticks([])
        if self.is_map and self._west > -180:
            ax.xaxis.set_major_formatter(lambda x, _: f"{x - 360 if x > 180 else x:g}")

    def _axis_titles(self, names: Sequence[object] | None) -> list[str]:
        width = self.data.n_features
        if self.projection:
            return [
                f"projection of {width:,} columns: PC {number} ({share:.0%} of variance)"
                for number, share in enumerate(self.projection.shares, 1)
            ]
        if names is None:
            names = ["latitude", "longitude"] if self.is_map else ["column 0", "column 1"][:width]
        suffix = " (rows at unit length)" if self.data.metric == "cosine" else ""
        titles = [f"{name}{suffix}" for name in names]
        return titles[::-1] if self.is_map else [*titles, "rows, spread at random"][:2]


def _western_edge(longitudes: Floats) -> float:
    """-180, or 0 for places that lie together across the date line."""
    return 0 if np.ptp(longitudes % 360) < np.ptp((longitudes + 180) % 360) - 60 else -180
