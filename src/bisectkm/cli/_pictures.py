"""The pictures that `fit` can write."""

from __future__ import annotations

import argparse
import functools
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, BinaryIO

from numpy.typing import NDArray

from bisectkm._base.extras import needs_extra
from bisectkm._choose.choice import Choice
from bisectkm._results.clustering import Clustering
from bisectkm._rows.preparation import Preparation
from bisectkm.cli._console import printable
from bisectkm.cli._data import Features

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")


def picture_paths(args: argparse.Namespace) -> dict[str, str]:
    """Return the files by option. Fails now, not after the work, if they can't be drawn."""
    options = {"--plot": args.plot, "--elbow": args.elbow, "--dendrogram": args.dendrogram}
    paths = {option: path for option, path in options.items() if path is not None}
    for option, path in paths.items():
        if _format(path) not in _FORMATS:
            raise ValueError(f"{option} {path}: the name must end in .{', .'.join(_FORMATS)}")
        with needs_extra("plot"):
            import matplotlib  # noqa: F401
    return paths


def picture_writers(
    args: argparse.Namespace,
    data: Features,
    X: NDArray[Any],
    model: Clustering,
    choice: Choice | None,
) -> dict[str, Callable[[BinaryIO], object]]:
    """Return a function for each file that draws it. X is the prepared rows of the fit."""
    if not (paths := picture_paths(args)):
        return {}
    from bisectkm import plot

    preparation = replace(model._preparation, names=tuple(map(data.table.title, data.columns)))
    suffix = " (scaled)" if preparation.steps else ""
    names = [printable(str(name)) + suffix for name in preparation.encoded_names(model.n_features)]
    result: Any = model._with(_preparation=Preparation())
    drawings = {
        "--plot": functools.partial(plot.clusters, X, result, names=names),
        "--elbow": functools.partial(plot.elbow, choice or result),
        "--dendrogram": functools.partial(plot.dendrogram, result),
    }
    return {
        path: functools.partial(write_picture, drawings[option], _format(path))
        for option, path in paths.items()
    }


def _format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def write_picture(
    draw: Callable[..., object],
    kind: str,
    file: BinaryIO,
    inches: tuple[float, float] = (8, 6),
    dpi: int = 150,
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=inches, layout="constrained")
    draw(ax=figure.add_subplot())
    figure.savefig(file, format=kind, dpi=dpi)
