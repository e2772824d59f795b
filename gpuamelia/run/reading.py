"""Reads a task's records into variant sets, and keeps account of every allele."""

import math
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from gpuamelia.contigs import canonical
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.calls import Calls, Sites, Source
from gpuamelia.model.membership import Membership
from gpuamelia.output import variants
from gpuamelia.run.duplicates import allele_keys
from gpuamelia.run.piece_result import PieceResult, table_of
from gpuamelia.run.pieces import Piece
from gpuamelia.run.study import Study, lacks_people
from gpuamelia.sets.block import Block
from gpuamelia.sets.collector import Batch, VariantQC
from gpuamelia.sets.filters import Status
from gpuamelia.sets.ploidy import UNCLEAR, X, Y, ploidy_regions_of, refuse_unclear
from gpuamelia.sets.quality_sums import OPEN_BYTES


def read(study: Study, task: Piece) -> tuple[list[list[Batch]], PieceResult]:
    """Each trait's sets, and an outcome that lacks only their results."""
    open_bytes = OPEN_BYTES / len(study.analyses) if task.only is None else math.inf
    collectors = [analysis.collector(study.masks, open_bytes) for analysis in study.analyses]
    books = _Books(study)
    for place, span in task.spans:
        source, columns = study.sources[place], study.columns[place]
        by_call, info = study.filters.quality == "genotype", study.catalog.needs_info
        for calls in source.read(span, np.maximum(columns, 0), quality=by_call, info=info):
            sites, members = calls.sites, study.catalog.assign(calls.sites)
            if task.only is None:
                books.note_block(sites, members)
            else:
                members = _subset(members, np.array([name in task.only for name in members.name], bool))
            if not members.name:
                continue
            rows, row_of_member = np.unique(members.allele.astype(np.int64), return_inverse=True)
            ploidy_regions = ploidy_regions_of(sites, rows, study.build)
            _check(study, source, calls, rows, ploidy_regions, columns < 0)
            block = Block(calls, rows, ploidy_regions, study.sex, study.filters, columns < 0)
            ledgers = [collector.add(block, members, ploidy_regions[row_of_member]) for collector in collectors]
            if task.only is None:
                books.note_members(sites, members, rows, ploidy_regions[row_of_member], ledgers)
    deferred = books.likely_incomplete(task).union(*(collector.incomplete for collector in collectors))
    return [collector.batches(deferred) for collector in collectors], books.outcome(deferred)


def _check(
    study: Study, source: Source, calls: Calls, rows: np.ndarray, ploidy_regions: np.ndarray, absent: Flags
) -> None:
    sites = calls.sites
    if (ploidy_regions == UNCLEAR).any():
        raise refuse_unclear(sites, rows[ploidy_regions == UNCLEAR][0])
    if study.filters.quality == "site" and len(unreadable := rows[np.isneginf(sites.qual[rows])]):
        place = f"{source.name}, {sites.chrom}:{sites.pos[unreadable[0]]}"
        raise InputError(f"{place}: QUAL is not a number. Correct it, or use --quality none.")
    if absent.any():
        if canonical(sites.chrom) != "Y":
            raise lacks_people(source, f"{absent.sum():,} of the females analysed")


def _subset(members: Membership, keep: Flags) -> Membership:
    def some(column: Any) -> Any:
        return list(compress(column, keep)) if isinstance(column, list) else column[..., keep]

    return replace(members, **{name: some(column) for name, column in vars(members).items() if column is not None})


class _Books:
    """What a first-round task reports besides its results."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._alleles = np.zeros(2, np.int64)  # read, and in some set
        self._statuses = np.zeros((len(study.analyses), len(study.masks), len(Status)), np.int64)
        self._keys: list[Ints] = [np.zeros(0, np.uint64)]
        self._listed: list[Ints] = [np.zeros(0, np.int64)]
        self._lines: list[str] = []
        # By set and contig: the first and last position, the first and last address, and the alleles.
        self._gene_extents: dict[tuple[str, str], list[int]] = {}
        self._blocked: set[tuple[int, str, int]] = set()
        self._at_start: list[str] | None = None
        self._at_end: list[str] = []
        self._example = ""
        self._met_x_or_y = False  # outside the PARs

    def note_block(self, sites: Sites, members: Membership) -> None:
        if not len(sites.pos):
            return
        self._alleles[0] += len(sites.pos)
        self._example = self._example or f"{sites.chrom}:{sites.pos[0]}"
        if self._at_start is None:
            self._at_start = list(compress(members.name, members.allele == 0))
        self._at_end = list(compress(members.name, members.allele == len(sites.pos) - 1))

    def note_members(
        self, sites: Sites, members: Membership, rows: np.ndarray, ploidy_regions: np.ndarray, ledgers: list[VariantQC]
    ) -> None:
        study = self._study
        self._alleles[1] += len(rows)
        self._met_x_or_y |= bool(((ploidy_regions == X) | (ploidy_regions == Y)).any())
        self._keys.append(allele_keys(sites, rows[sites.passed[rows] | study.filters.keep_filtered]))
        self._listed.append(members.listed[members.listed >= 0].astype(np.int64))
        traits = [(analysis.name, analysis.binary, own) for analysis, own in zip(study.analyses, ledgers, strict=True)]
        self._lines.append(variants.lines(sites, members, study.masks, traits))
        for trait, ledger in enumerate(ledgers):
            self._statuses[trait] += [np.bincount(status, minlength=len(Status)) for status in ledger.status]
            for entry in np.flatnonzero((ledger.status == Status.NO_NULL_FOR_THIS_CHROMOSOME).any(0)).tolist():
                self._blocked.add((trait, members.name[entry], int(ploidy_regions[entry])))
        places = sites.pos[members.allele].tolist(), sites.address[members.allele].tolist()
        for gene, pos, address in zip(members.name, *places, strict=True):
            seen = self._gene_extents.get((gene, sites.chrom)) or [pos, pos, address, address, 0]
            self._gene_extents[gene, sites.chrom] = [
                min(seen[0], pos),
                max(seen[1], pos),
                seen[2],
                address,
                seen[4] + 1,
            ]

    def likely_incomplete(self, task: Piece) -> frozenset[str]:
        """Sets not worth testing yet. One that is missed here is only tested twice."""
        genes = [*((self._at_start or []) if task.cut_before else []), *(self._at_end if task.cut_after else [])]
        if task.cut_before or task.cut_after:
            genes += [gene for gene, _ in self._gene_extents if len(self._study.catalog.extent(gene)) > 1]
        return frozenset(genes)

    def outcome(self, deferred: frozenset[str]) -> PieceResult:
        gene_extents = [(*key, *seen, key[0] in deferred) for key, seen in self._gene_extents.items()]
        accounts = {
            "alleles": self._alleles,
            "statuses": self._statuses,
            "keys": np.concatenate(self._keys),
            "listed": np.concatenate(self._listed),
            "met_x_or_y": np.array([self._met_x_or_y]),
            "example": np.array([self._example], object),
        }
        return PieceResult(
            gene_extents=table_of(
                gene_extents, "gene", "chrom", "start", "end", "first_address", "last_address", "alleles", "deferred"
            ),
            blocked=table_of(sorted(self._blocked), "trait", "gene", "ploidy_region"),
            accounts=accounts,
            text={"variants": np.frombuffer("".join(self._lines).encode(), np.uint8)},
        )
