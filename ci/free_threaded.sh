#!/usr/bin/env bash
# Free-threaded Python, compiled by clang, the way that pip builds from the sdist.
# Only the baseline level is built; ci/windows.sh has clang's build of the fastest one.
source "$(dirname "$0")/common.sh"

debian clang
conda python-free-threaded "python-freethreading=3.14"
python=$WORK/free-threaded/bin/python
environment free-threaded "$WORK/python-free-threaded/bin/python" \
    "$(numpy_in_use)" tqdm scipy pytest joblib
CC=clang LDSHARED="clang -shared" CFLAGS=-DNDEBUG BISECTKM_BASELINE_ONLY=1 \
    BISECTKM_CFLAGS=$QUICK \
    "$TOOLS/python" -m pip --python "$python" install --quiet --no-cache-dir dist/*.tar.gz

# Python warns if a module makes it turn the GIL on.
export PYTHONWARNINGS="error:The global interpreter lock"
"$python" -m pytest -q "${REFERENCE[@]}" tests/base/test_process.py
same_bits "$python"
