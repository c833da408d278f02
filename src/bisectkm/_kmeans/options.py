"""The options of `kmeans`, checked. Nothing here knows where the rows are."""

from __future__ import annotations

from typing import Any, NamedTuple

from bisectkm._base.checks import non_negative, one_of, whole_number

EFFORTS = ("full", "quick")
RANDOM_STARTS = ("k-means++", "random")


class Options(NamedTuple):
    k: int
    init: Any = "bisect"
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    effort: str = "full"

    @property
    def random(self) -> bool:
        """Whether the start depends on a seed."""
        return callable(self.init) or (isinstance(self.init, str) and self.init in RANDOM_STARTS)


def read_options(
    n_clusters: Any, init: Any, n_init: Any, max_iter: Any, tol: Any, effort: Any = "full"
) -> Options:
    if isinstance(init, str):
        one_of("init", init, ["bisect", *RANDOM_STARTS])
    return Options(
        whole_number("n_clusters", n_clusters, 1, 2**31 - 1),
        init,
        whole_number("n_init", n_init, 1),
        whole_number("max_iter", max_iter, 0),
        non_negative("tol", tol),
        one_of("effort", effort, EFFORTS),
    )
