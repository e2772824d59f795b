"""Joins the findings of --by and of --leave-one-out into their tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuamelia.analysis.findings import EFFECTS, Findings, joined
from gpuamelia.analysis.pooling import pool
from gpuamelia.methods.registry import OMNIBUS
from gpuamelia.output.results import GROUP_COLUMNS, HETEROGENEITY_COLUMNS, LEAVE_ONE_OUT_COLUMNS, as_frame
from gpuamelia.run.assembly import GeneList, ScanFindings
from gpuamelia.run.leave_one_out import UsedVariants, Variant, set_name
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.study import Study


def group_tables(study: Study, findings: ScanFindings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of groups.tsv and heterogeneity.tsv."""
    group_rows = []
    heterogeneity_rows = []
    for trait, analysis in enumerate(study.analyses):
        tables = []
        for index, group in enumerate(study.subgroups, len(study.analyses)):
            if group.trait == trait:
                table = findings.table(index)
                tables.append(table | {"group": np.full(len(table["p"]), group.label, object)})
        # A gene's groups come together.
        of_trait = joined(tables)
        order = np.argsort(of_trait["gene_index"], kind="stable")
        group_rows.append({name: of_trait[name][order] for name in GROUP_COLUMNS})
        whole = findings.trait_tables[trait]
        heterogeneity_rows.append(_heterogeneity(whole, tables, len(study.masks), analysis.binary))
    return as_frame(joined(group_rows), GROUP_COLUMNS), as_frame(joined(heterogeneity_rows), HETEROGENEITY_COLUMNS)


def _heterogeneity(whole: Findings, groups: Sequence[Findings], mask_count: int, binary: bool) -> Findings:
    """Return a row for each gene and mask. The effects are those of the first test that used the most variants."""
    gene_count = whole["gene_index"][-1] + 1
    candidates = np.flatnonzero(whole["test"] != OMNIBUS).reshape(gene_count * mask_count, -1)  # sets x tests
    rows = candidates[np.arange(len(candidates)), whole["n_variants"][candidates].argmax(1)]
    by_group = (
        np.array([group[name][rows] for group in groups]) for name in (*EFFECTS, "case_carriers", "control_carriers")
    )
    pooled = pool(*by_group, binary=binary)
    labels = {name: whole[name][rows] for name in ("trait", "gene", "mask", "test")}
    return labels | pooled._asdict() | {"groups": pooled.studies}


def leave_one_out_table(
    study: Study, findings: ScanFindings, results: Sequence[PieceResult], used: UsedVariants
) -> pd.DataFrame:
    """Return the table of leave_one_out.tsv, from the results of that round's pieces."""
    by_gene = used.by_gene()
    genes = sorted(by_gene, key=findings.genes.index_of.__getitem__)
    # Records that differ only in their IDs are left out together.
    sets = {set_name(gene, variant.key): (gene, variant) for gene in genes for variant in by_gene[gene]}
    labels = {"gene": np.array([gene for gene, _ in sets.values()], object)}
    for name in Variant._fields:
        column = [getattr(variant, name) for _, variant in sets.values()]
        labels[name] = np.array(column, float if name == "pos" else object)
    set_list = GeneList(labels, {name: index for index, name in enumerate(sets)}, np.ones(len(sets), bool))
    without = ScanFindings(study, set_list, [(result, set()) for result in results], blocked={})
    whole_gene = np.array([findings.genes.index_of[gene] for gene, _ in sets.values()])
    used_by = [by_gene[gene][variant] for gene, variant in sets.values()]  # as (trait, mask) pairs

    tables = []
    for trait, analysis in enumerate(study.analyses):
        table = without.table(trait)
        p_by_gene = findings.trait_tables[trait]["p"].reshape(len(findings.genes.index_of), -1)
        table["p_with_variant"] = p_by_gene[whole_gene].ravel()
        # Leaving a variant out changes only the masks that use it, and the omnibus test.
        masks = [{mask for name, mask in pairs if name == analysis.name} for pairs in used_by]
        is_changed = [
            bool(masks[index]) if test == OMNIBUS else mask in masks[index]
            for index, mask, test in zip(table["gene_index"].tolist(), table["mask"], table["test"], strict=True)
        ]
        tables.append({name: table[name][is_changed] for name in LEAVE_ONE_OUT_COLUMNS})
    return as_frame(joined(tables), LEAVE_ONE_OUT_COLUMNS)
