"""Wide rows are read in place, at no more than 48 extra bytes each."""

import subprocess
import sys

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
