#!/usr/bin/env bash
# Cross-compile for aarch64, and run the result on two emulated processors: one without the
# dot-product instructions, and one with them.
source "$(dirname "$0")/common.sh"

debian qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
conda python-aarch64 --platform linux-aarch64 python=3.11
prefix=$WORK/python-aarch64
foreign "$WORK/aarch64-packages" manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    "$(numpy_in_use)" scipy tqdm pytest

CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
    CFLAGS="-DNDEBUG -I$prefix/include/python3.11" _PYTHON_HOST_PLATFORM=linux-aarch64 \
    variant aarch64 "$TOOLS/python"

export PYTHONPATH=$WORK/aarch64/package:$WORK/aarch64-packages
for pair in cortex-a72:0 neoverse-n1:1; do
    qemu=(qemu-aarch64 -cpu "${pair%:*}" -L /usr/aarch64-linux-gnu)
    detects "has_arm_dot_product() == ${pair#*:}" aarch64-linux-gnu-gcc "${qemu[@]}"
    python=("${qemu[@]}" "$prefix/bin/python3.11")
    level baseline "${python[@]}"
    same_bits "${python[@]}"
done
"${python[@]}" -m pytest -q "${REFERENCE[@]}"
