"""Opening a saved model."""

from __future__ import annotations

from typing import Any

from bisectkm._api.models import KMeansResult, Tree
from bisectkm._base.files import StrPath
from bisectkm._results import model_file


def load(path: StrPath) -> Any:
    """Open a model that `save` or `bisectkm fit --save` wrote. Nothing in the file is executed.

    Returns
    -------
    Tree or KMeansResult
        It knows its columns and their preparation, so it takes rows in the user's own units.

    Examples
    --------
    >>> bisectkm.bisect([[0], [10]], 2).save("model.npz")
    >>> bisectkm.load("model.npz").predict([[9]]).tolist()
    [1]
    """
    return model_file.read(path, {cls._KIND: cls for cls in (Tree, KMeansResult)})
