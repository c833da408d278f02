"""Small operations on arrays."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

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
