"""What the limits ask of some rows, and the limits that arithmetic alone rules out."""

from __future__ import annotations

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.checks import flag, non_negative
from bisectkm._base.metrics import engine_distance
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._rows.data import TOKEN_SHARE, Data

_MARGIN = 1e-9  # Of a limit: more than a sum's rounding, in any order.
_BALANCE = 0.01  # Unequal weights count as balanced within this share of the mean load.


class Limits(NamedTuple):
    """As the user gave them."""

    min_size: float = 0
    max_size: float = math.inf
    max_radius: float = math.inf
    balanced: bool = False

    def __bool__(self) -> bool:
        return self != Limits()

    def __str__(self) -> str:
        given = zip(self._fields, self, Limits(), strict=True)
        return " and ".join(
            f"{name}={value if value is True else format(value, 'g')}"
            for name, value, default in given
            if value != default
        )


def read_limits(min_size: Any, max_size: Any, max_radius: Any, balanced: Any) -> Limits:
    limits = Limits(
        0 if min_size is None else non_negative("min_size", min_size),
        math.inf if max_size is None else non_negative("max_size", max_size),
        math.inf if max_radius is None else non_negative("max_radius", max_radius),
        flag("balanced", balanced),
    )
    if limits.min_size > limits.max_size:
        raise ValueError(f"min_size={limits.min_size:g} is above max_size={limits.max_size:g}")
    return limits


class Band(NamedTuple):
    """A range of loads."""

    low: float
    high: float

    def misses(self, loads: Floats) -> Floats:
        misses: Floats = np.maximum(np.maximum(loads - self.high, self.low - loads), 0)
        return misses


class Targets(NamedTuple):
    """The loads of some number of clusters, in the units of `sizes`."""

    sizes: Floats | None  #: By row; None if each counts 1.
    aimed: Band  #: While rows may be split.
    wanted: Band  #: Once they are whole. Only this includes the balance of unequal weights.


