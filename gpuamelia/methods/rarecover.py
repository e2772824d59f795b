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
    permutations = labels.shape[1]
    final = xp.zeros(permutations)
    genotype_excess = gene.sum_by_genotype(labels - gene.expected[:, None])
    genotype_variance = gene.sum_by_genotype(gene.variance)
    is_outside = xp.ones(genotype_excess.shape, bool)

    # These have a row for each permutation whose union is still growing, and a column for each variant. They hold the
    # sums over the people of the union and of that variant.
    growing = xp.arange(permutations)
    variants = gene.by_variant
    excess = variants.sums(genotype_excess[variants.column]).T.copy()
    variance = xp.tile(variants.sums(genotype_variance[variants.column]), (permutations, 1))
    while len(growing):
        chi_squares = _chi_square(gene, excess, variance)
        # Of two variants that are equal but for rounding, every device takes the first.
        largest = chi_squares.max(1)
        best = (chi_squares >= largest[:, None] - 1e-9).argmax(1)
        kept = xp.flatnonzero(largest > final[growing] + _LEAST_GAIN + 1e-9)
        final[growing[kept]] = largest[kept]
        if len(kept) < len(growing):
            growing = growing[kept]
            best = best[kept]
            excess = excess[kept]
            variance = variance[kept]

        row, genotype = variants.entries_of(best)
        is_new = is_outside[genotype, growing[row]]
        row = row[is_new]
        genotype = genotype[is_new]
        is_outside[genotype, growing[row]] = False
        # The people who join add to every column, but for the variants that they carry, which counted them already.
        joined, carried = gene.by_genotype.entries_of(genotype)
        for sums, added in (excess, genotype_excess[genotype, growing[row]]), (variance, genotype_variance[genotype]):
            total = xp.zeros(len(growing))
            xp.add.at(total, row, added)
            sums += total[:, None]
            xp.add.at(sums, (row[joined], carried), -added[joined])
    return final


def _chi_square(gene: GeneArrays, excess: Any, variance: Any) -> Any:
    """Return each union's chi-square, from its excess of cases and the sum of its people's variances."""
    # The labels have a fixed sum, so a union of everyone can't vary.
    given_total = variance * (1 - variance / max(gene.total_variance, 1e-300))
    given_total[given_total <= 1e-9 * variance] = gene.xp.inf
    return excess**2 / given_total
