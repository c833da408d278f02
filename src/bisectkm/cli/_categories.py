"""A table's columns of text, as categories."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from bisectkm._base.types import Floats, Ids
from bisectkm._rows.levels import find_levels, renumbered
from bisectkm.cli.tables.base import Rows, Table, Values, nth
from bisectkm.cli.tables.cells import Cells
from bisectkm.cli.tables.column import Column
from bisectkm.cli.tables.spelling import is_missing

_MOST_LEVELS = 256  # Each takes a column of doubles.


class Texts(NamedTuple):
    levels: list[str]  # The distinct values, sorted
    numbers: Floats  # Each row's place among them, or NaN if it has no value


def find_categories(
    table: Table, columns: Mapping[int, Column], body: Rows, na: Collection[str]
) -> dict[int, Texts]:
    """Read those of the columns that hold text. Refuse one that holds names, dates or the like."""
    most = {index: _MOST_LEVELS for index, column in columns.items() if column.is_text}
    found = read_texts(table, most, body, na)
    for index in most:
        if index not in found:
            reason = f"it has over {_MOST_LEVELS} distinct values"
        elif len(found[index].levels) == np.count_nonzero(~np.isnan(found[index].numbers)):
            reason = "no value occurs twice"
        else:
            continue
        cell = table.describe_cell(nth(body, columns[index].first_word or 0), index)
        raise ValueError(
            f"{cell} is not a number, and this column of text is no category either, since "
            f"{reason}: leave it out of --columns"
        )
    return found


def read_texts(
    table: Table, most: Mapping[int, int], body: Rows, na: Collection[str]
) -> dict[int, Texts]:
    """Read columns as text. One that has more than its `most` distinct values is dropped."""
    is_data = np.zeros(table.n_rows + 1, np.bool_)  # The last stands for the skipped lines.
    is_data[:-1][body] = True
    # For each column: its values so far, each with its number, and the pieces that were read.
    found: dict[int, tuple[dict[str, int], list[Floats]]] = {index: ({}, []) for index in most}
    for columns, rows in table.parts(list(most)) if most else ():
        for index, cells in zip(most, columns, strict=True):
            if index not in found:
                continue
            known, pieces = found[index]
            try:
                seen, own = _levels(cells if is_data[rows].all() else cells[is_data[rows]])
            except TypeError:  # Its cells are lists or records.
                del found[index]
                continue
            numbers = [
                np.nan if text in na or is_missing(text) else known.setdefault(text, len(known))
                for text in seen
            ]
            pieces.append(np.array([*numbers, np.nan])[own])
            if len(known) > most[index]:
                del found[index]
        if not found:
            break
    return {
        index: Texts(sorted(known), renumbered(np.concatenate(pieces), list(known), sorted(known)))
        for index, (known, pieces) in found.items()
    }


def _levels(values: Values) -> tuple[list[str], Ids]:
    """The distinct values as texts, and each one's place among them. A blank may have -1."""
    if isinstance(values, Cells):
        firsts, places = values.distinct()
        return [text.strip() for text in values[firsts].tolist()], places
    levels, numbers = find_levels(values)
    return levels, np.nan_to_num(numbers, nan=-1).astype(np.int64)
