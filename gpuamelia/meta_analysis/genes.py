"""The genes of a meta-analysis: those of any study, matched by name."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuamelia.analysis.findings import Findings
from gpuamelia.contigs import canonical, rank
from gpuamelia.errors import InputError
from gpuamelia.meta_analysis.scans import FinishedScan


def list_genes(scans: Sequence[FinishedScan], tables: Sequence[pd.DataFrame], notes: list[str]) -> Findings:
    """Return gene, chrom, start and end in genome order, from each scan's genes.tsv. `notes` may get a sentence.

    A gene is placed as in the first scan that places it. Positions on another build than the first are left out.
    """
    build = next((scan.build for scan in scans if scan.build), None)
    parts = []
    for scan, table in zip(scans, tables, strict=True):
        part = table[["gene", "chrom", "start", "end"]].drop_duplicates("gene").assign(scan=scan.name)
        parts.append(part if scan.build in (None, build) else part.assign(start=np.nan, end=np.nan))
    listed = pd.concat(parts, ignore_index=True)

    studies = listed.groupby("gene")["scan"].transform("size")
    for scan, part in zip(scans, parts, strict=True):
        if (studies[listed["scan"] == scan.name] == 1).all():
            other = listed["gene"][listed["scan"] != scan.name].iloc[0]
            raise InputError(
                f"{scan.name} shares no gene with another scan: it has names such as {part['gene'].iloc[0]}, and they "
                f"have such as {other}. Genes are matched by name, so scan with gene files that name them alike."
            )
    if alone := int((studies == 1).sum()):
        notes.append(f"Only one study has {alone:,} of the genes, which keep that study's results.")

    genes = listed.iloc[np.argsort(listed["start"].isna().to_numpy(), kind="stable")].drop_duplicates("gene")
    autosomes = scans[0].run["autosomes"]
    chroms = genes["chrom"].astype(object).fillna("")
    contigs = {chrom: canonical(chrom, autosomes) for chrom in chroms.unique()}
    spelling = {contig: chrom for chrom, contig in reversed(contigs.items())}  # The first is kept: chr1 or 1.
    order = {contig: index for index, contig in enumerate(sorted(spelling, key=lambda name: rank(name, autosomes)))}
    genes = genes.assign(
        chrom=[spelling[contigs[chrom]] for chrom in chroms],
        order=[order[contigs[chrom]] for chrom in chroms],
    )
    genes.loc[genes["start"].isna(), "order"] = len(order)  # A set with no one position comes last.
    genes = genes.sort_values(["order", "start", "end", "gene"])
    types = {"gene": object, "chrom": object, "start": float, "end": float}
    return {name: genes[name].to_numpy(kind) for name, kind in types.items()}
