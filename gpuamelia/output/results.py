"""results.tsv."""

import numpy as np
import pandas as pd

from gpuamelia.model.arrays import Floats

COLUMNS = [
    *("trait", "gene", "chrom", "start", "end", "mask", "test", "n_variants", "case_carriers", "control_carriers"),
    *("statistic", "p", "p_low", "p_high", "perms", "method", "p_unguarded", "p_asymptotic", "q_fdr", "p_fwer"),
    *("beta", "se", "odds_ratio", "or_low", "or_high", "note"),
]
WHOLE_NUMBERS = ("start", "end", "n_variants", "case_carriers", "control_carriers", "perms")


def adjusted(p: Floats) -> tuple[Floats, Floats]:
    """Benjamini-Hochberg's q and Holm's p, over the p-values that aren't NaN."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    ascending, rank = p[order], np.arange(1, len(order) + 1)
    fdr, fwer = np.full((2, len(p)), np.nan)
    fdr[order] = np.minimum.accumulate((ascending * len(order) / rank)[::-1])[::-1]
    fwer[order] = np.minimum(np.maximum.accumulate(ascending * rank[::-1]), 1)
    return fdr, fwer


def as_frame(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """Those of COLUMNS that are given, in order."""
    frame = pd.DataFrame({name: columns[name] for name in COLUMNS if name in columns})
    return frame.astype({name: "Int64" for name in WHOLE_NUMBERS if name in frame})
