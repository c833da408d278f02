"""Small operations on arrays."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.grouping import by_label
from bisectkm._base.types import Ids

Array = TypeVar("Array", bound=NDArray[Any])
Scalar = TypeVar("Scalar", bound=np.generic)


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def enlarged(array: NDArray[Scalar], length: int, room: int) -> NDArray[Scalar]:
    """`array`, or if it is shorter than `length` a copy of length `room`, filled with zeros."""
    if len(array) >= length:
        return array
    larger = np.zeros((room, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def roots_of(links: NDArray[Any]) -> NDArray[Any]:
    """Where each item's chain of links ends, at an item that links to itself."""
    while True:
        further = links[links]
        if (further == links).all():
            return links
        links = further


def by_cluster(labels: NDArray[Any], n_clusters: int) -> list[NDArray[np.intp]]:
    """The places of each cluster's rows, in order. A row with the label -1 is in none."""
    order, starts = by_label(np.add(labels, 1, dtype=np.int32), n_clusters + 1)
    return np.split(order, starts[1:-1])[1:]


def sample_of(n: int, count: int) -> Ids:
    """Up to `count` ascending numbers below n: one at random from each of as many equal runs."""
    count = min(count, n)
    edges = np.arange(count + 1, dtype=np.int64) * n // count
    chance = (np.random.PCG64(count).random_raw(count) >> np.uint64(1)).astype(np.int64)
    sample: Ids = edges[:-1] + chance % np.diff(edges)
    return sample