class Rules:
    """Limits on the `rows` of some data. Rows of equal weight are counted, and others weighed.

    Labels and sizes are for those rows alone, in the order of `self.rows`.
    """

    def __init__(self, data: Data, rows: Ids | None, limits: Limits) -> None:
        self.limits = limits
        self.rows = np.arange(data.n, dtype=np.int64) if rows is None else rows
        self.n = len(self.rows)
        #: Indexes the rows in the order that the user gave them.
        self.as_given: Ids | slice = slice(None)
        self.reach = (
            engine_distance(data.metric, limits.max_radius) if self.has_radius else math.inf
        )
        self.reach *= self.reach  #: The greatest squared distance from a centre.
        self.sizes = None if data.weights is None else data.weights[self.rows]
        self.band, self.total = Band(limits.min_size, limits.max_size), float(self.n)
        self.unit, self._sums_round = 1.0, False
        self._is_whole = True  # Whole loads make for tighter bounds.
        if self.sizes is None or np.ptp(self.sizes) == 0:
            self.unit, self.sizes = 1.0 if self.sizes is None else float(self.sizes[0]), None
            self.band = Band(self.band.low / self.unit, self.band.high / self.unit)
        else:
            self.total, heaviest = math.fsum(self.sizes.tolist()), self.sizes.max()
            self._is_whole = heaviest >= 1 and (self.sizes % 1).max() <= TOKEN_SHARE * heaviest
            self._sums_round = (self.sizes % math.ulp(self.total)).max() > TOKEN_SHARE * heaviest
        if self._is_whole:
            self.band = Band(float(np.ceil(self.band.low)), float(np.floor(self.band.high)))

    def reordered(self, order: Ids) -> Rules:
        rules = copy.copy(self)
        rules.rows = self.rows[order]
        if self.sizes is not None:
            rules.sizes = self.sizes[order]
        rules.as_given = np.empty_like(order)
        rules.as_given[order] = np.arange(self.n)
        return rules

    def unbalanced(self) -> Rules:
        rules = copy.copy(self)
        rules.limits = self.limits._replace(balanced=False)
        return rules

    @property
    def has_radius(self) -> bool:
        return self.limits.max_radius < math.inf

    @property
    def has_sizes(self) -> bool:
        return bool(self.limits._replace(max_radius=math.inf))

    @property
    def fewest(self) -> int:
        """No fewer clusters can hold the total."""
        return max(1, math.ceil(self.total / self.band.high)) if self.band.high else 1

    @property
    def most(self) -> int:
        """No more clusters can be filled."""
        if self.band.low == 0:
            return self.n
        filling = self.total
        if self.sizes is not None:  # What a row has above the minimum fills no other cluster.
            filling = math.fsum(np.minimum(self.sizes, self.band.low).tolist())
        return min(self.n, math.floor(filling / self.band.low * (1 + 1e-15)))

    def check(self, k: int | None) -> None:
        """Refuse limits that no k clusters can meet, or with None no number of them."""
        min_size, max_size = self.limits[:2]
        total = self.total * self.unit
        heaviest = 0 if self.sizes is None else self.sizes.argmax()
        weight = self.unit if self.sizes is None else self.sizes[heaviest]
        if weight > max_size:
            raise ValueError(
                f"max_size={max_size:g} cannot be met: "
                f"row {self.rows[heaviest]} alone weighs {weight:g}"
            )
        if self.most == 0:
            raise ValueError(f"min_size={min_size:g} cannot be met: the total is only {total:g}")
        if self.fewest > self.most:
            raise ValueError(
                f"min_size={min_size:g} and max_size={max_size:g} cannot both be met: a total of "
                f"{total:g} needs at least {self.fewest} clusters, and fills at most {self.most}"
            )
        if k is not None and k < self.fewest:
            raise ValueError(
                f"n_clusters={k} is too small for max_size={max_size:g}: "
                f"a total of {total:g} needs at least {self.fewest} clusters"
            )
        if k is not None and min_size > 0 and k > self.most:
            raise ValueError(
                f"n_clusters={k} is too large for min_size={min_size:g}: "
                f"a total of {total:g} fills at most {self.most} clusters"
            )

    def targets(self, k: int, may_be_empty: bool = False) -> Targets:
        low, high = self.band
        if self.sizes is None:
            if self.limits.balanced:
                low, high = self.n // k, -(-self.n // k)
            band = Band(low if may_be_empty else max(low, 1), high)
            return Targets(None, band, band)
        if not self.limits.balanced:
            sizes = np.minimum(self.sizes, low) if low > 0 and high == math.inf else self.sizes
            return Targets(sizes, self.band, self.band)
        share = _fair_share(self.sizes, k)
        slack = min(_BALANCE * share, self.sizes[self.sizes <= share].max(initial=0))
        if share < low:  # Rows that are heavier than a share leave the others too little.
            share, slack = low, math.inf

        aimed = Band(max(share - slack / 4, low), min(share + slack / 4, high))
        least, most = share - slack, share + slack
        if self._is_whole:
            least, most = min(least, math.floor(share)), max(most, math.ceil(share))
        return Targets(np.minimum(self.sizes, share), aimed, Band(max(least, low), min(most, high)))

    def inside(self, band: Band) -> Band:
        """Where to aim, so that no sum's rounding takes a load outside the band."""
        if not self._sums_round:
            return band
        return Band(band.low * (1 + _MARGIN), band.high * (1 - _MARGIN))

    def loads(self, labels: Labels, k: int, sizes: Floats | None = None) -> Floats:
        """Each cluster's load, by the rows' true sizes unless others are given.

        Sums that round are taken in the user's order, so that they are those that the user finds.
        """
        sizes = self.sizes if sizes is None else sizes
        if sizes is not None and self._sums_round:
            labels, sizes = labels[self.as_given], sizes[self.as_given]
        return np.bincount(labels, sizes, k).astype(np.float64)

    def wrong_sizes(self, labels: Labels, k: int) -> NDArray[np.bool_]:
        """The clusters whose loads break a limit."""
        band = self.band if self.sizes is not None else self.targets(k, may_be_empty=True).wanted
        return band.misses(self.loads(labels, k)) > 0


def _fair_share(weights: Floats, k: int) -> float:
    """The mean load, once each row that is heavier than it has a cluster to itself."""
    apart = min(k, len(weights)) - 1
    parted = np.partition(weights, len(weights) - apart - 1)
    heaviest = np.sort(parted[len(weights) - apart - 1 :])
    lighter = math.fsum(parted[: len(weights) - apart - 1].tolist())
    shares = (lighter + heaviest.cumsum()) / np.arange(k - apart, k + 1)
    return float(shares.min())
