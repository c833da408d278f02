"""bisectkm as a guest in someone's process: import, threads, fork, signals and memory."""

import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from processes import script

import bisectkm
from bisectkm._base.machine import available_threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# Of the allocations that bisectkm's own modules make, one fails after `countdown` have succeeded.
FAILING_ALLOCATOR = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
long countdown = -1;
static int fails(void *caller) {
    Dl_info from;
    return countdown >= 0 && dladdr(caller, &from)
        && (strstr(from.dli_fname, "/bisectkm/_") || strstr(from.dli_fname, "/bisect_core."))
        && __sync_fetch_and_sub(&countdown, 1) == 0;
}
#define UNLESS_IT_FAILS(call) return fails(__builtin_return_address(0)) ? 0 : call
void *malloc(size_t size) { UNLESS_IT_FAILS(__libc_malloc(size)); }
void *calloc(size_t n, size_t size) { UNLESS_IT_FAILS(__libc_calloc(n, size)); }
"""


def work(seed, threads=2):
    """Every engine, on enough rows to start threads."""
    rng = np.random.default_rng(seed)
    narrow, wide = rng.integers(1000, size=(30_000, 2)), rng.normal(size=(4_000, 24))
    sizes = bisectkm.split_sizes(narrow, 6, threads=threads)
    fits = [
        fit(X, 6, threads=threads)
        for fit in (bisectkm.bisect, bisectkm.kmeans)
        for X in (narrow, wide)
    ]
    return sizes, [(fit.labels.tobytes(), fit.sse) for fit in fits]


def test_import_is_silent_and_light():
    done = script("""
        import sys, numpy
        before = set(sys.modules)
        import bisectkm
        new = set(sys.modules) - before
        packages = {name.split(".")[0] for name in new if "cython" not in name}
        assert packages - sys.stdlib_module_names <= {"bisectkm", "numpy"}, packages
        heavy = {"numpy.random", "numpy.ma", "json", "zipfile", "concurrent", "multiprocessing"}
        assert not new & heavy, new & heavy
    """)
    assert done.stdout + done.stderr == ""


@linux_only
def test_import_and_calls_change_no_global_state():
    script(
        """
        import gc, logging, os, random, signal, sys, time, warnings
        import numpy as np, numpy.random

        def state():
            return {
                "threads": sorted(os.listdir("/proc/self/task")),
                "files": sorted(os.listdir("/proc/self/fd")),
                "affinity": os.sched_getaffinity(0),
                "environment": dict(os.environ),
                "signals": [signal.getsignal(number) for number in signal.valid_signals()],
                "warnings": (list(warnings.filters), warnings.showwarning),
                "logging": (list(logging.root.handlers), logging.root.level),
                "random": (random.getstate(), np.random.get_state()[1].tobytes()),
                "numpy": (np.geterr(), np.get_printoptions()),
                "subnormals": float("1e-310") / 2,
                "python": (list(sys.path), sys.getrecursionlimit(), sys.stdout, gc.isenabled()),
                "GIL": getattr(sys, "_is_gil_enabled", bool)(),
            }

        def changed():
            return [name for name, value in state().items() if value != before[name]]

        before = state()
        import bisectkm
        assert not changed(), changed()
        X = np.random.default_rng(0).normal(size=(50_000, 3))
        bisectkm.bisect(X, 4, init="random", threads=3), bisectkm.kmeans(X, 4, threads=3)
        while changed() == ["threads"]:  # The system lists a thread for a moment after its end.
            time.sleep(0.01)
        assert not changed(), changed()
    """,
        timeout=60,
    )


def test_calls_from_several_threads():
    seeds = [0, 1, 2] * 3
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, seeds)) == [work(seed, 1) for seed in range(3)] * 3


def test_one_model_predicts_from_several_threads():
    X = np.random.default_rng(0).normal(size=(20_000, 12))
    for model in (bisectkm.bisect(X, 30), bisectkm.kmeans(X, 30, max_iter=5)):
        with ThreadPoolExecutor(4) as pool:
            assert all(
                (labels == model.labels).all() for labels in pool.map(model.predict, [X] * 8)
            )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fit_fork_fit():
    script("""
        import multiprocessing
        from test_process import work
        expected = [work(0), work(1)]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(work, [0, 1]).get(120) == expected
    """)


def test_joblib_workers():
    script("""
        from joblib import Parallel, delayed
        from test_process import work
        results = Parallel(2)(delayed(work)(seed, None) for seed in range(2))
        assert results == [work(0), work(1)]
    """)


@linux_only
@pytest.mark.parametrize(
    ("threads", "omp", "one_cpu", "expected"),
    [
        (None, None, False, "all"),
        (None, "1", False, 1),
        (None, "1,4", False, 1),
        (None, "many", False, "all"),
        (None, None, True, 1),
        (None, "4", True, 1),
        (3, "1", True, 3),
    ],
)
def test_threads_that_a_call_starts(monkeypatch, threads, omp, one_cpu, expected):
    code = f"""
        import os, numpy as np, bisectkm
        if {one_cpu}:
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        X, counts = np.random.default_rng(0).normal(size=(200_000, 2)), []
        count = lambda step: counts.append(len(os.listdir("/proc/self/task")))
        count(None)
        bisectkm.bisect(X, 2, max_iter=1, threads={threads}, on_step=count)
        print(1 + max(counts) - counts[0])
    """
    used = int(script(code, OMP_NUM_THREADS=omp).stdout)
    if expected == "all":
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        assert min(2, available_threads()) <= used <= joblib.cpu_count()
    else:
        assert used == expected


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "call",
    [
        # The first two would stay in one compiled call for far longer than the test waits.
        "bisect(windows(100_000, 4), 2, init='random', n_init=2**20",
        "kmeans(windows(2_000_000, 96), 100_000, init=windows(100_000, 96), max_iter=1",
        "split_sizes(windows(5_000_000, 2), 10_000",
    ],
    ids=["bisect", "kmeans", "split_sizes"],
)
def test_ctrl_c_stops_a_long_call(call, threads):
    code = f"""
        import signal, threading, traceback
        import numpy as np
        from bisectkm import bisect, kmeans, split_sizes

        values = np.random.default_rng(0).normal(size=5_000_001)
        windows = lambda n, d: np.lib.stride_tricks.sliding_window_view(values, d)[:n]
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
        try:
            {call}, threads={threads})
        except KeyboardInterrupt:
            print(split_sizes([(0, 0), (1, 0), (9, 0)], 2))
    """
    assert script(code, timeout=40).stdout == "[[2, 1]]\n"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="wraps glibc's allocator")
def test_each_failed_allocation_raises_memory_error_or_does_no_harm(tmp_path):
    library = tmp_path / "failing.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library, "-ldl"]
    subprocess.run(command, input=FAILING_ALLOCATOR, text=True, check=True)
    code = f"""
        import ctypes, itertools
        import numpy as np, scipy.sparse
        from bisectkm import bisect, kmeans

        countdown = ctypes.c_long.in_dll(ctypes.CDLL("{library}"), "countdown")
        rng = np.random.default_rng(0)
        narrow, wide = rng.normal(size=(20_000, 2)), rng.normal(size=(3_000, 40))
        sparse = scipy.sparse.csr_array(wide * (wide > 1))

        def outcome(fit, X):
            result = fit(X, 5, max_iter=2, threads=2)
            return result.sse, result.labels.tobytes(), result.predict(X).tobytes()

        for fit, X in itertools.product([bisect, kmeans], [narrow, wide, sparse]):
            expected, errors = outcome(fit, X), 0
            for successes in itertools.count():
                countdown.value = successes
                try:
                    assert outcome(fit, X) == expected
                except MemoryError:
                    errors += 1
                if countdown.value >= 0:  # There were no more allocations to fail.
                    break
            countdown.value = -1
            assert errors > 0
    """
    script(code, LD_PRELOAD=str(library))
