import numpy as np
from numpy.typing import NDArray

from ._handles import Matrix, Team
from ._metrics import Floats
from ._result import Labels

def plus_plus(
    table: object, matrix: Matrix, team: Team, first: int, draws: Floats
) -> tuple[NDArray[np.int64], Labels]: ...
def ward_merges(
    table: object, team: Team, points: Floats, weights: Floats, raw: bool
) -> tuple[Labels, Floats]: ...
def keep_cheapest(into: Labels, costs: Floats, k: int) -> None: ...
def breathe(
    table: object,
    matrix: Matrix,
    ids: NDArray[np.int64] | None,
    k: int,
    spherical: bool,
    rounds: int,
    cycles: int,
) -> tuple[Floats, Labels] | None: ...
