"""One p-value for each gene, from all its tests and masks.

The rule is the harmonic mean of the p-values (Wilson 2019). Its far tail is right however the tests are correlated, and
a p near 1, which a gene with few carriers often has, adds almost nothing to it. The Cauchy rule would let that one p
cancel a strong signal.
"""

import re
from collections.abc import Sequence

import numpy as np

from gpuamelia.analysis.findings import COUNTS, EFFECTS, EVERY_MASK, Findings, blank, placed, smallest_in_groups, taken
from gpuamelia.model.arrays import Flags, Floats, Ints

# The plain harmonic mean of K p-values is below 0.05 too often: up to 1.2 times for K = 5, and 1.5 times for K = 60,
# with normal scores of any equal correlation. Multiplying it by 1 + this x ln K takes that back to the level.
_MARGIN = 0.15
_CONTROL_MASK = re.compile(r"synonymous(_variant)?(_maf[\d.e-]+)?", re.IGNORECASE)


def masks_in_omnibus(labels: Sequence[str]) -> Flags:
    """Return whether each mask counts towards a gene's p. The synonymous mask does only if there is no other."""
    is_control = np.array([_CONTROL_MASK.fullmatch(label) is not None for label in labels], bool)
    return ~is_control | is_control.all()


def combined_p(p: Floats, gene: Ints) -> Floats:
    """Return each gene's p, given its tests' (NaN for one that didn't run) and the ascending gene of each of them.

    It is at least the gene's smallest p, and at most that times the number of tests. It is NaN if no test ran.
    """
    smallest = p[smallest_in_groups(p, gene)]
    ran = ~np.isnan(p)
    tests = np.bincount(gene, ran)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Relative to the smallest p, so that 1 / p can't overflow. An interval may start at 0.
        relative = np.where(p == smallest[gene], 1, smallest[gene] / p)
        harmonic_mean = smallest * tests / np.bincount(gene, np.where(ran, relative, 0))
        with_margin = harmonic_mean * (1 + _MARGIN * np.log(tests))
    return np.minimum(np.minimum(with_margin, smallest * tests), 1)


def omnibus(by_test: dict[str, Findings], genes: list[str], masks: Ints, included: Flags) -> Findings:
    """Return findings with a row for each gene, which has the counts and the effect of its best test and mask.

    `by_test` has a row for each set, as do the other arguments. A gene's sets are next to each other.
    """
    names = np.array(genes, object)
    starts_gene = np.append(True, names[1:] != names[:-1])
    # From here on there is an entry for each set and test, set after set.
    gene = np.repeat(np.cumsum(starts_gene) - 1, len(by_test))
    is_member = np.repeat(included, len(by_test))

    def column(name: str) -> np.ndarray:
        return np.column_stack([findings[name] for findings in by_test.values()]).ravel()

    p = np.where(is_member, column("p"), np.nan)
    best = smallest_in_groups(p, gene)
    best_set, best_test = np.divmod(best, len(by_test))

    findings = blank(len(best))
    findings |= {name: column(name)[best] for name in (*COUNTS, *EFFECTS, "note")}
    findings["statistic"] = findings["best_p"] = p[best]
    findings["best_test"] = np.array(list(by_test), object)[best_test]
    findings["best_mask"] = masks[best_set].astype(np.float64)
    findings["method"][:] = "harmonic mean"
    findings["p"] = combined_p(p, gene)
    for name in "p_low", "p_high", "p_unguarded":
        # A regression's p has no Monte Carlo error, and so no interval.
        values = np.where(np.isnan(column(name)) | ~is_member, p, column(name))
        findings[name] = combined_p(values, gene)
    findings["p_low"] = np.minimum(findings["p_low"], findings["p"])
    findings["p_high"] = np.maximum(findings["p_high"], findings["p"])

    tested = np.flatnonzero(~np.isnan(findings["p"]))
    whole = placed(taken(findings, tested), tested, len(best), "no test ran")
    only_controls = np.bincount(gene, is_member) == 0
    whole["note"][only_controls] = "only the synonymous mask has variants, and it is a control"
    return whole | {"gene": names[starts_gene], "mask": np.full(len(best), EVERY_MASK)}
