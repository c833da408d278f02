from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Labels

def squared_lengths(matrix: Matrix, team: Team, out: Floats) -> None: ...
def squared_distances(
    matrix: Matrix, team: Team, centers: Matrix, labels: Labels, out: Floats
) -> None: ...
