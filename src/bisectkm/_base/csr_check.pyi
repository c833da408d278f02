import numpy as np
from numpy.typing import NDArray

def is_canonical(indptr: NDArray[np.int64], columns: NDArray[np.int32], width: int) -> bool: ...
