"""Builds the extensions. Every compiler flag of the project is here."""

import os
import sysconfig
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
ABI3 = not sysconfig.get_config_var("Py_GIL_DISABLED")  # Free-threaded Python has no stable ABI.

# No fused multiply-add: results have the same bits on every processor.
FLAGS = (
    ["/O2", "/fp:precise"]
    if MSVC
    else ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
    + ["-fno-strict-aliasing", "-fno-wrapv"]
)
LEVELS = {"baseline": []}
if PLATFORM.endswith("x86_64") and not MSVC:
    LEVELS["avx2"] = ["-march=x86-64-v3"]
    LEVELS["avx512"] = ["-march=x86-64-v4", "-mprefer-vector-width=512"]

# Inline functions of a .pxd file ignore directives in the header of a .pyx file.
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}


def extension(name, source, level=None):
    macros = [("Py_LIMITED_API", "0x030B0000")] if ABI3 else []
    module = Extension(
        f"bisectkm.{name}",
        [source],
        include_dirs=["src"],
        depends=glob("src/kernel/*.h"),
        define_macros=macros + ([("BISECTKM_KERNEL", "1")] if level else []),
        extra_compile_args=FLAGS + LEVELS.get(level, []),
        py_limited_api=ABI3,
    )
    return cythonize(
        module,
        include_path=["src"],
        build_dir=f"build/cython/{level or 'common'}",
        compiler_directives=DIRECTIVES,
        quiet=True,
    )[0]


modules = [extension("bisect_core", "src/bisect_core.pyx")]
modules += [extension(Path(path).stem, path) for path in sorted(glob("src/bisectkm/*.pyx"))]
modules += [
    extension(f"_{Path(path).stem.removesuffix('_level')}_{level}", path, level)
    for path in sorted(glob("src/kernel/*_level.pyx"))
    for level in LEVELS
]
setup(
    ext_modules=modules,
    options={
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {"py_limited_api": "cp311"} if ABI3 else {},
    },
)
