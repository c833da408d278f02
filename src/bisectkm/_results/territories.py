"""The regions that k-means gave its clusters, where those are not simply the nearest centres'."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bisectkm._base.sparse import Vectors, dense
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._rows.data import Data, row_vectors
from bisectkm._rows.nearest import nearest, team_for
from bisectkm._rows.priced import PricedCenters
from bisectkm._rows.routes import Routes

#: The optional fields of a result that hold them.
FIELDS = {
    "_sites": ("vectors", 2),
    "_site_owners": ("int64", 1),
    "_site_prices": ("float64", 1),
    "_site_reach": ("float64", 0),
}


def territory_fields(
    sites: Vectors, prices: Floats | None = None, reach: float = math.inf
) -> dict[str, Any]:
    """Each site is owned by the cluster of its own number."""
    is_priced = prices is not None and np.ptp(prices) > 0
    return {
        "_sites": sites,
        "_site_owners": np.arange(sites.shape[0], dtype=np.int64),
        "_site_prices": prices if is_priced else None,
        "_site_reach": np.array(reach) if is_priced and reach < math.inf else None,
    }


class Territories(NamedTuple):
    """A row belongs to the site of the least squared distance plus price, of those in reach."""

    sites: Vectors  #: The centres as they were when the fitted rows got their labels.
    owners: Ids  #: For each site, a cluster or a node of a tree.
    prices: Floats | None
    reach: Floats | None  #: The greatest squared distance.

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Territories | None:
        sites, owners, prices, reach = (fields.get(name) for name in FIELDS)
        return None if sites is None or owners is None else cls(sites, owners, prices, reach)

    def owners_of(self, data: Data, threads: int | None) -> Labels:
        if self.prices is None:
            return self.owners.astype(np.int32)[nearest(data, self.sites, threads)]
        reach = math.inf if self.reach is None else float(self.reach)
        with team_for(data, len(self.owners), threads) as team:
            found = PricedCenters(dense(self.sites), team).cheapest_within(data, self.prices, reach)
        return self.owners.astype(np.int32)[found]


class TerritoryRoutes(Routes):
    """The routes of a refined tree: by territory to a node, and on through any later splits."""

    def __init__(self, own: Territories, onward: Ids, pivots: Vectors, offsets: Floats) -> None:
        """`onward` has for each node its split, or ~ its label."""
        super().__init__(onward[1:], pivots, offsets)
        self._own, self._places = own, onward

    def descend(self, data: Data, threads: int | None) -> Labels:
        places = self._places[self._own.owners_of(data, threads)]
        labels = (~places).astype(np.int32)
        for split in np.unique(places[places >= 0]):
            rows, onward = np.flatnonzero(places == split), self._onward.copy()
            if split:  # Both sides of the root lead straight there.
                onward[:2] = split
            routes = Routes(onward, self._pivots, self._offsets)
            labels[rows] = routes.descend(Data(row_vectors(data, rows)), threads)
        if data.scale is not None:
            labels[data.scale == 0] = 0
        return labels


def check(fields: dict[str, Any], n_owners: int) -> None:
    """Raise ValueError unless the fields that were read from a file fit together."""
    if not fields.keys() & FIELDS:
        return
    own = Territories.of(fields)
    if not (
        own is not None
        and own.sites.shape[0] == len(own.owners) > 0
        and 0 <= own.owners.min() <= own.owners.max() < n_owners
        and (own.prices is None or len(own.prices) == len(own.owners))
    ):
        raise ValueError("its territories do not match its clusters")
