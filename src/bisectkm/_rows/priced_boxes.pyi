from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Labels

MOST_COLUMNS: int
MOST_DIRECT_COLUMNS: int
MOST_ANSWERS: int

class Boxes:
    def __init__(self, rows: Floats, team: Team) -> None: ...
    @property
    def ids(self) -> memoryview: ...

def find_cheapest(
    matrix: Matrix,
    boxes: Boxes | None,
    centers: Floats,
    prices: Floats,
    team: Team,
    labels: Labels,
    squares: Floats,
) -> None: ...
