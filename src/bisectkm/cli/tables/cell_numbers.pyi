from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats, Ids

def read(data: Any, starts: Ids, ends: Ids, mark: int) -> tuple[Floats, NDArray[np.uint8]]: ...
def write_integers(values: Ids) -> tuple[NDArray[np.uint8], Ids]: ...
def write_floats(values: Floats) -> tuple[NDArray[np.uint8], Ids]: ...
