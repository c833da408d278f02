"""Reading and writing on several threads."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 4  # More would only wait for the one that takes their results.


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """As `map`, but threads work a few items ahead."""
    items = iter(items)
    first = list(itertools.islice(items, 2))
    if threads == 1 or len(first) < 2:
        yield from map(function, itertools.chain(first, items))
        return
    from concurrent.futures import ThreadPoolExecutor

    threads = min(threads, _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending = collections.deque(pool.submit(function, item) for item in first)
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
