"""The scheduler that runs the passes, and how much of the workers' memory a fit may count on."""

from __future__ import annotations

import warnings
from typing import Any

import dask.threaded
from dask.base import get_scheduler
from dask.utils import parse_bytes

from bisectkm._base.machine import available_threads
from bisectkm.dask._arrays import Graph

_MOST_GATHERED = 64 * 2**20
_ASSUMED_MEMORY = 2.0**30  # For each thread, where there is no limit.
_KEPT_SHARE = 0.4  # Of the memory limit; workers start to spill at 0.6.


class Cluster:
    """The current `distributed.Client`, or without one Dask's local scheduler."""

    def __init__(self, collection: Any) -> None:
        self._get: Any = get_scheduler(collections=[collection])
        client = getattr(self._get, "__self__", None)
        self.threads, per_thread = available_threads(), _ASSUMED_MEMORY
        #: The threads of the smallest worker.
        self.worker_threads: int = 1
        if self._get is dask.threaded.get:
            self.worker_threads = dask.config.get("num_workers", None) or self.threads
        if client is not None and hasattr(client, "scheduler_info"):
            workers = client.scheduler_info()["workers"].values()
            shares = [w["memory_limit"] / w["nthreads"] for w in workers if w["memory_limit"]]
            per_thread = min(shares, default=per_thread)
            self.worker_threads = min((w["nthreads"] for w in workers), default=1)
            self.threads = max(1, sum(client.nthreads().values()))
        self.memory = per_thread * self.threads
        asked = dask.config.get("bisectkm.gather-limit", None)
        #: The bytes of rows that one task may gather. Clustering them takes a few times as much.
        self.room = min(_MOST_GATHERED, per_thread / 16) if asked is None else parse_bytes(asked)

    def keeps(self, size: float) -> bool:
        """Whether data of `size` bytes is held between passes, rather than made again for each."""
        asked = dask.config.get("bisectkm.persist", None)
        return size <= _KEPT_SHARE * self.memory if asked is None else bool(asked)

    def run(self, graph: Graph, keys: list[Any]) -> list[Any]:
        with warnings.catch_warnings():
            # A large model makes a large graph. Scattering it would not survive a worker's death.
            warnings.filterwarnings("ignore", "Sending large graph")
            return list(self._get(graph, keys))
