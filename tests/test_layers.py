"""Imports point one way. docs/architecture.md explains the layers."""

import ast
from pathlib import Path

import bisectkm

PACKAGE = Path(bisectkm.__file__).parent
LAYERS = [
    "__main__",
    "cli",
    "sklearn plot dask",
    "__init__",
    "_kmeans _sizes",
    "_split_merge",
    "_seeding _ward",
    "_bisect _lloyd",
    "_plan _replay _storage",
    "_growth _tree _kmeans_result",
    "_routes _nearest _history",
    "_splitter _sparse_lloyd",
    "_result",
    "_data _nodes",
    "_machine",
    "_checks _extras _files _metrics _progress _sparse _steps",
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}
UPWARD = {("_result", "_storage")}  # `result.save` imports it when called.


def imported_parts(path):
    """The top-level parts of the package that a file imports."""
    folder = ("bisectkm", *path.relative_to(PACKAGE).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            base = folder[: len(folder) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            targets = [(*base, alias.name) for alias in node.names]
        elif isinstance(node, ast.Import):
            targets = [(*alias.name.split("."), "__init__") for alias in node.names]
        else:
            continue
        for package, part, *_ in targets:
            if package == "bisectkm" and not (PACKAGE / f"{part}.pyi").exists():
                yield part if part in DEPTH or (PACKAGE / f"{part}.py").exists() else "__init__"


def test_imports_point_downwards():
    edges = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), part)
        for path in PACKAGE.rglob("*.py")
        for part in imported_parts(path)
    }
    assert ("_bisect", "_growth") in edges
    assert {(a, b) for a, b in edges if a != b and DEPTH[a] >= DEPTH[b]} == UPWARD
