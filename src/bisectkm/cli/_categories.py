"""A table's columns of text, as categories."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from bisectkm._base.types import Floats
from bisectkm._rows.levels import UNSEEN, find_levels, renumbered
from bisectkm.cli.tables.base import NO_LABEL, Rows, Table, nth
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
    rows = np.arange(table.n_rows)[body]
    places = np.full(table.n_rows, NO_LABEL, np.int32)  # As labels, they come back with the cells.
    places[rows] = np.arange(len(rows))
    found = {index: Texts([], np.full(len(rows), np.nan)) for index in most}
    for part in table.parts_of(list(most), places) if found else ():
        is_data = part.labels != NO_LABEL
        cells = dict(zip(most, part.columns, strict=True))
        for index, (levels, numbers) in list(found.items()):
            try:
                seen, own = find_levels(cells[index][is_data])
            except TypeError:  # Its cells are lists or records.
                del found[index]
                continue
            known = set(levels)
            levels += [
                text for text in seen if not (text in known or text in na or is_missing(text))
            ]
            numbers[part.labels[is_data]] = renumbered(own, seen, levels)
            if len(levels) > most[index]:
                del found[index]
        if not found:
            break
    for _, numbers in found.values():
        numbers[numbers == UNSEEN] = np.nan
    return {
        index: Texts(sorted(levels), renumbered(numbers, levels, sorted(levels)))
        for index, (levels, numbers) in found.items()
    }
