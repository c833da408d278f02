#!/usr/bin/env bash
# The kernels for AVX-512 and for VNNI, on a processor that has only AVX2. qemu can emulate neither,
# so the same source is compiled against SIMDe, with vectors of the same width.
source "$(dirname "$0")/common.sh"

debian clang libsimde-dev

# A copy of the headers lacks the assembly for VNNI, which new_processors.h replaces.
headers=$WORK/headers
mkdir -p "$headers/common"
cp src/common/*.h "$headers/common"
sed -i '/^#define VNNI(/d' "$headers/common/integers.h"
flags="-O1 -march=x86-64-v3 -Wno-psabi -iquote $headers -include $PWD/ci/new_processors.h"

for bits in 256 512; do
    CC=clang LDSHARED="clang -shared" BISECTKM_CFLAGS="$flags -DVECTOR_BITS=$bits" \
        BISECTKM_BASELINE_ONLY=1 variant "simde-$bits" "$TOOLS/python"
    export PYTHONPATH=$WORK/simde-$bits/package
    WITH_VNNI=1 same_bits "$TOOLS/python"
    WITH_VNNI=1 "$TOOLS/python" -m pytest -q tests/kmeans/test_kmeans_lloyd.py \
        tests/kmeans/test_quick.py
done
same_bits "$TOOLS/python" # AVX-512 without VNNI.
