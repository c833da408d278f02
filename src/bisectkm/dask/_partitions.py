"""The partitions of a Dask data frame or series, as an array whose blocks are pandas objects."""

from __future__ import annotations

import math
from typing import Any

import dask
import dask.array as da
from dask.task_spec import Alias

from bisectkm.dask._arrays import OBJECTS, Array, new_name

_UNORDERED = (
    "{} comes from a shuffle on disk, as a merge, sort or groupby does without a Client. Its rows "
    "are in another order each time they are computed, so labels and weights would land on other "
    "rows. First call .persist() on the whole frame, or start a distributed.Client, or call "
    "dask.config.set({{'dataframe.shuffle.method': 'tasks'}})"
)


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
