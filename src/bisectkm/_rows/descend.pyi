from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Ids, Labels

SMALL_TREE: int

def planes(pivots: Floats, offsets: Floats, origin: Floats) -> Floats: ...
def descend_dense(
    matrix: Matrix,
    team: Team,
    onward: Ids,
    pivots: Floats,
    offsets: Floats,
    origin: Floats,
    planes: Floats | None,
    labels: Labels,
) -> bool: ...
