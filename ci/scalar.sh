#!/usr/bin/env bash
# The one-lane kernels that MSVC gets, built with the oldest Cython and setuptools that we allow.
source "$(dirname "$0")/common.sh"

environment old-tools "$TOOLS/python" "$(oldest cython)" "$(oldest setuptools)"
"$WORK/old-tools/bin/cython" --version
BISECTKM_BASELINE_ONLY=1 BISECTKM_CFLAGS="-DBISECTKM_SCALAR $QUICK" \
    variant scalar "$WORK/old-tools/bin/python"

export PYTHONPATH=$WORK/scalar/package
level baseline "$TOOLS/python"
"$TOOLS/python" -m pytest -q "${CORE[@]}"
same_bits "$TOOLS/python"
