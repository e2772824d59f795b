"""genes.tsv and results.tsv as one set of rows, so that a gene's p is plotted and listed just as a test's is.

The rows of genes.tsv come first. Each has `omnibus` as its test, and the gene's best mask as its mask.
"""

from typing import Any

import numpy as np
import pandas as pd

from gpuamelia.contigs import HUMAN_AUTOSOMES
from gpuamelia.methods.registry import METHODS, OMNIBUS, AssociationTest
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.p_values import SIGNIFICANCE_LEVEL
from gpuamelia.output.report.genome_axis import genome_axis
from gpuamelia.output.results import ScanResults

_LABELS = ("trait", "gene", "mask", "test", "method", "note")
_LARGEST_SCORE = 324  # -log10 of the smallest double


def as_numbers(column: pd.Series) -> Floats:
    """Return a column as floats, with NaN for no value."""
    return column.to_numpy(np.float64, na_value=np.nan)


def as_scores(p: Floats) -> Floats:
    """Return -log10 p, which the report calls a score. It is finite even for 0, and fits in single precision."""
    with np.errstate(divide="ignore"):
        return np.minimum(np.abs(np.log10(p)), _LARGEST_SCORE)


def described_test(name: str) -> AssociationTest:
    """Return a test's entry. A meta-analysis may meet a user's test that was added only where the studies were run."""
    if name in METHODS:
        return METHODS[name]
    return AssociationTest(display_name=name, description=f"a permutation test of their own ({name})")


def scan_options(run: dict[str, Any]) -> dict[str, Any]:
    """Return a scan's options. A meta-analysis gives its first study's, as all share their model and alternative."""
    return run["meta"]["studies"][0]["run"]["options"] if "meta" in run else run["options"]


def studies_of(run: dict[str, Any], trait_name: str) -> list[str]:
    """Return the names of a meta-analysis's studies that have this trait. A scan has none."""
    studies = run["meta"]["studies"] if "meta" in run else []
    return [study["name"] for study in studies if any(trait["name"] == trait_name for trait in study["run"]["traits"])]


class ReportTables:
    """A scan's results and its run.json. Each column of text is kept as `codes`, which index its `names`."""

    def __init__(self, results: ScanResults, run: dict[str, Any]) -> None:
        self.results = results
        self.run = run
        self.traits: dict[str, dict[str, Any]] = {trait["name"]: trait for trait in run["traits"]}
        self.autosomes: int = run.get("autosomes", HUMAN_AUTOSOMES)
        self.genes = results.genes.assign(test=OMNIBUS, mask=results.genes["best_mask"], method="harmonic mean")
        # Any omnibus rows of results.tsv repeat genes.tsv.
        self._kept_results = np.asarray(results["test"], object) != OMNIBUS

        self.codes: dict[str, Ints] = {}
        self.names: dict[str, list[str]] = {}
        for column in _LABELS:
            texts = np.concatenate([self.genes[column], np.asarray(results[column], object)[self._kept_results]])
            self.codes[column], names = pd.factorize(texts, use_na_sentinel=False)
            self.names[column] = [name if isinstance(name, str) else "" for name in names]
        self.score = as_scores(self.numbers("p"))
        self.is_tested = ~np.isnan(self.score)
        self.is_significant = self.numbers("p_fwer") < SIGNIFICANCE_LEVEL
        self.is_gene_row = np.arange(len(self.score)) < len(self.genes)

        # These follow the codes of the genes.
        _, first_rows = np.unique(self.codes["gene"][self.is_gene_row], return_index=True)
        self.positions = self.genes[["chrom", "start", "end"]].iloc[first_rows].fillna({"chrom": ""})
        self.axis = genome_axis(self.positions, self.autosomes)

    def numbers(self, column: str) -> Floats:
        """Return a column over all the rows. It is NaN in the rows of a table that lacks it."""
        of_genes, of_results = (
            as_numbers(table[column]) if column in table else np.full(len(table), np.nan)
            for table in (self.genes, self.results)
        )
        return np.concatenate([of_genes, of_results[self._kept_results]])

    def name(self, column: str, row: int) -> str:
        """Return the text of one row in one of the columns that are kept as codes."""
        return self.names[column][self.codes[column][row]]

    def codes_of(self, column: str, texts: pd.Series) -> Ints:
        """Return the codes of the names in another table's column, with -1 for a name that no row has."""
        code_of = {name: code for code, name in enumerate(self.names[column])}
        return np.array([code_of.get(text, -1) for text in texts.tolist()], np.int64)
