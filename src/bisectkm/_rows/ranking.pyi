from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Ids, Labels

class PackedCenters:
    def __init__(self, centers: Floats, team: Team) -> None: ...
    def find(
        self,
        matrix: Matrix,
        team: Team,
        labels: Labels,
        squares: Floats,
        prices: Floats | None = None,
    ) -> bool: ...

def sparse_pair_squares(
    matrix: Matrix, team: Team, centers: Matrix, rows: Ids, labels: Ids
) -> Floats: ...
