from typing import Any

from numpy.typing import NDArray

from bisectkm._base.types import Floats

def moments(
    table: NDArray[Any], labels: NDArray[Any], weights: Floats | None, k: int
) -> tuple[Floats, Floats, Floats, Floats]: ...
