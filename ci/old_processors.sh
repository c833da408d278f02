#!/usr/bin/env bash
# The ordinary wheel on an emulated processor without AVX, and on one without AVX-512.
source "$(dirname "$0")/common.sh"

debian qemu-user
for pair in Nehalem:baseline Haswell:avx2; do
    python=(qemu-x86_64 -cpu "${pair%:*},check=off" "$TOOLS/python")
    level "${pair#*:}" "${python[@]}"
    "${python[@]}" -m pytest -q "${REFERENCE[@]}"
    same_bits "${python[@]}"
done
