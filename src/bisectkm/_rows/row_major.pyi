import numpy as np
from numpy.typing import NDArray

from bisectkm._base.native import Matrix, Team

def copy_by_rows(matrix: Matrix, team: Team, out: NDArray[np.uint8]) -> None: ...
