"""What the axes of a picture of rows say."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bisectkm._base.text import clipped, fitting
from bisectkm._rows.data import Data
from bisectkm._rows.preparation import Category, Preparation
from bisectkm.plot._projection import Projection
from bisectkm.plot._style import counted

_LONGEST_NAME, _TITLE_WIDTH = 28, 64  # In characters


def axis_titles(
    data: Data,
    preparation: Preparation,
    projection: Projection | None,
    names: Sequence[object] | None,
) -> list[str]:
    width, is_map = len(preparation.steps) or data.n_features, data.metric == "haversine"
    if names is None:
        names = preparation.columns or data.names or ()
        if len(names) != width:  # A column of vectors has one name for many.
            names = ["latitude", "longitude"] if is_map else None
    elif isinstance(names, str) or len(names) != width:
        raise ValueError(f"names must have one entry for each of {width} columns")
    steps, spans = preparation.steps, preparation.spans

    def name(column: int) -> str:
        """Of a prepared column, which may be one level of a category."""
        place, level = sum(span.stop <= column for span in spans) if steps else column, ""
        if steps and isinstance(step := steps[place], Category):
            level = " = " + repr(step.levels[column - spans[place].start])[1:-1]
        return (f"column {place}" if names is None else str(names[place])) + level

    if projection:
        return [_component(projection, axis, name, width) for axis in (0, 1)]
    suffix = " (rows at unit length)" if data.metric == "cosine" else ""
    titles = [name(column) + suffix for column in range(data.n_features)]
    return titles[::-1] if is_map else [*titles, "rows, spread at random"][:2]


def _component(projection: Projection, axis: int, name: Callable[[int], str], width: int) -> str:
    share = projection.shares[axis]
    title = f"projection of {counted(width, 'column')}: PC {axis + 1} ({share:.0%} of variance)"
    main = [
        f"{'more' if rises else 'less'} {clipped(name(column), _LONGEST_NAME)}"
        for column, rises in projection.main_columns(axis)
    ]
    return f"{title}\n{fitting(main, _TITLE_WIDTH)} →" if main and share > 0 else title
