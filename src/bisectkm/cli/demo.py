"""`bisectkm demo`: two small examples through both algorithms, with every step as a picture."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import bisectkm
from bisectkm._base.files import atomic_write
from bisectkm.cli._console import note, whole_number
from bisectkm.cli._pictures import write_picture

DESCRIPTION = """\
Cluster two small examples by bisecting k-means and by k-means, print the sizes, and
draw every step. No display is needed.

  reference/  five points on a line, in 3 clusters
  tutorial/   50 random points around each of four centres, in 4 clusters"""

TRUE_CENTERS = np.array([(1, 1), (1, 2), (2, 2), (2, 1)], float)
SPREAD, POINTS_EACH = (0.3, 0.25), 50
_NAMES = ("x", "y")
_ELBOW_CLUSTERS = 10


class Example(NamedTuple):
    name: str
    points: NDArray[np.float64]
    n_clusters: int
    limits: tuple[tuple[float, float], tuple[float, float]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = DESCRIPTION
    add = parser.add_argument
    add("-o", "--output", default="bisectkm-demo", metavar="DIR", help="default: %(default)s")
    add(
        "--seed",
        type=whole_number(0),
        default=0,
        metavar="S",
        help="for the tutorial's points and the starts of k-means; default: %(default)s",
    )


def tutorial(seed: int) -> Example:
    points = np.random.default_rng(seed).normal(TRUE_CENTERS.repeat(POINTS_EACH, axis=0), SPREAD)
    return Example("tutorial", points, len(TRUE_CENTERS), ((0, 3), (0, 3)))


def reference() -> Example:
    points = np.array([(0, 0), (1, 0), (10, 0), (11, 0), (12, 0)], float)
    return Example("reference", points, 3, ((-1, 14), (-3, 3)))


def run(args: argparse.Namespace) -> None:
    from bisectkm import plot

    folder, blobs = Path(args.output), tutorial(args.seed)
    for example in (reference(), blobs):
        (folder / example.name).mkdir(parents=True, exist_ok=True)
        _show(example, folder / example.name, args.seed)

    def draw_truth(ax: Any) -> None:
        labels = np.arange(blobs.n_clusters).repeat(POINTS_EACH)
        plot.clusters(blobs.points, labels, ax=ax, names=_NAMES, centers=TRUE_CENTERS)
        ax.set(adjustable="box", xlim=blobs.limits[0], ylim=blobs.limits[1])
        ax.set_title("The points and their true centres")

    _save(folder / blobs.name / "truth.png", draw_truth)
    note(f"The pictures are in {folder}. Start with {folder / blobs.name / 'bisect.gif'}")


def _show(example: Example, folder: Path, seed: int) -> None:
    """Both starts are the textbook ones, so that there is some movement to watch."""
    from bisectkm import plot

    X, k = example.points, example.n_clusters
    bisect = functools.partial(bisectkm.bisect, X, init="extremes", tol=0)
    runs: dict[str, list[bisectkm.Step]] = {"bisect": [], "kmeans": []}
    tree = bisect(k, on_step=runs["bisect"].append)
    fit = bisectkm.kmeans(X, k, init="random", tol=0, seed=seed, on_step=runs["kmeans"].append)

    print(f"{example.name}: {len(X)} points, {k} clusters")
    print(f"bisecting k-means, sizes after each split (SSE {tree.sse:.2f}):")
    for sizes in tree.size_history():
        print(*sizes)
    print(f"k-means, sizes (SSE {fit.sse:.2f}):")
    print(*sorted(fit.sizes, reverse=True), end="\n\n", flush=True)

    for name, steps in runs.items():
        draw = functools.partial(plot.steps, X, steps, names=_NAMES, limits=example.limits)
        _remove_older_frames(folder / name, draw(folder / name))
        draw(folder / f"{name}.gif")
        draw(folder / f"{name}.png")
    _save(folder / "elbow.png", functools.partial(plot.elbow, bisect(min(len(X), _ELBOW_CLUSTERS))))
    _save(folder / "dendrogram.png", functools.partial(plot.dendrogram, tree))


def _remove_older_frames(folder: Path, written: Iterable[Path]) -> None:
    """An earlier demo with another seed may have taken more steps."""
    for path in set(folder.glob("step-[0-9][0-9].png")).difference(written):
        path.unlink()


def _save(path: Path, draw: Callable[..., object]) -> None:
    with atomic_write(path) as file:
        write_picture(draw, "png", file, (5, 5), 100)  # The size of the frames.
