"""Check that a wheel holds the package, its declarations and templates, and nothing else."""

import io
import sys
from pathlib import PurePosixPath
from zipfile import ZipFile

from elftools.elf.elffile import ELFFile

DECLARATIONS = {"bisectkm/py.typed", "bisectkm/bisect_core.pxd", "bisectkm/bisect_core.pyi"}
TEMPLATES = {"bisectkm/cli/report/page.html", "bisectkm/cli/report/page.css"}


def faults(wheel):
    names = [name for name in wheel.namelist() if not name.endswith("/")]
    for name in (DECLARATIONS | TEMPLATES).difference(names):
        yield f"{name} is missing"
    for name in set(names) - DECLARATIONS - TEMPLATES:
        path = PurePosixPath(name)
        if path.parts[0].endswith(".dist-info"):
            continue
        if path.parts[0] != "bisectkm" or path.suffix not in (".py", ".pyi", ".so"):
            yield f"{name} does not belong in the wheel"
        elif path.suffix == ".so":
            dynamic = ELFFile(io.BytesIO(wheel.read(name))).get_section_by_name(".dynamic")
            if any(tag["d_tag"] in ("DT_RPATH", "DT_RUNPATH") for tag in dynamic.iter_tags()):
                yield f"{name} has a library path of the machine that built it"


if __name__ == "__main__":
    sys.exit("\n".join(faults(ZipFile(sys.argv[1]))) or 0)
