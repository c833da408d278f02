from ._handles import Matrix, Team
from ._metrics import Floats
from ._nodes import Ids
from ._result import Labels

def descend_sparse(
    matrix: Matrix, team: Team, onward: Ids, pivots: Matrix, offsets: Floats, labels: Labels
) -> bool: ...
