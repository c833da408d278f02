from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from ._handles import Matrix, Team
from ._metrics import Floats
from ._nodes import Ids, Records

class Bisector:
    def __init__(
        self,
        table: object,
        matrix: Matrix,
        team: Team,
        policy: Mapping[str, float],
        count: int,
        ids: Ids,
        columns: NDArray[np.uint8] | None,
        weights: Floats | None,
        observer: Callable[[int, bytes, bytes], object] | None = None,
    ) -> None: ...
    def root(self, ids: Ids | None, nodes: Records, centre: Floats) -> None: ...
    def split(
        self,
        nodes: Records,
        picked: Ids,
        first_child: int,
        edges: Ids,
        parents: Floats,
        centres: Floats,
        pivots: Floats,
        starts: Floats | None,
        shares: Floats | None,
    ) -> None: ...

def literal_sse(x: Floats, y: Floats, whole: bool) -> float: ...
