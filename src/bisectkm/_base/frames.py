"""Tables with named columns: the data frames of pandas and polars, and Arrow's tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Name = str | int
_MOST_LISTED = 8


def column_names(X: Any) -> tuple[Name, ...] | None:
    """The names of a table's columns, a Dask data frame's too. None for anything else."""
    if hasattr(X, "column_names"):
        labels = X.column_names
    elif hasattr(X, "columns") and hasattr(type(X), "dtypes"):  # pandas would compute them.
        labels = X.columns.tolist() if hasattr(X.columns, "tolist") else X.columns
    else:
        return None
    return tuple(label if type(label) is int else str(label) for label in labels)


def are_numbered(names: Sequence[Name]) -> bool:
    """Whether these are 0, 1, 2 and so on, which pandas gives to columns that have no names."""
    return tuple(names) == tuple(range(len(names)))


def listed(names: Sequence[Name]) -> str:
    text = ", ".join(map(repr, names[:_MOST_LISTED]))
    return text if len(names) <= _MOST_LISTED else f"{text} and {len(names) - _MOST_LISTED:,} more"


def title(names: Sequence[Name] | None, place: int, width: int) -> Name:
    """A column's name, or else its number. A column of vectors has one name for many places."""
    return names[place] if names is not None and len(names) == width else place


def select(X: Any, wanted: Sequence[Name] | None, table: str = "X") -> Any:
    """The wanted columns of a table, in that order. What has no names is returned as it is."""
    names = column_names(X)
    if wanted is None or names is None or names == tuple(wanted):
        return X
    exact, stripped = defaultdict(list), defaultdict(list)
    for place, name in enumerate(names):
        exact[name].append(place)
        stripped[str(name).strip()].append(place)
    found = [exact[name] or stripped[str(name).strip()] for name in wanted]
    if missing := [name for name, places in zip(wanted, found, strict=True) if not places]:
        if are_numbered(names) or are_numbered(wanted):
            return X
        raise ValueError(
            f"{table} lacks the fitted columns {listed(missing)}; it has {listed(names)}"
        )
    if are_numbered(wanted) and len(names) != len(wanted):
        return X
    places = [each[0] for each in found]
    for name, each in zip(wanted, found, strict=True):
        if len(each) > 1:
            raise ValueError(f"{table} has {len(each)} columns named {name!r}")
    if len(set(places)) < len(places):
        raise ValueError(f"the fitted columns share a name: {table} must have just those, in order")
    if hasattr(X, "iloc"):
        return X.iloc[:, places]
    return X.select([names[place] for place in places])


def column(X: Any, place: int) -> NDArray[Any]:
    """One column of a table. A missing number is NaN, and any other missing value is None."""
    if not hasattr(X, "iloc"):
        return np.asarray(X.column(place) if hasattr(X, "column_names") else X.to_series(place))
    series = X.iloc[:, place]
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return np.asarray(series)
    if series.dtype.kind in "fiu":
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    cells = np.array(series.astype(object), object)
    cells[series.isna().to_numpy()] = None
    return cells


def numbers(values: NDArray[Any], name: Name, table: str = "X") -> NDArray[Any]:
    """A column as real numbers, with NaN for what is missing."""
    if values.ndim == 1 and values.dtype.kind in "fiub":
        return values
    if values.ndim == 1 and values.dtype.kind in "OU":
        try:
            return values.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            row = next(row for row, value in enumerate(values) if not _is_number(value))
        value = values[row : row + 1].tolist()[0]
        is_text = isinstance(value, str)
        found = f"{value[:40]!r}" if is_text else f"a value of type {type(value).__name__}"
        found += f" in row {row}"
    else:
        found = str(values.dtype) if values.ndim == 1 else "arrays"
    raise TypeError(f"{table} must hold real numbers, but column {name!r} has {found}")


def _is_number(value: Any) -> bool:
    try:
        return value is None or np.ndim(np.float64(value)) == 0
    except (TypeError, ValueError, OverflowError):
        return False


def to_array(X: Any, names: Sequence[Name], table: str = "X") -> NDArray[Any]:
    """The numbers of a table, without a copy if it holds them in one array."""
    if hasattr(X, "iloc") and all(isinstance(t, np.dtype) and t.kind in "fiu" for t in X.dtypes):
        return np.asarray(X)
    columns = [numbers(column(X, place), name, table) for place, name in enumerate(names)]
    return np.stack(columns).T


def aligned(name: str, values: Any, X: Any) -> Any:
    """A pandas Series in the order of X's index. Anything else stays in its own order."""
    if not (hasattr(values, "reindex") and hasattr(X, "reindex")) or values.index.equals(X.index):
        return values
    if not (values.index.is_unique and X.index.isin(values.index).all()):
        raise ValueError(
            f"the index of {name} does not match that of X: it must have each of X's labels once. "
            f"To match rows by position, pass {name}.to_numpy()"
        )
    return values.reindex(X.index)
