"""Whole-process time and peak memory of the command, beside the scripts of command_peers.py.

    python benchmarks/command.py --data FOLDER --vectors FILE.npy [CASE ...]
    python benchmarks/command.py --data FOLDER --vectors FILE.npy --growth [CASE ...]
    python benchmarks/command.py --reference PROGRAM.py [--peer PYTHON]

FOLDER has points/*.npz and tables/*.csv. The peers need polars, fastexcel, xlsxwriter, superkmeans
and faiss-cpu. PYTHON runs the reference program of `sizes`, which needs 3.12, and the case of
k-means-constrained, which pins its dependencies. --growth compares a tenth of the rows with all.
Where k is chosen, the two sides may choose differently, and their SSEs then say nothing.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from common import blobs, header, row, times

BISECTKM = [sys.executable, "-m", "bisectkm"]
PEERS = Path(__file__).resolve().with_name("command_peers.py")
MIXED = "--columns age,income,spend,visits,plan,region --log income,spend --scale"
AS_MIXED = "log=['income', 'spend'], scale=True, categories=['plan', 'region']"
QUICK = "-k 1024 --effort quick --keep id"
#: Our arguments, and the peer's call. A case that reads a model follows the one that saves it.
CASES = {
    "small": ("fit mall.csv -k 5 --scale -o out.csv", "fit('mall.csv', 'out.csv', 5, scale=True)"),
    "csv": ("fit blobs.csv -k 64 -o out.csv", "fit('blobs.csv', 'out.csv', 64)"),
    "digits": ("fit digits.csv -k 8 -o out.csv", "fit('digits.csv', 'out.csv', 8)"),
    "wide": ("fit intrusion.csv -k 20 -o out.csv", "fit('intrusion.csv', 'out.csv', 20)"),
    "plain": (
        "fit skin.csv -k 256 --no-refine -o out.csv",
        "fit('skin.csv', 'out.csv', 256, plain=True)",
    ),
    "scale": (
        "fit people.csv -k 8 --scale -o out.csv --save m.npz",
        "fit('people.csv', 'out.csv', 8, scale=True, save='m.pkl')",
    ),
    "predict": (
        "predict m.npz people.csv -o out.csv",
        "predict('m.pkl', 'people.csv', 'out.csv', scale=True)",
    ),
    "init": (
        "fit people.csv --init m.npz -o out.csv",
        "fit('people.csv', 'out.csv', 8, scale=True, init='m.pkl')",
    ),
    "mixed": (
        f"fit people.csv -k 8 {MIXED} -o out.csv",
        f"fit('people.csv', 'out.csv', 8, {AS_MIXED})",
    ),
    "keep": (
        "fit people.csv -k 8 --scale --keep id --distance -o out.csv",
        "fit('people.csv', 'out.csv', 8, scale=True, keep=['id'], distance=True)",
    ),
    "files": (
        "fit half1.csv half2.csv -k 8 --scale -o out.csv",
        "fit('half1.csv half2.csv', 'out.csv', 8, scale=True)",
    ),
    "to-parquet": (
        "fit people.csv -k 8 --scale -o out.parquet",
        "fit('people.csv', 'out.parquet', 8, scale=True)",
    ),
    "parquet": (
        f"fit people.parquet -k 8 {MIXED} -o out.parquet",
        f"fit('people.parquet', 'out.parquet', 8, {AS_MIXED})",
    ),
    "to-csv": (
        "fit people.parquet -k 8 --scale -o out.csv",
        "fit('people.parquet', 'out.csv', 8, scale=True)",
    ),
    "jsonl": (
        "fit people.jsonl -k 8 --scale -o out.jsonl",
        "fit('people.jsonl', 'out.jsonl', 8, scale=True)",
    ),
    "xlsx": (
        "fit people.xlsx -k 8 --scale -o out.xlsx",
        "fit('people.xlsx', 'out.xlsx', 8, scale=True)",
    ),
    "to-xlsx": (
        "fit letter.csv -k 26 -o out.xlsx",
        "fit('letter.csv', 'out.xlsx', 26)",
    ),
    "auto": ("fit letter.csv -k auto -o out.csv", "choose('letter.csv', 'out.csv', range(2, 21))"),
    "range": (
        "fit people.csv -k 2-8 --scale -o out.csv",
        "choose('people.csv', 'out.csv', range(2, 9), scale=True)",
    ),
    "report": (
        "fit mall.csv -k 2-8 --scale -o out.csv --report out.html",
        "choose('mall.csv', 'out.csv', range(2, 9), 'out.html', scale=True)",
    ),
    "long-report": (
        "fit people.csv -k 2-8 --scale -o out.csv --report out.html",
        "choose('people.csv', 'out.csv', range(2, 9), 'out.html', scale=True)",
    ),
    "limits": (
        "fit cities.csv --latlon lat,lng -k 20 --max-size 400 -o out.csv",
        "limited('cities.csv', 'out.csv', 20, 400)",
    ),
    "geojson": (
        "fit sites.csv --latlon lat,lng -k 50 -o out.geojson",
        "geojson('sites.csv', 'out.geojson', 50)",
    ),
    "npy": ("fit blobs.npy -k 64 -o out.npy", "array('blobs.npy', 'out.npy', 64)"),
    "npy-vectors": (
        "fit vectors.npy -k 1024 --effort quick -o out.npy",
        "vectors('vectors.npy', 'out.npy', 1024)",
    ),
    "folder": (
        f"fit vectors {QUICK} -o out.parquet --save v.npz",
        "vectors('vectors', 'out.parquet', 1024)",
    ),
    "predict-folder": (
        "predict v.npz vectors --keep id -o out.parquet",
        "vectors('vectors', 'out.parquet')",
    ),
}


class Run(NamedTuple):
    seconds: float
    megabytes: float
    sse: float | None

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run(command, folder, **streams):
    start = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True, **streams)
    said = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    seconds, child.returncode = time.perf_counter() - start, status
    if status:
        raise SystemExit(f"{command} failed: {said}")
    untimed, sse = (re.search(rf"{word} ([-+\d.e]+)", said) for word in ("untimed", "SSE"))
    unit = 2**20 if sys.platform == "darwin" else 2**10
    seconds -= float(untimed[1]) if untimed else 0
    return Run(seconds, usage.ru_maxrss / unit, sse and float(sse[1]))


def people(n):
    import numpy as np

    rng = np.random.default_rng(0)
    kind = rng.integers(6, size=n)
    return {
        "id": np.arange(n) + 100_000,
        "name": np.char.add(rng.choice(["Ann Lee ", "Bo Chen ", "Roy, Jo "], n), kind.astype(str)),
        "age": rng.normal(25 + 8 * kind, 6).round().astype(int),
        "income": rng.lognormal(10 + kind % 3 / 2, 0.4).round(2),
        "spend": rng.lognormal(4 + kind % 2 * 2, 0.5).round(2),
        "visits": rng.poisson(1 + 2 * kind),
        "plan": np.array(["free", "monthly", "yearly"])[(kind + (rng.random(n) < 0.2)) % 3],
        "region": rng.choice(["north", "south", "east", "west"], n),
    }


def make_inputs(folder, share, args):
    import numpy as np
    import polars as pl

    def part(n):
        return int(n * share)

    folder.mkdir()
    shutil.copy(args.data / "tables/mall_customers.csv", folder / "mall.csv")
    cities = pl.read_csv(
        args.data / "tables/world_cities.csv", encoding="utf8-lossy", infer_schema_length=None
    )
    cities.write_csv(folder / "cities.csv")
    sites = cities.sample(part(200_000), with_replacement=True, seed=0)
    shift = blobs(len(sites), 2, 1).round(5) / 100
    sites.with_columns(lat=sites["lat"] + shift[:, 0], lng=sites["lng"] + shift[:, 1]).write_csv(
        folder / "sites.csv", float_precision=5
    )
    for name in ("intrusion", "letter", "skin"):
        X = np.load(args.data / f"points/{name}.npz")["X"]
        pl.DataFrame(X[: part(len(X))]).write_csv(folder / f"{name}.csv")
    X = 50 * blobs(part(1_000_000), 10, 100)
    np.save(folder / "blobs.npy", X)
    pl.DataFrame(X[:, :3].round(4)).write_csv(folder / "blobs.csv")
    pl.DataFrame(X[:, :3]).write_csv(folder / "digits.csv")
    table = pl.DataFrame(people(part(1_000_000)))
    table.write_csv(folder / "people.csv")
    table.write_parquet(folder / "people.parquet")
    table[::2].write_csv(folder / "half1.csv")
    table[1::2].write_csv(folder / "half2.csv")
    table[::5].write_ndjson(folder / "people.jsonl")
    table[::20].write_excel(folder / "people.xlsx")
    X = np.load(args.vectors)
    X = X[: part(len(X))]
    np.save(folder / "vectors.npy", X)
    (folder / "vectors").mkdir()
    table = pl.DataFrame({"id": np.arange(len(X)), "v": X})
    for number, shard in enumerate(table.iter_slices(len(X) // 8 + 1)):
        shard.write_parquet(folder / f"vectors/{number}.parquet")


def inputs(root, share, args):
    """A child's peak memory starts at its parent's, so the inputs are made in another process."""
    folder = root / f"{share:g}"
    if not folder.exists():
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make_inputs, folder, share, args).result()
    return folder


def ours(case, folder):
    return min(run([*BISECTKM, *CASES[case][0].split()], folder) for _ in range(2))


def time_cases(root, args):
    header("The command", "Case", "Arguments", "bisectkm", "Peer", "Ratio", "SSE / the peer's")
    folder = inputs(root, args.share, args)
    for case in args.cases or CASES:
        python = args.peer if case == "limits" else sys.executable
        own, peer = ours(case, folder), run([python, PEERS, CASES[case][1]], folder)
        sse = f"{own.sse / peer.sse:.3f}" if own.sse else ""
        row([case, f"`{CASES[case][0]}`", own, peer, times(peer.seconds / own.seconds), sse])


def time_growth(root, args):
    header("The command at ten times the rows", "Case", "A tenth", "All", "Time", "Memory")
    folders = [inputs(root, share, args) for share in (args.share / 10, args.share)]
    for case in args.cases or CASES:
        small, large = (ours(case, folder) for folder in folders)
        ratios = large.seconds / small.seconds, large.megabytes / small.megabytes
        row([case, small, large, *map(times, ratios)])


def time_sizes(root, args):
    import numpy as np

    header("`sizes`, 100,000 points, N=64", "bisectkm", "The reference program", "Ratio")
    X = np.random.default_rng(0).integers(0, 10**6, (100_000, 2))
    np.savetxt(root / "points", X, "%d", header=f"64\n{len(X)}", comments="")
    runs, outputs = [], []
    for command in ([*BISECTKM, "sizes"], [args.peer, args.reference.resolve()]):
        with open(root / "points") as points, open(root / "sizes", "w") as sizes:
            runs.append(run(command, root, stdin=points, stdout=sizes))
        outputs.append((root / "sizes").read_text())
    if outputs[0] != outputs[1]:
        raise SystemExit("the output differs from the reference program's")
    row([*runs, times(runs[1].seconds / runs[0].seconds)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    add("--data", type=Path)
    add("--vectors", type=Path)
    add("--reference", type=Path)
    add("--peer", default=sys.executable)
    add("--growth", action="store_true")
    add("--share", type=float, default=1.0, help="of the rows")
    add("--inputs", type=Path, help="a folder that keeps the inputs for the next run")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    part = time_sizes if args.reference else time_growth if args.growth else time_cases
    with tempfile.TemporaryDirectory() as scratch:
        part(args.inputs or Path(scratch), args)


if __name__ == "__main__":
    main()
