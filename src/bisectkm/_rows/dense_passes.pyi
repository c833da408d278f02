from typing import Any

from numpy.typing import NDArray

from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Labels

def label_nearest(matrix: Matrix, team: Team, centers: Floats, out: Labels) -> bool: ...
def dense_sse(
    matrix: Matrix,
    team: Team,
    centers: Floats,
    labels: Labels | None,
    squares: Floats | None = None,
) -> float: ...
def distance_table(matrix: Matrix, team: Team, centers: Floats, out: NDArray[Any]) -> bool: ...
