"""Dask arrays as sequences of blocks of rows. A block may be a pandas object too."""

from __future__ import annotations

import math
import re
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from numpy.typing import NDArray

from bisectkm._base.frames import Name

Array = Any  # A dask.array.Array, whose methods have no annotations.
Graph = dict[Any, Any]

OBJECTS = np.empty(0, object)  #: The `meta` of an array whose blocks are not NumPy's.
_AS_TEXT = "Dask turns a column of arrays into text, unless 'dataframe.convert-string' is False"


def new_name(kind: str) -> str:
    return f"bisectkm-{kind}-{uuid.uuid4().hex}"


def add_task(graph: Graph, key: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """Return what stands for the task's result."""
    graph[key] = Task(key, function, *arguments)
    return TaskRef(key)


def share(graph: Graph, value: Any) -> Any:
    """As the result of a task, a value is sent only once to each worker."""
    return add_task(graph, new_name("shared"), partial(getitem, [value], 0))


def blocks_of(array: Array) -> list[Any]:
    return list(map(TaskRef, flatten(array.__dask_keys__())))


def _from_calls(
    graph: Graph, calls: Iterable[Any], lengths: Any, like: Any, inputs: Sequence[Array]
) -> Array:
    """An array with one block for each call, which is a function and its arguments."""
    name, chunks = new_name("rows"), [(width,) for width in like.shape[1:]]
    for index, call in enumerate(calls):
        add_task(graph, (name, index, *[0] * len(chunks)), *call)
    layers = HighLevelGraph.from_collections(name, graph, inputs)
    return da.Array(layers, name, (lengths, *chunks), meta=like)


def map_rows(
    blocks: Array, function: Callable[..., Any], like: NDArray[Any], *columns: Array
) -> Array:
    """A function of each block, and of those of `columns`. `like` is its result for no rows.

    Unlike with `map_blocks`, the function is sent once to a worker, and errors tell their row.
    """
    graph: Graph = {}
    shared, lengths, inputs = share(graph, (function, like)), blocks.chunks[0], [blocks, *columns]
    starts = np.cumsum([0, *lengths[:-1]]).tolist()
    arguments = zip(range(len(lengths)), starts, *map(blocks_of, inputs), strict=True)
    calls = ((_on_block, shared, *each) for each in arguments)
    return _from_calls(graph, calls, lengths, like, inputs)


def _on_block(shared: Any, index: int, start: float, block: Any, *columns: Any) -> Any:
    function, like = shared
    try:
        return function(block, *columns) if len(block) else like
    except (TypeError, ValueError) as error:
        if isinstance(error, TypeError) and "'[" in str(error):
            error = TypeError(f"{error}. {_AS_TEXT}")
        raise relocated(error, index, start) from None


def relocated(error: Exception, block: int, start: float, names: Sequence[Name] = ()) -> Exception:
    """A block's error, with its row counted from the top of X if the block's `start` is known.

    A column's number gives way to its name.
    """

    def row(match: re.Match[str]) -> str:
        place = int(match[1])
        return f"row {place} of block {block}" if math.isnan(start) else f"row {place + int(start)}"

    message = str(error)
    if names:
        message = re.sub(r"(?<=, column )\d+$", lambda match: repr(names[int(match[0])]), message)
    return type(error)(re.sub(r"row (\d+)", row, message))


def with_lengths(array: Array, lengths: tuple[int, ...]) -> Array:
    return da.Array(array.dask, array.name, (lengths, *array.chunks[1:]), meta=array._meta)


def measured(array: Array) -> Array:
    """The array with known lengths. Finding them takes one read."""
    if not math.isnan(array.shape[0]):
        return array
    calls = ((lambda block: np.array([len(block)]), block) for block in blocks_of(array))
    lengths = _from_calls({}, calls, (1,) * array.numblocks[0], np.empty(0, np.int64), [array])
    return with_lengths(array, tuple(lengths.compute().tolist()))


def recut(array: Array, lengths: tuple[int, ...]) -> Array:
    """The same rows in blocks of other lengths. Unlike `rechunk`, it takes pandas objects too."""
    edges, blocks, calls = np.cumsum([0, *array.chunks[0]]), blocks_of(array), []
    for start, stop in pairwise(np.cumsum([0, *lengths]).tolist()):
        first = min(int(edges.searchsorted(start, "right")), len(blocks)) - 1
        needed = blocks[first : max(first + 1, int(edges.searchsorted(stop)))]
        calls.append((_cut, List(*needed), start - int(edges[first]), stop - start))
    return _from_calls({}, calls, lengths, np.empty((0, *array.shape[1:]), array.dtype), [array])


def _cut(parts: list[Any], start: int, length: int) -> Any:
    if not hasattr(parts[0], "iloc"):
        return (parts[0] if len(parts) == 1 else np.concatenate(parts))[start : start + length]
    import pandas as pd

    return (parts[0] if len(parts) == 1 else pd.concat(parts)).iloc[start : start + length]
