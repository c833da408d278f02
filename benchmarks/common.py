"""Timing and tables for the benchmarks. Import this first: it must precede NumPy."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # Where set, these slow the peers.
    os.environ.pop(name, None)

import numpy as np  # noqa: E402


def best_time(
    call: Callable[[], Any], budget: float = 0.5, most: int = 200, pause: float = 0.1
) -> tuple[float, Any]:
    """The least wall time of as many calls as start within `budget` seconds, and a result."""
    time.sleep(pause)  # A peer's OpenMP threads spin for a while after its call.
    times: list[float] = []
    while not times or (sum(times) < budget and len(times) < most):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(columns)
    print("|" + "---|" * len(columns))


def row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}"


def times(ratio: float) -> str:
    return f"{ratio:.1f}×" if ratio < 10 else f"{ratio:.0f}×"  # noqa: RUF001


def blobs(n: int, d: int, centres: int, dtype: Any = np.float64, seed: int = 0) -> Any:
    """Unit Gaussians about centres that are uniform in a box of side 20."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-10, 10, (centres, d)).astype(dtype)[rng.integers(centres, size=n)]
    X += rng.standard_normal((n, d), np.float32)
    return X


def embeddings(n: int, d: int, seed: int = 0) -> Any:
    """Unit float32 rows about 2,000 overlapping topics, with a spectrum that falls slowly."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((2000, d), np.float32)[rng.integers(2000, size=n)]
    X += rng.standard_normal((n, d), np.float32)
    X *= np.arange(1, d + 1, dtype=np.float32) ** -0.5
    X = X @ np.linalg.qr(rng.standard_normal((d, d)))[0].astype(np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def public_sets(folder: Path | None) -> dict[str, Any]:
    """The array X of each points/*.npz in the folder, as float64."""
    paths = sorted(folder.glob("points/*.npz")) if folder else []
    return {path.stem: np.load(path)["X"].astype(np.float64) for path in paths}
