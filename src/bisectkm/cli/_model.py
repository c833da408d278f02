"""Finding a model's columns in a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from bisectkm._rows.preparation import Preparation
from bisectkm.cli._console import count
from bisectkm.cli._data import Features, read_data
from bisectkm.cli._names import Names
from bisectkm.cli.tables.base import Table


def read_for(
    preparation: Preparation,
    width: int,
    table: Table,
    named: Sequence[int] | None,
    **options: Any,
) -> Features:
    """Read a model's columns, or those `named` in their place. The options are `read_data`'s."""
    named = locate(preparation, table, width) if named is None else named
    data = read_data(table, named, categories=preparation.categories, **options)
    if data.X.shape[1] != width:
        raise ValueError(
            f"the model takes {count(width, 'column')}, not {data.X.shape[1]}: "
            "list them in the order of the fit with --columns"
        )
    for place, found in data.levels.items():
        data.X[:, place] = preparation.level_numbers(place, found, data.X[:, place])
        data.levels[place] = list(preparation.categories[place].levels)
    return data


def locate(preparation: Preparation, table: Table, n_features: int) -> list[int] | None:
    """The places of a model's columns in a table. None if the model knows nothing of them."""
    names = [str(name) for name in preparation.columns or ()]
    header, places = preparation.header, preparation.places
    if header is None:
        if not names:
            return None
        header, places = tuple(names), tuple(range(len(names)))
    if tuple(table.names) == header:
        return list(places)
    if table.header is not None and names:
        known = Names(table)
        return [known.find(name, "for this model") for name in names]
    if table.header is None and len(places) < n_features == len(table.names):
        return list(range(n_features))  # The model's vectors, as the columns of an array
    if table.is_typed and not names and len(table.names) != n_features == len(header):
        return None  # The table may hold the array's rows as vectors.
    width, has_names = len(table.names), any(header[place] for place in places)
    if width in (len(header), len(places)) and not (has_names and table.header):
        table.notes.append("without names on both sides, columns are matched by position")
        return list(places if width == len(header) else range(width))
    raise ValueError(
        f"cannot match the model's {count(len(places), 'column')} by name or position: "
        "list them in the order of the fit with --columns"
    )
