"""What a piece of the first round reports besides its findings: where its genes lie, and what became of its alleles."""

from dataclasses import astuple, dataclass, fields
from itertools import compress

import numpy as np

from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Sites
from gpuamelia.model.membership import Membership
from gpuamelia.output import variants
from gpuamelia.run.duplicates import allele_keys
from gpuamelia.run.piece_result import PieceResult, table_of
from gpuamelia.run.pieces import Piece
from gpuamelia.run.study import Study
from gpuamelia.sets.block import CallBlock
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
    """Is shown each block as it is read, and then gives the piece's result. `run.accounts` adds those up."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._alleles_read = 0
        self._alleles_in_sets = 0
        self._first_position = ""
        self._met_x_or_y = False  # outside the PARs
        self._statuses = np.zeros((len(study.analyses), len(study.masks), len(Status)), np.int64)
        self._allele_keys: list[Ints] = [np.zeros(0, np.uint64)]
        self._listed: list[Ints] = [np.zeros(0, np.int64)]  # the group file's variants that were found
        self._variant_lines: list[str] = []
        self._extents: dict[tuple[str, str], _GeneExtent] = {}  # by gene and contig
        self._blocked: set[tuple[int, str, int]] = set()  # the trait, gene and ploidy region that lack a null model
        self._genes_at_start: list[str] = []
        self._genes_at_end: list[str] = []

    def add_sites(self, sites: Sites, members: Membership) -> None:
        """Count a block's alleles, whether or not any is in a set."""
        if not self._alleles_read:
            self._first_position = f"{sites.chrom}:{sites.pos[0]}"
            self._genes_at_start = list(compress(members.name, members.allele == 0))
        self._genes_at_end = list(compress(members.name, members.allele == len(sites.pos) - 1))
        self._alleles_read += len(sites.pos)

    def add_members(self, block: CallBlock, members: Membership, ploidy_regions: Ints, qc: list[VariantQC]) -> None:
        """Record what became of a block's members. `ploidy_regions` follows them, and `qc` follows the traits."""
        study = self._study
        sites = block.sites
        self._alleles_in_sets += len(block.alleles)
        self._met_x_or_y |= X in ploidy_regions or Y in ploidy_regions
        passing = block.alleles[sites.passed[block.alleles] | study.filters.keep_filtered]
        self._allele_keys.append(allele_keys(sites, passing))
        self._listed.append(members.listed[members.listed >= 0].astype(np.int64))
        self._extend_genes(sites, members)

        traits = [
            variants.TraitVariants(analysis.name, analysis.binary, trait_qc)
            for analysis, trait_qc in zip(study.analyses, qc, strict=True)
        ]
        self._variant_lines.append(variants.lines(sites, members, study.masks, traits))
        for trait, trait_qc in enumerate(qc):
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
        extents = [(gene, chrom, *astuple(extent), gene in deferred) for (gene, chrom), extent in self._extents.items()]
        accounts = {
            "alleles": np.array([self._alleles_read, self._alleles_in_sets]),
            "statuses": self._statuses,
            "keys": np.concatenate(self._allele_keys),
            "listed": np.concatenate(self._listed),
            "met_x_or_y": np.array([self._met_x_or_y]),
            "example": np.array([self._first_position], object),
        }
        return PieceResult(
            gene_extents=table_of(extents, "gene", "chrom", *(field.name for field in fields(_GeneExtent)), "deferred"),
            blocked=table_of(sorted(self._blocked), "trait", "gene", "ploidy_region"),
            accounts=accounts,
            text={"variants": np.frombuffer("".join(self._variant_lines).encode(), np.uint8)},
        )
