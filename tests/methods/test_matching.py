import numpy as np
import pytest

from gpuamelia.model.codes import HET, HOM_ALT, MISSING
from tests.cohorts import Genes, Scanner, awkward_genes, awkward_trait, case_control, trait_of
from tests.literal.matching import group_by_pairs, group_by_totals
from tests.literal.scan import at_least
from tests.literal.study import every_labelling
from tests.methods.compare import Comparison

BOTH = ("kbat", "amelia")
LOOSE = {"tests": BOTH, "maf": (0.25,), "max_missing": 0.3}


def one_gene(*rows):
    codes = np.array(rows, np.uint8)
    return Genes(codes, np.array([0, len(rows)]), np.ones(codes.shape), np.full(len(rows), np.nan))


def test_the_totals_formula_is_the_sum_over_pairs():
    rng = np.random.default_rng(0)
    g, q = rng.integers(3, size=30), rng.random(30)
    assert group_by_totals(q @ (g == 1), q @ (g == 2), 30, q.sum(), q @ q) == pytest.approx(
        group_by_pairs(g, q), rel=1e-12
    )


@pytest.mark.parametrize("quality", ["genotype", "site", "none"])
@pytest.mark.parametrize("null", ["held", "literal"])
def test_statistics_and_counts_equal_the_pair_by_pair_ones(quality, null):
    rng = np.random.default_rng(1)
    genes = awkward_genes(rng, 50, [1, 1, 2, 4, 9])
    Comparison(awkward_trait(rng, 50), genes, quality=quality, null=null, **LOOSE).check()


@pytest.mark.parametrize("least", [0, 1, 10])
def test_calls_below_the_least_quality_are_missing(least):
    rng = np.random.default_rng(2)
    genes = awkward_genes(rng, 60, [3, 8], missing=0.01)
    for quality in "genotype", "site":
        Comparison(awkward_trait(rng, 60), genes, quality=quality, min_quality=least, **LOOSE).check()


@pytest.mark.parametrize("covariates, strata", [(2, 1), (0, 3), (1, 2)])
def test_the_gap_between_the_groups_is_centred_on_the_covariates(covariates, strata):
    rng = np.random.default_rng(3)
    trait = awkward_trait(rng, 80, covariates=covariates, strata=strata)
    Comparison(trait, awkward_genes(rng, 80, [1, 3, 7]), **LOOSE).check()


@pytest.mark.parametrize("maf_from", ["all", "cases", "controls"])
@pytest.mark.parametrize("null", ["held", "literal"])
def test_p_agrees_with_every_labelling_of_a_tiny_cohort(null, maf_from):
    rng, perms = np.random.default_rng(4), 40_000
    genes = awkward_genes(rng, 9, [1, 2, 4, 4], missing=0.08)
    options = LOOSE | {"null": null, "maf_from": maf_from, "max_missing": 0.5}
    both = Comparison(case_control(4, 5), genes, perms=perms, **options)
    labellings, chance = every_labelling(both.model)
    for test in BOTH:
        for gene, row in both.tested(test):
            observed, *values = gene.extremities(test, labellings)
            exact = min(chance @ at_least(np.array(values), observed), 1)
            assert abs(row["p_unguarded"] - exact) <= 4 * np.sqrt(exact * (1 - exact) / perms) + 1e-12


def test_the_two_nulls_agree_when_calls_are_complete_and_certain():
    rng = np.random.default_rng(5)
    genes, trait = one_gene(*rng.binomial(2, 0.05, (6, 70))), awkward_trait(rng, 70)
    held, literal = (Scanner(trait, null=null, device="numpy", **LOOSE)(genes) for null in ("held", "literal"))
    assert held["kbat"]["p"] == literal["kbat"]["p"] == held["amelia"]["p"] < 1


@pytest.mark.parametrize("device", ["cpu", "numpy"])
@pytest.mark.parametrize("null", ["held", "literal"])
def test_equal_groups_give_zero_and_every_permutation_ties_or_beats_it(null, device):
    genes = one_gene([HET, HOM_ALT, 0, 0, 0, 0, 0] * 2, [0, 0, HET, MISSING, 0, 0, 0] * 2)
    genes.quality[:] = np.tile(np.linspace(0.3, 0.9, 7), 2)
    found = Scanner(case_control(7, 7), null=null, device=device, perms=500, **LOOSE)(genes)
    for test in BOTH:
        assert (found[test]["statistic"][0], found[test]["p"][0]) == (0, 1)


@pytest.mark.parametrize("device", ["cpu", "numpy"])
@pytest.mark.parametrize("null", ["held", "literal"])
def test_no_spread_within_the_groups_gives_infinity(null, device):
    """The two cases make one pair, and the controls are all alike."""
    genes = one_gene([HET, 0, 0, 0, 0, 0, 0, 0])
    genes.quality[:, :2] = 0.7, 0.3
    both = Comparison(case_control(2, 6), genes, null=null, device=device, perms=200, **LOOSE)
    both.check()
    assert both.found["kbat"]["statistic"][0] == both.found["amelia"]["statistic"][0] == np.inf
    assert both.found["kbat"]["p"][0] == pytest.approx(2 / 8, abs=0.1)


def test_a_group_of_carriers_is_noted_since_it_looks_like_a_group_of_none():
    found = Scanner(case_control(3, 17), device="numpy", **LOOSE)(one_gene([HET] * 3 + [0] * 17))
    for test in BOTH:
        assert found[test]["statistic"][0] == 0
        assert "more than half of a group" in found[test]["note"][0]


def test_a_variant_with_one_called_case_is_dropped():
    genes = one_gene([HET, MISSING, MISSING, 0, 0, 0, 0, 0], [HET, 0, 0, 0, 0, 0, 0, 0])
    found = Scanner(trait_of(np.arange(8) < 3), device="numpy", **LOOSE | {"max_missing": 1})(genes)
    assert found["kbat"]["n_variants"][0] == 1
