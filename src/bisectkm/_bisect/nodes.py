"""The record of a node, and what growth asks of whatever splits nodes."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.sparse import Vectors
from bisectkm._base.types import Floats, Ids

Records = NDArray[np.void]

#: The `Node` of src/two_means/state.pxd.
NODE = np.dtype(
    [(name, "i8") for name in ("start", "count", "depth")]
    + [("seed", "u8")]
    + [(name, "f8") for name in ("weight", "sse", "radius", "offset")]
)


class Splitter(Protocol):
    """Holds the rows and the nodes' vectors. A split must depend only on its node."""

    #: A round leaves for later the nodes whose priority is below this share of the highest. That
    #: saves splits that the result would not use, and costs rounds.
    patience: float

    def root(self, nodes: Records) -> None:
        """Describe all the rows in nodes[0]."""

    def split(self, nodes: Records, batch: Ids, first_child: int, shares: Floats | None) -> None:
        """Split batch[i] into nodes first_child + 2 i and the next; one is empty if it cannot be.

        A balanced cut gives the first child the weight shares[i].
        """

    def centers(self, ids: Ids) -> Vectors:
        """The means of some nodes. This and `pivots` are called once, after the last split."""

    def pivots(self, ids: Ids) -> Vectors:
        """For some children, the centre that their rows were nearer to."""

    def first_row(self, nodes: Records, node: int) -> int:
        """A row of a leaf, to name in an error."""
