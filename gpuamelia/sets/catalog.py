"""Which sets and masks each allele belongs to."""

from collections.abc import Sequence

import numpy as np

from gpuamelia.errors import OptionError
from gpuamelia.model import Catalog, Membership, Sites
from gpuamelia.options import SetOptions
from gpuamelia.readers.genes.bed import read_bed
from gpuamelia.sets.grouping import Grouping
from gpuamelia.sets.ranges import RangeSets, Windows
from gpuamelia.sets.selection import Regions, chosen_genes, parse_regions


class SetCatalog:
    def __init__(self, grouping: Grouping) -> None:
        self.masks: tuple[str, ...] = ("all",)
        self.needs_info = False
        self.notes: tuple[str, ...] = ()
        self._grouping = grouping
        self.intervals, self.declared = grouping.intervals, grouping.declared
        self.extent, self.listed = grouping.extent, grouping.listed

    def assign(self, sites: Sites) -> Membership:
        allele, name, listed, _ = self._grouping.members(sites)
        count = len(allele)
        return Membership(
            allele, name, np.ones((1, count), bool), [""] * count, np.ones(count), np.full(count, np.nan), listed
        )


def open_catalog(options: SetOptions, header: Sequence[str]) -> Catalog:
    regions = Regions([region for text in options.region for region in parse_regions(text)])
    genes = chosen_genes(options.gene)
    if options.window is not None:
        return SetCatalog(Windows(options.window, genes, regions))
    if options.genes is None:
        raise OptionError("Give --genes or --window.")
    return SetCatalog(RangeSets(read_bed(options.genes), options.genes, options.flank, genes, regions))
