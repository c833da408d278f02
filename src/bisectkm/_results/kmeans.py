"""Clusters with no hierarchy above them."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.sparse import take
from bisectkm._base.types import Ids, Labels
from bisectkm._results import territories
from bisectkm._results.clustering import Clustering
from bisectkm._rows.data import Data


class FlatClustering(Clustering):
    """A flat clustering: without limits each row's label is its nearest centre."""

    _KIND = "kmeans"
    _FIELDS: ClassVar[dict[str, tuple[str, int]]] = {
        "labels": ("int32", 1),
        "sizes": ("int64", 1),
        "weights": ("float64", 1),
        "_vectors": ("vectors", 2),
        "_sse": ("float64", 0),
        "_n_iter": ("int64", 0),
    }

    _OPTIONAL: ClassVar = territories.FIELDS

    _n_iter: NDArray[np.int64]

    @property
    def n_iter(self) -> int:
        """The iterations of Lloyd's loop in the run that was kept, not counting its start."""
        return int(self._n_iter)

    def predict(self, X: Any, *, threads: int | None = None) -> Labels:
        """The nearest centre of each row of X; the first, if several are as near.

        After a fit under limits it is the cluster in whose territory the row lies: the least
        squared distance plus the price that the fit gave the centre. No limit is applied again.

        Returns
        -------
        array
            A label for each row.

        Examples
        --------
        >>> fit = bisectkm.kmeans([[0], [2], [10]], init=[[0], [10]])
        >>> fit.predict([[4], [8]]).tolist()
        [0, 1]
        """
        return self._labels(X, threads, self._assign)

    def _assign(self, data: Data, threads: int | None) -> Labels:
        own = territories.Territories.of(vars(self))
        return own.owners_of(data, threads) if own else self._finder.nearest(data, threads)

    def _without_territories(self) -> Self:
        """The same clusters, whose `predict` takes the nearest centre even after limits."""
        return self._with(**dict.fromkeys(territories.FIELDS))

    def _renumbered(self, numbers: Ids) -> Self:
        # The sites keep their order, which settles the label of a row that is as near to two.
        fields = territories.territory_fields(self._vectors) | self._fields()
        order = np.argsort(numbers)
        return self._with(
            _sites=fields["_sites"],
            _site_owners=numbers[fields["_site_owners"]],
            labels=numbers.astype(np.int32)[self.labels],
            **{name: take(vars(self)[name], order) for name in ("sizes", "weights", "_vectors")},
        )

    def _check_fields(self) -> None:
        territories.check(self._fields(), self.n_clusters)
        if not self._vectors.shape[0] == len(self.sizes) == len(self.weights):
            raise ValueError("its centres, sizes and weights do not match")
        if min(self._sse, self.n_iter, self.weights.min()) < 0:
            raise ValueError("its SSE, iterations or weights are negative")
