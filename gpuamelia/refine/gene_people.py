"""The people whose labels one gene's statistic depends on. Everyone else in a stratum is that stratum's *pool*."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.packing import PackedReduction, pack
from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.cohort import sorted_cohort


class Links(NamedTuple):
    """For each person, the rows that they are in."""

    offsets: Ints
    row: Ints
    weight: Floats  # links x carrier sums


class GenePeople:
    """A gene's people, numbered from 0, stratum after stratum. Only strata that hold some of them are counted.

    `reduction` uses these numbers. Its weights include each person's scale, so it reads the drawn values as they are.
    """

    def __init__(self, reduction: GeneReduction, scheme: PermutationScheme) -> None:
        self.scheme = scheme
        cohort = sorted_cohort(scheme)
        self.cohort = cohort
        carrier_sums = reduction.rows.carrier_sums
        everyone = np.concatenate([carriers.person for carriers in carrier_sums.values()])
        self.ranks, first_seen = np.unique(cohort.rank[everyone], return_index=True)
        self.people = everyone[first_seen]  # as the cohort numbers them
        self.cohort_strata, self.stratum = np.unique(scheme.strata[self.people], return_inverse=True)
        self.stratum_offsets = ragged.offsets(np.bincount(self.stratum))
        self.stratum_sizes = cohort.stratum_offsets[self.cohort_strata + 1] - cohort.stratum_offsets[self.cohort_strata]
        self.size = len(self.people)
        self.rows = int(reduction.rows.offsets[-1])
        self.scale = scheme.scale[self.people]
        self.expected = scheme.expected[self.people]
        self.variance = cohort.variance[self.people]
        self.observed = scheme.values[self.people]

        renumbered = {}
        for name, carriers in carrier_sums.items():
            person = np.searchsorted(self.ranks, cohort.rank[carriers.person])
            renumbered[name] = carriers._replace(person=person, weight=carriers.weight * self.scale[person])
        rows = replace(reduction.rows, carrier_sums=renumbered, constants=reduction.shared_constants)
        self.reduction = GeneReduction(rows, reduction.statistics)

    @cached_property
    def packed(self) -> PackedReduction:
        """The reduction as flat arrays, with no singles or groups set apart."""
        return pack(self.reduction, shortcuts=False)

    @cached_property
    def links(self) -> Links:
        """Each person's rows, with their weight in each of the row's carrier sums."""
        carrier_sums = list(self.reduction.rows.carrier_sums.values())
        keys = [carriers.person * self.rows + ragged.owners(carriers.offsets) for carriers in carrier_sums]
        distinct = np.unique(np.concatenate(keys))
        weights = [
            ragged.sums_by(np.searchsorted(distinct, key), carriers.weight, len(distinct))
            for key, carriers in zip(keys, carrier_sums, strict=True)
        ]
        offsets = np.searchsorted(distinct, np.arange(self.size + 1) * self.rows)
        return Links(offsets, distinct % self.rows, np.column_stack(weights))

    def spread_over_people(self, people: Ints, values: Floats) -> Floats:
        """Return an entry for each of the gene's people, from values for some of the cohort's. The rest get 0."""
        ranks = self.cohort.rank[people]
        in_gene = np.isin(ranks, self.ranks)
        return ragged.sums_by(np.searchsorted(self.ranks, ranks[in_gene]), values[in_gene], self.size)
