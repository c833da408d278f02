"""Draw the pictures in this folder again: python docs/images/remake.py"""

from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import bisectkm
from bisectkm import plot
from bisectkm.cli.demo import tutorial

FOLDER = Path(__file__).parent
_, X, K, LIMITS = tutorial(seed=0)
AXES = {"names": ["x", "y"], "limits": LIMITS}


def row_of_axes(count, width=3.0):
    return Figure(figsize=(width * count, 3), layout="constrained").subplots(1, count)


def save(name, axes):
    axes[0].figure.savefig(FOLDER / name, dpi=100)
    with Image.open(FOLDER / name) as image:
        image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
            FOLDER / name, optimize=True
        )


moves, bisections = [], []
fit = bisectkm.kmeans(X, K, init="random", tol=0, seed=0, on_step=moves.append)
tree = bisectkm.bisect(X, K, init="extremes", tol=0, on_step=bisections.append)

axes = row_of_axes(4)
plot.steps(X, moves, ax=axes, **AXES)
save("kmeans.png", axes)

axes = Figure(figsize=(12, 9), layout="constrained").subplots(3, 4).ravel()
plot.steps(X, bisections, ax=axes, **AXES)
save("bisect.png", axes)

axes = row_of_axes(4)
plot.steps(X, [step for step in bisections if step.kind == "split"], ax=axes[:3], **AXES)
plot.dendrogram(tree, ax=axes[3]).title.set_fontsize("medium")
save("hero.png", axes)

axes = row_of_axes(3, width=4)
plot.clusters(X, tree, ax=axes[0], names=AXES["names"])
plot.elbow(bisectkm.bisect(X, 10, init="extremes", tol=0), ax=axes[1])
plot.dendrogram(tree, ax=axes[2])
save("results.png", axes)
