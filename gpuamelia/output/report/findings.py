"""What each trait's results come to. Genes are counted and ranked by the p of genes.tsv."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuamelia.model.arrays import Flags
from gpuamelia.model.p_values import SIGNIFICANCE_LEVEL
from gpuamelia.output.report.series import Series, series_by_trait
from gpuamelia.output.report.tables import ReportTables

# The list of top genes has the significant ones, within these limits.
FEWEST_TOP_GENES = 10
MOST_TOP_GENES = 100
_MOST_PICTURED_GENES = 200  # for each trait


@dataclass(frozen=True)
class TraitSummary:
    """One trait's counts and series, as the page's prose and the methods paragraph need them."""

    trait: dict[str, Any]  # its entry in run.json
    masks: list[str]
    series: list[Series]
    gene_series: Series | None  # that of genes.tsv, unless no gene has a p
    # The next four count genes.
    tested: int
    significant: int
    suggestive: int  # not significant, but with a false discovery rate below the level
    guarded: int  # with a p that the call-rate guard more than doubled
    untested: list[tuple[str, int]]  # the number of genes for each reason
    methods: set[str]  # the values of results.tsv's `method`
    chromosomes: set[str]  # of the genes that some test ran on
    pictured: list[str]  # the genes whose variants the page holds

    @property
    def is_out_of_reach(self) -> bool:
        """Whether the permutations are unrefined, and too few for any gene to be significant."""
        series = self.gene_series
        return bool(series and series.floor and series.floor < series.threshold and not self.significant)

    @property
    def has_trouble(self) -> bool:
        """Whether the study's checks found a reason to doubt the findings."""
        return not self.trait.get("verdict", {}).get("trusted", True)


def summarise_traits(tables: ReportTables) -> list[TraitSummary]:
    """Return a summary for each trait, in the order of run.json."""
    is_suggestive = (tables.numbers("q_fdr") < SIGNIFICANCE_LEVEL) & ~tables.is_significant
    is_guarded = tables.numbers("p") > 2 * tables.numbers("p_unguarded")
    return [
        _summary(tables, name, series, is_suggestive, is_guarded) for name, series in series_by_trait(tables).items()
    ]


def _summary(
    tables: ReportTables, name: str, series: list[Series], is_suggestive: Flags, is_guarded: Flags
) -> TraitSummary:
    of_trait = tables.codes["trait"] == tables.names["trait"].index(name)
    gene_rows = of_trait & tables.is_gene_row
    test_rows = of_trait & ~tables.is_gene_row & tables.is_tested

    def codes_in(column: str, rows: Flags) -> list[int]:
        return np.flatnonzero(np.bincount(tables.codes[column][rows])).tolist()

    reasons = Counter(tables.name("note", row) for row in np.flatnonzero(gene_rows & ~tables.is_tested).tolist())
    chromosome_lists = tables.positions["chrom"].iloc[codes_in("gene", test_rows)].unique()
    return TraitSummary(
        trait=tables.traits[name],
        masks=[tables.names["mask"][code] for code in pd.unique(tables.codes["mask"][of_trait & ~tables.is_gene_row])],
        series=series,
        gene_series=next((one for one in series if one.mask is None), None),
        tested=int((gene_rows & tables.is_tested).sum()),
        significant=int((gene_rows & tables.is_significant).sum()),
        suggestive=int((gene_rows & is_suggestive).sum()),
        guarded=len(codes_in("gene", test_rows & is_guarded)),
        untested=reasons.most_common(),
        methods={tables.names["method"][code] for code in codes_in("method", test_rows)},
        chromosomes={chromosome for listed in chromosome_lists for chromosome in listed.split(",")},
        pictured=_pictured_genes(tables, series),
    )


def _pictured_genes(tables: ReportTables, series: list[Series]) -> list[str]:
    """Return the top genes of genes.tsv, and then as many of each test's as there is room for, the best first."""
    priorities = []
    for one in series:
        significant = int(tables.is_significant[one.rows].sum())
        count = min(max(significant, FEWEST_TOP_GENES), MOST_TOP_GENES)
        priorities += [(one.mask is not None, rank, row) for rank, row in enumerate(one.rows[:count].tolist())]
    genes = dict.fromkeys(tables.name("gene", row) for *_, row in sorted(priorities))
    return list(genes)[:_MOST_PICTURED_GENES]
