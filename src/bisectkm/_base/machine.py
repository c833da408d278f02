"""How many threads a call uses."""

from __future__ import annotations

import functools
import os

from bisectkm._base.checks import whole_number
from bisectkm._base.native import Team

WORK_PER_THREAD = 200_000  # Values read; less than this does not repay starting a thread.


@functools.cache
def _quota() -> int | None:
    """The CPUs that a container's time quota amounts to, if there is one."""
    v1 = "/sys/fs/cgroup/cpu/cpu.cfs_"
    for paths in (["/sys/fs/cgroup/cpu.max"], [v1 + "quota_us", v1 + "period_us"]):
        try:
            words = []
            for path in paths:
                with open(path, "rb") as file:
                    words += file.read().split()
            quota, period = map(int, words)
        except (OSError, ValueError):
            continue
        if quota > 0:
            return -(-quota // period)
    return None


def available_threads() -> int:
    """The least of the CPU affinity, the container's quota and OMP_NUM_THREADS."""
    affinity = getattr(os, "sched_getaffinity", None)
    cpus = len(affinity(0)) if affinity else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cpus, _quota() or cpus, (asked.isdecimal() and int(asked)) or cpus)


def team(threads: int | None, work: int) -> Team:
    """A team for a job that reads about `work` values; `threads` is the user's option."""
    useful = min(work // WORK_PER_THREAD, 1024)
    if threads is not None:
        threads = whole_number("threads", threads, 1)
    return Team(1 if useful < 2 else min(useful, threads or available_threads()))
