from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats, Ids, Labels

class CenterGroups:
    def __init__(
        self, groupings: list[Labels], origin: Floats, scale: float, team: Team
    ) -> None: ...
    def encode(self, centers: Floats, fine: bool) -> None: ...
    def search(
        self,
        matrix: Matrix,
        rows: Ids | None,
        guesses: Labels | None,
        margin: float,
        labels: Labels,
        squares: Floats | None = None,
    ) -> tuple[float, float]: ...
