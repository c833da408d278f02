"""The CPU quota of a control group, and the recording of a team's jobs."""

import numpy as np
import pytest

import bisectkm
from bisectkm._base import machine, native

V1 = {"cpu/job/cpu.cfs_quota_us": "300000\n", "cpu/job/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("", {}, None),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/a/b\n", {"a/b/cpu.max": "400000 100000\n"}, 4),
        ("0::/a/b\n", {"a/b/cpu.max": "400000 100000\n", "a/cpu.max": "50000 100000\n"}, 1),
        ("0::/a/b\n", {"a/b/cpu.max": "max 100000\n", "a/c/cpu.max": "100000 100000\n"}, None),
        ("0::/not/mounted\n", {"cpu.max": "200000 100000\n"}, 2),
        ("4:cpu,cpuacct:/job\n0::/\n", V1, 3),
        ("4:cpu,cpuacct:/\n3:cpuset:/job\n", V1, None),
        ("4:cpu:/job\n", {**V1, "cpu/job/cpu.cfs_quota_us": "-1\n"}, None),
    ],
)
def test_quota(tmp_path, membership, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine._quota(str(tmp_path)) == expected


@pytest.mark.parametrize("fit", [bisectkm.bisect, bisectkm.kmeans])
def test_many_workers_and_their_recording_change_no_bit(monkeypatch, fit):
    monkeypatch.setattr(machine, "WORK_PER_THREAD", 1)
    X, sizes = np.random.default_rng(0).normal(size=(40_000, 2)), set()

    def run_backwards(items):
        sizes.add(items.workers)
        for item in reversed(range(items.count)):
            items.run(item)

    native.record_jobs(run_backwards)
    try:
        recorded = fit(X, 40, max_iter=5, threads=64)
    finally:
        native.record_jobs(None)
    assert max(sizes) == 64
    for threads in (1, 64):
        assert (
            fit(X, 40, max_iter=5, threads=threads).centers.tobytes() == recorded.centers.tobytes()
        )
