"""How many threads a call uses."""

from __future__ import annotations

import functools
import os

from bisectkm._base.checks import whole_number
from bisectkm._base.native import Team

WORK_PER_THREAD = 200_000  # Values read; less than this does not repay starting a thread.


def _read(path: str) -> str:
    """The text of a system file, or none if this system lacks it."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


@functools.cache
def _quota(root: str = "") -> int | None:
    """The CPUs that the tightest time quota amounts to, if there is one.

    A quota can be set on the process's own control group, as systemd and Slurm do, or on any group
    above it. A container sees its group as the topmost.
    """
    groups = {"/"}
    for line in _read(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            while group not in groups:
                groups.add(group)
                group = os.path.dirname(group)
    quotas = []
    for group in groups:
        v1 = f"{root}/sys/fs/cgroup/cpu{group}/cpu.cfs_"
        v2 = f"{root}/sys/fs/cgroup{group}/cpu.max"
        words = (_read(v2) or _read(v1 + "quota_us") + _read(v1 + "period_us")).split()
        if len(words) == 2 and words[0].isdecimal():  # No limit is written as "max" or -1.
            quotas.append(-(-int(words[0]) // int(words[1])))
    return min(quotas, default=None)


def available_threads() -> int:
    """The least of the CPU affinity, the control group's quota and OMP_NUM_THREADS."""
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
