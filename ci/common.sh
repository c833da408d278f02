# Sourced by the other scripts, which run on x86-64 Linux and work in build/ci.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
unset PYTHONPATH PYTHONDONTWRITEBYTECODE BISECTKM_CPU
unset OPENBLAS_CORETYPE # It may name a processor that an emulator is told not to be.

WORK=$PWD/build/ci
TOOLS=$PWD/.venv-test/bin # The build tools, and the ordinary wheel with every extra.
REFERENCE=(
    tests/bisect/test_reference.py::test_recorded_output
    tests/cli/test_sizes_command.py::test_reference_cases
)
CORE=(tests/bisect tests/kmeans tests/test_pitfalls.py)
QUICK="-O1 -UBISECTKM_KERNEL" # Compiles in a fraction of the time, without forced inlining.

fail() {
    echo "$0: $*" >&2
    exit 1
}

[ "$(uname -sm)" = "Linux x86_64" ] || fail "this script needs x86-64 Linux"
make --silent .venv-test/installed
mkdir -p "$WORK"

# debian PACKAGE...: install those that are missing.
debian() {
    local package missing=() apt=(flock "$WORK/apt.lock" apt-get -qq)
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
    { "${apt[@]}" update && "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null; } ||
        fail "cannot install ${missing[*]}"
}

# conda NAME ARGUMENT...: make the environment $WORK/NAME from conda-forge, once.
conda() {
    local prefix=$WORK/$1
    [ ! -e "$prefix/complete" ] || return 0
    command -v micromamba >/dev/null || fail "micromamba is needed to install ${*:2}"
    rm -rf "$prefix"
    flock "$WORK/conda.lock" \
        micromamba create --quiet --yes --prefix "$prefix" -c conda-forge "${@:2}" >&2 ||
        fail "cannot install ${*:2}"
    touch "$prefix/complete"
}

# interpreter VERSION: print the path of that Python, from the PATH, pyenv or conda-forge.
interpreter() {
    PYENV_VERSION=$1 "python$1" -c 'import ensurepip, sys; print(sys.executable)' 2>/dev/null &&
        return
    conda "python$1" "python=$1"
    echo "$WORK/python$1/bin/python"
}

# add PYTHON REQUIREMENT...: install into that interpreter's environment.
add() {
    "$TOOLS/python" -m pip --python "$1" install --quiet --no-compile --only-binary :all: "${@:2}"
}

# foreign FOLDER PLATFORM ARGUMENT...: install the wheels of another platform's Python 3.11, once.
foreign() {
    [ "$(cat "$1/complete" 2>/dev/null)" != "$*" ] || return 0
    rm -rf "$1"
    "$TOOLS/python" -m pip install --quiet --no-compile --no-warn-conflicts --only-binary :all: \
        --python-version 3.11 --target "$1" --platform "${@:2}" || fail "cannot install ${*:3}"
    echo "$*" >"$1/complete"
}

# environment NAME PYTHON REQUIREMENT...: make the virtual environment $WORK/NAME afresh.
environment() {
    "$2" -m venv --clear --without-pip "$WORK/$1"
    add "$WORK/$1/bin/python" "${@:3}"
}

# oldest PACKAGE: print the pin of the oldest version that pyproject.toml allows.
oldest() {
    grep -o -m 1 "\"$1>=[0-9.]*\"" pyproject.toml | tr -d '"' | sed 's/>=/==/'
}

# variant NAME PYTHON: build the sdist with that Python's tools, into $WORK/NAME/package.
# The C files of the ordinary build are reused where Cython finds them up to date.
variant() {
    rm -rf "${WORK:?}/$1"
    cp -a build/source "$WORK/$1"
    rm -rf "$WORK/$1"/build/{lib,temp}.*
    (cd "$WORK/$1" && "$2" setup.py --quiet build --build-lib package)
}

# same_bits COMMAND...: that Python must get the results of the ordinary wheel on this machine.
# IGNORE is a pattern to leave out of the comparison.
same_bits() {
    [ "$WORK/digests" -nt .venv-test/installed ] || {
        env -u PYTHONPATH -u BISECTKM_CPU "$TOOLS/python" tests/digests.py 1 >"$WORK/digests.$$"
        mv "$WORK/digests.$$" "$WORK/digests"
    }
    local filter="s/${IGNORE:-^}//"
    "$@" tests/digests.py 2 | sed "$filter" | diff <(sed "$filter" "$WORK/digests") - ||
        fail "other results from: $*"
    echo "The same bits in $(wc -l <"$WORK/digests") results."
}

# level LEVEL COMMAND...: that Python must choose that CPU level.
level() {
    local found
    found=$("${@:2}" -c 'import bisectkm; print(bisectkm.cpu_level())')
    [ "$found" = "$1" ] || fail "expected the $1 level, not $found, from: ${*:2}"
}

# detects CONDITION COMPILER EMULATOR...: that condition on src/common/cpu.h must hold there.
detects() {
    echo "int main(void) { return !($1); }" |
        "$2" -include src/common/cpu.h -x c - -o "$WORK/detects-$2"
    "${@:3}" "$WORK/detects-$2" || fail "not $1, on: ${*:3}"
}

# numpy_in_use: print the pin of the NumPy that the ordinary wheel runs with.
numpy_in_use() {
    "$TOOLS/python" -c 'import numpy; print(f"numpy=={numpy.__version__}")'
}

cpu_levels() {
    "$TOOLS/python" -c 'from bisectkm._base.native import cpu_levels; print(*cpu_levels())'
}
