import numpy as np
from numpy.typing import NDArray

from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Labels

def plus_plus(
    matrix: Matrix, team: Team, first: int, draws: Floats
) -> tuple[NDArray[np.int64], Labels]: ...
def ward_merges(
    team: Team, points: Floats, weights: Floats, edges: NDArray[np.int64] | None
) -> tuple[Labels, Floats]: ...
def keep_cheapest(into: Labels, costs: Floats, k: int) -> None: ...
def breathe(
    matrix: Matrix,
    ids: NDArray[np.int64] | None,
    team: Team,
    k: int,
    spherical: bool,
    rounds: int,
    cycles: int,
) -> tuple[Floats, Labels] | None: ...
