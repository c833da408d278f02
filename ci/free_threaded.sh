#!/usr/bin/env bash
# Free-threaded Python, compiled by clang, the way that pip builds from the sdist.
source "$(dirname "$0")/common.sh"

debian clang
conda python-free-threaded "python-freethreading=3.14"
python=$WORK/free-threaded/bin/python
environment free-threaded "$WORK/python-free-threaded/bin/python" \
    "$(numpy_in_use)" tqdm scipy pytest joblib
CC=clang LDSHARED="clang -shared" CFLAGS=-DNDEBUG \
    "$TOOLS/python" -m pip --python "$python" install --quiet --no-cache-dir dist/*.tar.gz

# Python warns if a module makes it turn the GIL on.
export PYTHONWARNINGS="error:The global interpreter lock"
"$python" -m pytest -q "${REFERENCE[@]}" tests/base/test_process.py
for cpu in $(cpu_levels); do
    BISECTKM_CPU=$cpu same_bits "$python"
done
