from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Ids
from bisectkm._bisect.nodes import Records

class Bisector:
    def __init__(
        self,
        matrix: Matrix,
        team: Team,
        policy: Mapping[str, float],
        count: int,
        ids: Ids,
        columns: NDArray[np.uint8] | None,
        weights: Floats | None,
        observer: Callable[[int, bytes, bytes], object] | None = None,
    ) -> None: ...
    def root(self, ids: Ids | None, nodes: Records, center: Floats) -> None: ...
    def split(
        self,
        nodes: Records,
        picked: Ids,
        first_child: int,
        edges: Ids | None,
        parents: Floats,
        centers: Floats,
        pivots: Floats,
        starts: Floats | None,
        shares: Floats | None,
    ) -> None: ...

def literal_sse(x: Floats, y: Floats, whole: bool) -> float: ...
