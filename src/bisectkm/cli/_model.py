"""A clustering together with the columns and the scaling that it was fitted on."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats
from bisectkm._results.clustering import Clustering
from bisectkm.cli._console import count
from bisectkm.cli._names import Names
from bisectkm.cli.tables.base import Table


class Scaling(NamedTuple):
    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, X: NDArray[Any]) -> Scaling:
        with np.errstate(over="ignore", invalid="ignore"):
            mean, deviation = X.mean(axis=0, dtype=np.float64), X.std(axis=0, dtype=np.float64)
        if not np.isfinite(deviation).all():
            raise ValueError("--scale: the values are too large for their squares to be summed")
        # A constant column's mean may be a rounding error off, which must not be blown up.
        is_constant = (X.min(axis=0) == X.max(axis=0)) | (deviation == 0)
        return cls(np.where(is_constant, X[0], mean), np.where(is_constant, 1.0, deviation))

    def apply(self, X: NDArray[Any]) -> Floats:
        scaled: Floats = X - self.mean
        with np.errstate(over="ignore"):
            scaled /= self.deviation
        return scaled


@dataclass(frozen=True)
class Model:
    result: Clustering
    header: list[str] | None  # All names of the table, "" where it had none; None if unknown
    columns: list[int]
    scaling: Scaling | None

    def scaled(self, X: NDArray[Any]) -> NDArray[Any]:
        return self.scaling.apply(X) if self.scaling else X

    @property
    def centers(self) -> Floats:
        """The centres in the user's units."""
        if self.scaling is None:
            return self.result.centers
        return self.result.centers * self.scaling.deviation + self.scaling.mean

    def locate(self, table: Table) -> list[int] | None:
        """Find the model's columns in another table. None if the model doesn't know them."""
        if self.header is None:
            return None
        names = [self.header[index] for index in self.columns]
        if table.names == self.header:
            return self.columns
        if table.header is not None and all(names):
            known = Names(table)
            return [known.find(name, "for this model") for name in names]
        width = len(table.names)
        if width in (len(self.header), len(self.columns)) and not (any(names) and table.header):
            table.notes.append("without names on both sides, columns are matched by position")
            return self.columns if width == len(self.header) else list(range(width))
        raise ValueError(
            f"cannot match the model's {count(len(names), 'column')} by name or position: "
            "list them in the order of the fit with --columns"
        )

    def save(self, path: str) -> None:
        from bisectkm._results.model_file import save

        scaling = self.scaling and [values.tolist() for values in self.scaling]
        save(self.result, path, {"header": self.header, "columns": self.columns, "scale": scaling})

    @classmethod
    def load(cls, path: str) -> Model:
        from bisectkm._api.load import read

        result, extra = read(path)
        if extra is None:
            return cls(result, None, [], None)
        if not _is_valid(extra, result.n_features):
            raise ValueError(f"{path} is damaged: its columns or scaling don't fit its centres")
        scaling = extra["scale"] and Scaling(*np.array(extra["scale"]))
        return cls(result, extra["header"], extra["columns"], scaling)


def _is_valid(extra: Any, n_features: int) -> bool:
    if not isinstance(extra, dict) or not extra.keys() >= {"header", "columns", "scale"}:
        return False
    header, columns, scale = extra["header"], extra["columns"], extra["scale"]
    if not (_is_list_of(header, str) and _is_list_of(columns, int)):
        return False
    if not len(columns) == len(set(columns) & set(range(len(header)))) == n_features:
        return False
    return scale is None or (
        _is_list_of(scale, list)
        and [len(values) for values in scale] == [n_features] * 2
        and _is_list_of(scale[0] + scale[1], float)
        and all(map(math.isfinite, scale[0] + scale[1]))
        and min(scale[1]) > 0
    )


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and all(type(item) is kind for item in value)
