#!/usr/bin/env bash
# Cross-compile this machine's CPU level for Windows with clang, and run it under Wine.
source "$(dirname "$0")/common.sh"

debian clang gcc-mingw-w64-x86-64-win32 wine wine64
conda python-windows --platform win-64 python=3.11
prefix=$WORK/python-windows

# On Windows, the default integer of NumPy 1 has 32 bits. Recent pyarrow refuses that NumPy.
# pip decides by the host's platform whether colorama and tzdata are needed, so they are named.
foreign "$WORK/windows-oldest" win_amd64 "$(oldest numpy)" "pyarrow<18" scipy scikit-learn pandas \
    openpyxl matplotlib "dask[array,dataframe,distributed]" shapely tqdm pytest hypothesis \
    colorama tzdata
foreign "$WORK/windows-newest" win_amd64 "$(numpy_in_use)" scipy tqdm pytest colorama

CC="$(command -v ccache || true) clang --target=x86_64-w64-windows-gnu" \
    CFLAGS="-DNDEBUG -DMS_WIN64 -I$prefix/include" \
    LDSHARED="x86_64-w64-mingw32-gcc-win32 -shared -static-libgcc $prefix/python3.dll" \
    _PYTHON_HOST_PLATFORM=win-amd64 BISECTKM_NATIVE_ONLY=1 BISECTKM_CFLAGS=-O1 \
    variant windows "$TOOLS/python"
find "$WORK/windows/package" -name '*.abi3.so' -exec bash -c 'mv "$0" "${0%.abi3.so}.pyd"' {} \;

# Wine's own C library lacks functions that NumPy needs, so Microsoft's, from conda, comes first.
export WINEPREFIX=$WORK/wine WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree=;mshtml="
export WINEPATH="Z:$prefix/Library/bin"
trap 'wineserver --kill || true' EXIT

# windows PACKAGES ARGUMENT...: run Windows' Python with that folder of packages.
windows() {
    PYTHONPATH="Z:$WORK/windows/package;Z:$WORK/windows-$1" \
        wine "$prefix/python.exe" "${@:2}" </dev/null 2> >(cat >&2) | tr -d '\r'
}

for packages in newest oldest; do
    level "$(cpu_levels | awk '{print $NF}')" windows $packages
    windows $packages -m pytest -q "${REFERENCE[@]}"
    IGNORE="; SSE.*" same_bits windows $packages # NumPy's releases sum in different orders.
done

# Wine 8 cannot load Polars.
windows oldest -m pytest -q tests/cli tests/results tests/rows tests/kmeans/test_quick.py \
    --ignore tests/rows/test_vector_input.py -k "not polars"
