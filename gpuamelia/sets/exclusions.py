"""The variants of --exclude-variants, and whether the genotypes have them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.errors import InputError, shortened
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.variant_list import read_variant_list
from gpuamelia.sets.named_variants import NamedVariants
from gpuamelia.sets.selection import Regions

# One list often serves a job for each chromosome, so it may well match nothing. But not with this many in the sets.
_TOO_MANY_TO_MISS = 20
_ADVICE = "Check that the list has the genotypes' genome build, and the same kind of ID."


class Exclusions:
    def __init__(self, path: Path, autosomes: int) -> None:
        names = list(dict.fromkeys(read_variant_list(path)))
        self.count = len(names)
        self._example = shortened(names[0]) if names else ""
        self._variants = NamedVariants(names, autosomes)
        self._autosomes = autosomes

    def find(self, sites: Sites, alleles: Ints) -> tuple[Flags, Ints]:
        """Return whether each of these alleles is excluded, and the indices of the names that match any."""
        matches = self._variants.find(sites, alleles)
        return np.isin(alleles, matches.allele), matches.variant

    def notes(self, met: Ints, searched: Sequence[Interval]) -> list[str]:
        """Return what `Catalog.exclusion_notes` does."""
        unmatched = self.count - len(np.unique(met))
        if not unmatched:
            return []
        if unmatched < self.count:
            return [f"--exclude-variants: no variant in any set matches {unmatched:,} of its {self.count:,} names."]
        expected = self._variants.count_within(Regions(searched, self._autosomes)) if searched else 0
        problem = f"--exclude-variants: none of its names, such as {self._example}, matches a variant in any set"
        if expected >= _TOO_MANY_TO_MISS:
            raise InputError(f"{problem}, though {expected:,} lie within the sets. {_ADVICE}")
        return [f"{problem}, so nothing was excluded. {_ADVICE}"]
