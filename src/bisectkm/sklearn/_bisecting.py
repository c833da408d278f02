"""`bisect` as an estimator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from bisectkm._api.bisect import bisect
from bisectkm._api.models import Tree
from bisectkm._base.sparse import Vectors
from bisectkm._base.steps import Step
from bisectkm._base.types import Labels
from bisectkm._bisect.growth import SELECTS
from bisectkm._bisect.splitter import STARTS, TOL
from bisectkm._rows.data import Data
from bisectkm.sklearn._base import Estimator
from bisectkm.sklearn._input import float_type

_STRATEGIES = {"biggest_inertia": "sse", "largest_cluster": "size"}


class BisectingKMeans(Estimator):
    """Bisecting k-means, in place of `sklearn.cluster.BisectingKMeans`.

    Parameters
    ----------
    n_clusters : int or None, default=8
        With None, clusters are split until they meet `max_size` or `max_radius`.
    init : {"principal", "extremes", "k-means++", "random"} or callable, default="principal"
        The start of each split. A callable is `init(rows, 2, random_state=RandomState)`.
    n_init, max_iter, tol, metric, min_size, max_size, max_radius, balanced, refine, on_step
        As for `bisectkm.bisect`.
    random_state : int, RandomState or None, default=None
        The default start needs none.
    verbose : int, default=0
        Show a progress bar.
    copy_x, algorithm
        Accepted, and without effect: X is never written to, and there is one exact algorithm.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Which cluster is split next.
    select : {"sse", "size", "gain"} or None, default=None
        The same choice as `bisectkm.bisect` names it. If given, it replaces `bisecting_strategy`.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all that threadpoolctl allows, -2 all but one. The result does not
        depend on it.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_features_in_, feature_names_in_
        As in scikit-learn.
    tree_ : bisectkm.Tree
        The splits, with `cut`, `sse_curve` and `linkage`.

    Examples
    --------
    >>> BisectingKMeans(3).fit([[0], [1], [10], [12]]).labels_.tolist()
    [0, 0, 1, 2]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Estimator._parameter_constraints,
        "init": [StrOptions(set(STARTS)), callable],
        "bisecting_strategy": [StrOptions(set(_STRATEGIES))],
        "select": [StrOptions(set(SELECTS)), None],
        "refine": ["boolean", None],
    }

    def __init__(
        self,
        n_clusters: int | None = 8,
        *,
        init: str | Callable[..., Any] = "principal",
        n_init: int = 1,
        random_state: Any = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = TOL,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
        select: str | None = None,
        metric: str = "euclidean",
        min_size: float | None = None,
        max_size: float | None = None,
        max_radius: float | None = None,
        balanced: bool = False,
        refine: bool | None = None,
        n_jobs: int | None = None,
        on_step: Callable[[Step], object] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.select = select
        self.metric = metric
        self.min_size = min_size
        self.max_size = max_size
        self.max_radius = max_radius
        self.balanced = balanced
        self.refine = refine
        self.n_jobs = n_jobs
        self.on_step = on_step

    def _cluster(self, X: Any, options: dict[str, Any]) -> Tree:
        init: Any = self.init

        def start(rows: Any, count: int, rng: np.random.Generator) -> Any:
            state = np.random.RandomState(rng.bit_generator)
            return init(rows.astype(float_type(rows), copy=False), count, random_state=state)

        self.tree_ = bisect(
            X,
            self.n_clusters,
            select=self.select or _STRATEGIES[self.bisecting_strategy],
            init=start if callable(init) else init,
            n_init=self.n_init,
            refine=self.refine,
            **options,
        )
        return self.tree_

    def _assign(self, data: Data) -> tuple[Labels, Vectors]:
        return self.tree_._routes.descend(data, self._threads()), self.tree_._vectors
