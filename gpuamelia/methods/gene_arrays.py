"""One gene as dense arrays, for the statistics that don't reduce row by row."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.multisite import genotype_hashes

# A gene's arrays take memory for each of its variants times each of its genotypes.
MOST_VARIANTS = 2000


def _sums_of_runs(xp: Any, values: Any, starts: Any) -> Any:
    """Return the sum of each run of an array's first axis. The first run starts at 0, and none is empty."""
    if xp is np:
        return np.add.reduceat(values, starts, axis=0)
    # CuPy's reduceat takes differences of a running total, whose rounding errors would split ties in a large gene.
    run = xp.searchsorted(starts, xp.arange(len(values)), side="right") - 1
    sums = xp.zeros((len(starts), *values.shape[1:]), np.float64 if values.dtype.kind == "f" else np.int64)
    xp.add.at(sums, run, values)
    return sums


class SparseRows(NamedTuple):
    """The entries of a matrix that aren't 0, row after row. Every row has some."""

    xp: Any
    offsets: Any  # Where each row starts, and the last one ends.
    column: Any
    value: Any

    @classmethod
    def of(cls, xp: Any, matrix: Any) -> "SparseRows":
        row, column = xp.nonzero(matrix > 0)
        return cls(xp, xp.searchsorted(row, xp.arange(len(matrix) + 1)), column, matrix[row, column])

    def times(self, other: Any) -> Any:
        """Return the product with a dense matrix."""
        return self.sums(other[self.column] * self.value[:, None])

    def sums(self, of_entries: Any) -> Any:
        """Return each row's sum of an array whose first axis is the entries."""
        return _sums_of_runs(self.xp, of_entries, self.offsets[:-1])

    def entries_of(self, rows: Any) -> tuple[Any, Any]:
        """Return, for every entry of each of these rows, the row's index in `rows` and the entry's column."""
        ends = self.xp.cumsum(self.offsets[rows + 1] - self.offsets[rows])
        counted = self.xp.arange(int(ends[-1]) if len(ends) else 0)
        index = self.xp.searchsorted(ends, counted, side="right")
        return index, self.column[counted + (self.offsets[rows + 1] - ends)[index]]


@dataclass(frozen=True)
class GeneArrays:
    """What an array statistic knows of a gene. Its arrays are those of `xp`, which is NumPy or CuPy.

    The carriers are the people with a minor allele at any variant, and a missing call counts as none. They are sorted
    so that those with the same genotype across the gene are next to each other.
    """

    people: int  # Everyone, carrier or not.
    cases: int  # 0 for a quantitative trait.
    total_variance: float  # The sum of everyone's `variance`.
    direction: float  # 1 for the tail in which rare alleles raise the trait, and -1 for the other.

    maf: Any  # Of each variant.
    weights: Any  # Of each variant: those of --weights, or 1.

    person: Any  # Of each carrier: their index among the people.
    expected: Any  # Of each carrier: the mean of their label under the null.
    variance: Any  # Of each carrier: the variance of their label.
    genotype: Any  # Of each carrier: a column of `genotype_doses`.

    genotype_doses: Any  # Variants x distinct genotypes.
    first_of_genotype: Any  # Each genotype's first carrier.
    xp: Any = None

    @cached_property
    def by_variant(self) -> SparseRows:
        """`genotype_doses` without its zeros, which are nearly all of it in a large gene."""
        return SparseRows.of(self.xp, self.genotype_doses)

    @cached_property
    def by_genotype(self) -> SparseRows:
        """The same of its transpose."""
        return SparseRows.of(self.xp, self.genotype_doses.T)

    @cached_property
    def doses(self) -> Any:
        """Variants x carriers of 0, 1 or 2."""
        return self.genotype_doses[:, self.genotype]

    def sum_by_genotype(self, values: Any) -> Any:
        """Return the sums, over each genotype's people, of an array whose first axis is the carriers."""
        return _sums_of_runs(self.xp, values, self.first_of_genotype)

    def on(self, xp: Any, direction: float) -> "GeneArrays":
        """Return the gene for one tail, with its arrays on the device of this array library."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: xp.asarray(value) for name, value in values.items() if isinstance(value, np.ndarray)}
        arrays["genotype_doses"] = arrays["genotype_doses"].astype(np.float64)
        return replace(self, xp=xp, direction=direction, **arrays)


# From a gene and its carriers x permutations of labels, a score for each permutation. Large is significant.
ArrayStatistic = Callable[[GeneArrays, Any], Any]


def gene_arrays(data: GeneData) -> list[GeneArrays]:
    """Return each set's arrays, to be put `on` a device before use."""
    sets = data.sets
    null = data.null
    hashes = genotype_hashes(data)
    expected = null.expected if null.binary else np.zeros(len(null.people))
    cases = int(null.outcome.sum()) if null.binary else 0
    total_variance = float(null.variance.sum())
    genes = []
    for index, (start, stop) in enumerate(pairwise(sets.variant_offsets)):
        people = slice(sets.people.offsets[index], sets.people.offsets[index + 1])
        _, genotype, sizes = np.unique(hashes[people], return_inverse=True, return_counts=True)
        calls = slice(sets.carrier_offsets[start], sets.carrier_offsets[stop])
        genotype_of_call = genotype[sets.people.of_carrier[calls] - people.start]
        doses = np.zeros((stop - start, len(sizes)), np.uint8)
        doses[sets.variant_of_carrier[calls] - start, genotype_of_call] = sets.carriers["dose"][calls]

        order = np.argsort(genotype, kind="stable")
        person = sets.people.person[people][order]
        gene = GeneArrays(
            people=len(null.people),
            cases=cases,
            total_variance=total_variance,
            direction=1.0,
            maf=sets.variants["maf"][start:stop].copy(),
            weights=sets.variants["weight"][start:stop].copy(),
            person=person,
            expected=expected[person],
            variance=null.variance[person],
            genotype=genotype[order],
            genotype_doses=doses,
            first_of_genotype=ragged.offsets(sizes)[:-1],
        )
        genes.append(gene)
    return genes
