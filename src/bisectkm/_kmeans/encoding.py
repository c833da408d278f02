"""The choices that fit integer codes and floats to the data: a frame, a sample and a precision."""

from __future__ import annotations

import math

import numpy as np

from bisectkm._base.arrays import sample_of
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans.center_groups import CenterGroups
from bisectkm._rows.data import Data

GROUP_SIZE = 32  #: The mean number of vectors in a group: two panels.
MOST_AT_TOP = 128  #: More groups than this are grouped in turn.
_WIDEST_COARSE = 4096  # With more columns, most values of a coarse code would be 0.
MOST_RECHECKS = 0.15  #: If coarse codes leave more rows than this in doubt, fine ones are quicker.
_FRAME_VECTORS = 31


def sampled_rows(data: Data, rows: Ids | None, count: int) -> Ids:
    return sample_of(data.n, count) if rows is None else rows[sample_of(len(rows), count)]


def find_frame(data: Data, rows: Ids | None) -> tuple[Floats, float]:
    """An origin among the rows, and a power of two that brings their distances from it near 1."""
    vectors = data.rows(sampled_rows(data, rows, _FRAME_VECTORS))
    origin = np.sort(vectors, axis=0)[len(vectors) // 2]
    with np.errstate(all="ignore"):
        reaches = np.sort(np.abs(vectors - origin).max(axis=1))
    reach = reaches[len(reaches) // 2] or reaches[-1]
    return origin, math.ldexp(1, min(400, max(-400, -math.frexp(reach)[1])))


def padded_copy(centers: Floats) -> Floats:
    """Centres in the form that `CenterGroups.encode` takes."""
    k, d = centers.shape
    copy = np.zeros((k, -(-d // 8) * 8))[:, :d]
    copy[:] = centers
    return copy


def encode(groups: CenterGroups, centers: Floats, data: Data, rows: Ids | None) -> bool:
    """Encode the centres at the precision that suits the rows. Return whether that is fine."""
    if data.d <= _WIDEST_COARSE:
        sample = sampled_rows(data, rows, 128)
        labels: Labels = np.empty((len(sample), 1), np.int32)
        groups.encode(centers, fine=False)
        if groups.search(data.matrix, sample, None, 0, labels)[1] <= MOST_RECHECKS:
            return False
    groups.encode(centers, fine=True)
    return True
