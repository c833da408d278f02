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

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")


def picture_paths(args: argparse.Namespace) -> dict[str, str]:
    """Return the files by option. Fails now, not after the work, if they can't be drawn."""
    options = {"--plot": args.plot, "--elbow": args.elbow, "--dendrogram": args.dendrogram}
    paths = {option: path for option, path in options.items() if path is not None}
    for option, path in paths.items():
        if format_of(path) not in _FORMATS:
            raise ValueError(f"{option} {path}: the name must end in .{', .'.join(_FORMATS)}")
        with needs_extra("plot"):
            import matplotlib  # noqa: F401
    return paths


def report_writer(path: str | None) -> Callable[..., None] | None:
    """Return what writes the report, if one is asked for. This too fails before the work."""
    if path is None:
        return None
    if format_of(path) not in ("html", "htm"):
        raise ValueError(f"--report {path}: the name must end in .html")
    return importlib.import_module("bisectkm.cli.report").write_report  # type: ignore[no-any-return]


def drawings(
    data: Features, model: Clustering, choice: Choice | None
) -> dict[str, Callable[..., object]]:
    """Return a function that draws on an `ax` for each option. The complete rows were fitted."""
    from bisectkm import plot

    def draw_clusters(ax: Axes) -> None:
        names = [printable(data.table.title(index)) for index in data.columns]
        plot.clusters(
            Numbered(data.of_complete_rows(data.X)),
            model,
            ax=ax,
            names=names if len(names) == model.n_features else None,
            weights=data.complete_weights,
        )
        if data.weight_column is not None and (key := ax.get_legend()):
            key.set_title(clipped(printable(data.table.title(data.weight_column)), 20))

    return {
        "--plot": draw_clusters,
        "--elbow": functools.partial(plot.elbow, choice or model),
        "--dendrogram": functools.partial(plot.dendrogram, model),
    }


def format_of(path: str) -> str:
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
