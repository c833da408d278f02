#!/usr/bin/env bash
# Cross-compile for aarch64, and run the result on an emulator.
source "$(dirname "$0")/common.sh"

debian qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
conda python-aarch64 --platform linux-aarch64 python=3.11
prefix=$WORK/python-aarch64
"$TOOLS/python" -m pip install --quiet --upgrade --only-binary :all: --python-version 3.11 \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    --target "$prefix/lib/python3.11/site-packages" "$(numpy_in_use)" scipy pytest

CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
    CFLAGS="-DNDEBUG -I$prefix/include/python3.11" _PYTHON_HOST_PLATFORM=linux-aarch64 \
    variant aarch64 "$TOOLS/python"

export PYTHONPATH=$WORK/aarch64/package
python=(qemu-aarch64 -L /usr/aarch64-linux-gnu "$prefix/bin/python3.11")
level baseline "${python[@]}"
"${python[@]}" -m pytest -q "${REFERENCE[@]}"
same_bits "${python[@]}"
