from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Ids, Labels

def bisect_cells(
    matrix: Matrix,
    team: Team,
    origins: Floats,
    scale: float,
    rows: Ids,
    row_starts: Ids,
    weights: Floats | None,
    leaf_starts: Ids,
    by_weight: bool,
    labels: Labels,
) -> tuple[Floats, Floats]: ...
