import numpy as np
from numpy.typing import NDArray

from ._handles import Team
from ._nodes import Ids, Records
from ._result import Labels

def paint(team: Team, ids: Ids, nodes: Records, node_labels: Labels, labels: Labels) -> None: ...
def bring_to_front(vectors: NDArray[np.float64], ids: Ids) -> None: ...
