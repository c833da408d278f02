#!/usr/bin/env bash
# The core's tests at this machine's CPU level, under AddressSanitizer and UndefinedBehaviorSanitizer.
source "$(dirname "$0")/common.sh"

debian clang libclang-rt-dev
checks="-fsanitize=address,undefined -fno-sanitize-recover=all"
CC=clang LDSHARED="clang -shared" BISECTKM_CFLAGS="$QUICK -gline-tables-only $checks" \
    BISECTKM_NATIVE_ONLY=1 variant sanitizers "$TOOLS/python"

# Python itself is not instrumented, and leaves memory allocated at exit.
python=(
    env "LD_PRELOAD=$(clang -print-file-name=libclang_rt.asan-x86_64.so)"
    "PYTHONPATH=$WORK/sanitizers/package" PYTHONMALLOC=malloc
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=5
    UBSAN_OPTIONS=print_stacktrace=1
    "$TOOLS/python"
)
"${python[@]}" -c 'import bisectkm; print(bisectkm.__file__)' | grep sanitizers/package
"${python[@]}" -m pytest -q --capture=sys "${CORE[@]}" tests/rows tests/results \
    tests/project/test_embedding.py tests/cli/test_cells.py \
    tests/dask/test_dask_bisect.py::test_default_fit_makes_the_same_splits
same_bits "${python[@]}"
