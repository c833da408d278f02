import numpy as np
from numpy.typing import NDArray

from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Ids, Labels

class Index:
    def __init__(self, d: int, k: int) -> None: ...
    def search(
        self,
        matrix: Matrix,
        places: NDArray[np.int32] | None,
        team: Team,
        labels: Labels | None,
        distances: Floats | None,
    ) -> None: ...

class CenterIndex(Index):
    def __init__(self, centers: Matrix, numbered: Matrix) -> None: ...

class SumIndex(Index):
    def __init__(self, matrix: Matrix, k: int, labels: Labels, spherical: bool) -> None: ...
    def move(self, rows: Ids, old: Labels, new: Labels) -> float: ...
