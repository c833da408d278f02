"""Whole-process time and memory of `bisectkm sizes`, `fit` and `predict`, beside their peers.

    python benchmarks/command.py [REFERENCE.py [PYTHON]] [--only PART ...] [--scale FRACTION]

The reference program needs Python 3.12 or newer to give the right output. The peer of `fit` and
`predict` is a script of pandas and scikit-learn. Pictures are timed in this process, up to the PNG.
"""

import argparse
import functools
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from common import best_time, blobs, header, ms, row, times

BISECTKM = [sys.executable, "-m", "bisectkm"]
PEER = """
import pickle, sys
import numpy as np
from sklearn.cluster import BisectingKMeans
source, target, model_path, *k = sys.argv[1:]
kind = source.rpartition(".")[2]
if kind == "npy":
    table = np.load(source)
else:
    import pandas as pd
    table = getattr(pd, f"read_{kind}")(source)
if k:
    model = BisectingKMeans(int(k[0]), random_state=0).fit(table)
    labels, model.labels_ = model.labels_, None
    with open(model_path, "wb") as file:
        pickle.dump(model, file)
else:
    with open(model_path, "rb") as file:
        labels = pickle.load(file).predict(table)
if kind == "npy":
    np.save(target, np.column_stack([table, labels]))
else:
    getattr(table.assign(cluster=labels), f"to_{kind}")(target, index=False)
"""
#: Values in a large table, and the columns and k of each. A small table has 1,000 rows.
VALUES = {"csv": 3_000_000, "parquet": 10_000_000, "npy": 10_000_000}
SHAPES = [(1, 50), (5, 5000), (17, 2), (100, 50), (1000, 2)]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def run(command, stdin=os.devnull):
    with open(stdin, "rb") as source, tempfile.TemporaryFile() as out:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=source, stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise SystemExit(f"failed with status {child.returncode}: {command}")
        out.seek(0)
        unit = 2**20 if sys.platform == "darwin" else 2**10
        return Run(seconds, usage.ru_maxrss / unit, out.read())


def median_runs(commands, repeats, stdin=os.devnull):
    """Run the commands in turn, so that drift hits all alike. Return each one's median run."""
    rounds = [[run(command, stdin) for command in commands] for _ in range(repeats)]
    return [statistics.median_low(runs) for runs in zip(*rounds, strict=True)]


