import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats, Ids

def renumber(
    indptr: Ids, columns: NDArray[np.int32], ids: Ids, width: int
) -> NDArray[np.int32]: ...
def non_zeros(
    supports: list[NDArray[np.int32]], vectors: list[Floats]
) -> tuple[Ids, NDArray[np.int32], Floats]: ...
