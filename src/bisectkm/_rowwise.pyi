from ._handles import Matrix, Team
from ._metrics import Floats
from ._result import Labels

def squared_lengths(table: object, matrix: Matrix, team: Team, out: Floats) -> None: ...
def squared_distances(
    table: object, matrix: Matrix, team: Team, centres: Matrix, labels: Labels, out: Floats
) -> None: ...