def make(path, rows, columns, digits=None):
    """A child's peak memory starts at its parent's, so tables are made in another process."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_table, path, rows, columns, digits).result()
    return path


def write_table(path, rows, columns, digits):
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    X = 50 * blobs(rows, columns, 100)
    X = X if digits is None else X.round(digits)
    if path.suffix == ".npy":
        np.save(path, X)
    else:
        write = pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table
        write(pa.table({f"x{j}": column for j, column in enumerate(X.T)}), path)


def commands(table, k=None):
    """Ours and the peer's: `fit`, or without k `predict` by the last fit's model."""
    out, model = table.with_stem("out"), table.with_name("model")
    ours = ["fit", table, "-k", str(k), "--save", model] if k else ["predict", model, table]
    theirs = [table, out, model.with_suffix(".pickle"), *[str(k)] * bool(k)]
    return [*BISECTKM, *ours, "-o", out], [sys.executable, "-c", PEER, *theirs]


def compared(ours, theirs):
    return [*map(spent, (ours, theirs)), times(theirs.seconds / ours.seconds)]


def spent(run):
    return f"{run.seconds:.2f} s, {run.megabytes:,.0f} MB"


def time_sizes(folder, args):
    import numpy as np

    header("`sizes`", "Work", "bisectkm", "Against", "Ratio", "Target")
    sizes, points = [*BISECTKM, "sizes"], folder / "points.txt"
    points.write_text("3 5  0 0  1 0  10 0  11 0  12 0")
    ours, numpy = median_runs([sizes, [sys.executable, "-c", "import numpy"]], 31, points)
    extra = f"{ms(ours.seconds - numpy.seconds)} ms more than `import numpy`"
    row(["5 points", f"{ms(ours.seconds)} ms", extra, "", "20 ms more"])

    X = np.random.default_rng(0).integers(0, 10**6, (100_000, 2))
    np.savetxt(points, X, "%d", header=f"64\n{len(X)}", comments="")
    [ours] = median_runs([sizes], 15, points)
    against = "No reference program given", ""
    if args.reference:
        theirs = run([args.python, args.reference], points)
        if ours.output != theirs.output:
            raise SystemExit("the output differs from the reference program's")
        ratio = times(theirs.seconds / ours.seconds)
        against = f"The reference program, {theirs.seconds:.2f} s", ratio
    row(["100,000 points, N=64", f"{ms(ours.seconds)} ms", *against, times(40)])


def time_target(folder, args):
    rows = int(1_000_000 * args.scale)
    title = f"`fit`, {rows:,} x 3 CSV, k=64. The target is 5 times as fast, in less memory"
    header(title, "Numbers", "bisectkm", "Peer", "Ratio")
    for digits, name in ((4, "4 decimals"), (None, "17 digits")):
        table = make(folder / "table.csv", rows, 3, digits)
        row([name, *compared(*median_runs(commands(table, 64), 2))])


def time_shapes(kind, folder, args):
    columns = ("bisectkm", "Peer", "Ratio")
    header(
        f"`fit` and `predict`, {kind} to {kind}",
        *("Table", "k", *(f"{step}: {name}" for step in ("fit", "predict") for name in columns)),
    )
    values = VALUES[kind] * args.scale
    shapes = [(int(min(values / d, 100_000 if k > 50 else values / 5)), d, k) for d, k in SHAPES]
    for rows, d, k in [(1000, 5, 50), *shapes]:
        table = make(folder / f"table.{kind}", rows, d, 4 if kind == "csv" else None)
        steps = (commands(table, min(k, rows)), commands(table))
        cells = [cell for step in steps for cell in compared(*map(run, step))]
        row([f"{rows:,} x {d:,}", k, *cells])


def time_growth(folder, args):
    columns = "Format", "Table", "bisectkm", "Larger table", "bisectkm", "Ratio"
    header("`fit` at ten times the size. The target is 12 times the time", *columns)
    rows = int(500_000 * args.scale)
    for kind in VALUES:
        for small, large in (((rows, 3), (10 * rows, 3)), ((300, 1000), (300, 10_000))):
            cells, runs = [kind], []
            for n, d in (small, large):
                runs.append(run(commands(make(folder / f"table.{kind}", n, d, 4), 64)[0]))
                cells += [f"{n:,} x {d:,}", spent(runs[-1])]
            row([*cells, times(runs[1].seconds / runs[0].seconds)])


def time_pictures(folder, args):
    from matplotlib.figure import Figure
    from scipy.cluster.hierarchy import dendrogram
    from sklearn.decomposition import PCA

    import bisectkm
    from bisectkm import plot

    def png(draw, *arguments):
        figure = Figure(layout="constrained")
        draw(*arguments, ax=figure.add_subplot())
        figure.savefig(io.BytesIO(), format="png")

    def scatter(X, tree, ax):
        wide = X.shape[1] > 2
        place = PCA(2).fit(X).transform if wide else lambda rows: rows[:, [0, -1]]
        ax.scatter(*place(X).T, c=tree.labels, s=3, linewidths=0)
        ax.scatter(*place(tree.centers).T, c="black", marker="^")

    def branches(tree, ax):
        dendrogram(tree.linkage(), 25, "lastp", orientation="left", ax=ax)

    def compare(name, work, ours, theirs, *arguments):
        seconds = [best_time(lambda f=f: png(f, *arguments), 0.2)[0] for f in (ours, theirs)]
        row([name, work, *map(ms, seconds), times(seconds[1] / seconds[0])])

    title = "Pictures, beside plain matplotlib, with scikit-learn's PCA or SciPy's dendrogram"
    header(title, "Picture", "Data", "bisectkm, ms", "Peer, ms", "Ratio")
    for d, k in [(2, 2), *SHAPES]:
        rows = 1000 if d == 2 else int(min(500_000, 10_000_000 / d) * args.scale)
        X = blobs(rows, d, 100)
        tree = bisectkm.bisect(X, min(k, rows))
        compare("`clusters`", f"{rows:,} x {d:,}, k={k}", plot.clusters, scatter, X, tree)
        if k > 50:
            compare("`dendrogram`", f"k={k}", plot.dendrogram, branches, tree)
            compare("`elbow`", f"k={k}", plot.elbow, lambda t, ax: ax.plot(t.sse_curve), tree)


def main():
    parts = {"sizes": time_sizes, "target": time_target, "growth": time_growth}
    parts |= {kind: functools.partial(time_shapes, kind) for kind in VALUES}
    parts["pictures"] = time_pictures  # Last, since it makes this process large.
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", nargs="?", help="the reference program")
    parser.add_argument("python", nargs="?", default=sys.executable, help="the Python to run it")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--scale", type=float, default=1.0, help="of the numbers of rows")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), args)


if __name__ == "__main__":
    main()
