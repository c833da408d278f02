"""Frames as files: a PNG each, or one GIF."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image  # matplotlib depends on it.

from bisectkm._base.files import atomic_write
from bisectkm.plot._frames import Frames

_LAST_FRAME_HELD = 3  # Times as long as the others.


def write_pngs(frames: Frames, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    digits = max(2, len(str(len(frames))))
    paths = [folder / f"step-{number + 1:0{digits}}.png" for number in range(len(frames))]
    for path, image in zip(paths, _images(frames), strict=True):
        with atomic_write(path) as file:
            image.save(file, "PNG", compress_level=3)
    return paths


def write_gif(frames: Frames, path: Path, seconds: float) -> None:
    images = (image.quantize(method=Image.Quantize.FASTOCTREE) for image in _images(frames))
    durations = [round(1000 * seconds)] * len(frames)
    durations[-1] *= _LAST_FRAME_HELD
    with atomic_write(path) as file:
        next(images).save(
            file, "GIF", save_all=True, append_images=images, duration=durations, loop=0
        )


def _images(frames: Frames) -> Iterator[Image.Image]:
    """The axes are drawn once, and each step on a copy of them."""
    figure = Figure(figsize=frames.inches(5), dpi=100, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    ax = figure.add_subplot()
    frames.prepare(ax)
    ax.set_title("Room for a title", alpha=0)
    canvas.draw()  # type: ignore[no-untyped-call]
    ax.title.set_alpha(1)
    background = canvas.copy_from_bbox(figure.bbox)  # type: ignore[no-untyped-call]
    for index in range(len(frames)):
        canvas.restore_region(background)  # type: ignore[no-untyped-call]
        artists = frames.draw(ax, index)
        for artist in sorted([*artists, ax.title], key=lambda artist: artist.get_zorder()):
            ax.draw_artist(artist)
        pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
        yield Image.fromarray(pixels).convert("RGB")
        for artist in artists:
            artist.remove()
