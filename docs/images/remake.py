"""Draw the pictures in this folder again: python docs/images/remake.py"""

import re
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


# The ranges in the README's table of speeds.
readme = (FOLDER.parents[1] / "README.md").read_text("utf-8").replace("`", "")
speeds = re.findall(r"(?m)^\| (.+?) \| (.+?) \| ([\d.,]+)\u2013([\d.,]+)\u00d7 \|", readme)[::-1]
ax = Figure(figsize=(9, 2.8), layout="constrained").subplots()
for place, (_, peer, *ends) in enumerate(speeds):
    low, high = (float(end.replace(",", "")) for end in ends)
    ax.plot([low, high], [place, place], linewidth=9, solid_capstyle="round", color="#0072b2")
    ax.text(1.15 * high, place, f"{'-'.join(ends)}x  {peer}", va="center", fontsize="small")
ax.set(xscale="log", xlim=(0.4, 2e4), ylim=(-0.6, len(speeds) - 0.4))
ax.set_yticks(range(len(speeds)), [work for work, *_ in speeds])
ax.set_xticks([1, 10, 100, 1000], ["1x", "10x", "100x", "1,000x"])
ax.set_xlabel("Times as fast as the peer, from the worst case measured to the best")
ax.axvline(1, color="gray", linewidth=0.8, zorder=0)
ax.spines[["top", "right"]].set_visible(False)
save("speed.png", [ax])
