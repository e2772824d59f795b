"""More permutations, drawn for one gene's people and counted by the engine."""

import numpy as np

from gpuamelia.engine.numba_backend import NumbaBackend
from gpuamelia.engine.packing import pack
from gpuamelia.engine.permutations import WORD, Permutations
from gpuamelia.refine.labels import Labels
from gpuamelia.refine.residuals import Residuals


class _Fresh(Permutations):
    """New permutations at every call, with a row for each of the gene's people."""

    def __init__(self, null: Labels | Residuals, rng: np.random.Generator) -> None:
        super().__init__(null.gene.strata.null, 0)
        self._own, self._rng = null, rng

    @property
    def bytes_each(self) -> float:
        return super().bytes_each if self.scheme.binary else 12 * self._own.gene.size

    def draw(self, first: int, count: int) -> np.ndarray:
        return self._own.draw(self._rng, -(-count // WORD))


def count_more(
    null: Labels | Residuals,
    threshold: float,
    rng: np.random.Generator,
    *,
    hits: int,
    perms: int,
    wanted: int,
    most: int,
) -> tuple[int, int]:
    """Go on from `hits` in `perms` until there are `wanted` hits, or `most` permutations."""
    backend, fresh = NumbaBackend(), _Fresh(null, rng)
    backend.kept_bytes = 0
    packed, thresholds = pack(null.gene.fold, singles=fresh.scheme.binary), np.full((1, 1), threshold)
    while hits < wanted and perms < most:
        more = min(max(1024, min(perms, (wanted - hits) * perms // (hits + 1))), most - perms)
        hits += int(backend.count([packed], [thresholds], fresh, more)[0][0, 0])
        perms += more
    return hits, perms
