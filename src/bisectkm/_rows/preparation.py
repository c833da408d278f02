"""The columns that a model was fitted on, and how their values become the rows that it clusters.

There are two steps. `table` reads any input as one number a column, in the user's units, with a
category as the number of its level. `encode` takes logarithms, scales, and gives each level of a
category a column of its own.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base import frames
from bisectkm._base.checks import numeric_array, warn
from bisectkm._base.frames import Name
from bisectkm._base.types import Floats
from bisectkm._rows.levels import UNSEEN, find_levels, renumbered


class Number(NamedTuple):
    """A numeric column. With a `log_unit`, x first becomes sign(x) log(1 + |x| / log_unit)."""

    mean: float = 0.0
    deviation: float = 1.0
    log_unit: float | None = None

    @classmethod
    def of(cls, values: NDArray[Any], *, scale: bool, log: bool) -> Number:
        """Learn from values of which none is missing."""
        step = cls()
        if log:
            # Below the unit the logarithm is nearly linear, so few values may lie there.
            sizes = np.abs(values[values != 0], dtype=np.float64)
            step = cls(log_unit=min(1.0, float(np.quantile(sizes, 0.1))) if len(sizes) else 1.0)
        if not scale:
            return step
        values = step.encode(values)
        with np.errstate(over="ignore", invalid="ignore"):
            mean, deviation = float(values.mean()), float(values.std())
        if not math.isfinite(deviation):
            raise ValueError("the values are too large for their squares to be summed")
        # A constant column's mean may be a rounding error off, which must not be blown up.
        if deviation == 0 or values.min() == values.max():
            return step._replace(mean=float(values[0]))
        return step._replace(mean=mean, deviation=deviation)

    @property
    def width(self) -> int:
        return 1

    def encode(self, values: NDArray[Any]) -> Floats:
        x = values.astype(np.float64)
        with np.errstate(over="ignore"):
            if self.log_unit is not None:
                x = np.copysign(np.log1p(np.abs(x) / self.log_unit), x)
            x -= self.mean
            x /= self.deviation
        return x

    def decode(self, encoded: Floats) -> Floats:
        x = encoded * self.deviation + self.mean
        if self.log_unit is None:
            return x
        return np.copysign(np.expm1(np.abs(x)) * self.log_unit, x)


class Category(NamedTuple):
    """A column of texts. Each level gets a column of 0 and 1, divided by `deviation`."""

    levels: tuple[str, ...]
    deviation: float  #: It makes the variances of these columns sum to 1.

    @classmethod
    def of(cls, numbers: NDArray[Any], levels: Sequence[str]) -> Category:
        """Learn from the numbers of levels, of which none is missing."""
        shares = np.bincount(numbers.astype(np.intp)) / len(numbers)
        return cls(tuple(levels), math.sqrt(math.fsum(shares * (1 - shares))) or 1.0)

    @property
    def width(self) -> int:
        return len(self.levels)

    def encode(self, numbers: NDArray[Any]) -> Floats:
        encoded: Floats = (np.arange(self.width)[:, None] == numbers) / self.deviation
        encoded[:, ~(numbers >= 0)] = np.nan
        return encoded

    def decode(self, encoded: Floats) -> Floats:
        return encoded * self.deviation


class Numbered(NamedTuple):
    """Rows as `Preparation.table` gives them. A model takes them in place of a table."""

    values: NDArray[Any]


@dataclass(frozen=True)
class Preparation:
    """The default takes rows as they are."""

    names: tuple[Name, ...] | None = None
    steps: tuple[Number | Category, ...] = ()  #: One for each column, or none at all.
    scaled: bool = False
    fills_gaps: bool = False  #: Whether a row may lack values, and is placed by those that it has.
    #: For a fit on a file: all its column names, "" where it had none, and the places of ours.
    header: tuple[str, ...] | None = None
    places: tuple[int, ...] = ()

    @classmethod
    def of_header(cls, header: Sequence[str], places: Sequence[int]) -> Preparation:
        names = tuple(header[place] for place in places)
        return cls(names if all(names) else None, header=tuple(header), places=tuple(places))

    def named(self, names: tuple[Name, ...] | None) -> Preparation:
        """With these names, if it has none of its own."""
        return self if self.columns or names is None else replace(self, names=names)

    def fitted(
        self,
        table: NDArray[Any],
        *,
        scale: bool,
        logs: Sequence[int],
        levels: Mapping[int, Sequence[str]],
    ) -> Preparation:
        """With steps learnt from each column's values. `logs` and `levels` go by place."""
        if not (scale or logs or levels):
            return self
        steps: list[Number | Category] = []
        for place, values in enumerate(each_column(table)):
            missing = np.isnan(values)
            known = values[~missing] if missing.any() else values
            if place in levels:
                steps.append(Category.of(known, levels[place]))
                continue
            try:
                steps.append(Number.of(known, scale=scale, log=place in logs))
            except ValueError as error:
                name = self.title(place, table.shape[1])
                raise ValueError(f"cannot scale column {name!r}: {error}") from None
        return replace(self, steps=tuple(steps), scaled=scale)

    @property
    def columns(self) -> list[Name] | None:
        return None if self.names is None or frames.are_numbered(self.names) else list(self.names)

    @property
    def categories(self) -> dict[int, Category]:
        return {place: s for place, s in enumerate(self.steps) if isinstance(s, Category)}

    def title(self, place: int, width: int) -> Name:
        return frames.title(self.names, place, width)

    def encoded_names(self, n_features: int) -> list[Name]:
        """The name of each column of a centre, such as "age" or "plan=monthly"."""
        names: list[Name] = []
        categories = self.categories
        for place in range(n_features):
            name = self.title(place, n_features)
            if place in categories:
                names += (f"{name}={level}" for level in categories[place].levels)
            else:
                names.append(name)
        return names

    def select(self, X: Any) -> Any:
        """Of a table with names, the model's columns in the model's order. Nothing is read."""
        return frames.select(X, self.names)

    def rows(self, X: Any, n_features: int) -> Any:
        """What is clustered for the rows of X. If no value changes, X is not read."""
        if not (self.steps or self.fills_gaps):
            return X.values if isinstance(X, Numbered) else self.select(X)
        table = self.table(X, n_features)
        wrong = np.isinf(table) if self.fills_gaps else ~np.isfinite(table)
        if wrong.any():
            row, place = np.argwhere(wrong)[0].tolist()
            what = "NaN" if np.isnan(table[row, place]) else "infinity"
            raise ValueError(f"X has {what} in row {row}, column {self.title(place, n_features)!r}")
        return self.encode(table)

    def table(self, X: Any, n_features: int) -> NDArray[Any]:
        """The model's columns of X as numbers: NaN if missing, and UNSEEN for a new level."""
        if isinstance(X, Numbered):
            return X.values
        X = self.select(X)
        categories, names = self.categories, frames.column_names(X)
        if hasattr(X, "toarray"):
            X = X.toarray()
        if not categories:
            X = numeric_array("X", X)
        elif names is None:
            X = np.asarray(X, object)
        if len(X.shape) != 2:
            raise ValueError(f"X must be 2-dimensional (rows, columns), not {X.shape}")
        check_width(X.shape[1], n_features)
        if not categories:
            return np.asarray(X)
        table = np.empty(X.shape, order="F")
        for place in range(n_features):
            values = X[:, place] if names is None else frames.column(X, place)
            if place in categories:
                table[:, place] = self.level_numbers(place, *find_levels(values))
            else:
                table[:, place] = frames.numbers(values, self.title(place, n_features))
        return table

    def level_numbers(self, place: int, found: Sequence[str], numbers: Floats) -> Floats:
        """Places among the texts `found`, as the numbers of a category's levels."""
        own = renumbered(numbers, found, self.categories[place].levels)
        if (unseen := own == UNSEEN).any():
            name, value = self.title(place, len(self.steps)), found[int(numbers[unseen.argmax()])]
            warn(
                f"column {name!r} has values that the fit did not see, such as {value[:40]!r}; "
                "their rows are placed by the other columns"
            )
        return own

    def encode(self, table: NDArray[Any]) -> NDArray[Any]:
        """The rows that are clustered, with NaN for a missing value or a new level."""
        if not self.steps:
            return table
        plain = [step for step in self.steps if isinstance(step, Number) and not step.log_unit]
        if len(plain) == len(self.steps):  # As for vectors, whose columns are too many to loop over
            means, deviations = np.array([step[:2] for step in plain]).T
            with np.errstate(over="ignore"):
                rows: Floats = np.subtract(table, means, dtype=np.float64, order="C")
                rows /= deviations
            return rows
        spans = self.spans
        rows = np.empty((len(table), spans[-1].stop))
        height = max(512, (1 << 16) // rows.shape[1])  # A block stays in the cache.
        columns = np.empty((rows.shape[1], min(height, len(table))))
        for start in range(0, len(table), height):
            block = table[start : start + height]
            for step, span, values in zip(self.steps, spans, block.T, strict=True):
                columns[span, : len(block)] = step.encode(values)
            rows[start : start + height] = columns[:, : len(block)].T
        return rows

    def decode(self, rows: Floats) -> Floats:
        """Encoded rows in the user's units. A category has the share of each of its levels."""
        if not self.steps:
            return rows
        pairs = zip(self.steps, self.spans, strict=True)
        return np.hstack([step.decode(rows[:, span]) for step, span in pairs])

    @property
    def spans(self) -> list[slice]:
        """For each step, its columns of the encoded rows."""
        ends = np.cumsum([step.width for step in self.steps]).tolist()
        return [slice(end - step.width, end) for step, end in zip(self.steps, ends, strict=True)]


def each_column(table: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Contiguous copies of the columns. Those that share cache lines are read together."""
    for first in range(0, table.shape[1], 8):
        some = table[:, first : first + 8]
        columns = np.empty(some.shape[::-1], table.dtype)
        for start in range(0, len(table), 2048):
            columns[:, start : start + 2048] = some[start : start + 2048].T
        yield from columns


def check_width(found: int, n_features: int) -> None:
    if found != n_features:
        raise ValueError(f"X has {found} columns, but the model was fitted on {n_features}")
