"""Reads a piece's records into each trait's variant sets."""

import math

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.calls import CallFilters, Calls, Source
from gpuamelia.model.membership import Membership
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.piece_summary import PieceSummary
from gpuamelia.run.pieces import Piece
from gpuamelia.run.study import Study, lacks_people
from gpuamelia.sets.block import CallBlock
from gpuamelia.sets.collector import Batch
from gpuamelia.sets.ploidy import UNCLEAR, ploidy_regions_of, refuse_unclear
from gpuamelia.sets.quality_sums import OPEN_BYTES


def read(study: Study, piece: Piece) -> tuple[list[list[Batch]], PieceResult]:
    """Return each trait's batches of sets, and a result that lacks only their findings.

    A piece of the second round has only some genes. Their alleles were accounted for in the first.
    """
    is_first_round = piece.only is None
    open_bytes = OPEN_BYTES / len(study.analyses) if is_first_round else math.inf
    collectors = [analysis.collector(study.masks, open_bytes) for analysis in study.analyses]
    summary = PieceSummary(study)
    filters = study.filters

    for index, span in piece.spans:
        source = study.sources[index]
        absent = study.columns[index] < 0
        # An absent person is read as the file's first sample, and those calls are then made missing.
        columns = np.maximum(study.columns[index], 0)
        blocks = source.read(
            span,
            columns,
            quality=filters.quality == "genotype",
            info=study.catalog.needs_info,
            filters=CallFilters(filters.keep_filtered, filters.min_depth, filters.min_allele_balance),
            phase=filters.model == "recessive",
        )
        for calls in blocks:
            summary.add_skipped(calls.sites)
            if not len(calls.sites.pos):
                continue
            members = study.catalog.assign(calls.sites, index)
            if piece.only is None:
                summary.add_sites(calls.sites, members)
            else:
                members = members.take(np.flatnonzero([name in piece.only for name in members.name]))
            if not members.name:
                continue
            block, ploidy_regions = _member_calls(study, source, calls, members, absent)
            qc = [collector.add(block, members, ploidy_regions, for_tables=is_first_round) for collector in collectors]
            if is_first_round:
                summary.add_members(index, block, members, ploidy_regions, qc)

    deferred = summary.likely_incomplete(piece).union(*(collector.incomplete for collector in collectors))
    return [collector.batches(deferred) for collector in collectors], summary.result(deferred)


def _member_calls(
    study: Study, source: Source, calls: Calls, members: Membership, absent: Flags
) -> tuple[CallBlock, Ints]:
    """Return the calls of the alleles that are in some set, and each member's ploidy region."""
    sites = calls.sites
    alleles, row_of_member = np.unique(members.allele, return_inverse=True)
    ploidy_regions = ploidy_regions_of(sites, alleles, study.build)

    if len(unclear := alleles[ploidy_regions == UNCLEAR]):
        raise refuse_unclear(sites, unclear[0])
    if study.filters.quality == "site" and len(unreadable := alleles[np.isneginf(sites.qual[alleles])]):
        where = f"{source.name}, {sites.chrom}:{sites.pos[unreadable[0]]}"
        raise InputError(f"{where}: QUAL is not a number. Correct it, or use --quality none.")
    if sites.contig != "Y" and absent.any():
        raise lacks_people(source, f"{absent.sum():,} of the females analysed")
    return CallBlock(calls, alleles, ploidy_regions, study.sex, study.filters, absent), ploidy_regions[row_of_member]
