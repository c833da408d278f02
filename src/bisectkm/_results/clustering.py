"""What every fitted clustering has and does."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from bisectkm._base import frames
from bisectkm._base.arrays import frozen
from bisectkm._base.checks import flag, numeric_array, whole_number
from bisectkm._base.files import StrPath
from bisectkm._base.metrics import sse_unit, to_degrees, user_distances
from bisectkm._base.sparse import SparseRows, Vectors, dense
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._base.vector_columns import holds_vectors
from bisectkm._results import model_file
from bisectkm._results.description import Description, describe, result_table
from bisectkm._results.drift import warn_if_far
from bisectkm._results.profiles import Groups, nearest_members
from bisectkm._rows.data import Data
from bisectkm._rows.distances import distances_to
from bisectkm._rows.finder import CenterFinder
from bisectkm._rows.gaps import NO_LABEL, Gaps, fill_gaps
from bisectkm._rows.preparation import Preparation, check_width


def user_centers(metric: str, vectors: Vectors) -> Floats:
    """Centres of the engine's space as the user sees them: dense, and for haversine in degrees."""
    array = dense(vectors)
    return frozen(to_degrees(array) if metric == "haversine" else array)


class Immutable:
    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")


class Clustering(Immutable):
    """An immutable result. Its whole state is `metric` and what `_fields` returns.

    A subclass gives `_vectors`, `sizes`, `weights` and `_sse`, all in the engine's space. New rows
    reach that space through `_data`, and a changed copy of a result is made by `_with`.
    """

    _KIND: ClassVar[str]  #: Its name in a saved file.
    #: For each field: its dtype and number of dimensions. "vectors" may be dense or sparse.
    _FIELDS: ClassVar[dict[str, tuple[str, int]]]
    #: Likewise for the fields that a result may lack. The class gives each the default None.
    _OPTIONAL: ClassVar[dict[str, tuple[str, int]]] = {}

    metric: str
    _preparation = Preparation()
    labels: Labels  #: The cluster of each row of the data that was fitted.
    sizes: NDArray[np.int64]  #: The rows in each cluster.
    weights: Floats  #: The total weight of each cluster.
    _vectors: Vectors
    _sse: float

    def __init__(self, metric: str, fields: dict[str, Any]) -> None:
        for value in fields.values():
            for array in value[:3] if isinstance(value, SparseRows) else [value]:
                if isinstance(array, np.ndarray):
                    frozen(array)
        vars(self).update(fields, metric=metric)

    def __reduce__(self) -> tuple[type[Self], tuple[str, dict[str, Any]]]:
        return type(self), (self.metric, self._fields())

    def _fields(self) -> dict[str, Any]:
        state = vars(self)
        names = *self._FIELDS, *self._OPTIONAL, "_preparation"
        return {name: state[name] for name in names if state.get(name) is not None}

    def _with(self, **changes: Any) -> Self:
        """A result like this one, but for some fields. None removes an optional one."""
        return type(self)(self.metric, self._fields() | changes)

    def _renumbered(self, numbers: Ids) -> Self:
        """The same clusters, of which cluster c has the number numbers[c]."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(n_clusters={self.n_clusters}, rows={self.sizes.sum()}, "
            f"n_features={self.n_features}, metric={self.metric!r}, sse={self.sse:.6g})"
        )

    def _repr_html_(self) -> str:
        return result_table(self)

    def _check_fields(self) -> None:
        """Raise ValueError unless fields of the right types, read from a file, fit together."""
        raise NotImplementedError

    @property
    def n_clusters(self) -> int:
        return len(self.sizes)

    @property
    def n_features(self) -> int:
        if self.metric == "haversine":
            return 2
        return len(self._preparation.steps) or self._vectors.shape[1]

    @property
    def columns(self) -> list[frames.Name] | None:
        """The names of the columns that were fitted, or None if they had none."""
        return self._preparation.columns

    @property
    def sse(self) -> float:
        """The weighted sum of squared distances from the rows to the centres of their clusters."""
        return float(self._sse) * sse_unit(self.metric)

    @cached_property
    def centers(self) -> Floats:
        """One row for each cluster: its weighted mean, or on a sphere the mean's direction.

        They are in the units of X. A category has a column for each level, with its share.
        """
        return frozen(self._preparation.decode(self._prepared_centers))

    @cached_property
    def _prepared_centers(self) -> Floats:
        return user_centers(self.metric, self._vectors)

    def distances(self, X: Any, labels: Any = None, *, threads: int | None = None) -> Floats:
        """The distance from each row of X to the centre of its label (by default, `predict`'s).

        Returns
        -------
        array
            One for each row, in the metric's units.

        Examples
        --------
        >>> fit = bisectkm.kmeans([[0], [2], [10]], init=[[0], [10]])
        >>> fit.distances([[4], [8]]).tolist()
        [3.0, 2.0]
        """
        return self._labelled(X, labels, threads)[1]

    def exemplars(
        self, X: Any, n: int = 1, labels: Any = None, *, threads: int | None = None
    ) -> list[NDArray[np.intp]]:
        """For each cluster, its n rows of X that are nearest its centre.

        The rows' clusters are `labels`, or by default those of `predict`.

        Returns
        -------
        list of arrays
            For each cluster the places of those rows in X, nearest first. A cluster that has fewer
            than n rows gives them all. Rows that lack values come last.

        Examples
        --------
        >>> X = [[0], [1], [3], [10]]
        >>> bisectkm.bisect(X, 2).exemplars(X, 2)
        [array([1, 0]), array([3])]
        """
        n = whole_number("n", n, 1)
        return nearest_members(*self._grouped(X, labels, None, threads), n)

    def describe(
        self, X: Any, labels: Any = None, *, weights: Any = None, threads: int | None = None
    ) -> Description:
        """What sets each cluster apart, judged by the rows of X and in their units.

        The rows' clusters are `labels`, or by default those of `predict`. A table's other columns
        are described too. With `weights`, shares and means are weighted.

        Returns
        -------
        Description
            It prints as a line a cluster, shows as a table in a notebook, and has `to_frame()`.

        Examples
        --------
        >>> X = [[0], [1], [3], [10]]
        >>> bisectkm.bisect(X, 2).describe(X).traits[1][0].text
        'high column 0 (10.00)'
        """
        return describe(self, X, *self._grouped(X, labels, weights, threads))

    def _grouped(
        self, X: Any, labels: Any, weights: Any, threads: int | None
    ) -> tuple[Groups, Floats]:
        """The rows' clusters, and the distances of the rows that lack nothing; else NaN."""
        labels, distances, data, gaps = self._labelled(X, labels, threads, weights)
        if gaps is not None:
            distances[gaps.rows] = np.nan
        return Groups(labels, self.n_clusters, data.weights), distances

    def _labelled(
        self, X: Any, labels: Any, threads: int | None, weights: Any = None
    ) -> tuple[Labels, Floats, Data, Gaps | None]:
        """The checked labels of the rows, and their distances: NaN for a row without values."""
        data, gaps = self._data_and_gaps(X, threads, weights)
        if labels is None:
            labels = self._checked_labels(data, gaps, self._assign(data, threads))
        given = numeric_array("labels", frames.aligned("labels", labels, X))
        if given.shape != (data.n,) or given.dtype.kind not in "iu":
            raise ValueError(f"labels must be {data.n} whole numbers, one a row")
        empty = np.empty(0, np.intp) if gaps is None else gaps.empty_rows
        if len(empty):
            given = given.astype(np.int64)
            given[empty] = 0
        if data.n and not 0 <= given.min() <= given.max() < self.n_clusters:
            raise ValueError(f"labels must lie between 0 and {self.n_clusters - 1}")
        given = given.astype(np.int32)
        squares = distances_to(data, self._vectors, given, threads)
        distances = user_distances(self.metric, np.sqrt(squares))
        given[empty], distances[empty] = NO_LABEL, np.nan
        return given, distances, data, gaps

    def predict(self, X: Any, *, threads: int | None = None) -> Labels:
        """The cluster of each row of X."""
        raise NotImplementedError

    def _assign(self, data: Data, threads: int | None) -> Labels:
        """The search of `predict`."""
        raise NotImplementedError

    def nearest(self, X: Any, n: int = 1, *, threads: int | None = None) -> tuple[Labels, Floats]:
        """The n nearest centres of each row of X, exactly.

        Returns
        -------
        labels, distances
            Two arrays of shape (rows, n). The nearest centre comes first, and among equals the
            lowest label. Distances are in the units of `distances`.

        Examples
        --------
        >>> fit = bisectkm.kmeans([[0], [10], [20]], 3, init=[[0], [10], [20]])
        >>> fit.nearest([[12]], 2)
        (array([[1, 2]], dtype=int32), array([[2., 8.]]))
        """
        n = whole_number("n", n, 1, self.n_clusters)
        labels, squares = self._finder.n_nearest(self._data(X, threads), n, threads)
        return labels, user_distances(self.metric, np.sqrt(squares, out=squares))

    @cached_property
    def _finder(self) -> CenterFinder:
        return CenterFinder(self._vectors)

    def save(self, path: StrPath, *, labels: bool = True) -> None:
        """Write one file, atomically, that `bisectkm.load` reads.

        With `labels=False` the file has nothing for each row, and the loaded `labels` are empty.

        Examples
        --------
        >>> bisectkm.bisect([[0], [10]], 2).save("model.npz", labels=False)
        >>> bisectkm.load("model.npz").centers.tolist()
        [[0.0], [10.0]]
        """
        kept = self if flag("labels", labels) else self._with(labels=np.empty(0, np.int32))
        model_file.save(kept, path)

    def _data(self, X: Any, threads: int | None, weights: Any = None) -> Data:
        """New rows in the engine's space: their columns matched by name, and prepared."""
        data, gaps = self._data_and_gaps(X, threads, weights)
        if gaps is not None and len(gaps.empty_rows):
            raise ValueError(f"X has no values in row {gaps.empty_rows[0]}")
        return data

    def _labels(
        self, X: Any, threads: int | None, search: Callable[[Data, int | None], Labels]
    ) -> Labels:
        """The labels that `search` gives to new rows."""
        data, gaps = self._data_and_gaps(X, threads)
        return self._checked_labels(data, gaps, search(data, threads))

    def _checked_labels(self, data: Data, gaps: Gaps | None, labels: Labels) -> Labels:
        """Warn if the rows are unlike the fitted ones. A row with gaps has its nearest centre."""
        if self.columns or self._preparation.header:
            warn_if_far(self, data, labels)
        if gaps is not None:
            labels[gaps.rows] = gaps.labels
        return labels

    def _data_and_gaps(
        self, X: Any, threads: int | None, weights: Any = None
    ) -> tuple[Data, Gaps | None]:
        preparation, gaps = self._preparation, None
        weights = frames.aligned("weights", weights, X)
        rows = preparation.rows(X, self.n_features)
        if holds_vectors(rows) and not len(rows):  # Without a list, it has no width.
            rows = np.empty((0, self.n_features))
        if preparation.fills_gaps or preparation.categories:
            rows, gaps = fill_gaps(rows, self._prepared_centers, self.metric)
        data = Data(rows, weights, self.metric, threads)
        if not preparation.steps:
            check_width(data.n_features, self.n_features)
        return data, gaps
