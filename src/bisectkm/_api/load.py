"""Opening a saved model."""

from __future__ import annotations

from typing import Any

from bisectkm._api.models import KMeansResult, Tree
from bisectkm._base.files import StrPath
from bisectkm._results import model_file
from bisectkm._results.clustering import Clustering


def load(path: StrPath) -> Any:
    """Open a `Tree` or `KMeansResult` that `save` wrote. Nothing in the file is executed."""
    return read(path)[0]


def read(path: StrPath) -> tuple[Clustering, Any]:
    """A saved result, and the `extra` that it was saved with."""
    return model_file.read(path, {cls._KIND: cls for cls in (Tree, KMeansResult)})
