"""Wide rows are read in place, at no more than 48 extra bytes each."""

import subprocess
import sys

import numpy as np
import pytest

ROWS = 400_000
SCRIPT = f"""
import re, sys
import numpy as np
import bisectkm

def status(field):
    return 1024 * int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1])

dtype, d, order, metric = sys.argv[1], int(sys.argv[2]), sys.argv[3], sys.argv[4]
X = np.empty(({ROWS}, d), dtype, order)
for start in range(0, len(X), 1000):
    X[start : start + 1000] = np.random.default_rng(start).integers(1, 200, (1000, d))
bisectkm.bisect(X[:5000], 8, metric=metric, threads=2)
before = status("VmRSS")
bisectkm.bisect(X, 8, metric=metric, threads=2)
print(status("VmHWM") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "form", ["f8 8 C euclidean", "f4 40 F euclidean", "f2 64 C cosine", "u1 100 C euclidean"]
)
def test_extra_memory(form):
    command = [sys.executable, "-c", SCRIPT, *form.split()]
    assert int(subprocess.run(command, capture_output=True, check=True).stdout) <= 48 * ROWS


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (200_000_000, 200_000_000))
import numpy as np
import bisectkm

X = np.load(sys.argv[1], mmap_mode="r")
print(sorted(bisectkm.bisect(X, 8, threads=2).sizes) == [50_000] * 8)
try:
    np.array(X)
except MemoryError:
    print("capped")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux exempts mapped files from the cap")
def test_a_mapped_file_larger_than_the_memory_cap(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    block = (rng.normal(0, 9, (8, 384)).repeat(125, 0) + rng.normal(size=(1000, 384))).astype("f2")
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", "f2", (ROWS, 384))  # 307 MB
    X.reshape(-1, 1000, 384)[:] = block
    del X
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # Its buffers count against the cap.
    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path / "X.npy"], capture_output=True)
    (tmp_path / "X.npy").unlink()
    assert done.stdout.split() == [b"True", b"capped"], done.stderr
