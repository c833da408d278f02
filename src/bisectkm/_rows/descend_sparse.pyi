from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Ids, Labels

def descend_sparse(
    matrix: Matrix, team: Team, onward: Ids, pivots: Matrix, offsets: Floats, labels: Labels
) -> bool: ...
