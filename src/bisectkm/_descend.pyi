from ._handles import Matrix, Team
from ._metrics import Floats
from ._nodes import Ids
from ._result import Labels

def planes(table: object, pivots: Floats, offsets: Floats, origin: Floats) -> Floats: ...
def descend_dense(
    table: object,
    matrix: Matrix,
    team: Team,
    onward: Ids,
    pivots: Floats,
    offsets: Floats,
    origin: Floats,
    planes: Floats | None,
    labels: Labels,
) -> bool: ...
