import numpy as np
from numpy.typing import NDArray

from bisectkm._base.native import Team
from bisectkm._base.types import Ids, Labels
from bisectkm._bisect.nodes import Records

def write_labels(
    team: Team, ids: Ids, nodes: Records, node_labels: Labels, labels: Labels
) -> None: ...
def bring_to_front(team: Team, vectors: NDArray[np.float64], ids: Ids) -> None: ...
