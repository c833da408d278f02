"""The partitions of a Dask data frame or series, as an array whose blocks are pandas objects."""

from __future__ import annotations

import math
import uuid
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, List, Task, TaskRef

Array = Any  # A dask.array.Array, whose methods have no annotations.

OBJECTS = np.empty(0, object)  #: The `meta` of an array whose blocks are not NumPy's.
_UNORDERED = (
    "{} comes from a shuffle on disk, as a merge, sort or groupby does without a Client. Its rows "
    "are in another order each time they are computed, so labels and weights would land on other "
    "rows. First call .persist() on the whole frame, or start a distributed.Client, or call "
    "dask.config.set({{'dataframe.shuffle.method': 'tasks'}})"
)


def new_name(kind: str) -> str:
    return f"bisectkm-{kind}-{uuid.uuid4().hex}"


def partitions(name: str, frame: Any) -> Array:
    """One block for each partition, with the rows in an order that can be relied on."""
    # Dask's optimiser joins the partitions of Parquet files of which few columns are read, and they
    # then no longer line up with those of the whole frame. So it is followed only where it divides.
    optimised = frame.optimize()
    chosen = optimised if optimised.npartitions > frame.npartitions else frame.simplify()
    keys = chosen.__dask_keys__()
    # `loc` makes aliases that do not know their own key, and the optimiser of arrays fails on them.
    graph = {
        key: Alias(key, task.target) if isinstance(task, Alias) else task
        for key, task in chosen.__dask_graph__().items()
    }
    blocks = da.Array(graph, keys[0][0], ((math.nan,) * len(keys),), meta=OBJECTS)
    if not frame.known_divisions:
        check_order(name, blocks)
    elif _is_shuffled_on_disk(blocks):
        blocks = blocks.map_blocks(_if_sorted, name, meta=OBJECTS, name=new_name("sorted"))
    return blocks


def check_order(name: str, array: Array) -> None:
    if _is_shuffled_on_disk(array):
        raise ValueError(_UNORDERED.format(name))


def _is_shuffled_on_disk(array: Array) -> bool:
    """Such a shuffle has one task that opens its store, a `partd`. `_if_sorted` makes up for it."""
    layers = array.dask.layers
    if any(name.startswith("bisectkm-sorted-") for name in layers if isinstance(name, str)):
        return False
    keys = (key for layer in layers.values() if layer.is_materialized() for key in layer)
    names = (key[0] if isinstance(key, tuple) else key for key in keys)
    return any(isinstance(name, str) and name.startswith(("zpartd-", "partd-")) for name in names)


def _if_sorted(part: Any, name: str) -> Any:
    """An index that rises without ties fixes the order, whatever a shuffle did before."""
    if not (part.index.is_unique and part.index.is_monotonic_increasing):
        raise ValueError(_UNORDERED.format(name))
    return part


def with_lengths(array: Array, lengths: tuple[int, ...]) -> Array:
    return da.Array(array.dask, array.name, (lengths, *array.chunks[1:]), meta=array._meta)


def measured(blocks: Array) -> Array:
    """A one-dimensional array with known lengths. Finding them takes one read."""
    if not math.isnan(blocks.size):
        return blocks
    lengths = blocks.map_blocks(lambda block: np.array([len(block)]), chunks=(1,), dtype=np.int64)
    return with_lengths(blocks, tuple(lengths.compute().tolist()))


def divided_like(series: Any, frame: Any) -> Any | None:
    """A Dask series whose partitions have the index of the frame's, if no read is needed for it."""
    import dask.dataframe as dd

    is_lazy = dask.is_dask_collection(series)
    if is_lazy and series.divisions == frame.divisions:
        return series
    if not frame.known_divisions or series.index.dtype.kind != frame.index.dtype.kind:
        return None
    if not is_lazy and len(series) and not series.index.hasnans:
        series = dd.from_pandas(series, npartitions=1)
    if not getattr(series, "known_divisions", False):
        return None
    own, divisions = series.divisions, frame.divisions
    if own[0] > divisions[-1] or own[-1] < divisions[0]:
        return None
    if own[0] < divisions[0] or own[-1] > divisions[-1]:
        series = series.loc[divisions[0] : divisions[-1]]
    return series.repartition(divisions=list(divisions), force=True)


def recut(blocks: Array, lengths: tuple[int, ...]) -> Array:
    """The same rows in blocks of other lengths. Unlike `rechunk`, it takes pandas objects too."""
    edges, keys = np.cumsum([0, *blocks.chunks[0]]), list(flatten(blocks.__dask_keys__()))
    name, layer = new_name("recut"), {}
    for index, (start, stop) in enumerate(pairwise(np.cumsum([0, *lengths]).tolist())):
        first = min(int(edges.searchsorted(start, "right")), len(keys)) - 1
        needed = keys[first : max(first + 1, int(edges.searchsorted(stop)))]
        key, offset = (name, index, *keys[0][2:]), start - int(edges[first])
        layer[key] = Task(key, _cut, List(*map(TaskRef, needed)), offset, stop - start)
    graph = HighLevelGraph.from_collections(name, layer, [blocks])
    return da.Array(graph, name, (lengths, *blocks.chunks[1:]), meta=blocks._meta)


def _cut(parts: list[Any], start: int, length: int) -> Any:
    if not hasattr(parts[0], "iloc"):
        return (parts[0] if len(parts) == 1 else np.concatenate(parts))[start : start + length]
    import pandas as pd

    return (parts[0] if len(parts) == 1 else pd.concat(parts)).iloc[start : start + length]
