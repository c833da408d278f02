import numpy as np
from numpy.typing import NDArray

from bisectkm._base.native import Matrix, Team
from bisectkm._base.types import Floats

def cluster_means(
    matrix: Matrix,
    team: Team,
    old: Matrix,
    rows: NDArray[np.int64],
    row_starts: NDArray[np.int64],
    touched: NDArray[np.uint8],
    room: NDArray[np.int64],
    spherical: bool,
) -> tuple[NDArray[np.int64], NDArray[np.int32], Floats, Floats]: ...
