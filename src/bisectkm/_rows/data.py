"""The one validator of data: any input becomes a view that the compiled code reads in place."""

from __future__ import annotations

import math
import warnings
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from bisectkm._base import frames, machine
from bisectkm._base.checks import ClusteringWarning, numeric_array, one_of
from bisectkm._base.metrics import METRICS, to_sphere
from bisectkm._base.native import Matrix
from bisectkm._base.sparse import SparseRows, Vectors, all_equal, dense, stored, take
from bisectkm._base.types import Floats
from bisectkm._base.vector_columns import is_from
from bisectkm._rows.rowwise import squared_lengths

#: The types that are read without conversion.
DTYPES = tuple(map(np.dtype, ("f8", "f4", "f2", "u1", "i4", "i8", "i1")))
LARGEST_SSE, SMALLEST_SSE = 1e290, 1e-280  # Beyond these, sums of squares lose their meaning.
TOKEN_SHARE = 2.0**-100  # Of the lightest weight: one that no sum feels.
NARROW = 7  # Rows of up to this many columns are copied and stored by column.
_BLOCK = 1 << 20  # Values that a scan in NumPy takes at a time.


class Data:
    """Rows in the engine's space, where distance is Euclidean.

    Whether the values are finite is not checked here, since that takes a pass over them: the first
    kernel that reads them finds out, and its caller then calls `check_sse` or `refuse`.
    """

    def __init__(
        self, X: Any, weights: Any = None, metric: str = "euclidean", threads: int | None = None
    ) -> None:
        self.metric = one_of("metric", metric, METRICS)
        self.spherical = metric != "euclidean"  # Rows and centres are unit vectors.
        self.values = _values(X)
        self.n, self.n_features = self.values.shape
        self.names = frames.column_names(X)
        if metric == "haversine":
            if isinstance(self.values, SparseRows):
                raise TypeError("metric='haversine' needs a dense array")
            self.values = to_sphere(self.values)
        self.d = self.values.shape[1]
        #: The number of values that one pass reads.
        self.size = self.n + stored(self.values).size
        self.is_sparse = isinstance(self.values, SparseRows)
        #: The cost of that pass, in dense values. A sparse one takes several times as long.
        self.work = self.size * (4 if self.is_sparse else 1)
        weights = frames.aligned("weights", weights, X)
        self.weights = None if weights is None else _weights(weights, self.n)
        #: For cosine, one over each row's length, and 0 for the rows that have none.
        self.scale: Floats | None = None
        if metric == "cosine":
            self.scale = self._inverse_lengths(threads)
        self.matrix = self.view(self.values)

    def view(self, values: Vectors) -> Matrix:
        """These rows' scale and weights, on other storage of the same rows."""
        shared = values.shape, self.scale, self.weights
        if isinstance(values, SparseRows):
            kind = DTYPES.index(values.values.dtype)
            return Matrix(values.values, kind, *shared, values.indptr, values.columns)
        return Matrix(values, DTYPES.index(values.dtype), *shared)

    def rows(self, ids: NDArray[np.integer[Any]]) -> Floats:
        """A dense copy of some rows, as the engine sees them."""
        rows = dense(take(self.values, ids)).astype(np.float64, copy=False)
        return rows if self.scale is None else rows * self.scale[ids, None]

    def fitted_rows(self, stacklevel: int = 3) -> NDArray[np.int64] | None:
        """The rows that take part in a fit, or None for all; the others only get a label."""
        if self.n == 0:
            raise ValueError("X has no rows")
        taking_part = None if self.weights is None else self.weights > 0
        if self.scale is not None and not self.scale.all():
            directed = self.scale > 0
            if not directed.any():
                raise ValueError("every row of X is zero, and has no direction for metric='cosine'")
            warnings.warn(
                f"X has {self.n - directed.sum()} all-zero rows, the first at {directed.argmin()}; "
                "they have no direction, so they get label 0 and count for no centre or SSE",
                ClusteringWarning,
                stacklevel=stacklevel,
            )
            taking_part = directed if taking_part is None else taking_part & directed
        if taking_part is None or taking_part.all():
            return None
        if not taking_part.any():
            raise ValueError("weights are all zero: at least one row must have a positive weight")
        return np.flatnonzero(taking_part).astype(np.int64, copy=False)

    def give_token_weights(self) -> None:
        """Rows of weight 0 must be within a radius too: give them a weight that no sum feels."""
        if self.weights is not None and self.weights.any() and not self.weights.all():
            token = self.weights[self.weights > 0].min() * TOKEN_SHARE
            self.weights = np.maximum(self.weights, token)
            self.matrix = self.view(self.values)

    def check_sse(self, sse: float, rows: NDArray[np.int64] | None = None) -> None:
        """Refuse data whose total SSE, over `rows` or all, doubles cannot carry."""
        if not sse <= LARGEST_SSE:
            self.refuse()
        if sse < SMALLEST_SSE and not self.spherical and self._differ(rows):
            raise ValueError("X or weights are too small: squared distances underflow; rescale")

    def check_finite(self) -> None:
        values = stored(self.values)
        step = max(1, _BLOCK // values.shape[-1] if values.ndim == 2 else _BLOCK)
        if values.dtype.kind != "f":
            return
        for start in range(0, len(values), step):
            finite = np.isfinite(values[start : start + step])
            if finite.all():
                continue
            place = np.argwhere(~finite)[0]
            place[0] += start
            what = "NaN" if np.isnan(values[tuple(place)]) else "infinity"
            if isinstance(self.values, SparseRows):
                row = np.searchsorted(self.values.indptr, place[0], side="right") - 1
                place = np.array([row, self.values.columns[place[0]]])
            column = frames.title(self.names, int(place[1]), self.n_features)
            raise ValueError(f"X has {what} in row {place[0]}, column {column!r}")

    def refuse(self) -> NoReturn:
        """Say why a kernel met a distance that is not finite."""
        self.check_finite()
        raise ValueError("X or weights are too large: squared distances overflow; rescale")

    def _differ(self, rows: NDArray[np.int64] | None) -> bool:
        ids = np.arange(self.n) if rows is None else rows
        step = 1 + _BLOCK * self.n // self.size
        blocks = (
            ids[start : start + step + 1] for start in range(0, len(ids), step)
        )  # Overlapping.
        return not all(all_equal(row_vectors(self, block)) for block in blocks)

    def _inverse_lengths(self, threads: int | None) -> Floats:
        squares = np.empty(self.n)
        with machine.team(threads, self.work) as team:
            squared_lengths(self.view(self.values), team, squares)
        if not squares.max(initial=0) <= LARGEST_SSE:
            self.refuse()
        tiny = np.flatnonzero(squares < SMALLEST_SSE)
        if stored(take(self.values, tiny)).any():
            raise ValueError("X has a row too short for its squares to be summed; rescale")
        np.sqrt(squares, out=squares)
        return np.divide(1, squares, out=squares, where=squares > 0)


def row_vectors(data: Data, ids: NDArray[np.integer[Any]]) -> Vectors:
    """Some rows as the engine sees them, in doubles, and sparse if the data is."""
    if not isinstance(data.values, SparseRows):
        return data.rows(ids)
    rows = data.values.take(ids)
    values = rows.values.astype(np.float64)
    if data.scale is not None:
        values *= data.scale[ids][rows.entry_rows()]
    return rows._replace(values=values)


def given_centers(data: Data, centers: Any, k: int) -> Vectors:
    """The user's centres, checked, in the engine's space."""
    if not (hasattr(centers, "tocsr") or isinstance(centers, SparseRows)):
        centers = frames.select(centers, data.names, "init")
        centers = numeric_array("init", centers)
    if centers.shape != (k, data.n_features):
        raise ValueError(
            f"init must give centres of shape {(k, data.n_features)}, not {centers.shape}"
        )
    try:
        given = Data(centers, None, data.metric, 1)
        given.check_finite()
    except ValueError as error:
        raise ValueError(str(error).replace("X has", "init has")) from None
    if given.scale is not None and not given.scale.all():
        raise ValueError(f"init has no direction in row {given.scale.argmin()}: it is all zeros")
    vectors = row_vectors(given, np.arange(k))
    if np.abs(stored(vectors)).max(initial=0) > math.sqrt(LARGEST_SSE):
        raise ValueError("init is too large: squared distances overflow; rescale")
    return vectors if data.is_sparse else dense(vectors)


def _values(X: Any) -> Vectors:
    if isinstance(X, SparseRows):
        return X
    is_sparse = is_from(X, "scipy.sparse", "spmatrix", "sparray")
    array = X if is_sparse else numeric_array("X", X)
    if array.ndim != 2:
        hint = "; for one column use X.reshape(-1, 1)" if array.ndim == 1 else ""
        raise ValueError(f"X must be 2-dimensional (rows, columns), not {array.shape}{hint}")
    if array.shape[1] == 0:
        raise ValueError("X has no columns")
    if is_sparse:
        return SparseRows.from_scipy(array)
    if array.dtype in DTYPES and array.flags.aligned:
        return np.asarray(array)
    return np.array(array, np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)


def _weights(weights: Any, n: int) -> Floats:
    array = numeric_array("weights", weights)
    if array.shape != (n,):
        raise ValueError(f"weights must have one value a row, shape ({n},), not {array.shape}")
    array = np.require(array, np.float64, ["C", "A"])
    if not (array.min(initial=0) >= 0 and array.max(initial=0) < np.inf):
        row = (~(array >= 0) | np.isinf(array)).argmax()
        raise ValueError(f"weights must be finite and not negative; row {row} has {array[row]}")
    return array
