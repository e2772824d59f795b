"""The permutations that all of a trait's genes share. Permutation i depends on the scheme, the seed and i alone."""

from functools import lru_cache
from threading import Lock
from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine import samplers, simd
from gpuamelia.engine.draws import LINE, WORD, words_for
from gpuamelia.engine.odds import OddsForest, odds_forest
from gpuamelia.engine.random import permutation_keys
from gpuamelia.engine.samplers import StrataLists
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.engine.totals import SwapTables, keep_totals, swap_tables
from gpuamelia.model.arrays import Flags, Ints


class Permutations:
    """A trait's numbered permutations, which are drawn on demand."""

    def __init__(self, scheme: PermutationScheme, seed: int) -> None:
        self.scheme = scheme
        self.seed = np.uint64(seed)

    @property
    def bytes_each(self) -> float:
        """The memory that one permutation takes in a batch."""
        return len(self.scheme) * (1 / 8 if self.scheme.binary else 8)

    def keys(self, first: int, count: int) -> Ints:
        """Return the random keys of the permutations that `draw` gives."""
        if first % WORD and self.scheme.basis.shape[1]:
            raise ValueError(f"a batch must start at a multiple of {WORD}, as a word's permutations share their offers")
        return permutation_keys(self.seed, first, words_for(count) * WORD)

    def draw(self, first: int, count: int) -> np.ndarray:
        """Return a batch (see draws.py) of `count` permutations from number `first` on, rounded up to whole words."""
        tables = sampler_tables(self.scheme)
        keys = self.keys(first, count)
        draws = self._plain_draws(keys, tables)
        if tables.swaps:
            keep_totals(keys, tables.swaps, draws)
        if self.scheme.is_rescaled:
            draws *= self.scheme.scale[:, None]
        return draws

    def _plain_draws(self, keys: Ints, tables: "SamplerTables") -> np.ndarray:
        """Return a batch that keeps each stratum's cases or values, but not yet the covariates' totals."""
        if not self.scheme.binary:
            values = _new_batch(len(self.scheme), len(keys), np.float64)
            samplers.shuffle(keys, tables.even_strata, self.scheme.values, values)
            return values
        labels = _new_batch(len(self.scheme), len(keys) // WORD, np.uint32)
        if len(tables.even_cases):
            samplers.choose_evenly(keys, tables.even_strata, tables.even_cases, labels.view(np.uint8))
        if tables.forest:
            samplers.choose_by_odds(keys, tables.forest, labels.view(np.uint8))
        return labels


def _new_batch(people: int, columns: int, dtype: type) -> np.ndarray:
    """Return room for a batch that starts on a cache line. Otherwise each person's row would take one more line."""
    size = people * columns
    # The spare line lets a whole line be read from the last word on.
    space = simd.aligned(words_for((size + LINE) * np.dtype(dtype).itemsize // 8 + 1))
    return space.ravel().view(dtype)[:size].reshape(people, columns)


class SamplerTables(NamedTuple):
    """What the samplers need in order to draw under a scheme."""

    even_strata: StrataLists  # those in which every arrangement is equally likely: all, for a quantitative trait
    even_cases: Ints  # their numbers of cases
    forest: OddsForest | None  # the strata whose people differ in their odds
    swaps: SwapTables | None  # for keeping the covariates' totals


_building = Lock()  # Without it, each thread would build the same tables.


def sampler_tables(scheme: PermutationScheme) -> SamplerTables:
    """Return a scheme's tables. They take about 300 bytes a person, so only the last few schemes' are kept."""
    with _building:
        return _sampler_tables(scheme)


@lru_cache(maxsize=4)
def _sampler_tables(scheme: PermutationScheme) -> SamplerTables:
    first_person = scheme.people_by_stratum[scheme.stratum_offsets[scheme.strata]]
    differs_from_first = scheme.case_chance != scheme.case_chance[first_person]
    is_uneven = np.bincount(scheme.strata, differs_from_first) > 0
    forest = None
    if is_uneven.any():
        people, offsets = _strata_lists(scheme, is_uneven)
        forest = odds_forest(people, offsets, scheme.stratum_cases[is_uneven], scheme.case_chance[people])
    even_strata = _strata_lists(scheme, ~is_uneven)
    return SamplerTables(even_strata, scheme.stratum_cases[~is_uneven], forest, swap_tables(scheme))


def _strata_lists(scheme: PermutationScheme, chosen: Flags) -> StrataLists:
    offsets, indices = ragged.take(scheme.stratum_offsets, np.flatnonzero(chosen))
    return StrataLists(scheme.people_by_stratum[indices], offsets)
