"""Imports and cimports point one way. docs/architecture.md explains the layers."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src"
#: From the bottom. A folder may use those on earlier lines, and none beside it.
LAYERS = [
    "common",
    "kernel/split kernel/assign",
    "kernel/update kernel/probe kernel/summary",
    "kernel/start",
    "two_means kernel",
    "bisectkm/_base",
    "bisectkm/_rows",
    "bisect_core bisectkm/bisect_core c_api",
    "bisectkm/_results",
    "bisectkm/_bisect bisectkm/_choose",
    "bisectkm/_kmeans",
    "bisectkm/_api",
    "bisectkm",
    "bisectkm/sklearn bisectkm/plot bisectkm/dask",
    "bisectkm/cli",
    "bisectkm/__main__",
]
HEIGHT = {folder: height for height, line in enumerate(LAYERS) for folder in line.split()}


def module_of(path):
    return path.relative_to(SOURCE).with_suffix("").as_posix().removesuffix("/__init__")


def folder_of(module):
    return max((name for name in HEIGHT if f"{module}/".startswith(f"{name}/")), key=len)


def imported(path):
    """For each import in a file: the dotted name, and the module that it is taken from."""
    text = path.read_text("utf-8")
    if path.suffix != ".py":
        for module, name in re.findall(r"(?m)^(?:from (\S+) )?c?import \(?\s*([\w.]+)", text):
            yield f"{module}.{name}".lstrip("."), module
        return
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ((f"{node.module}.{alias.name}", node.module) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """For each module of the project, those that it imports."""
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd", ".pxi")]
    graph = {module_of(path): set() for path in files}
    for path in files:
        for names in imported(path):
            modules = [name.replace(".", "/") for name in names]
            graph[module_of(path)].update([name for name in modules if name in graph][:1])
    return graph


def test_both_languages_are_read(imports):
    assert "bisectkm/_bisect/growth" in imports["bisectkm/_bisect/fit"]
    assert "common/team" in imports["kernel/assign/search"]


def test_folders_import_downwards(imports):
    edges = {(folder_of(a), folder_of(b)) for a, used in imports.items() for b in used}
    assert {(a, b) for a, b in edges if a != b and HEIGHT[a] <= HEIGHT[b]} == set()


def test_no_modules_import_each_other_in_a_circle(imports):
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)
