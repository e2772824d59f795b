"""Joins the outcomes of a scan's tasks into its table of results."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuamelia.analysis.conclude import EVERY_MASK
from gpuamelia.analysis.findings import NOTHING_PASSED, Findings, add_note, blank, joined
from gpuamelia.analysis.trait_analysis import TraitAnalysis
from gpuamelia.contigs import Interval, canonical, rank
from gpuamelia.methods.registry import OMNIBUS
from gpuamelia.output.results import adjusted, as_frame
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.study import Study

_NOTHING_FOUND = "no variant in the genotypes"


def assemble(
    study: Study, first: Sequence[PieceResult], second: Sequence[PieceResult], redone: set[str]
) -> pd.DataFrame:
    """A row for every trait, gene, mask and test. `redone` names the genes of the second round."""
    genes, seen = _genes(study, first)
    place = {gene: k for k, gene in enumerate(genes["gene"])}
    parts = []
    for outcomes, superseded in (first, redone), (second, set()):
        for results in (outcome.results for outcome in outcomes if outcome.results):
            gene = np.array([-1 if name in superseded else place[name] for name in results["gene"]])
            parts.append({name: column[gene >= 0] for name, column in (results | {"gene": gene}).items()})
    found = (
        joined(parts) if parts else blank(0) | {name: np.zeros(0, int) for name in ("trait", "gene", "mask", "test")}
    )

    tables = []
    for trait, analysis in enumerate(study.analyses):
        layout = _layout(study, analysis)
        table = blank(len(place) * len(layout), NOTHING_PASSED)
        table["note"][np.repeat(~seen, len(layout))] = _NOTHING_FOUND
        if not analysis.binary:
            table["control_carriers"][:] = np.nan
        own = np.flatnonzero(found["trait"] == trait)
        slots = [layout[key] for key in zip(found["mask"][own].tolist(), found["test"][own].tolist(), strict=True)]
        rows = found["gene"][own] * len(layout) + np.array(slots, int)
        for name, column in table.items():
            column[rows] = found[name][own]
        _note_blocked(table, first, trait, analysis, place, len(layout))
        tables.append(table | _labels(study, analysis, genes, layout) | _adjustments(table, len(layout)))
    return as_frame(joined(tables))


def _layout(study: Study, analysis: TraitAnalysis) -> dict[tuple[int, str], int]:
    """The place among a gene's rows of each mask and test."""
    keys = [(mask, test) for mask in range(len(study.masks)) for test in analysis.tests if test != OMNIBUS]
    return {key: slot for slot, key in enumerate(keys + [(EVERY_MASK, OMNIBUS)] * (OMNIBUS in analysis.tests))}


def _labels(study: Study, analysis: TraitAnalysis, genes: Findings, layout: dict[tuple[int, str], int]) -> Findings:
    masks = {place: mask.label for place, mask in enumerate(study.masks)}
    masks[EVERY_MASK] = masks[0] if len(masks) == 1 else "any"
    count = len(genes["gene"])
    return {name: np.repeat(column, len(layout)) for name, column in genes.items()} | {
        "trait": np.full(count * len(layout), analysis.name, object),
        "mask": np.tile(np.array([masks[mask] for mask, _ in layout], object), count),
        "test": np.tile(np.array([test for _, test in layout], object), count),
    }


def _adjustments(table: Findings, slots: int) -> Findings:
    fdr, fwer = np.stack([adjusted(p) for p in table["p"].reshape(-1, slots).T], axis=2)
    return {"q_fdr": fdr.ravel(), "p_fwer": fwer.ravel()}


def _note_blocked(
    table: Findings,
    first: Sequence[PieceResult],
    trait: int,
    analysis: TraitAnalysis,
    place: dict[str, int],
    slots: int,
) -> None:
    notes = {
        gene: analysis.obstacles[ploidy_region]
        for outcome in first
        for own, gene, ploidy_region in zip(
            *(outcome.blocked[name].tolist() for name in ("trait", "gene", "ploidy_region")), strict=True
        )
        if own == trait
    }
    for gene, note in notes.items():
        rows = place[gene] * slots + np.arange(slots)
        table["note"][rows[table["note"][rows] == NOTHING_PASSED]] = ""
        add_note(table, rows, note)


def _genes(study: Study, first: Sequence[PieceResult]) -> tuple[Findings, np.ndarray]:
    """Every set's name and place, in genome order, and whether any allele of it was read."""
    sighted: dict[str, list[Interval]] = defaultdict(list)
    spelling: dict[str, str] = {}
    for outcome in first:
        columns = (outcome.gene_extents[name].tolist() for name in ("gene", "chrom", "start", "end"))
        for gene, chrom, start, end in zip(*columns, strict=True):
            spelling.setdefault(contig := canonical(chrom, study.autosomes), chrom)
            sighted[gene].append(Interval(contig, start, end))
    prefix = "chr" if any(chrom.startswith("chr") for chrom in spelling.values()) else ""

    rows = []
    for gene in dict.fromkeys([*study.catalog.declared(), *sighted]):
        extent = study.catalog.extent(gene) or sighted.get(gene, ())
        contigs = sorted({part.contig for part in extent}, key=lambda contig: rank(contig, study.autosomes))
        start, end = np.nan, np.nan
        if len(contigs) == 1:
            start, end = min(part.start for part in extent), max(part.end for part in extent)
        order = (0, rank(contigs[0], study.autosomes), start, end, gene) if len(contigs) == 1 else (1, gene)
        rows.append((order, gene, ",".join(spelling.get(contig, prefix + contig) for contig in contigs), start, end))
    _, names, chroms, starts, ends = zip(*sorted(rows), strict=True)
    genes = {"gene": np.array(names, object), "chrom": np.array(chroms, object)}
    genes |= {"start": np.array(starts, float), "end": np.array(ends, float)}
    return genes, np.array([name in sighted for name in names])
