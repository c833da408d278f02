"""Simulate fits on 2 to 64 cores, from the real duration of each work item. Linux only.

    python benchmarks/many_cores.py                                  # a set of generated cases
    python benchmarks/many_cores.py rows.npy "kmeans(X, 100)" "bisect(X, 64)"
    python benchmarks/many_cores.py 1000000x2 "bisect(X, 64)"        # generated blobs

Each fit is followed by where its time goes on 16 workers: the lines and stretches that run on one
thread, and the jobs that leave workers idle. --check also measures two real threads, which needs
an idle machine. benchmarks/schedule.py holds the model and what it assumes.
"""

import argparse
import functools
import linecache
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Only the calling thread is timed.

from common import best_time, blobs, header, ms, row, times

# isort: split
import numpy as np
import scipy.sparse
from schedule import PACKAGE, Memory, Recording, replay_job

import bisectkm

WORKERS = (2, 8, 16, 64)
CASES = {
    "1000000x2": ["bisect(X, 64)", "bisect(X, 4096)", "kmeans(X, 100)"],
    "20000x2": ["kmeans(X, 512)"],
    "30000x30": ["kmeans(X, 10)"],
    "200000x32": ["bisect(X, 256)", "kmeans(X, 256)"],
    "50000x384": ["bisect(X, 1024)", "kmeans(X, 1024)"],
    "sparse": ["bisect(X, 200)", "kmeans(X, 50, max_iter=10)"],
}


def load(name):
    if shape := re.fullmatch(r"(\d+)x(\d+)", name):
        return blobs(int(shape[1]), int(shape[2]), 300, np.float32)
    if name == "sparse":
        return scipy.sparse.random(20_000, 20_000, 0.003, "csr", rng=np.random.default_rng(0))
    arrays = np.load(name)
    if isinstance(arrays, np.ndarray):
        return arrays
    return arrays["X"] if "X" in arrays else scipy.sparse.load_npz(name)


def fit(expression, X, threads):
    names = ("bisect", "kmeans", "split_sizes")
    calls = {name: functools.partial(getattr(bisectkm, name), threads=threads) for name in names}
    return eval(expression, {"X": X, "np": np, "threads": threads, **calls})


@functools.cache
def job_name(address):
    """The name of a compiled function, from the symbols of its library."""
    maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    spans = [(*(int(end, 16) for end in words[0].split("-")), words[-1]) for words in maps]
    library = next(path for start, stop, path in spans if start <= address < stop)
    offset = address - min(start for start, _, path in spans if path == library)
    symbols = subprocess.run(["nm", library], capture_output=True, text=True).stdout
    symbol = re.search(rf"(?m)^0*{offset:x} \w (.*)", symbols)
    return re.sub(r"__pyx_f|_\d+", " ", symbol[1]).strip().replace(" ", ".") if symbol else "?"


def record(call, budget=0.3):
    """The quickest of as many recordings as start within the budget."""
    recordings, spent = [], 0
    while spent < budget:
        recordings.append(Recording(call))
        spent += recordings[-1].serial + sum(sum(job.items) for job in recordings[-1].jobs)
    return min(recordings, key=Recording.replay)


