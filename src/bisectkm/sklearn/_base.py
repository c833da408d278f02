"""What the two estimators share: scikit-learn's conventions, said in the library's terms."""

from __future__ import annotations

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads, _openmp_parallelism_enabled
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_random_state

from bisectkm._base.checks import ClusteringWarning
from bisectkm._base.machine import available_threads, team
from bisectkm._base.metrics import METRICS, sse_unit, to_degrees
from bisectkm._base.sparse import Vectors, dense, rounds_to, take
from bisectkm._base.types import Labels
from bisectkm._results.clustering import Clustering
from bisectkm._rows.data import Data
from bisectkm._rows.distances import sse_about
from bisectkm._rows.finder import CenterFinder
from bisectkm.sklearn._input import checked, float_type, row_weights

POSITIVE = Interval(Integral, 1, None, closed="left")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """A subclass gives `__init__`, `_cluster` and `_assign`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [POSITIVE, None],
        "n_init": [POSITIVE],
        "max_iter": [POSITIVE],
        "tol": [NOT_NEGATIVE],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "metric": [StrOptions(set(METRICS))],
        "n_jobs": [POSITIVE, Interval(Integral, None, -1, closed="right"), None],
        "on_step": [callable, None],
        "min_size": [NOT_NEGATIVE, None],
        "max_size": [NOT_NEGATIVE, None],
        "max_radius": [NOT_NEGATIVE, None],
        "balanced": ["boolean"],
    }

    def _cluster(self, X: Any, options: dict[str, Any]) -> Clustering:
        """Call the library's function, with the options that both of them take."""
        raise NotImplementedError

    def _assign(self, data: Data) -> tuple[Labels, Vectors]:
        """The labels of the rows, and the centres that they refer to."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, which is never written to. `y` is ignored.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> estimator = KMeans(2, init=[[0], [10]]).fit([[0], [2], [10]])
        >>> estimator.cluster_centers_.tolist()
        [[1.0], [10.0]]
        """
        self._validate_params()
        X = checked(self, X, reset=True)
        if X.shape[0] < (self.n_clusters or 1):
            raise ValueError(
                f"X has n_samples={X.shape[0]}, which is fewer than n_clusters={self.n_clusters}"
            )
        seed = self.random_state
        options = {
            "weights": row_weights(sample_weight, X),
            "metric": self.metric,
            "max_iter": self.max_iter,
            "tol": self.tol,
            "min_size": self.min_size,
            "max_size": self.max_size,
            "max_radius": self.max_radius,
            "balanced": self.balanced,
            "seed": check_random_state(None) if seed is None else seed,  # np.random.seed counts.
            "threads": self._threads(),
            "progress": bool(self.verbose),
            "on_step": self.on_step,
        }
        with warnings.catch_warnings():  # It is given below, in scikit-learn's class.
            warnings.filterwarnings("ignore", r"\d+ clusters were asked for", ClusteringWarning)
            result = self._cluster(X, options)
        self._keep(result, self.n_clusters or result.n_clusters, float_type(X))
        if result.n_clusters < self._n_features_out:
            warnings.warn(
                f"X has only {result.n_clusters} distinct rows to split, for "
                f"n_clusters={self.n_clusters}; the spare centres repeat the last and have no rows",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Labels:
        """Fit, and return `labels_`.

        Returns
        -------
        array
            A label for each row.

        Examples
        --------
        >>> estimator = KMeans(2, init=[[0], [10]])
        >>> estimator.fit_predict([[0], [2], [10]]).tolist()
        [0, 0, 1]
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return `transform(X)`.

        Returns
        -------
        array
            Of shape (rows, clusters).

        Examples
        --------
        >>> estimator = KMeans(2, init=[[0], [10]])
        >>> estimator.fit_transform([[0], [10]]).tolist()
        [[0.0, 10.0], [10.0, 0.0]]
        """
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Labels:
        """The cluster of each row. Without limits, the fitted rows get their `labels_`.

        Returns
        -------
        array
            A label for each row.

        Examples
        --------
        >>> estimator = KMeans(2, init=[[0], [10]]).fit([[0], [2], [10]])
        >>> estimator.predict([[4], [8]]).tolist()
        [0, 1]
        """
        return self._assign(self._data(X))[0]

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre.

        Returns
        -------
        array
            Of shape (rows, clusters).

        Examples
        --------
        >>> estimator = KMeans(2, init=[[0], [10]]).fit([[0], [2], [10]])
        >>> estimator.transform([[4]]).tolist()
        [[3.0, 6.0]]
        """
        X = checked(self, X, reset=False)
        data = Data(X, None, self._fitted_metric, self._threads())
        return self._finder().distances(data, float_type(X), self._threads())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the SSE of the rows about the centres that `predict` gives them.

        Returns
        -------
        float
            Higher is better.

        Examples
        --------
        >>> estimator = KMeans(2, init=[[0], [10]]).fit([[0], [2], [10]])
        >>> estimator.score([[4], [8]])
        -13.0
        """
        data = self._data(X, sample_weight)
        return -self._score(data) * sse_unit(data.metric)

    def _score(self, data: Data) -> float:
        """The SSE of the rows about the centres of their labels, in the engine's space."""
        return self._sse(data, *self._assign(data))

    def _sse(self, data: Data, labels: Labels, centers: Vectors) -> float:
        with team(self._threads(), data.work) as threads:
            return sse_about(data, centers, labels, threads)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _keep(self, result: Clustering, count: int, dtype: Any) -> None:
        """Set the fitted attributes, with `count` centres: pipelines rely on that number."""
        vectors = result._vectors
        if result.n_clusters < count:
            vectors = take(vectors, np.minimum(np.arange(count), result.n_clusters - 1))
        self._metric, self._fitted = result.metric, CenterFinder(vectors)
        shown = to_degrees(dense(vectors)) if result.metric == "haversine" else dense(vectors)
        self.cluster_centers_ = shown.astype(dtype, order="C", copy=shown is vectors)
        self.labels_: Labels = result.labels.copy()
        self.inertia_ = result.sse

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    @property
    def _fitted_metric(self) -> str:
        """A user may set `cluster_centers_` on an estimator that was never fitted."""
        return str(getattr(self, "_metric", self.metric))

    def _finder(self) -> CenterFinder:
        """Of the fit's centres, which float32 has not rounded, unless the user has set others."""
        shown = np.asarray(self.cluster_centers_)
        if hasattr(self, "_fitted"):
            own = self._fitted.centers
            if rounds_to(to_degrees(dense(own)) if self._metric == "haversine" else own, shown):
                return self._fitted
        if shown.ndim != 2 or len(shown) == 0:
            raise ValueError(f"cluster_centers_ must have a row for each centre, not {shown.shape}")
        try:
            given = Data(shown, None, self._fitted_metric)
            given.check_finite()
        except ValueError as error:
            raise ValueError(str(error).replace("X has", "cluster_centers_ has")) from None
        return CenterFinder(given.rows(np.arange(given.n)))

    def _data(self, X: Any, sample_weight: Any = None) -> Data:
        X = checked(self, X, reset=False)
        return Data(X, row_weights(sample_weight, X), self._fitted_metric, self._threads())

    def _threads(self) -> int:
        if self.n_jobs is not None and self.n_jobs > 0:
            return int(self.n_jobs)
        count = available_threads()
        if _openmp_parallelism_enabled():  # threadpoolctl sets this limit.
            count = min(count, _openmp_effective_n_threads(only_physical_cores=False))
        return int(max(1, count + 1 + (self.n_jobs or -1)))
