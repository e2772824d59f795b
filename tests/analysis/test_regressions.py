from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import chi2, kurtosis, skew

from tests.cohorts import Genes, NullGenes, Scanner, awkward_genes, awkward_trait, case_control, trait_of
from tests.literal import guard, scores
from tests.methods.compare import Comparison

BOTH = ("ariel", "collapsing")


def outside_fit(model, w):
    """Beta, its standard error and p, from statsmodels."""
    design = np.column_stack([w, model.design])
    if not model.binary:
        fit = sm.OLS(model.y, design).fit()
        return fit.params[0], fit.bse[0], fit.pvalues[0]
    fit, without = (sm.Logit(model.y, x).fit(disp=False, tol=1e-12) for x in (design, model.design))
    return fit.params[0], fit.bse[0], chi2.sf(2 * (fit.llf - without.llf), 1)


def is_far_from_normal(residuals, carriers):
    return abs(skew(residuals)) / np.sqrt(carriers) > 0.1 or abs(kurtosis(residuals)) / carriers > 0.2


def predictor_of(gene, test):
    return scores.predictor(gene.chosen(test), gene.model.y.size, weighted=test == "ariel")


@pytest.mark.parametrize("quality", ["genotype", "site"])
@pytest.mark.parametrize("binary, covariates, strata", [(True, 0, 1), (True, 2, 2), (False, 0, 1), (False, 2, 2)])
def test_fits_agree_with_statsmodels(binary, covariates, strata, quality):
    rng = np.random.default_rng(0)
    trait = awkward_trait(rng, 600, binary=binary, covariates=covariates, strata=strata)
    both = Comparison(trait, awkward_genes(rng, 600, [12, 20], most=0.08), tests=BOTH, quality=quality)
    # With covariates, a logistic fit may stop within 1e-4.
    close = {"rel": 2e-4 if binary and covariates else 1e-7}
    for test in BOTH:
        for gene, row in both.tested(test):
            beta, se, p = outside_fit(both.model, predictor_of(gene, test))
            replaced = p < 1e-3 or (not binary and is_far_from_normal(both.model.residual, row["case_carriers"]))
            assert row["method"] == ("permutation" if replaced else "ml" if binary else "ols")
            beta, se = beta / row["n_variants"], se / row["n_variants"]
            assert (row["beta"], row["se"], row["p_asymptotic" if replaced else "p_unguarded"]) == pytest.approx(
                (beta, se, p), **close
            )
            ratios = np.exp(beta + np.array([0, -1, 1]) * 1.959964 * se)
            found = [row["odds_ratio"], row["or_low"], row["or_high"]]
            assert found == pytest.approx(ratios, **close) if binary else np.isnan(found).all()


@pytest.mark.parametrize("in_cases, in_controls, method", [(20, 20, "ml"), (19, 40, "firth"), (7, 0, "firth")])
def test_few_carriers_get_firths_odds_ratio(in_cases, in_controls, method):
    """In a two-by-two table, Firth's penalty adds a half to each cell."""
    codes = np.concatenate([np.arange(300) < in_cases, np.arange(700) < in_controls])[None].astype(np.uint8)
    found = Scanner(case_control(300, 700), tests=BOTH, quality="none")(Genes(codes, np.array([0, 1])))
    a, b, c, d = np.array([in_cases, 300 - in_cases, in_controls, 700 - in_controls]) + 0.5 * (method == "firth")
    for test in BOTH:
        assert found[test]["method"][0] == ("ml" if method == "ml" else "permutation")
        assert found[test]["odds_ratio"][0] == pytest.approx(a * d / (b * c), rel=1e-6)


def test_uneven_genes_survive_the_plain_count():
    trait, changed = case_control(500, 500), set()
    genes = NullGenes(np.random.default_rng(1), trait.values == 1).draw(24, sizes=[12] * 24, common=0.9)
    both = Comparison(trait, replace(genes, site_phred=np.full(len(genes.codes), np.nan)), tests=BOTH)
    for test in BOTH:
        for gene, row in both.tested(test):
            beta, _, check = outside_fit(both.model, scores.plain_count(gene.chosen(test)))
            check, opposed = min(check * guard.ratio(gene.chosen(test), both.model), 1), beta * row["beta"] < -1e-12
            changed.add("opposed" if opposed else "weaker" if check > row["p_unguarded"] else "neither")
            assert row["p"] == pytest.approx(1 if opposed else max(row["p_unguarded"], check), rel=1e-6)
    assert changed == {"opposed", "weaker", "neither"}


def test_a_one_sided_p_is_half_on_the_effects_side():
    rng = np.random.default_rng(2)
    trait, genes = trait_of(rng.normal(size=300)), awkward_genes(rng, 300, [5] * 8, most=0.05)
    both, up, down = (
        Scanner(trait, tests=("ariel",), alternative=side)(genes)["ariel"] for side in ("two-sided", "greater", "less")
    )
    assert up["p_unguarded"] + down["p_unguarded"] == pytest.approx(1)
    assert np.where(both["beta"] > 0, up["p_unguarded"], down["p_unguarded"]) == pytest.approx(both["p_unguarded"] / 2)


def test_variants_chosen_in_the_cases_get_a_permutation_p():
    rng = np.random.default_rng(3)
    both = Comparison(awkward_trait(rng, 200), awkward_genes(rng, 200, [4, 9]), tests=BOTH, maf_from="cases")
    for test in BOTH:
        for gene, row in both.tested(test):
            assert row["method"] == "permutation" and "--maf-from" in row["note"]
            assert row["p_unguarded"] == pytest.approx(gene.p(f"{test}-perm", both.labellings))


def test_the_effect_of_a_gene_is_that_of_carrying_one_variant():
    """With complete calls, the collapsing test's predictor is the count of variants over their number."""
    rng = np.random.default_rng(5)
    codes = rng.binomial(1, 0.02, (6, 800)).astype(np.uint8)
    trait = trait_of(rng.normal(size=800) + 0.3 * codes.sum(0))
    fit = sm.OLS(trait.values, sm.add_constant(codes.sum(0) * 1.0)).fit()
    for test in "collapsing", "skat":
        found = Scanner(trait, tests=(test, "omnibus"), quality="none", device="numpy", perms=32)
        gene = found(Genes(codes, np.array([0, 6])))["omnibus"]
        effect = [gene[name][0] for name in ("effect", "effect_low", "effect_high")]
        assert effect == pytest.approx([fit.params[1], *fit.conf_int()[1]])
