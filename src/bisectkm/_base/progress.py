"""The progress bar."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def progress_bar(
    show: bool, total: int | None, unit: str, **style: Any
) -> Iterator[Callable[[int], object]]:
    """Yield a function that takes the number of units done so far. `style` goes to tqdm."""
    if not show:
        yield lambda done: None
        return
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # No thread that would outlive the call.

    with Bar(total=total, unit=unit, **style) as bar:
        yield lambda done: bar.update(min(done, total or done) - bar.n)
