"""The columns of results.tsv and genes.tsv, and the adjustment of their p-values for the number of genes."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from gpuamelia.errors import OptionError
from gpuamelia.model.arrays import Floats
from gpuamelia.output.saved_table import SavedTable

RESULT_COLUMNS = [
    *("trait", "gene", "chrom", "start", "end", "mask", "test", "n_variants", "case_carriers", "control_carriers"),
    *("statistic", "p", "p_low", "p_high", "perms", "method", "p_unguarded", "p_asymptotic", "q_fdr", "p_fwer"),
    *("beta", "se", "odds_ratio", "or_low", "or_high", "note"),
    *("direction", "case_homozygotes", "control_homozygotes", "effect", "effect_low", "effect_high"),
]
GENE_COLUMNS = [
    *("trait", "gene", "chrom", "start", "end", "cases", "controls", "p", "q_fdr", "p_fwer"),
    *("best_test", "best_mask", "best_p", "n_variants", "case_carriers", "control_carriers"),
    *("case_homozygotes", "control_homozygotes", "effect", "effect_low", "effect_high", "note"),
]
GROUP_COLUMNS = [
    *("trait", "gene", "group", "mask", "test", "cases", "controls", "n_variants", "case_carriers", "control_carriers"),
    *("p", "q_fdr", "p_fwer", "effect", "effect_low", "effect_high", "note"),
]
HETEROGENEITY_COLUMNS = [
    *("trait", "gene", "mask", "test", "groups", "effect", "effect_low", "effect_high"),
    *("cochran_q", "i_squared", "p_heterogeneity"),
]
LEAVE_ONE_OUT_COLUMNS = [
    *("trait", "gene", "chrom", "pos", "id", "ref", "alt", "mask", "test"),
    *("n_variants", "case_carriers", "control_carriers", "p", "p_low", "p_high", "p_with_variant"),
    *("effect", "effect_low", "effect_high", "note"),
]
# These attributes of the results are None unless their option is given.
FOLLOW_UP_TABLES = ("leave_one_out", "groups", "heterogeneity")
_WHOLE_NUMBERS = (
    *("start", "end", "pos", "groups", "cases", "controls", "n_variants", "perms"),
    *("case_carriers", "control_carriers", "case_homozygotes", "control_homozygotes"),
)


class ScanResults(pd.DataFrame):
    """The table of results.tsv, with the scan's other tables as attributes, and run.json as `attrs["run"]`.

    The tables are not among the attrs because pandas copies and compares those in many operations, which a table in
    them would slow or break. Tables derived from this one are plain DataFrames.
    """

    _metadata: ClassVar[list[str]] = ["genes", "saved_tables", *FOLLOW_UP_TABLES]
    genes: pd.DataFrame
    leave_one_out: pd.DataFrame | None = None
    groups: pd.DataFrame | None = None
    heterogeneity: pd.DataFrame | None = None
    saved_tables: dict[str, SavedTable]  # by file name

    @property
    def variants(self) -> pd.DataFrame:
        return self._saved("variants.tsv", "A shard has no tables until it is merged.")

    @property
    def samples(self) -> pd.DataFrame:
        return self._saved("samples.tsv", "A shard has no tables until it is merged.")

    @property
    def carriers(self) -> pd.DataFrame:
        return self._saved("carriers.tsv", "It names people, so it needs carriers=True.")

    def tables_in_memory(self) -> dict[str, pd.DataFrame]:
        """Return this table and those of its attributes that aren't read from files, by their files' names."""
        tables = {f"{name}.tsv": getattr(self, name) for name in ("genes", *FOLLOW_UP_TABLES)} | {"results.tsv": self}
        return {name: table for name, table in tables.items() if table is not None}

    def _saved(self, name: str, why_absent: str) -> pd.DataFrame:
        if name not in self.saved_tables:
            raise OptionError(f"This scan made no {name}. {why_absent}")
        return self.saved_tables[name].frame


def adjusted(p: Floats) -> tuple[Floats, Floats]:
    """Return Benjamini and Hochberg's q and Holm's p. Only the p-values that aren't NaN count as tests."""
    tests = np.count_nonzero(~np.isnan(p))
    order = np.argsort(p)[:tests]  # NaN sorts last.
    ascending = p[order]
    rank = np.arange(1, tests + 1)
    fdr = np.full(len(p), np.nan)
    fdr[order] = np.minimum.accumulate((ascending * tests / rank)[::-1])[::-1]
    fwer = np.full(len(p), np.nan)
    fwer[order] = np.minimum(np.maximum.accumulate(ascending * (tests + 1 - rank)), 1)
    return fdr, fwer


def adjusted_over_genes(p: Floats, rows_a_gene: int) -> dict[str, Floats]:
    """Return the columns q_fdr and p_fwer, for a table in which every gene has the same masks and tests in turn.

    Each mask and test is adjusted over the genes by itself.
    """
    fdr, fwer = np.stack([adjusted(column) for column in p.reshape(-1, rows_a_gene).T], axis=2)
    return {"q_fdr": fdr.ravel(), "p_fwer": fwer.ravel()}


def as_frame(columns: Mapping[str, np.ndarray], names: Sequence[str] = RESULT_COLUMNS) -> pd.DataFrame:
    """Return a table of the named columns, in order, skipping any that are absent."""
    frame = pd.DataFrame({name: columns[name] for name in names if name in columns}, copy=False)
    return frame.astype({name: "Int64" for name in _WHOLE_NUMBERS if name in frame})
