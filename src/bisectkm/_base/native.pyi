from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

def cpu_level() -> str: ...
def cpu_levels() -> list[str]: ...

class Matrix:
    def __init__(
        self,
        values: NDArray[Any],
        kind: int,
        shape: tuple[int, ...],
        scale: NDArray[np.float64] | None = None,
        weights: NDArray[np.float64] | None = None,
        indptr: NDArray[np.int64] | None = None,
        columns: NDArray[np.int32] | None = None,
    ) -> None: ...

class Team:
    def __init__(self, size: int) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    @property
    def size(self) -> int: ...
