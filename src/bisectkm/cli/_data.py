"""From a table to the numbers that are clustered, and from their labels back to its rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._rows.preparation import Preparation
from bisectkm.cli import _columns
from bisectkm.cli._categories import find_categories, read_texts
from bisectkm.cli._console import quote
from bisectkm.cli.tables.base import Rows, Table, nth, row_slices
from bisectkm.cli.tables.column import Column
from bisectkm.cli.tables.margins import find_body
from bisectkm.cli.tables.spelling import dissect

_SAMPLE_ROWS = 9


@dataclass
class Features:
    """The data rows of a table, in the user's units, with NaN for what is missing."""

    table: Table
    body: Rows  # Which rows of the table these are
    columns: list[int]
    left_out: dict[int, str]  # The reason, by column
    X: NDArray[Any]
    weight_column: int | None
    weights: NDArray[np.float64] | None
    complete: NDArray[np.bool_]  # The rows that lack nothing
    gaps: dict[int, int]  # How many values are missing, by column
    # For each category, by its place in X: its texts, of which X has the numbers
    levels: dict[int, list[str]] = field(default_factory=dict)

    def named_columns(self) -> Preparation:
        """The columns as a model records them, with one name for a column of vectors."""
        stored = dict.fromkeys(map(self.table.stored, self.columns))
        return Preparation.of_header(self.table.names[: len(self.table.full_header)], list(stored))

    def of_complete_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[self.complete] if self.gaps else values

    def in_table(self, values: NDArray[Any], blank: float) -> NDArray[Any]:
        """Extend values for the data rows to all rows of the table."""
        extended = np.full((self.table.n_rows, *values.shape[1:]), blank, values.dtype)
        extended[self.body] = values
        return extended

    @property
    def complete_weights(self) -> NDArray[np.float64] | None:
        return None if self.weights is None else self.of_complete_rows(self.weights)

    def refuse_any(self, faults: NDArray[np.bool_], column: int, complaint: str) -> None:
        if faults.any():
            cell = self.table.describe_cell(nth(self.body, faults.argmax()), column)
            raise ValueError(f"{cell} {complaint}")


def read_data(
    table: Table,
    named: Sequence[int] | None,
    *,
    exclude: Sequence[int] = (),
    weight: int | None = None,
    totals: bool = True,
    categories: Collection[int] | None = (),
    na: Collection[str] = (),
) -> Features:
    """Read the named columns, or choose columns if none are named.

    `categories` are places among the named columns. With None, they are those that hold text.
    """
    everything = range(len(table.names))
    left_out = dict.fromkeys(exclude, "--exclude")
    if named is None:
        candidates = [index for index in everything if index not in left_out and index != weight]
        left_out |= table.not_measures(candidates)
        candidates = [index for index in candidates if index not in left_out]
    else:
        candidates = [index for index in named if index not in left_out]
        left_out |= dict.fromkeys(set(everything) - set(named), "not asked for")
    candidates = table.spread(candidates)
    wanted = set(candidates)
    if weight is not None:
        left_out.pop(weight, None)
        wanted.add(weight)
    columns = table.read(sorted(wanted))
    if table.n_rows == 0:
        raise ValueError("the table has no data rows")

    body = find_body(table, _measures(table, columns), totals)
    columns = {index: column[body] for index, column in columns.items()}
    if named is None:
        plain = [index for index in candidates if index in everything]
        left_out |= _reasons_to_leave_out(table, {i: columns[i] for i in plain}, body)
    used = [index for index in candidates if index not in left_out]
    if not used:
        raise ValueError(_why_no_columns(table, left_out))
    if named is None:
        texts = [index for index in candidates if columns[index].is_text]
        _refuse_packed_numbers(table, body, texts, len(used))
    if categories is None:
        found = find_categories(table, {index: columns[index] for index in used}, body, na)
    else:
        most = {index: table.n_rows for place, index in enumerate(used) if place in categories}
        found = read_texts(table, most, body, na)
    columns |= {index: Column(each.numbers) for index, each in found.items()}
    if weight is not None and (weight in found or columns[weight].is_text):
        raise ValueError(f"--weight: {quote(table.title(weight))} is no column of numbers")
    for index in columns:
        if index not in left_out:
            _refuse_words(table, index, columns[index], body, named is None and index != weight)

    # A format's own way of stacking takes the file's values, not the numbers of levels.
    stack = Table.stack if found else type(table).stack
    weights = None if weight is None else np.array(columns[weight].values, np.float64)
    columns = {index: columns[index] for index in used}  # Their last owner: `stack` may free them.
    X = stack(table, columns)
    data = Features(table, body, used, left_out, X, weight, weights, np.ones(len(X), np.bool_), {})
    data.levels = {used.index(index): each.levels for index, each in found.items()}
    _find_gaps(data, X, used)
    if weight is not None and data.weights is not None:
        _find_gaps(data, data.weights[:, None], [weight])
        advice = "is a negative weight: if it stands for a missing value, name it with --na"
        data.refuse_any(data.weights < 0, weight, advice)
    return data


