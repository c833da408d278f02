"""Where rows and centres go on the page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bisectkm._base.metrics import to_degrees
from bisectkm._base.sparse import Vectors, dense
from bisectkm._base.types import Floats
from bisectkm._base.vector_columns import holds_vectors
from bisectkm._results.clustering import Clustering
from bisectkm._rows.data import Data
from bisectkm._rows.preparation import Number, Numbered, Preparation
from bisectkm.plot._projection import Projection, reach
from bisectkm.plot._style import make_logarithmic
from bisectkm.plot._titles import axis_titles

_ALL_DRAWN = 50_000  # Beyond this many rows, those that others would hide are left out.
_CELLS = 450  # Along each axis: a cell is smaller than the dot that is drawn in it.
_HEAVIEST = 5000


class Plane:
    """One column is a strip, two are themselves or a map, and more are projected."""

    def __init__(
        self,
        X: Any,
        metric: str,
        names: Sequence[object] | None,
        model: Clustering | None = None,
        weights: Any = None,
    ) -> None:
        """A model picks its columns from X and prepares them."""
        if not isinstance(X, Numbered) and not holds_vectors(X) and np.ndim(X) == 1:
            X = np.reshape(X, (-1, 1))
        self._preparation = Preparation() if model is None else model._preparation
        self.data = data = (
            Data(X, weights, metric) if model is None else model._data(X, None, weights)
        )
        if data.n == 0:
            raise ValueError("X has no rows")
        data.check_finite()
        self.is_map = metric == "haversine"
        self.projection = Projection(data) if data.n_features > 2 else None
        self._west = _western_edge(to_degrees(dense(data.values))[:, 1]) if self.is_map else 0
        # By column, along which NumPy finds extremes many times as fast.
        self.points = np.asfortranarray(self.place(data.values, data.scale))
        if data.d == 1:
            self.points[:, 1] = np.random.default_rng(0).uniform(-1, 1, data.n)
        self._titles = axis_titles(data, self._preparation, self.projection, names)

    def place(self, vectors: Vectors, scale: Floats | None = None) -> Floats:
        """The x and y of vectors in the engine's space."""
        if self.projection:
            return self.projection(vectors, scale)
        array = dense(vectors).astype(np.float64)
        if self.is_map:
            latitude, longitude = to_degrees(array).T
            return np.column_stack([(longitude - self._west) % 360 + self._west, latitude])
        points = np.zeros((len(array), 2))
        points[:, : self.data.d] = self._preparation.decode(
            array if scale is None else array * scale[:, None]
        )
        return points

    def evenly(self, points: Floats) -> Floats:
        """Points in units that are about as long across the page as up it."""
        points = points.copy()
        for axis, step in self._logarithmic().items():
            points[:, axis] = step.encode(points[:, axis])
        if aspect := self.aspect():
            return points * (1, aspect)
        return points / [np.ptp(column) or 1 for column in points.T] if len(points) else points

    def _logarithmic(self) -> dict[int, Number]:
        steps = () if self.projection else self._preparation.steps
        return {axis: s for axis, s in enumerate(steps) if isinstance(s, Number) and s.log_unit}

    def pull_in_far_rows(self, centers: Floats) -> tuple[NDArray[np.bool_], Floats]:
        """Move a projection's outliers to the edge of the other rows, which they would squash.

        Returns which rows moved, and the centres within the same edge.
        """
        far = np.zeros(self.data.n, np.bool_)
        if self.projection:
            distances = np.hypot(*self.points.T)
            far = distances > reach(distances)
        if not far.any():
            return far, centers
        low, high = self.points[~far].min(axis=0), self.points[~far].max(axis=0)
        edges = low - 0.1 * (high - low), high + 0.1 * (high - low)
        self.points[far] = np.clip(self.points[far], *edges)
        return far, np.clip(centers, *edges)

    def vectors(self, centers: Any) -> Floats:
        """The user's centres in the engine's space."""
        given = Data(centers, None, self.data.metric)
        if (width := given.n_features) != self.data.n_features:
            raise ValueError(f"X has {self.data.n_features} columns, but the centres have {width}")
        return given.rows(np.arange(given.n))

    def check_labels(self, labels: NDArray[Any]) -> None:
        if labels.shape != (self.data.n,):
            raise ValueError(
                f"X has {self.data.n} rows, but the labels have shape {labels.shape}: "
                "give the rows that were clustered, or labels from predict(X)"
            )

    def visible(self) -> NDArray[np.intp]:
        """The rows worth drawing: a sample, on top of one from every spot that has any."""
        if self.data.n <= _ALL_DRAWN:
            return np.arange(self.data.n)
        shuffled = np.random.default_rng(0).permutation(self.data.n)
        if self.data.weights is not None:  # The largest dots are never hidden.
            weights = self.data.weights[shuffled]
            shuffled = shuffled[np.argsort(weights > np.sort(weights)[-_HEAVIEST], kind="stable")]
        points = self.evenly(self.points)
        shares = (points - points.min(axis=0)) / [np.ptp(column) or 1 for column in points.T]
        x, y = (shares * (_CELLS - 1)).astype(np.intp).T
        owners = np.full(_CELLS**2, -1)
        owners[(x * _CELLS + y)[shuffled]] = np.arange(self.data.n)  # The last in a cell stays.
        first = self.data.n - _ALL_DRAWN  # Of the sample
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
        if self._preparation.steps and not self.projection:  # The axes have different units.
            return None
        spans = self.spans()
        return 1 if self.data.d > 1 and spans.max() <= 4 * spans.min() else None

    def nears_a_pole(self) -> bool:
        """Whether a map that was padded to fill its axes might show latitudes beyond 90."""
        return bool(self.is_map and np.abs(self.points[:, 1]).max() + self.spans()[0] / 2 > 90)

    def name_axes(self, ax: Axes) -> None:
        for axis, title in zip((ax.xaxis, ax.yaxis), self._titles, strict=True):
            axis.set_label_text(title, parse_math=False, usetex=False)
        for index, step in self._logarithmic().items():
            make_logarithmic(ax, index, self.points[:, index], step.log_unit or 1)
        if self.data.d == 1:
            ax.set_yticks([])
        if self.is_map and self._west > -180:
            ax.xaxis.set_major_formatter(lambda x, _: f"{x - 360 if x > 180 else x:g}")


def _western_edge(longitudes: Floats) -> float:
    """-180, or 0 for places that lie together across the date line."""
    return 0 if np.ptp(longitudes % 360) < np.ptp((longitudes + 180) % 360) - 60 else -180
