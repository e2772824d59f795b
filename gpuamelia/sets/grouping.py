"""What the ways of grouping alleles into sets have in common."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.annotations import Entry


class Members(NamedTuple):
    """An entry for each pair of an allele and a set that holds it, ascending by allele."""

    allele: Ints
    name: list[str]
    listed: Ints  # index in the group file's list, or -1
    swapped: Flags | None = None  # the group file has REF and ALT the other way round
    entries: list[list[Entry]] | None = None  # what CSQ or ANN says of each, where that has been read

    @classmethod
    def unlisted(cls, allele: Ints, name: list[str]) -> "Members":
        return cls(allele, name, np.full(len(allele), -1))


class Grouping(Protocol):
    """The part of a Catalog that needs no annotation. It is already narrowed to --gene and --region."""

    def members(self, sites: Sites) -> Members: ...

    def intervals(self) -> list[Interval] | None: ...

    def declared(self) -> list[str]: ...

    def extent(self, name: str) -> tuple[Interval, ...]: ...

    def listed(self) -> Sequence[tuple[str, str]]: ...