def _measures(table: Table, columns: dict[int, Column]) -> dict[int, Column]:
    """The columns that a row of totals may sum up."""
    return {
        index: column
        for index, column in columns.items()
        if table.stored(index) == index
        and not (column.is_text or _columns.is_named_as_id(table.names[index]))
    }


def check_positions(data: Features) -> None:
    """Refuse what cannot be latitudes and longitudes, naming the cell."""
    if len(data.columns) != 2:
        raise ValueError("positions take two columns: name them with --latlon LAT,LON")
    latitude, longitude = data.columns
    advice = "is not a latitude, from -90 to 90 (latitude comes first)"
    data.refuse_any(np.abs(data.X[:, 0]) > 90, latitude, advice)
    data.refuse_any(np.abs(data.X[:, 1]) > 360, longitude, "is not a longitude in degrees")
    first, second = map(data.table.title, data.columns)
    if _columns.are_named_as_swapped(first, second):
        raise ValueError(
            f"by their names, {quote(first)} and {quote(second)} are swapped: "
            f"latitude comes first, as in --latlon {second},{first}"
        )


def _refuse_packed_numbers(table: Table, body: Rows, texts: Sequence[int], n_used: int) -> None:
    """Stop if the columns that are left out as text hold more numbers than those that are used."""
    texts = [index for index in texts if not _columns.is_named_as_id(table.names[index])]
    if not texts:
        return
    n = body.stop - body.start if isinstance(body, slice) else len(body)
    rows = [table.row(nth(body, place)) for place in range(min(n, _SAMPLE_ROWS))]
    counts = {i: sum(_columns.count_packed_numbers(row, i) for row in rows) for i in texts}
    if sum(counts.values()) > n_used * len(rows):
        worst = max(counts, key=counts.__getitem__)
        place = next(i for i, row in enumerate(rows) if _columns.count_packed_numbers(row, worst))
        raise ValueError(
            f"{table.describe_cell(nth(body, place), worst)} is not one number, and such cells "
            "(lists, index:value pairs) hold most of the table's numbers: give each number a "
            "column of its own, check --sep, or choose other columns with --columns or --exclude"
        )


def _reasons_to_leave_out(table: Table, columns: dict[int, Column], body: Rows) -> dict[int, str]:
    reasons = {}
    for index, column in columns.items():
        reason = _columns.why_not_numeric(table, index, column, body)
        if reason := reason or _columns.why_an_id(table, index, column, body):
            reasons[index] = reason
    if len(table.names) == 1:  # Nothing else is there.
        return {index: why for index, why in reasons.items() if why != _columns.ROW_NUMBER}
    return reasons


def _why_no_columns(table: Table, left_out: dict[int, str]) -> str:
    reasons = "; ".join(f"{table.title(i)[:40]}: {why}" for i, why in sorted(left_out.items())[:8])
    advice = "--columns"
    if table.kind == "text":
        advice += ", or check --sep, --header and --encoding"
    return f"no numeric column to cluster on ({reasons}): name one with {advice}"


def _refuse_words(table: Table, index: int, column: Column, body: Rows, may_exclude: bool) -> None:
    if column.first_word is None:
        return
    row = nth(body, column.first_word)
    line, cell = table.row(row).line, table.row(row).cell(index)
    written = dissect(cell)
    if written and column.spelling.is_unsettled(cell):
        complaint = "could have a decimal mark or a thousands mark: add --decimal . or --decimal ,"
    elif written and column.spelling.decimal not in written.values:
        complaint = (
            f"does not fit the decimal mark {quote(column.spelling.decimal)}: "
            "correct it, or set --decimal"
        )
    else:
        remedies = ["correct it", "call it missing with --na"]
        if not table.is_typed:
            remedies.append(f"leave the {table.line_word} out with --skip {line}")
            if row < 3 or not any(map(dissect, table.row(row).cells)):
                remedies.append(f"name the header with --header {line}")
        if may_exclude:
            remedies.append("leave the column out with --exclude")
        fault = "has another unit than the rest of its column" if written else "is not a number"
        complaint = f"{fault}: {', '.join(remedies[:-1])}, or {remedies[-1]}"
    raise ValueError(f"{table.describe_cell(row, index)} {complaint}")


def _find_gaps(data: Features, values: NDArray[Any], columns: Sequence[int]) -> None:
    """Mark the rows with missing values, and refuse infinite ones."""
    counts = np.zeros(len(columns), np.int64)
    for rows in row_slices(*values.shape):
        part = values[rows]
        if np.isfinite(part).all():
            continue
        for position in np.flatnonzero(np.isinf(part).any(axis=0)).tolist():
            data.refuse_any(np.isinf(values[:, position]), columns[position], "is not finite")
        missing = np.isnan(part)
        counts += missing.sum(axis=0)
        data.complete[rows] &= ~missing.any(axis=1)
    data.gaps |= {index: n for index, n in zip(columns, counts.tolist(), strict=True) if n}
