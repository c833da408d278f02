from typing import final

from bisectkm._base.native import Matrix
from bisectkm._base.types import Floats, Ids, Labels

@final
class Partition:
    lines: int
    labels: Labels
    counts: Ids
    weights: Floats
    squares: Floats
    crosses: Floats
    mean_square: float
    longest: float
    def __init__(self, matrix: Matrix, ids: Ids, heaviest: float) -> None: ...
    def start(
        self, spherical: bool, counts: Ids, weights: Floats, squares: Floats, crosses: bool
    ) -> None: ...
    def move(self, n: int) -> int: ...
