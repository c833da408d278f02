"""Whole-process time and memory of `bisectkm sizes` and `bisectkm fit`, beside their peers.

    python benchmarks/command.py [REFERENCE.py [PYTHON]] [--only sizes|fit] [--rows N]

The reference program needs Python 3.12 or newer to give the right output.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BISECTKM = [sys.executable, "-m", "bisectkm"]
PEER = """
import sys
import pandas as pd
from sklearn.cluster import BisectingKMeans
table = pd.read_csv(sys.argv[1])
table["cluster"] = BisectingKMeans(64, random_state=0).fit(table).labels_
table.to_csv(sys.argv[2], index=False)
"""
# A child's peak memory starts at its parent's, so the inputs are made in a process of their own.
MAKE = """
import sys
import numpy as np
path, rows, style = sys.argv[1], int(sys.argv[2]), sys.argv[3]
rng = np.random.default_rng(0)
if style == "points":
    np.savetxt(path, rng.integers(0, 10**6, (rows, 2)), "%d", header=f"64\\n{rows}", comments="")
else:
    centers = rng.uniform(0, 1000, (100, 3))
    with open(path, "w") as file:
        file.write("a,b,c\\n")
        for start in range(0, rows, 100_000):
            n = min(100_000, rows - start)
            X = centers[rng.integers(100, size=n)] + rng.normal(0, 30, (n, 3))
            file.write((",".join([style] * 3) + "\\n") * n % tuple(X.ravel().tolist()))
"""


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


def make(path, rows, style):
    run([sys.executable, "-c", MAKE, path, str(rows), style])
    return path


def report(work, figures, target):
    print(f"{work}: {figures} (target: {target})", flush=True)


def time_sizes(folder, reference, python):
    sizes = [*BISECTKM, "sizes"]
    example = folder / "example.txt"
    example.write_text("3 5  0 0  1 0  10 0  11 0  12 0")
    ours, numpy = median_runs([sizes, [sys.executable, "-c", "import numpy"]], 31, example)
    extra = 1000 * (ours.seconds - numpy.seconds)
    figures = f"{1000 * ours.seconds:.0f} ms, {extra:.1f} ms over 'import numpy'"
    report("sizes, 5 points", figures, "20 ms over")

    points = make(folder / "points.txt", 100_000, "points")
    [ours] = median_runs([sizes], 15, points)
    figures = f"{1000 * ours.seconds:.0f} ms, no reference program given"
    if reference:
        [theirs] = median_runs([[python, reference]], 3, points)
        if ours.output != theirs.output:
            raise SystemExit("the output differs from the reference program's")
        ratio = theirs.seconds / ours.seconds
        figures = f"{1000 * ours.seconds:.0f} ms, reference {theirs.seconds:.2f} s, {ratio:.1f}x"
    report("sizes, 100,000 points, N=64", figures, "40x")


def time_fit(folder, rows):
    table, out = folder / "table.csv", folder / "out.csv"
    fit = [*BISECTKM, "fit", table, "-k", "64", "-o", out]
    for style, name in (("%r", "17 digits"), ("%.4f", "4 decimals")):
        make(table, rows, style)
        ours, theirs = median_runs([fit, [sys.executable, "-c", PEER, table, out]], 3)
        figures = (
            f"{ours.seconds:.2f} s and {ours.megabytes:.0f} MB, pandas and scikit-learn "
            f"{theirs.seconds:.2f} s and {theirs.megabytes:.0f} MB, "
            f"{theirs.seconds / ours.seconds:.1f}x"
        )
        report(f"fit, {rows:,} x 3, {name}, k=64", figures, "5x, in less memory")
    make(table, 10 * rows, style)
    [large] = median_runs([fit], 3)
    ratio = large.seconds / ours.seconds
    figures = f"{large.seconds:.2f} s and {large.megabytes:.0f} MB, {ratio:.1f}x the time"
    report(f"fit, {10 * rows:,} x 3, {name}, k=64", figures, "at most 12x")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", nargs="?", help="the reference program")
    parser.add_argument("python", nargs="?", default=sys.executable, help="the Python to run it")
    parser.add_argument("--only", choices=["sizes", "fit"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    with tempfile.TemporaryDirectory() as folder:
        if args.only != "fit":
            time_sizes(Path(folder), args.reference, args.python)
        if args.only != "sizes":
            time_fit(Path(folder), args.rows)


if __name__ == "__main__":
    main()
