"""Builds the extensions. Every compiler flag of the project is here.

docs/platforms.md describes the environment variables that this file reads.
"""

import multiprocessing
import os
import shlex
import shutil
import subprocess
import sysconfig
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

JOBS = int(os.environ.get("MAX_JOBS") or os.cpu_count() or 1)
ABI3 = not sysconfig.get_config_var("Py_GIL_DISABLED")  # Free-threaded Python has no stable ABI.
SHARED = "bisectkm._cython_views"  # Cython's memoryview code, once for all modules.

# No fused multiply-add: results have the same bits on every processor.
MSVC_FLAGS = ["/O2", "/fp:precise"]
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
FLAGS += ["-fno-strict-aliasing", "-fno-wrapv", "-Wno-unused-function"]
LAST_FLAGS = shlex.split(os.environ.get("BISECTKM_CFLAGS", ""))

PLATFORM = sysconfig.get_platform()
CLANG_CL = shutil.which("clang-cl") if os.name == "nt" else None  # MSVC has no vector types.
ONE_LANE = os.name == "nt" and not CLANG_CL

LEVELS = {"baseline": []}
if PLATFORM.endswith(("-x86_64", "-amd64")) and not ONE_LANE:
    LEVELS["avx2"] = ["-march=x86-64-v3"]
    if not PLATFORM.startswith("macosx"):  # macOS can lose AVX-512's mask registers in a signal.
        LEVELS["avx512"] = ["-march=x86-64-v4", "-mprefer-vector-width=512"]

BUILT = list(LEVELS)
if os.environ.get("BISECTKM_BASELINE_ONLY"):
    BUILT = ["baseline"]
elif os.environ.get("BISECTKM_NATIVE_ONLY") and len(LEVELS) > 1:
    ask = ["clang" if CLANG_CL else "cc", "-march=native", "-dM", "-E", "-"]
    native = subprocess.check_output(ask, input=b"")
    BUILT = BUILT[: 1 + (b"__AVX2__" in native) + (b"__AVX512VL__" in native)][-1:]

MACROS = [("Py_LIMITED_API", "0x030B0000")] if ABI3 else []
MACROS += [("BUILT_LEVELS", str(sum(1 << list(LEVELS).index(level) for level in BUILT)))]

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


def extension(name, sources, level=None):
    module = Extension(
        name,
        sources,
        include_dirs=["src"],
        depends=glob("src/common/*.h"),
        define_macros=MACROS + ([("BISECTKM_KERNEL", "1")] if level else []),
        py_limited_api=ABI3,
    )
    module.level = level
    return module


class Build(build_ext):
    def build_extensions(self):
        translate_common([module for module in self.extensions if not module.level])
        translate_kernels([module for module in self.extensions if module.level])
        msvc = self.compiler.compiler_type == "msvc"
        for module in self.extensions:
            flags = FLAGS + LEVELS.get(module.level, [])
            if msvc:
                flags = [f"/clang:{flag}" for flag in flags] if CLANG_CL else MSVC_FLAGS
            module.extra_compile_args = flags + LAST_FLAGS
            module.libraries = [] if msvc else ["m"]
        if msvc and CLANG_CL:
            self.compiler.initialize()
            self.compiler.cc = CLANG_CL
        if not msvc:  # Python's own library folder means nothing on the machine of a wheel's user.
            own = (sysconfig.get_config_var("LDSHARED") or "").split()
            paths = [word for word in own if word.startswith("-Wl,-rpath,")]
            self.compiler.linker_so = [w for w in self.compiler.linker_so if w not in paths]
        super().build_extensions()


def translate(modules, shared=None):
    forks = multiprocessing.get_start_method() == "fork"  # Else workers would run this file.
    return cythonize(
        modules,
        include_path=["src"],
        build_dir="build/cython",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=shared,
        nthreads=JOBS if forks and JOBS > 1 else 0,
        quiet=True,
    )


def translate_common(modules):
    for module, result in zip(modules, translate(modules, SHARED), strict=True):
        module.sources, module.depends = result.sources, result.depends


def translate_kernels(modules):
    """Translate each source once. A level compiles its own copy, with the entry point renamed."""
    paths = list(dict.fromkeys(module.sources[0] for module in modules))
    results = translate([extension(f"bisectkm._{Path(path).stem}", [path]) for path in paths])
    for module in modules:
        result = results[paths.index(module.sources[0])]
        copy = shutil.copy2(result.sources[0], f"build/cython/{module.name}.c")
        module.sources, module.depends = [copy], result.depends
        rename = tuple(f"PyInit_{each.name.split('.')[-1]}" for each in (result, module))
        module.define_macros = [*module.define_macros, rename]


modules = [  # The slowest to compile come first.
    extension(f"bisectkm._{Path(path).stem.removesuffix('_level')}_{level}", [path], level)
    for path in sorted(glob("src/kernel/*_level.pyx"))
    for level in BUILT
]
modules += [extension("bisectkm.bisect_core", ["src/bisect_core.pyx"]), extension(SHARED, [])]
modules += [
    extension(".".join(path.with_suffix("").parts[1:]), [str(path)])
    for path in sorted(Path("src/bisectkm").rglob("*.pyx"))
]
setup(
    ext_modules=modules,
    cmdclass={"build_ext": Build},
    options={
        "build_ext": {"parallel": JOBS},
        "bdist_wheel": {"py_limited_api": "cp311"} if ABI3 else {},
    },
)