def losses(recording, lines, most):
    """Lines of text on where the workers of a recording wait."""
    total = recording.replay()

    def share(seconds):
        return f"{ms(seconds):>7} ms {seconds / total:4.0%}"

    yield f"  On one thread, {share(recording.serial).strip()}. By line:"
    for (code, number), seconds in lines.most_common(most):
        where = f"{Path(code.co_filename).relative_to(PACKAGE)}:{number}"
        text = linecache.getline(code.co_filename, number or 0).strip()
        yield f"  {share(seconds)}  {where}  {text[:60]}"

    names = ["the start", *(job_name(job.address) for job in recording.jobs), "the end"]
    stretches = defaultdict(list)
    for i, seconds in enumerate([*(job.serial for job in recording.jobs), recording.tail]):
        stretches[names[i], names[i + 1]].append(seconds)
    yield "  By stretch:"
    for (before, after), each in sorted(stretches.items(), key=lambda s: -sum(s[1]))[:most]:
        yield f"  {share(sum(each))}  {len(each)} from {before} to {after}, longest {ms(max(each))}"

    jobs = defaultdict(list)
    for job in recording.jobs:
        idle = replay_job(job) - sum(job.items) / job.workers
        jobs[job_name(job.address)].append((idle, sum(job.items), len(job.items)))
    yield "  Lost in jobs, to too few or uneven items and to barriers:"
    for name, each in sorted(jobs.items(), key=lambda j: -np.sum(j[1], axis=0)[0])[:most]:
        idle, work, items = np.sum(each, axis=0)
        jobs_and_items = f"{len(each)} jobs of {items / len(each):.0f} items"
        yield f"  {share(idle)}  {name}: {jobs_and_items}, {ms(work)} ms of work"


def simulate(expression, X, args):
    """The cells of a row of the table, and the lines that explain it."""
    calls = {n: functools.partial(fit, expression, X, n) for n in (1, args.explain, *args.workers)}
    lines = Recording(calls[args.explain], sample=True).lines if args.top else None
    recordings = {n: record(call) for n, call in calls.items()}
    size = X.data.nbytes + X.indices.nbytes if scipy.sparse.issparse(X) else X.nbytes
    memory = Memory(size, args.core_bandwidth * 1e9, args.bandwidth * 1e9, args.cache * 1e6)
    one, explained = recordings[1].replay(), recordings[args.explain]
    cells = [ms(one)]
    for n in args.workers:
        free, capped = (times(one / recordings[n].replay(cap)) for cap in (None, memory))
        cells.append(free if free == capped else f"{capped} ({free})")
    cells += [len(explained.jobs), sum(not job.started for job in explained.jobs)]
    if args.check:
        one_thread, two_threads = (functools.partial(fit, expression, X, n) for n in (1, 2))
        alone, paired = (best_time(call, 1.0)[0] for call in (one_thread, two_threads))
        error = record(two_threads, 1.0).replay(memory) / paired - 1
        cells += [
            f"{alone / paired:.2f}",
            f"{error:+.0%}" + (" (too far)" if abs(error) > 0.15 else ""),
        ]
    return cells, list(losses(explained, lines, args.top)) if args.top else []


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", nargs="?", help="a .npy or .npz file, ROWSxCOLUMNS, or 'sparse'")
    add("fits", nargs="*", help="expressions in X; they may also use `threads`")
    add("--workers", type=int, nargs="+", default=WORKERS)
    add("--explain", type=int, default=16, help="the number of workers whose losses are listed")
    add("--top", type=int, default=4, help="how many losses of each kind are listed")
    add("--check", action="store_true", help="compare the replay with two real threads")
    add("--bandwidth", type=float, default=200, help="of all cores, in GB/s (default: 200)")
    add("--core-bandwidth", type=float, default=20, help="of one core, in GB/s (default: 20)")
    add("--cache", type=float, default=32, help="MB of input that need no memory (default: 32)")
    args = parser.parse_args()

    columns = ["Data", "Fit", "One thread, ms", *map(str, args.workers), "Barriers", "Teams"]
    if args.check:
        columns += ["Measured gain of two threads", "Error of the replayed time"]
    header(f"Simulated gain at {args.bandwidth:g} GB/s (in brackets: without that cap)", *columns)
    explanations = []
    for name in [args.data] if args.data else CASES:
        X = load(name)
        for expression in args.fits or CASES.get(name, ["bisect(X, 256)", "kmeans(X, 256)"]):
            cells, lines = simulate(expression, X, args)
            row([Path(name).stem, expression, *cells])
            if lines:
                explanations += [
                    "",
                    f"{Path(name).stem}, {expression}, {args.explain} workers",
                    *lines,
                ]
    print(*explanations, sep="\n")


if __name__ == "__main__":
    main()
