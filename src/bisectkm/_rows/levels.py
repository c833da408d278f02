"""The values of a category, as numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats

UNSEEN = -1  # The number of a value that is none of the levels


def find_levels(values: NDArray[Any] | Sequence[Any]) -> tuple[list[str], Floats]:
    """The distinct values as sorted texts, and each value's place among them: NaN if missing."""
    cells = values.tolist() if isinstance(values, np.ndarray) else values
    texts = {cell: _text(cell) for cell in set(cells)}
    levels = sorted(set(texts.values()) - {""})
    places = {level: float(place) for place, level in enumerate(levels)}
    numbers = {cell: places.get(text, np.nan) for cell, text in texts.items()}
    return levels, np.fromiter(map(numbers.__getitem__, cells), np.float64, len(cells))


def renumbered(numbers: Floats, found: Sequence[str], levels: Sequence[str]) -> Floats:
    """Places among `found` as places among `levels`."""
    # Readers of tables differ in whether they keep TRUE and 1.0 as they were written.
    places = {_meaning(level): place for place, level in enumerate(levels)}
    exact = {level: place for place, level in enumerate(levels)}
    new = [exact.get(text, places.get(_meaning(text), UNSEEN)) for text in found]
    return np.array([*new, np.nan])[np.nan_to_num(numbers, nan=len(found)).astype(np.intp)]


def _text(cell: Any) -> str:
    is_missing = cell is None or type(cell).__name__ == "NAType" or cell != cell
    return "" if is_missing else str(cell).strip()


def _meaning(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text
