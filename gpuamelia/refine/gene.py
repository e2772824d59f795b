"""One gene on its own: its people, numbered stratum by stratum, and the rows that each of them touches."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from gpuamelia import ragged
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.model.arrays import Floats, Ints


@dataclass(frozen=True)
class Strata:
    """What all of a null's genes share. Two are equal if they have the same null object."""

    null: PermutationScheme

    def __hash__(self) -> int:
        return id(self.null)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Strata) and other.null is self.null

    @cached_property
    def offsets(self) -> Ints:
        return ragged.offsets(np.bincount(self.null.strata))

    @cached_property
    def order(self) -> Ints:
        """Everyone, by stratum and then by residual."""
        return np.lexsort((self.null.values, self.null.strata))

    @cached_property
    def place(self) -> Ints:
        """Each person's place in `order`."""
        return np.argsort(self.order)

    @cached_property
    def residual(self) -> Floats:
        return self.null.values[self.order]

    @cached_property
    def distinct(self) -> Ints:
        """Where each run of a stratum's equal residuals starts, with the number of people last."""
        return np.union1d(np.flatnonzero(np.diff(self.residual)) + 1, self.offsets)

    @cached_property
    def log_odds(self) -> Floats:
        """In `order`, and finite: a stratum of only cases or only controls is held by its number of cases."""
        return logit(np.clip(self.null.case_chance[self.order], 1e-15, 1 - 1e-15))

    @cached_property
    def cases(self) -> Ints:
        return np.bincount(self.null.strata, self.null.values).astype(np.int64)

    @cached_property
    def permutations(self) -> Permutations:
        return Permutations(self.null, 0)


@lru_cache(maxsize=8)
def _remembered(strata: Strata) -> Strata:
    return strata


class Links(NamedTuple):
    """For each person, the rows that they are in."""

    offsets: Ints
    row: Ints
    weight: Floats  # links x tallies


class Gene:
    """`fold` numbers people by their place in `people`. Only strata that hold some of them are counted."""

    def __init__(self, fold: GeneReduction, null: PermutationScheme) -> None:
        self.strata = strata = _remembered(Strata(null))
        carrier_sums = fold.rows.carrier_sums
        self.places = np.unique(strata.place[np.concatenate([tally.person for tally in carrier_sums.values()])])
        self.people = strata.order[self.places]
        self.own_strata, self.stratum = np.unique(null.strata[self.people], return_inverse=True)
        self.offsets = ragged.offsets(np.bincount(self.stratum))
        self.start, self.stop = strata.offsets[self.own_strata], strata.offsets[self.own_strata + 1]
        renumbered = {
            name: tally._replace(person=np.searchsorted(self.places, strata.place[tally.person]))
            for name, tally in carrier_sums.items()
        }
        self.fold = GeneReduction(replace(fold.rows, carrier_sums=renumbered), fold.statistics)
        self.size, self.rows = len(self.people), int(fold.rows.offsets[-1])

    @cached_property
    def links(self) -> Links:
        carrier_sums = list(self.fold.rows.carrier_sums.values())
        keys = [tally.person * self.rows + ragged.owners(tally.offsets) for tally in carrier_sums]
        distinct = np.unique(np.concatenate(keys))
        weight = [
            np.bincount(np.searchsorted(distinct, key), tally.weight, len(distinct))
            for key, tally in zip(keys, carrier_sums, strict=True)
        ]
        first = np.searchsorted(distinct, np.arange(self.size + 1) * self.rows)
        return Links(first, distinct % self.rows, np.column_stack(weight).astype(np.float64))
