"""What the ways of grouping alleles into sets have in common."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.consequences import GeneEffect
from gpuamelia.readers.genes.effects import Entry


class Members(NamedTuple):
    """One member for each pair of an allele and a set that holds it, ascending by allele."""

    allele: Ints  # index in the Sites
    name: list[str]  # of the set
    listed: Ints  # index among the group file's entries, or -1
    swapped: Flags | None = None  # the group file has REF and ALT the other way round
    # Where the VCF's CSQ or the like has been read: each member's entries, and what they come to.
    entries: list[list[Entry]] | None = None
    effects: list[GeneEffect] | None = None

    @classmethod
    def unlisted(cls, allele: Ints, name: list[str]) -> "Members":
        """Return members that no group file lists."""
        return cls(allele, name, np.full(len(allele), -1))


class Grouping(Protocol):
    """The part of a Catalog that says which sets an allele is in. It is already narrowed to --gene and --region.

    The methods after `members` are described in `model.membership.Catalog`.
    """

    def members(self, sites: Sites, source: int) -> Members:
        """Return the sets that hold each of these alleles. `source` is the index of their genotype file."""

    def intervals(self) -> list[Interval] | None: ...

    def declared(self) -> list[str]: ...

    def extent(self, name: str) -> tuple[Interval, ...]: ...

    def listed(self) -> Sequence[tuple[str, str]]: ...


def gene_of(name: str) -> str:
    """Return the name that the user's files have for a set: `SHOX` for its copy `SHOX@Y`."""
    gene, _, suffix = name.rpartition("@")
    return gene if gene and suffix else name  # The symbols of some clusters of genes end in @.


def extents_by_set(parts: Iterable[tuple[str, Interval]]) -> dict[str, list[Interval]]:
    """Return each set's first and last position on each of its contigs, given where parts of the sets lie."""
    ends: dict[tuple[str, str], list[int]] = defaultdict(list)
    for name, (contig, start, end) in parts:
        ends[name, contig] += start, end
    extents = defaultdict(list)
    for (name, contig), positions in ends.items():
        extents[name].append(Interval(contig, min(positions), max(positions)))
    return dict(extents)
