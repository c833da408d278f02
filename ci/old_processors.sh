#!/usr/bin/env bash
# The ordinary wheel on an emulated processor without AVX, and on one without AVX-512.
source "$(dirname "$0")/common.sh"

debian qemu-user
# A virtual machine can hide any one instruction set. `abm` is qemu's name for LZCNT.
for hidden in avx avx2 fma f16c movbe bmi2 abm popcnt xsave; do
    detects "!has_avx2()" cc qemu-x86_64 -cpu "Haswell,check=off,-$hidden"
done

# On qemu 7.2, NumPy's own AVX2 argsort gives a wrong order. This does not affect our kernels.
export NPY_DISABLE_CPU_FEATURES=X86_V3
for pair in Nehalem:baseline Haswell:avx2; do
    python=(qemu-x86_64 -cpu "${pair%:*},check=off" "$TOOLS/python")
    level "${pair#*:}" "${python[@]}"
    "${python[@]}" -m pytest -q "${REFERENCE[@]}"
    same_bits "${python[@]}"
done
