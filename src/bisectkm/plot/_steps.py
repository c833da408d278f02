"""The steps of a run: as a sheet of panels, as single frames, or as an animation."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bisectkm._base.checks import non_negative, whole_number
from bisectkm._base.files import StrPath, atomic_write
from bisectkm._base.steps import Step
from bisectkm.plot._film import write_gif, write_pngs
from bisectkm.plot._frames import Frames
from bisectkm.plot._plane import Plane
from bisectkm.plot._style import axes_or_new, new_figure

_PANEL_INCHES, _PANEL_SCALE = 2.9, 0.5


def steps(
    X: Any,
    steps: Iterable[Step] | Step,
    path: StrPath | None = None,
    *,
    frame: int | None = None,
    ax: Any = None,
    names: Sequence[object] | None = None,
    metric: str = "euclidean",
    limits: Any = None,
    max_panels: int = 24,
    seconds: float = 0.8,
) -> Any:
    """Draw the steps that `on_step=steps.append` collected from `bisect` or `kmeans`.

    Parameters
    ----------
    X, names, metric
        The rows and the metric of that run, and the names of the columns.
    steps
        All of them, any selection in order, or a single one.
    path
        Write files and leave no figure open. A name ending in .gif gets an animation, any other
        picture's name the sheet, and a folder gets step-01.png, step-02.png and so on.
    frame
        Draw only the step at this index; -1 is the last.
    ax
        One Axes for one frame (by default the last), or an array of them for a sheet.
    limits
        ((left, right), (bottom, top)). By default, room for all the rows and centres.
    max_panels
        With more steps than this, a sheet keeps the finished splits and the early iterations.
    seconds
        How long an animation shows each step.

    Returns
    -------
    Figure, Axes or list
        The Figure of a sheet, the Axes of one frame, or with `path` the files written.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [10, 5], [12, 5]]
    >>> steps = []
    >>> tree = bisectkm.bisect(X, 2, on_step=steps.append)
    >>> bisectkm.plot.steps(X, steps, frame=-1).figure.savefig("last.png")
    """
    run = [steps] if isinstance(steps, Step) else list(steps) if isinstance(steps, Iterable) else []
    if not run or not all(isinstance(step, Step) for step in run):
        raise ValueError("steps must be the non-empty list that on_step=steps.append collects")
    whole_number("max_panels", max_panels, 1)
    non_negative("seconds", seconds)
    if path is not None and (frame is not None or ax is not None):
        raise ValueError("path writes its own figures: give it neither frame nor ax")
    frames = Frames(Plane(X, metric, names), run, limits)
    if path is not None:
        return _write(frames, Path(path), max_panels, seconds)
    if frame is not None or isinstance(steps, Step) or isinstance(ax, Axes):
        index = whole_number("frame", -1 if frame is None else frame, -len(run), len(run) - 1)
        ax = axes_or_new(ax)
        frames.prepare(ax)
        frames.draw(ax, index % len(run))
        return ax
    panels = _grid(new_figure(), frames, max_panels) if ax is None else list(np.ravel(ax))
    _fill(frames, panels)
    return panels[0].figure


def _write(frames: Frames, path: Path, max_panels: int, seconds: float) -> list[Path]:
    if path.is_dir() or not path.suffix:
        return write_pngs(frames, path)
    if path.suffix.lower() == ".gif":
        write_gif(frames, path, seconds)
    else:
        figure = Figure(layout="constrained")
        _fill(frames, _grid(figure, frames, max_panels))
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())
    return [path]


def _grid(figure: Figure, frames: Frames, max_panels: int) -> list[Axes]:
    count = min(len(frames), max_panels)
    columns = min(count, max(4, math.isqrt(count)))
    rows = math.ceil(count / columns)
    width, height = frames.inches(_PANEL_INCHES)
    figure.set_size_inches(width * columns, height * rows)
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _fill(frames: Frames, panels: list[Axes]) -> None:
    chosen = _choice(frames.steps, len(panels))
    for ax, index in zip(panels, chosen, strict=False):
        frames.prepare(ax)
        frames.draw(ax, index, _PANEL_SCALE)
        for axis in (ax.xaxis, ax.yaxis):
            axis.label.set(fontsize="x-small")
        ax.tick_params(labelsize="x-small")
        ax.locator_params(nbins=4)
    for ax in panels[len(chosen) :]:
        ax.set_axis_off()


def _choice(run: Sequence[Step], room: int) -> list[int]:
    """Which steps get a panel: the last, the splits, then the earliest, which move the most."""
    ranks = np.array([-1 if step.kind == "split" else step.iteration for step in run[:-1]])
    chosen = [len(run) - 1]
    for rank in np.unique(ranks):
        group = np.flatnonzero(ranks == rank).tolist()
        count = min(len(group), room - len(chosen))
        chosen += [group[place * len(group) // count] for place in range(count)]
    return sorted(chosen)
