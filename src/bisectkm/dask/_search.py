"""How the tasks of a pass label their rows: exactly, or by a probe that the driver has tuned."""

from __future__ import annotations

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np

from bisectkm._base.arrays import sample_of
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans import encoding, probed
from bisectkm._kmeans.center_groups import CenterGroups
from bisectkm._rows.data import Data
from bisectkm._rows.distances import distances_to
from bisectkm._rows.nearest import nearest, team_for
from bisectkm.dask._blocks import Blocks
from bisectkm.dask._passes import Block

Grouping = tuple[list[Labels], Floats, float]  # What `probed.group_centers` returns.
_WITHIN_REACH = 0.995  # The share of the rows, each at its nearest centre.


class Probe(NamedTuple):
    centers: Floats
    grouping: Grouping
    margin: float
    fine: bool
    #: A row that the probe leaves beyond this squared distance is searched exactly. In memory a row
    #: can keep its last centre, but here one miss may cost as much as all the other rows.
    reach: float


class BlockSearch(NamedTuple):
    """It has no state, so the same block always gets the same labels."""

    centers: Floats
    probe: Probe | None = None
    #: Centres that were put on far rows after the probe was made. Every row measures them.
    placed: Ids | None = None

    def labels(self, data: Data, threads: int) -> Labels:
        if self.probe and data.n:
            with contextlib.suppress(OverflowError):  # Floats cannot hold one of the rows.
                return self._probed(data, self.probe, threads)
        return nearest(data, self.centers, threads)

    def _probed(self, data: Data, probe: Probe, threads: int) -> Labels:
        found, squares = np.empty((data.n, 1), np.int32), np.empty((data.n, 1))
        with team_for(data, len(self.centers), threads) as team:
            groups = CenterGroups(*probe.grouping, team)
            groups.encode(encoding.padded_copy(probe.centers), probe.fine)
            groups.search(data.matrix, None, None, probe.margin, found, squares)
            labels, far = found.reshape(-1), np.flatnonzero(squares > probe.reach)
            labels[far] = nearest(Data(data.rows(far)), probe.centers, team)
            if self.placed is not None:
                probed.relabel_near(data, self.centers, self.placed, labels, team)
        if data.scale is not None:
            labels[data.scale == 0] = 0
        return labels

    def of_rows(self, metric: str, threads: int, rows: Any) -> Labels:
        return self.labels(Data(rows, None, metric, threads), threads)


class Tuner(NamedTuple):
    """It makes probes that miss the nearest centre on the share `misses` of some sampled rows."""

    sample: Data
    misses: float

    @classmethod
    def of(cls, blocks: Blocks, misses: float) -> Tuner | None:
        """It takes one pass, for about a thousand rows. None if most have no direction."""
        numbers = sample_of(blocks.n, probed.tuning_rows(probed.MISSES_AT_END))
        rows = blocks.reduce(_numbered_rows, numbers, np.concatenate)
        return cls(Data(rows), misses) if 2 * len(rows) > len(numbers) else None

    def probe(self, centers: Floats, grouping: Grouping | None) -> Probe | None:
        sample, padded = self.sample, encoding.padded_copy(centers)
        with team_for(sample, len(centers), None) as team, contextlib.suppress(OverflowError):
            grouping = grouping or probed.group_centers(padded, team)
            groups = CenterGroups(*grouping, team)
            margin, fine = probed.tuned_margin(
                groups, padded, sample, None, None, self.misses, team
            )
            if margin < math.inf:
                squares = distances_to(sample, centers, nearest(sample, centers, team), team)
                return Probe(centers, grouping, margin, fine, np.quantile(squares, _WITHIN_REACH))
        return None


def _numbered_rows(block: Block, numbers: Ids) -> Floats:
    data = block.data
    low, high = numbers.searchsorted([block.start, block.start + data.n])
    ids = numbers[low:high] - block.start
    return data.rows(ids if data.scale is None else ids[data.scale[ids] > 0])
