"""RareCover (Bhatia et al. 2010): the union of variants whose carriers go most closely with the trait."""

from typing import Any

from gpuamelia.methods.gene_arrays import GeneArrays

# A variant joins the union only if it raises the chi-square by more than this, the paper's Q.
_LEAST_GAIN = 0.5


def rarecover(gene: GeneArrays, labels: Any) -> Any:
    """Return the chi-square of a union that is built greedily, a variant at a time, in each permutation.

    It is the score test of being in the union. Without covariates, that is Pearson's chi-square for a 2 x 2 table.
    """
    xp = gene.xp
    carries = (gene.genotype_doses > 0).astype(xp.float64)
    final = xp.zeros(labels.shape[1])

    # These arrays have a column for each permutation whose union is still growing.
    growing = xp.arange(labels.shape[1])
    excess_outside = gene.sum_by_genotype(labels - gene.expected[:, None])
    variance_outside = xp.repeat(gene.sum_by_genotype(gene.variance)[:, None], len(growing), axis=1)
    excess = xp.zeros(len(growing))
    variance = xp.zeros(len(growing))
    while len(growing):
        with_each_excess = excess + carries @ excess_outside
        with_each_variance = variance + carries @ variance_outside
        chi_squares = _chi_square(gene, with_each_excess, with_each_variance)
        # Rounded, so that of two equal variants every device takes the first.
        best = xp.round(chi_squares, 9).argmax(0)
        columns = xp.arange(len(growing))
        kept = xp.flatnonzero(chi_squares[best, columns] > final[growing] + _LEAST_GAIN + 1e-9)

        growing = growing[kept]
        best = best[kept]
        final[growing] = chi_squares[best, kept]
        excess = with_each_excess[best, kept]
        variance = with_each_variance[best, kept]
        still_outside = 1 - carries[best].T
        excess_outside = excess_outside[:, kept] * still_outside
        variance_outside = variance_outside[:, kept] * still_outside
    return final


def _chi_square(gene: GeneArrays, excess: Any, variance: Any) -> Any:
    # The labels have a fixed sum, so a union of everyone can't vary.
    given_total = variance * (1 - variance / max(gene.total_variance, 1e-300))
    can_vary = given_total > 1e-9 * variance
    return gene.xp.where(can_vary, excess**2 / gene.xp.where(can_vary, given_total, 1), 0)
