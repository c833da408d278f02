"""A model's preparation of columns, as JSON in the header of its file."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bisectkm._rows.preparation import Category, Number, Preparation


def to_json(preparation: Preparation) -> dict[str, Any]:
    return vars(preparation) | {"steps": [step._asdict() for step in preparation.steps]}


def from_header(header: Mapping[str, Any]) -> Preparation:
    """Raise an exception unless the header has a preparation that fits the model's vectors."""
    width = 2 if header["metric"] == "haversine" else header["columns"]
    if header["version"] == 1:
        preparation = _from_version_1(header["extra"], width)
    else:
        preparation = Preparation(**_with_tuples(header["preparation"]))
        steps = tuple(map(_step, header["preparation"]["steps"]))
        preparation = replace(preparation, steps=steps)
    if not _fits(preparation, width):
        raise ValueError("its columns or their preparation do not fit its centres")
    return preparation


def _from_version_1(extra: Mapping[str, Any] | None, width: int) -> Preparation:
    if extra is None:
        return Preparation()
    if len(extra["columns"]) != width:
        raise ValueError("its columns do not fit its centres")
    preparation = Preparation.of_header(extra["header"], extra["columns"])
    if extra["scale"] is None:
        return preparation
    means, deviations = extra["scale"]
    steps = tuple(Number(*pair) for pair in zip(means, deviations, strict=True))
    return replace(preparation, steps=steps, scaled=True)


def _with_tuples(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in entry.items()}


def _step(entry: Mapping[str, Any]) -> Number | Category:
    return (Category if "levels" in entry else Number)(**_with_tuples(entry))


def _fits(preparation: Preparation, width: int) -> bool:
    names, steps = preparation.names, preparation.steps
    header, places = preparation.header, preparation.places
    count = len(steps) or width  # A column of vectors has one name for many values.
    if steps and not (sum(step.width for step in steps) == width and all(map(_is_valid, steps))):
        return False
    if names is not None and not (_is_tuple_of(names, str, int) and len(names) <= count):
        return False
    return header is None or (
        _is_tuple_of(header, str)
        and _is_tuple_of(places, int)
        and len(places) == len(set(places) & set(range(len(header)))) <= count
    )


def _is_valid(step: Number | Category) -> bool:
    if isinstance(step, Category):
        is_sound = _is_tuple_of(step.levels, str) and len(set(step.levels)) == step.width > 0
    else:
        is_sound = math.isfinite(step.mean) and (step.log_unit is None or 0 < step.log_unit <= 1)
    return is_sound and 0 < step.deviation < math.inf


def _is_tuple_of(value: Any, *kinds: type) -> bool:
    return isinstance(value, tuple) and all(type(item) in kinds for item in value)
