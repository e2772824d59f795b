"""What a piece of the first round reports besides its findings: where its genes lie, and what became of its alleles."""

from collections import Counter
from dataclasses import dataclass, fields
from itertools import compress

import numpy as np

from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Sites
from gpuamelia.model.membership import Membership
from gpuamelia.output import carriers, variants
from gpuamelia.run.duplicates import allele_keys
from gpuamelia.run.piece_result import PieceResult, table_of
from gpuamelia.run.pieces import Piece
from gpuamelia.run.study import Study
from gpuamelia.sets.block import CallBlock
from gpuamelia.sets.call_values import CallStatus
from gpuamelia.sets.collector import VariantQC
from gpuamelia.sets.filters import Status
from gpuamelia.sets.ploidy import X, Y


@dataclass(slots=True)
class _GeneExtent:
    """Where a gene's records on one contig are: their positions, and their addresses in the file."""

    start: int
    end: int
    first_address: int
    last_address: int
    alleles: int = 0


class PieceSummary:
    """The totals of one piece, which are added to as each block is read. `run.accounts` adds up the pieces."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._alleles_read = 0
        self._alleles_in_sets = 0
        self._first_position = ""
        self._met_x_or_y = False  # outside the PARs
        self._statuses = np.zeros((len(study.analyses), len(study.masks), len(Status)), np.int64)
        self._without_weight = np.zeros(len(study.analyses), np.int64)
        self._call_statuses = np.zeros(len(CallStatus), np.int64)
        self._call_census = np.zeros(3, np.int64)  # calls with only REF, with ALT, and missing
        self._skipped: Counter[str] = Counter()
        self._allele_keys: list[Ints] = [np.zeros(0, np.uint64)]
        self._listed: list[Ints] = [np.zeros(0, np.int64)]  # the group file's variants that were found
        self._exclusions_met: list[Ints] = [np.zeros(0, np.int64)]
        self._variant_lines: list[str] = []
        self._carrier_lines: list[str] = []
        self._extents: dict[tuple[str, str], _GeneExtent] = {}  # by gene and contig
        self._blocked: set[tuple[int, str, int]] = set()  # the trait, gene and ploidy region that lack a null model
        self._genes_at_start: list[str] = []
        self._genes_at_end: list[str] = []

    def add_skipped(self, sites: Sites) -> None:
        """Count the faulty alleles that the reader passed over."""
        self._skipped.update(sites.skipped)

    def add_sites(self, sites: Sites, members: Membership) -> None:
        """Count a block's alleles, whether or not any is in a set."""
        if not self._alleles_read:
            self._first_position = f"{sites.chrom}:{sites.pos[0]}"
            self._genes_at_start = list(compress(members.name, members.allele == 0))
        self._genes_at_end = list(compress(members.name, members.allele == len(sites.pos) - 1))
        self._alleles_read += len(sites.pos)

    def add_members(
        self, source: int, block: CallBlock, members: Membership, ploidy_regions: Ints, qc: list[VariantQC]
    ) -> None:
        """Record what became of a block's members. `ploidy_regions` follows them, and `qc` follows the traits."""
        study = self._study
        sites = block.sites
        self._alleles_in_sets += len(block.alleles)
        self._met_x_or_y |= X in ploidy_regions or Y in ploidy_regions
        self._call_statuses += block.call_statuses
        if not self._call_census[0]:  # It matters only if no call at all is 0/0.
            self._call_census += block.call_census
        passing = block.alleles[sites.passed[block.alleles] | study.filters.keep_filtered]
        self._allele_keys.append(allele_keys(sites, passing))
        self._listed.append(members.listed[members.listed >= 0].astype(np.int64))
        if members.exclusions_met is not None:
            self._exclusions_met.append(members.exclusions_met)
        self._extend_genes(sites, members)

        traits = [
            variants.TraitVariants(analysis.name, analysis.binary, trait_qc)
            for analysis, trait_qc in zip(study.analyses, qc, strict=True)
        ]
        self._variant_lines.append(variants.lines(sites, members, study.masks, traits))
        for trait_variants in traits:
            samples = study.sources[source].samples
            self._carrier_lines.append(carriers.lines(sites, members, trait_variants, samples, study.columns[source]))
        for trait, trait_qc in enumerate(qc):
            passed_filters = ((trait_qc.status == Status.USED) | (trait_qc.status == Status.NO_WEIGHT)).any(0)
            self._without_weight[trait] += len(np.unique(members.allele[passed_filters & np.isnan(members.weight)]))
            self._statuses[trait] += [np.bincount(status, minlength=len(Status)) for status in trait_qc.status]
            lacks_null = (trait_qc.status == Status.NO_NULL_FOR_THIS_CHROMOSOME).any(0)
            for entry in np.flatnonzero(lacks_null).tolist():
                self._blocked.add((trait, members.name[entry], int(ploidy_regions[entry])))

    def _extend_genes(self, sites: Sites, members: Membership) -> None:
        positions = sites.pos[members.allele].tolist()
        addresses = sites.address[members.allele].tolist()
        for gene, pos, address in zip(members.name, positions, addresses, strict=True):
            extent = self._extents.get((gene, sites.chrom))
            if extent is None:
                extent = self._extents[gene, sites.chrom] = _GeneExtent(pos, pos, address, address)
            extent.start = min(extent.start, pos)
            extent.end = max(extent.end, pos)
            extent.last_address = address
            extent.alleles += 1

    def likely_incomplete(self, piece: Piece) -> frozenset[str]:
        """Return the genes that probably go on in another piece. One that is missed here is only tested twice."""
        genes = []
        if piece.cut_before:
            genes += self._genes_at_start
        if piece.cut_after:
            genes += self._genes_at_end
        if piece.cut_before or piece.cut_after:
            genes += [gene for gene, _ in self._extents if len(self._study.catalog.extent(gene)) > 1]
        return frozenset(genes)

    def result(self, deferred: frozenset[str]) -> PieceResult:
        """Return the piece's result, with no findings yet. The `deferred` genes wait for the second round."""
        extents = [
            (
                gene,
                chrom,
                extent.start,
                extent.end,
                extent.first_address,
                extent.last_address,
                extent.alleles,
                gene in deferred,
            )
            for (gene, chrom), extent in self._extents.items()
        ]
        accounts = {
            "alleles": np.array([self._alleles_read, self._alleles_in_sets]),
            "statuses": self._statuses,
            "without_weight": self._without_weight,
            "call_statuses": self._call_statuses,
            "call_census": self._call_census,
            "skipped_reasons": np.array(list(self._skipped), object),
            "skipped": np.array(list(self._skipped.values()), np.int64),
            "keys": np.concatenate(self._allele_keys),
            "listed": np.concatenate(self._listed),
            "exclusions_met": np.concatenate(self._exclusions_met),
            "met_x_or_y": np.array([self._met_x_or_y]),
            "example": np.array([self._first_position], object),
        }
        return PieceResult(
            gene_extents=table_of(extents, "gene", "chrom", *(field.name for field in fields(_GeneExtent)), "deferred"),
            blocked=table_of(sorted(self._blocked), "trait", "gene", "ploidy_region"),
            accounts=accounts,
            text={"variants": _as_bytes(self._variant_lines), "carriers": _as_bytes(self._carrier_lines)},
        )


def _as_bytes(lines: list[str]) -> np.ndarray:
    return np.frombuffer("".join(lines).encode(), np.uint8)
