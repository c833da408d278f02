#!/usr/bin/env bash
# Tag the wheel as manylinux, into wheelhouse/; audit it; run it on each Python, old NumPy and new.
source "$(dirname "$0")/common.sh"

environment auditors "$TOOLS/python" --group wheel
auditors=$WORK/auditors/bin
rm -rf wheelhouse
PATH=$auditors:$PATH auditwheel repair --plat manylinux_2_17_x86_64 -w wheelhouse dist/*.whl
wheel=$(echo wheelhouse/*-cp311-abi3-*manylinux_2_17_x86_64*.whl)
"$auditors/abi3audit" --strict --summary "$wheel"
"$auditors/python" ci/wheel_contents.py "$wheel"

for version in 3.11 3.12 3.13 3.14; do
    case $version in # The first release that supports each Python.
    3.13) numpy=numpy==2.1.0 ;;
    3.14) numpy=numpy==2.3.2 ;;
    *) numpy=$(oldest numpy) ;;
    esac
    base=$(interpreter $version)
    python=$WORK/wheel/bin/python
    environment wheel "$base" "$wheel" "$numpy" "$(oldest tqdm)" pytest scipy
    for age in oldest newest; do
        [ $age = oldest ] || add "$python" --upgrade numpy scipy
        "$python" -c 'import sys, numpy; print("Python", sys.version, "NumPy", numpy.__version__)'
        if [ "$version $age" = "3.11 oldest" ]; then
            add "$python" "$numpy" scikit-learn pandas hypothesis # These tests use them.
            "$python" -m pytest -q "${CORE[@]}"
        fi
        "$python" -m pytest -q "${REFERENCE[@]}"
        IGNORE="; SSE.*" same_bits "$python" # NumPy's releases sum in different orders.
    done
done
