from typing import Any

from numpy.typing import NDArray

from ._handles import Matrix, Team
from ._metrics import Floats
from ._result import Labels

def label_nearest(
    table: object, matrix: Matrix, team: Team, centers: Floats, out: Labels
) -> bool: ...
def dense_spread(
    table: object, matrix: Matrix, team: Team, centers: Floats, labels: Labels | None
) -> tuple[float, float]: ...
def distance_table(
    table: object, matrix: Matrix, team: Team, centers: Floats, out: NDArray[Any]
) -> bool: ...
