"""Joins the findings of a scan's pieces into its tables of results and of genes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuamelia.analysis.findings import EVERY_MASK, Findings, add_note, blank, joined, taken
from gpuamelia.analysis.trait_analysis import TraitAnalysis
from gpuamelia.contigs import canonical, rank
from gpuamelia.methods.registry import OMNIBUS
from gpuamelia.model.arrays import Flags, Floats
from gpuamelia.output.results import GENE_COLUMNS, RESULT_COLUMNS, ScanResults, adjusted_over_genes, as_frame
from gpuamelia.run.gene_names import found_extents
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.study import Study
from gpuamelia.sets.grouping import gene_of
from gpuamelia.sets.ploidy import AUTOSOME

_NOTHING_FOUND = "no variant in the genotypes"


class GeneList(NamedTuple):
    """Every set of the scan, in genome order."""

    columns: Findings  # gene, chrom, start and end
    index_of: dict[str, int]
    has_alleles: Flags


class ScanFindings:
    """The findings of many pieces, from which each analysis's rows are laid out."""

    def __init__(
        self,
        study: Study,
        genes: GeneList,
        results: Sequence[tuple[PieceResult, set[str]]],
        blocked: dict[int, dict[str, int]],
    ) -> None:
        """Each result comes with the genes whose findings in it are superseded. `blocked` is from `_blocked_genes`."""
        self.genes = genes
        self._study = study
        self._blocked = blocked
        parts = [
            _with_gene_indices(result.results, genes, superseded) for result, superseded in results if result.results
        ]
        keys = ("trait", "gene", "mask", "test", "ploidy_region")
        self._found = joined(parts) if parts else blank(0) | {name: np.zeros(0, int) for name in keys}

    @classmethod
    def of_rounds(
        cls, study: Study, first: Sequence[PieceResult], second: Sequence[PieceResult], redone: set[str]
    ) -> "ScanFindings":
        """Return the findings of a scan's first and second rounds. `redone` names the genes of the second."""
        results = [(result, redone) for result in first] + [(result, set()) for result in second]
        return cls(study, _list_genes(study, first), results, _blocked_genes(first))

    @cached_property
    def trait_tables(self) -> list[Findings]:
        """Each trait's `table` in the whole study."""
        return [self.table(trait) for trait in range(len(self._study.analyses))]

    def table(self, index: int) -> Findings:
        """Return the rows of one of `study.every_analysis`: for each gene, each mask's tests and then the omnibus test.

        The omnibus test is there whether or not it was asked for.
        """
        study = self._study
        analysis = study.every_analysis[index]
        found = taken(self._found, np.flatnonzero(self._found["trait"] == index))
        layout = [(mask, test) for mask in range(len(study.masks)) for test in analysis.tests if test != OMNIBUS]
        layout.append((EVERY_MASK, OMNIBUS))
        table = _trait_table(analysis, self.genes, layout, found, self._blocked.get(index, {}))
        by_gene = self.genes.columns | _sample_sizes(analysis, self.genes, found)
        by_gene["gene_index"] = np.arange(len(self.genes.index_of))
        table |= {name: np.repeat(column, len(layout)) for name, column in by_gene.items()}
        return table | _labels(study, analysis, self.genes, layout)


def assemble(study: Study, findings: ScanFindings) -> ScanResults:
    """Return a row for every trait, gene, mask and test, and in `genes` a row for every trait and gene."""
    tables = findings.trait_tables
    labels = [mask.label for mask in study.masks]
    shown_rows = []
    gene_tables = []
    for table, analysis in zip(tables, study.analyses, strict=True):
        is_omnibus = table["test"] == OMNIBUS
        gene_table = taken(table, is_omnibus)
        gene_tables.append(gene_table | {"best_mask": best_mask_labels(labels, gene_table["best_mask"])})
        shown_rows.append(~is_omnibus | (OMNIBUS in analysis.tests))
    # A column at a time, which saves a copy of every table.
    columns = {
        name: np.concatenate([table[name][rows] for table, rows in zip(tables, shown_rows, strict=True)])
        for name in RESULT_COLUMNS
    }
    results = ScanResults(as_frame(columns))
    results.genes = as_frame(joined(gene_tables), GENE_COLUMNS)
    return results


def _with_gene_indices(findings: Findings, genes: GeneList, superseded: set[str]) -> Findings:
    """Return the findings with indices for the genes' names, and without those of the superseded genes."""
    gene = np.array([-1 if name in superseded else genes.index_of[name] for name in findings["gene"].tolist()])
    return taken(findings | {"gene": gene}, gene >= 0)


def _blocked_genes(first: Sequence[PieceResult]) -> dict[int, dict[str, int]]:
    """Return, for each trait, the genes that lost variants for lack of a null model, each with that ploidy region."""
    blocked: dict[int, dict[str, int]] = defaultdict(dict)
    for result in first:
        columns = (result.blocked[name].tolist() for name in ("trait", "gene", "ploidy_region"))
        for trait, gene, ploidy_region in zip(*columns, strict=True):
            blocked[trait][gene] = ploidy_region
    return blocked


