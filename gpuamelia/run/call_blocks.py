"""Reads a span of a study's genotypes as its options say, for the people who are analysed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import CallFilters, Calls, Source, Span
from gpuamelia.sets.block import CallBlock
from gpuamelia.sets.ploidy import UNCLEAR, ploidy_regions_of, unclear_build_error

if TYPE_CHECKING:
    from gpuamelia.run.study import Study


def read_calls(study: "Study", index: int, span: Span, *, info: bool) -> Iterator[Calls]:
    """Yield the calls of a span of the source with this index."""
    filters = study.filters
    # An absent person is read as the file's first sample, and `block_of` makes those calls missing.
    return study.sources[index].read(
        span,
        np.maximum(study.columns[index], 0),
        quality=filters.quality == "genotype",
        info=info,
        filters=CallFilters(filters.keep_filtered, filters.min_depth, filters.min_allele_balance),
        phase=filters.model == "recessive",
    )


def block_of(study: "Study", index: int, calls: Calls, alleles: Ints) -> CallBlock:
    """Return the calls of these ascending alleles as the tests see them. `index` is that of their source."""
    source = study.sources[index]
    absent = study.columns[index] < 0
    sites = calls.sites
    ploidy_regions = ploidy_regions_of(sites, alleles, study.build)
    unclear = alleles[ploidy_regions == UNCLEAR]
    if len(unclear):
        raise unclear_build_error(sites, unclear[0])
    if study.filters.quality == "site" and len(unreadable := alleles[np.isneginf(sites.qual[alleles])]):
        where = f"{source.name}, {sites.chrom}:{sites.pos[unreadable[0]]}"
        raise InputError(f"{where}: QUAL is not a number. Correct it, or use --quality none.")
    if sites.contig != "Y" and absent.any():
        raise lacks_people(source, f"{absent.sum():,} of the females analysed")
    return CallBlock(calls, alleles, ploidy_regions, study.sex, study.filters, absent)


def lacks_people(source: Source, whom: str) -> InputError:
    """Return the error for a genotype file in which some of the people analysed aren't found."""
    return InputError(f"{source.name} lacks {whom}. Use --keep or --remove to analyse those who are in every file.")
