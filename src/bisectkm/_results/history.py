"""The lines of cluster sizes that follow a series of splits."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence

MAX_CLUSTERS = 20_000  # The lines hold N^2 / 2 numbers.


def size_lines(total: int, splits: Iterable[Sequence[int]]) -> Iterator[list[int]]:
    """After each split, given as the sizes of its parts: all the sizes, largest first."""
    sizes = [total]
    for parts in splits:
        del sizes[bisect_left(sizes, sum(parts))]
        for part in parts:
            insort(sizes, part)
        yield sizes[::-1]
