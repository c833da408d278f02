"""`kmeans` as an estimator."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from bisectkm._api.kmeans import kmeans
from bisectkm._base.metrics import sse_unit
from bisectkm._base.sparse import Vectors
from bisectkm._base.steps import Step
from bisectkm._base.types import Labels
from bisectkm._kmeans.limits.rules import read_limits
from bisectkm._kmeans.online import updated_fields
from bisectkm._kmeans.options import EFFORTS
from bisectkm._results.clustering import Clustering
from bisectkm._results.kmeans import FlatClustering
from bisectkm._results.territories import Territories
from bisectkm._rows.data import Data
from bisectkm.sklearn._base import POSITIVE, Estimator
from bisectkm.sklearn._input import float_type

_AUTO_RUNS = 10  # What n_init="auto" means in scikit-learn for a "random" or callable start.


class KMeans(Estimator):
    """k-means, in place of `sklearn.cluster.KMeans`.

    Parameters
    ----------
    n_clusters : int or None, default=8
        With None, the fewest that `max_size` and `max_radius` allow.
    init : {"bisect", "k-means++", "random"}, array or callable, default="bisect"
        "bisect" is deterministic and runs once. A callable is
        `init(X, n_clusters, random_state=RandomState)`.
    n_init : int or "auto", default="auto"
        Runs from a random start. "auto" is 10 for "random" or a callable, and otherwise 1.
    max_iter, tol, metric, effort, min_size, max_size, max_radius, balanced, on_step
        As for `bisectkm.kmeans`.
    verbose : int, default=0
        Show a progress bar.
    random_state : int, RandomState or None, default=None
        The default start needs none.
    copy_x, algorithm
        Accepted, and without effect: X is never written to, and there is one exact algorithm.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all that threadpoolctl allows, -2 all but one. The result does not
        depend on it.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> KMeans(2).fit([[0], [1], [10], [12]]).inertia_
    2.5
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Estimator._parameter_constraints,
        "init": [StrOptions({"bisect", "k-means++", "random"}), callable, "array-like"],
        "n_init": [POSITIVE, StrOptions({"auto"})],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "effort": [StrOptions(set(EFFORTS))],
    }

    def __init__(
        self,
        n_clusters: int | None = 8,
        *,
        init: Any = "bisect",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        effort: str = "full",
        min_size: float | None = None,
        max_size: float | None = None,
        max_radius: float | None = None,
        balanced: bool = False,
        n_jobs: int | None = None,
        on_step: Callable[[Step], object] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.effort = effort
        self.min_size = min_size
        self.max_size = max_size
        self.max_radius = max_radius
        self.balanced = balanced
        self.n_jobs = n_jobs
        self.on_step = on_step

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch of rows, as `KMeansResult.update` does. `y` is ignored.

        On an estimator that is not fitted this is `fit`, and needs at least `n_clusters` rows.

        Returns
        -------
        self
            Clusters keep their numbers. `labels_` and `inertia_` are those of this batch.

        Examples
        --------
        >>> KMeans(2).partial_fit([[0], [10]]).partial_fit([[2]]).cluster_centers_.tolist()
        [[1.0], [10.0]]
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        if limits := read_limits(self.min_size, self.max_size, self.max_radius, self.balanced):
            raise ValueError(f"partial_fit cannot keep {limits}: fit on all the rows")
        data, old = self._data(X, sample_weight), self._model()
        new = old._with(**updated_fields(old, data, self._threads()))
        self._keep(new, new.n_clusters, float_type(np.asarray(self.cluster_centers_)))
        self.inertia_ = self._sse(data, new.labels, new._vectors) * sse_unit(data.metric)
        return self

    def _cluster(self, X: Any, options: dict[str, Any]) -> Clustering:
        init = self._called_with_a_random_state(X) if callable(self.init) else self.init
        return kmeans(
            X, self.n_clusters, effort=self.effort, init=init, n_init=self._runs(), **options
        )

    def _called_with_a_random_state(self, X: Any) -> Callable[..., Any]:
        rows, state = X.astype(float_type(X), copy=False), check_random_state(self.random_state)
        return lambda _, count, rng: self.init(rows, count, random_state=state)

    def _runs(self) -> int:
        is_named = isinstance(self.init, str)
        if self.n_init == "auto":
            return _AUTO_RUNS if callable(self.init) or (is_named and self.init == "random") else 1
        if self.n_init != 1 and not is_named and not callable(self.init):
            message = f"init gives the centres, so there is one run and not n_init={self.n_init}"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        return int(self.n_init)

    def _assign(self, data: Data) -> tuple[Labels, Vectors]:
        finder, own = self._finder(), getattr(self, "_territories", None)
        search = own.owners_of if own and finder is self._fitted else finder.nearest
        return search(data, self._threads()), finder.centers

    def _score(self, data: Data) -> float:
        if getattr(self, "_territories", None):
            return super()._score(data)
        return self._finder().sse(data, self._threads())

    def _keep(self, result: Clustering, count: int, dtype: Any) -> None:
        assert isinstance(result, FlatClustering)
        super()._keep(result, count, dtype)
        self.n_iter_, self._territories = result.n_iter, Territories.of(vars(result))
        self._weights = np.append(result.weights, np.zeros(count - result.n_clusters))
        self._total_sse = result._sse

    def _model(self) -> FlatClustering:
        """What has been learnt so far. Centres that the user has set share the weight evenly."""
        finder = self._finder()
        k = finder.centers.shape[0]
        weights = getattr(self, "_weights", np.ones(k))
        if finder is not getattr(self, "_fitted", None):
            weights = np.full(k, weights.sum() / k)
        fields = {
            "sizes": np.zeros(k, np.int64),
            "weights": weights,
            "_vectors": finder.centers,
            "_sse": getattr(self, "_total_sse", 0.0),
        }
        return FlatClustering(self._fitted_metric, fields)