def _trait_table(
    analysis: TraitAnalysis, genes: GeneList, layout: list[tuple[int, str]], found: Findings, blocked: dict[str, int]
) -> Findings:
    """Return the findings with a row for each gene and each (mask, test) of the layout. Empty rows say why."""
    rows_a_gene = len(layout)
    table = blank(len(genes.index_of) * rows_a_gene, analysis.note_without_sets)
    table["note"][np.repeat(~genes.has_alleles, rows_a_gene)] = _NOTHING_FOUND

    offset_of = {key: offset for offset, key in enumerate(layout)}
    offsets = [offset_of[key] for key in zip(found["mask"].tolist(), found["test"].tolist(), strict=True)]
    rows = found["gene"] * rows_a_gene + np.array(offsets, int)
    for name, column in table.items():
        column[rows] = found[name]
    if not analysis.binary:
        table["control_carriers"][:] = np.nan
        table["control_homozygotes"][:] = np.nan

    for gene, ploidy_region in blocked.items():
        rows = genes.index_of[gene] * rows_a_gene + np.arange(rows_a_gene)
        table["note"][rows[table["note"][rows] == analysis.note_without_sets]] = ""
        add_note(table, rows, analysis.obstacles[ploidy_region])

    return table | adjusted_over_genes(table["p"], rows_a_gene)


def _labels(study: Study, analysis: TraitAnalysis, genes: GeneList, layout: list[tuple[int, str]]) -> Findings:
    """Return the trait, mask and test of each row of a trait's table."""
    masks = {index: mask.label for index, mask in enumerate(study.masks)}
    masks[EVERY_MASK] = omnibus_mask_label(list(masks.values()))
    gene_count = len(genes.index_of)
    return {
        "trait": np.full(gene_count * len(layout), analysis.name, object),
        "mask": np.tile(np.array([masks[mask] for mask, _ in layout], object), gene_count),
        "test": np.tile(np.array([test for _, test in layout], object), gene_count),
    }


def omnibus_mask_label(labels: Sequence[str]) -> str:
    """Return the `mask` of the omnibus test's rows, given the labels of all the masks."""
    return labels[0] if len(labels) == 1 else "any"


def best_mask_labels(labels: Sequence[str], indices: Floats) -> np.ndarray:
    """Return the label of each index into the masks, with no text for NaN."""
    return np.array([*labels, ""], object)[np.nan_to_num(indices, nan=len(labels)).astype(int)]


def _sample_sizes(analysis: TraitAnalysis, genes: GeneList, found: Findings) -> Findings:
    """Return each gene's numbers of cases and controls, which are smaller on X and Y.

    For a quantitative trait, everyone counts as a case.
    """
    ploidy_region = np.full(len(genes.index_of), AUTOSOME)
    ploidy_region[found["gene"]] = found["ploidy_region"]
    cases = np.zeros(len(ploidy_region))
    controls = np.full(len(ploidy_region), np.nan)
    for region in np.unique(ploidy_region).tolist():
        outcome = analysis.nulls[region].outcome
        cases[ploidy_region == region] = outcome.sum() if analysis.binary else len(outcome)
        if analysis.binary:
            controls[ploidy_region == region] = len(outcome) - outcome.sum()
    return {"cases": cases, "controls": controls}


class _GeneRow(NamedTuple):
    sort_key: tuple
    gene: str
    chroms: str
    start: float
    end: float


def _list_genes(study: Study, first: Sequence[PieceResult]) -> GeneList:
    """Return every set that the gene file declares or the first round found, with where it lies."""
    found_at = found_extents(study, [result.gene_extents for result in first])
    spelling: dict[str, str] = {}  # of each contig in the genotypes
    for chrom in dict.fromkeys(chrom for result in first for chrom in result.gene_extents["chrom"].tolist()):
        spelling.setdefault(canonical(chrom, study.autosomes), chrom)
    prefix = "chr" if any(chrom.startswith("chr") for chrom in spelling.values()) else ""

    rows = []
    # A symbol given to --gene has no row of its own if it turned out to stand for several genes.
    symbols = set(map(gene_of, found_at))
    declared = [gene for gene in study.catalog.declared() if gene not in symbols or study.catalog.extent(gene)]
    for gene in dict.fromkeys([*declared, *found_at]):
        extent = study.catalog.extent(gene) or found_at.get(gene, ())
        contigs = sorted({part.contig for part in extent}, key=lambda contig: rank(contig, study.autosomes))
        chroms = ",".join(spelling.get(contig, prefix + contig) for contig in contigs)
        if len(contigs) == 1:
            start = min(part.start for part in extent)
            end = max(part.end for part in extent)
            sort_key = 0, rank(contigs[0], study.autosomes), start, end, gene
            rows.append(_GeneRow(sort_key, gene, chroms, start, end))
        else:
            rows.append(_GeneRow((1, gene), gene, chroms, np.nan, np.nan))  # A set with no one position comes last.
    _, names, chrom_lists, starts, ends = zip(*sorted(rows), strict=True)
    labels = {
        "gene": np.array(names, object),
        "chrom": np.array(chrom_lists, object),
        "start": np.array(starts, float),
        "end": np.array(ends, float),
    }
    index_of = {name: index for index, name in enumerate(names)}
    return GeneList(labels, index_of, np.array([name in found_at for name in names]))
