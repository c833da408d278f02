"""What `on_step` receives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Step(NamedTuple):
    """The state of the whole clustering just after one step of the algorithm.

    Examples
    --------
    >>> steps = []
    >>> fit = bisectkm.kmeans([[0], [2], [10]], init=[[0], [10]], on_step=steps.append)
    >>> [step.kind for step in steps]
    ['start', 'assign', 'update', 'assign']
    """

    #: "start": centres are chosen. "assign": rows go to them. "update": they move to their means.
    #: "split", in `bisect` only: the two new clusters are final.
    kind: str
    #: The pass of Lloyd's loop, from 0 at each start.
    iteration: int
    centers: NDArray[np.float64]
    #: For every row; None at the start of `kmeans`.
    labels: NDArray[np.int32] | None
    #: In `bisect`: the label of the cluster being split, and the new one. Only they change.
    pair: tuple[int, int] | None = None

    @property
    def sizes(self) -> NDArray[np.intp] | None:
        """The rows in each cluster."""
        if self.labels is None:
            return None
        return np.bincount(self.labels, minlength=len(self.centers))
