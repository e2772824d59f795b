"""The shared permutations. Permutation i depends on the null, the seed and i, and on nothing else."""

from functools import cached_property
from threading import Lock

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine import samplers
from gpuamelia.engine.draws import WORD, unpack, width_of
from gpuamelia.engine.odds import OddsTree, odds_tree
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel

__all__ = ["WORD", "Permutations", "unpack", "width_of"]
_building = Lock()  # or each thread would build a null's trees for itself


class Permutations:
    def __init__(self, scheme: PermutationScheme | NullModel, seed: int) -> None:
        if isinstance(scheme, NullModel):
            self.null = scheme
            scheme = PermutationScheme.of(scheme)
        self.scheme = scheme
        self.seed = np.uint64(seed)

    @property
    def observed(self) -> Floats:
        """What the permutations move: case status, or a quantitative trait's residuals."""
        return self.scheme.observed

    @property
    def bytes_each(self) -> float:
        return len(self.scheme) * (1 / 8 if self.scheme.binary else 8)

    def draw(self, first: int, count: int) -> np.ndarray:
        """Permutations from `first` on, rounded up to whole words.

        For a binary trait, uint32 people x words, with bit b of word w for permutation first + 32 w + b.
        For a quantitative one, float64 people x permutations.
        """
        people, words = len(self.scheme), -(-count // WORD)
        keys = samplers.permutation_keys(self.seed, first, words * WORD)
        if not self.scheme.binary:
            values, residual = np.empty((people, keys.size)), self.observed
            for members in self._strata:
                samplers.shuffle(keys, members, residual, values)
            return values
        bits = np.empty((people, words * 4), np.uint8)
        with _building:
            trees = self._trees
        for members, tree in zip(self._strata, trees, strict=True):
            cases = int(self.scheme.values[members].sum())
            if tree is None:
                samplers.choose_evenly(keys, members, cases, bits)
            else:
                samplers.choose_by_odds(keys, members, cases, *tree, bits)
        return bits.view(np.uint32)

    @cached_property
    def _strata(self) -> list[Ints]:
        """Each stratum's people."""
        bounds = ragged.offsets(np.bincount(self.scheme.strata))[1:-1]
        return [part for part in np.split(np.argsort(self.scheme.strata, kind="stable"), bounds) if part.size]

    @cached_property
    def _trees(self) -> list[OddsTree | None]:
        """None for a stratum whose people all have the same odds."""
        chances = (self.scheme.case_chance[members] for members in self._strata)
        return [odds_tree(chance) if np.ptp(chance) > 0 else None for chance in chances]
