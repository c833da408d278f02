"""One step of an algorithm as one picture."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from bisectkm._base.steps import Step
from bisectkm.plot._colors import colors
from bisectkm.plot._dividers import dividers
from bisectkm.plot._marks import MOST_NAMED, draw_centers, draw_rows, name_centers
from bisectkm.plot._plane import Plane
from bisectkm.plot._style import INK, set_title

_FADED = 0.22  # The opacity of the clusters that wait while another is split.
_MARGINS = 0.8  # Inches for the title, the ticks and the name of an axis.


class Frames:
    """The steps of one run, drawn on the same axes and in the same colours."""

    def __init__(self, plane: Plane, steps: Sequence[Step], limits: Any) -> None:
        for step in steps:
            if step.labels is not None:
                plane.check_labels(step.labels)
        self._plane, self.steps = plane, steps
        self._centers = [plane.place(plane.vectors(step.centers)) for step in steps]
        self._lines = dividers(plane, steps)
        self._shown = plane.visible()
        if limits is None:
            everything = np.concatenate([plane.points, *self._centers])
            margin = 0.08 * plane.spans()
            limits = np.column_stack([everything.min(0) - margin, everything.max(0) + margin])
        if np.shape(limits) != (2, 2) or not np.ptp(limits, axis=1).all():
            raise ValueError("limits must be ((left, right), (bottom, top))")
        self._limits = limits

    def __len__(self) -> int:
        return len(self.steps)

    def inches(self, width: float) -> tuple[float, float]:
        """The size of a figure that holds one frame: square, or lower for a wide picture."""
        across, up = np.ptp(self._limits, axis=1)
        aspect = self._plane.aspect()
        shape = min(1, aspect * up / across) if aspect else 1
        return width, _MARGINS + (width - _MARGINS) * shape

    def prepare(self, ax: Axes) -> None:
        """Draw what all the frames share."""
        ax.set_xlim(*self._limits[0])
        ax.set_ylim(*self._limits[1])
        ax.set_aspect(self._plane.aspect() or "auto")
        self._plane.name_axes(ax)

    def draw(self, ax: Axes, index: int, scale: float = 1) -> list[Artist]:
        """Draw one step and set the title. Returns the artists that were added."""
        step, centers = self.steps[index], self._centers[index]
        labels = np.full(len(self._shown), -1) if step.labels is None else step.labels[self._shown]
        numbers = np.arange(len(centers))
        active = numbers if step.pair is None or step.kind == "split" else np.array(step.pair)
        rgba = colors(labels)
        if step.pair is not None:
            rgba[~np.isin(labels, active), 3] = _FADED
        artists = [
            draw_rows(ax, self._plane.points[self._shown], rgba, scale),
            draw_centers(ax, centers[active], colors(active), scale),
            *self._draw_lines(ax, index),
        ]
        if step.kind != "start" and (sizes := step.sizes) is not None:
            named = active.tolist() if len(active) <= MOST_NAMED else list(step.pair or ())
            artists += name_centers(ax, centers[named], [f"{sizes[n]:,}" for n in named], scale)
        set_title(ax, f"{index + 1}. {_caption(step)}", fontsize=None if scale == 1 else "medium")
        return artists

    def _draw_lines(self, ax: Axes, index: int) -> list[Artist]:
        """Finished splits, this step's dividing line, and the paths of centres that moved."""
        step, line = self.steps[index], self._lines[index]
        earlier = zip(self.steps[:index], self._lines, strict=False)
        walls = [wall for past, wall in earlier if past.kind == "split" and wall is not None]
        groups = [LineCollection(walls, colors="0.55", linewidths=1, gid="earlier splits")]
        if line is not None:
            style: Any = "solid" if step.kind == "split" else "dashed"
            groups += [LineCollection([line], colors=INK, linestyles=style, gid="dividing line")]
        before = self.steps[index - 1]
        if index and (before.kind, step.kind) == ("assign", "update") and before.pair == step.pair:
            moves = np.stack(self._centers[index - 1 : index + 1], axis=1)
            if self._plane.is_map:
                moves = moves[np.abs(moves[:, 0, 0] - moves[:, 1, 0]) < 180]
            groups += [LineCollection(list(moves), colors="black", linewidths=1.5, gid="moves")]
        return [ax.add_collection(group, autolim=False) for group in groups]


def _caption(step: Step) -> str:
    if step.kind == "assign":
        return "Assign rows to centres"
    if step.kind == "update":
        return "Move centres to means"
    if step.pair is None or (sizes := step.sizes) is None:
        return "Choose starting centres"
    first, second = sizes[list(step.pair)]
    if step.kind == "start":
        return f"Two centres for {first + second:,} rows"
    return f"Split: {first + second:,} = {first:,} + {second:,}"
