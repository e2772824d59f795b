"""Linear statistics: recognising them, and their tails under plain and tilted nulls."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binom, nchypergeom_fisher

from gpuamelia.engine.numpy_backend import NumpyReduction
from gpuamelia.refine.linear import linear_form
from gpuamelia.refine.problem import Tilt
from tests.refine import known
from tests.refine.known import Design
from tests.refine.studies import (
    Question,
    as_observed,
    assert_close,
    brute_force,
    gene_for,
    null_for,
    plain_scheme,
    random_gene,
    random_null,
    scheme_of,
    spectrum,
)


def small_gene(test, binary=True, **options):
    rng = np.random.default_rng(1)
    null = random_null(rng, 300, binary=binary, strata=2)
    doses, quality = random_gene(rng, null, spectrum(rng, 20, 120))
    return gene_for(test, doses, null, quality, **options), null


@pytest.mark.parametrize("test", ["t5", "we", "vt", "cmc", "ariel-perm", "collapsing-perm"])
@pytest.mark.parametrize("alternative", ["greater", "less"])
def test_linear_form_gives_the_engines_scores(test, alternative):
    reduction, null = small_gene(test, alternative=alternative)
    gene = Question(reduction, 0.0, plain_scheme(null)).null.gene
    values = np.random.default_rng(2).normal(size=(gene.size, 50))
    expected = NumpyReduction(gene.packed, gene.size).scores(values)[0, 0]
    np.testing.assert_allclose(linear_form(gene).pieces(values.T).max(1), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("test", "options"),
    [("amelia", {}), ("skat", {}), ("skato", {}), ("calpha", {}), ("kbac", {}), ("t5", {"cases_maf": 0.05})],
)
def test_other_statistics_are_not_taken_for_linear(test, options):
    reduction, null = small_gene(test, **options)
    assert linear_form(Question(reduction, 0.0, plain_scheme(null)).null.gene) is None


@pytest.mark.parametrize(
    ("design", "target"),
    [
        (Design("we", 500, 1500, (4, 20, 120), 40), 1e-30),
        (Design("t5", 700, 1300, (80,), 20, "less"), 1e-14),
        (Design("t5", 40, 1960, (10,), 12), 1e-60),  # every carrier is a case
        (Design("vt", 100, 1900, (3, 15, 150), 25), 1e-45),
    ],
)
def test_far_tails(design, target):
    ((question, p),) = known.questions(design, [target])
    assert_close(question.by_tilting(), p)


def test_odds_and_strata():
    question, p = known.confounded_burden(np.random.default_rng(1), people=600, copies=80, covariates=2, strata=3)
    assert_close(question.by_tilting(), p)


def test_a_cohort_whose_odds_are_binned():
    rng = np.random.default_rng(2)
    question, p = known.confounded_burden(rng, people=6000, share=0.05, covariates=2)
    assert p < 1e-6
    assert question.refine() == (*[pytest.approx(p, rel=1e-3, abs=0)] * 3, 0, "exact")


def test_matched_pairs():
    """Only the 100 pairs with one carrier can differ, each like the toss of a coin."""
    cases = np.arange(2000) % 2
    doses = np.zeros((1, 2000), int)
    doses[0, :40] = doses[0, 41:210:2] = doses[0, 210:240:2] = 1
    scheme = scheme_of(cases.astype(float), np.arange(2000) // 2, np.full(2000, 0.5))
    question = as_observed(gene_for("t5", doses, null_for(cases)), null_for(cases), scheme)
    assert_close(question.by_tilting(), binom.sf(84, 100, 0.5))
    assert_close(question.split(), binom.sf(84, 100, 0.5))


@pytest.mark.parametrize(("people", "copies", "effect"), [(2000, 15, 0.7), (200, 100, 0.5)])
def test_a_quantitative_trait(people, copies, effect):
    question, p = known.graded_burden(np.random.default_rng(1), people=people, copies=copies, effect=effect)
    assert p < 1e-8
    assert_close(question.by_tilting(), p)


def test_unequal_variances_scale_each_persons_value():
    reduction, null = small_gene("vt", binary=False)
    scheme = replace(plain_scheme(null), scale=np.linspace(0.5, 3, 300))
    question, hits = brute_force(reduction, null, 100_000, 100, scheme)
    assert_close(question.by_tilting(), hits / 100_000)


def test_intervals_cover():
    ((question, p),) = known.questions(Design("vt", 300, 1700, (3, 15, 40), 10), [1e-12])
    estimates = [question.by_tilting(seed) for seed in range(60)]
    assert np.mean([estimate.low <= p <= estimate.high for estimate in estimates]) > 0.85


@pytest.mark.parametrize("slope", [-0.5, 0.3, 0.9, 2.0])
def test_a_tilt_gives_fishers_noncentral_law(slope):
    null = null_for(np.arange(2000) < 600)
    doses = np.zeros((1, 2000), int)
    doses[0, 540:660] = 1
    question = replace(
        as_observed(gene_for("t5", doses, null), null), tilt=Tilt(np.arange(540, 660), np.full(120, slope))
    )
    p = nchypergeom_fisher.pmf(np.arange(60, 121), 2000, 120, 600, np.exp(slope)).sum()
    assert question.refine(perms=0).p == pytest.approx(p, rel=1e-6)
    assert question.by_tilting().p == pytest.approx(p, rel=0.3)
    assert question.split().p == pytest.approx(p, rel=0.5)


def test_a_tilt_of_two_residuals_is_a_change_of_odds():
    cases = np.arange(1000) < 400
    doses, _ = random_gene(np.random.default_rng(3), null_for(cases), [20, 40], 2.0)
    slopes = 0.5 * doses[0] + 0.2 * doses[1]
    odds = replace(null_for(cases), fitted=expit(logit(0.4) + slopes))
    measured = null_for(cases + 2.0)
    question = replace(as_observed(gene_for("t5", doses, measured), measured), tilt=Tilt(np.arange(1000), slopes))
    p = known.burden_tail(odds, doses.sum(0), question.threshold - doses.sum(0) @ (odds.fitted - 0.4))
    assert 1e-9 < p < 1e-3
    assert_close(question.by_tilting(), p)
    assert_close(question.split(), p)
