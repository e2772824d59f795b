"""Reads a piece's records into each trait's variant sets."""

import math
from dataclasses import replace

import numpy as np

from gpuamelia.run.call_blocks import block_of, read_calls
from gpuamelia.run.leave_one_out import without_each
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.piece_summary import PieceSummary
from gpuamelia.run.pieces import Piece
from gpuamelia.run.study import Study
from gpuamelia.sets.collector import Batch
from gpuamelia.sets.quality_sums import OPEN_BYTES


def read(study: Study, piece: Piece) -> tuple[list[list[Batch]], PieceResult]:
    """Return the batches of sets for each of `study.every_analysis`, and a result that lacks only their findings.

    A piece of a later round has only some genes. Their alleles were accounted for in the first.
    """
    is_first_round = piece.only is None
    analyses = study.analyses if piece.left_out else study.every_analysis
    open_bytes = OPEN_BYTES / len(analyses) if is_first_round else math.inf
    collectors = [analysis.collector(study.masks, open_bytes) for analysis in analyses]
    of_traits = collectors[: len(study.analyses)]
    of_groups = collectors[len(study.analyses) :]  # of --by
    summary = PieceSummary(study)
    name_of_key = dict(piece.name_of_key)

    for index, span in piece.spans:
        for calls in read_calls(study, index, span, info=study.catalog.needs_info):
            summary.add_skipped(calls.sites)
            if not len(calls.sites.pos):
                continue
            members = study.catalog.assign(calls.sites, index)
            if piece.only is None:
                summary.add_sites(calls.sites, members)
            else:
                members = replace(members, name=[name_of_key.get(key, key) for key in members.name])
                members = members.take(np.flatnonzero([name in piece.only for name in members.name]))
            if piece.left_out:
                members = without_each(members, calls.sites, piece.left_out)
            if not members.name:
                continue
            alleles, row_of_member = np.unique(members.allele, return_inverse=True)
            block = block_of(study, index, calls, alleles)
            regions = block.ploidy_regions[row_of_member]
            qc = [collector.add(block, members, regions, for_tables=is_first_round) for collector in of_traits]
            for collector in of_groups:
                collector.add(block, members, regions)
            if is_first_round:
                summary.add_members(index, block, members, regions, qc)

    deferred = summary.likely_incomplete(piece).union(*(collector.incomplete for collector in collectors))
    return [collector.batches(deferred) for collector in collectors], summary.result(deferred)
