"""Record the jobs of a fit on one thread, and replay them as the team would run them on many.

The schedule is that of src/common/team.pxd. Times are CPU times, so other programs matter little.
"""

from __future__ import annotations

import heapq
import signal
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from time import thread_time

import bisectkm
from bisectkm._base import native

# What the team itself is assumed to cost, in seconds.
DEAL = 0.2e-6  # To hand a job to one worker.
BARRIER = 2e-6  # To notice that the last item is done.
START = 40e-6  # To start one thread, or to end all of them.
WAKE = 50e-6  # To wake a sleeping thread, which then wakes two more.
PATIENCE = 1e-3  # An idle worker sleeps after this long.

PACKAGE = Path(bisectkm.__file__).parent


@dataclass
class Job:
    """One call of the team's `run`, which ends with a barrier."""

    address: int
    workers: int
    started: int  # Threads that were running already.
    serial: float  # The time on one thread since the job before.
    items: list[float]


class Recording:
    """The jobs of `call()`, divided as they would be among the workers that it asks for."""

    def __init__(self, call, sample=False):
        self.jobs, self.lines = [], Counter()
        self._serial, self._sampled, self._since = 0.0, 0.0, thread_time()
        self._clock_cost = min(-thread_time() + thread_time() for _ in range(100))
        native.record_jobs(self._time_items)
        if sample:
            signal.signal(signal.SIGALRM, self._sample)
            signal.setitimer(signal.ITIMER_REAL, 5e-4, 5e-4)
        try:
            call()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            native.record_jobs(None)
        self.tail = thread_time() - self._since
        self.serial = self._serial + self.tail

    def _time_items(self, items):
        since, self._since = self._since, None
        stamps = [thread_time()]
        self._serial += stamps[0] - since
        for item in range(items.count):
            items.run(item)
            stamps.append(thread_time())
        durations = [max(b - a - self._clock_cost, 0) for a, b in pairwise(stamps)]
        self.jobs.append(
            Job(items.address, items.workers, items.started, stamps[0] - since, durations)
        )
        self._since = thread_time()

    def _sample(self, _signal, frame):
        """Charge the serial time since the last sample to the package's innermost running line."""
        now = self._serial + (thread_time() - self._since if self._since else 0)
        elapsed, self._sampled = now - self._sampled, now
        while frame and not frame.f_code.co_filename.startswith(str(PACKAGE)):
            frame = frame.f_back
        if frame:
            self.lines[frame.f_code, frame.f_lineno] += elapsed

    def replay(self, memory=None):
        """The simulated wall time of the whole call."""
        return self.serial + sum(replay_job(job, memory) for job in self.jobs)


@dataclass
class Memory:
    """A cap: each job reads the whole input, or what one core could read in its time."""

    input_bytes: float
    core_bandwidth: float
    bandwidth: float
    cache_bytes: float

    def least_time(self, job):
        if self.input_bytes <= self.cache_bytes:
            return 0
        return min(self.input_bytes, sum(job.items) * self.core_bandwidth) / self.bandwidth


def replay_job(job, memory=None):
    """Each worker does the items that were dealt to it, then takes those of the next workers."""
    active = min(len(job.items), job.workers)
    queues = [job.items[worker :: job.workers][::-1] for worker in range(active)]
    new_threads = max(active - 1 - job.started, 0)
    free = [(new_threads * START, 0, 0)]
    for worker in range(1, active):
        if worker > job.started:
            ready = (worker - job.started + 1) * START
        else:
            ready = WAKE * ((worker + 1).bit_length() - 1) if job.serial > PATIENCE else 0
        heapq.heappush(free, (ready, worker, worker))
    end = 0
    for _ in job.items:
        now, worker, owner = heapq.heappop(free)
        while not queues[owner]:
            owner = (owner + 1) % active
        now += queues[owner].pop()
        end = max(end, now)
        heapq.heappush(free, (now, worker, owner))
    if memory:
        end = max(end, memory.least_time(job))
    return end + DEAL * active + BARRIER + (0 if job.started else START)
