"""The pictures and the report that `fit` can write."""

from __future__ import annotations

import argparse
import functools
import importlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, BinaryIO

from bisectkm._base.extras import needs_extra
from bisectkm._base.text import clipped
from bisectkm._choose.choice import Choice
from bisectkm._results.clustering import Clustering
from bisectkm._rows.preparation import Numbered
from bisectkm.cli._console import printable
from bisectkm.cli._data import Features
from bisectkm.cli._summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_IMAGES = ("png", "svg", "pdf", "jpg", "jpeg", "webp")
_ENDINGS = {
    "--report": ("html", "htm"),
    "--plot": _IMAGES,
    "--elbow": _IMAGES,
    "--dendrogram": _IMAGES,
}


def picture_paths(args: argparse.Namespace) -> dict[str, str]:
    """Return the files by option. Fails now, not after the work, if they can't be made."""
    paths = {}
    for option, endings in _ENDINGS.items():
        if (path := getattr(args, option.removeprefix("--"))) is None:
            continue
        if _format(path) not in endings:
            raise ValueError(f"{option} {path}: the name must end in .{', .'.join(endings)}")
        with needs_extra("plot"):
            importlib.import_module("bisectkm.cli.report" if option == "--report" else "matplotlib")
        paths[option] = path
    return paths


def picture_writers(
    args: argparse.Namespace,
    data: Features,
    fitted: Features,
    model: Clustering,
    choice: Choice | None,
    summary: Summary,
) -> dict[str, Callable[[BinaryIO], object]]:
    """Return a function for each file that writes it."""
    from bisectkm import plot

    def draw_clusters(ax: Axes) -> None:
        names = [printable(data.table.title(index)) for index in data.columns]
        plot.clusters(
            Numbered(fitted.of_complete_rows(fitted.X)),
            model,
            ax=ax,
            names=names if len(names) == model.n_features else None,
            weights=fitted.complete_weights,
        )
        if data.weight_column is not None and (key := ax.get_legend()):
            key.set_title(clipped(printable(data.table.title(data.weight_column)), 20))

    drawings: dict[str, Callable[..., object]] = {
        "--plot": draw_clusters,
        "--elbow": functools.partial(plot.elbow, choice or model),
        "--dendrogram": functools.partial(plot.dendrogram, model),
    }
    writers: dict[str, Callable[[BinaryIO], object]] = {}
    for option, path in picture_paths(args).items():
        if option == "--report":
            write_report = importlib.import_module("bisectkm.cli.report").write_report
            writers[path] = functools.partial(write_report, args.files, data, summary, drawings)
        else:
            writers[path] = functools.partial(write_picture, drawings[option], _format(path))
    return writers


def _format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def write_picture(
    draw: Callable[..., object],
    kind: str,
    file: BinaryIO,
    inches: tuple[float, float] = (8, 6),
    dpi: int = 150,
    **saving: Any,
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=inches, layout="constrained")
    draw(ax=figure.add_subplot())
    figure.savefig(file, format=kind, dpi=dpi, **saving)
