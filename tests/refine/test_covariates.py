"""Refinement keeps the covariates' totals.

Keeping the total of a covariate that is 0 or 1 is the same as permuting within its two groups, for which exact tails
are known. For other covariates, plain draws are kept only if their totals happen to be right.
"""

from dataclasses import replace

import numpy as np
import pytest

from gpuamelia.engine.draws import unpack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.scheme import PermutationScheme
from tests.refine import known
from tests.refine.studies import (
    Question,
    as_observed,
    assert_close,
    gene_for,
    null_for,
    plain_scheme,
    random_gene,
    random_null,
    spectrum,
)


def burden_with_group_as_covariate(cases, group, doses):
    """The question, and its exact p-value."""
    null = null_for(cases, group.astype(float))
    question = as_observed(gene_for("t5", doses, null), null, PermutationScheme.of(null))
    return question, known.burden_tail(null_for(cases, strata=group.astype(int)), doses.sum(0), question.threshold)


def test_carriers_who_make_up_much_of_one_group():
    group = np.arange(2000) < 200
    doses = np.zeros((2, 2000), int)
    doses[0, :80] = doses[1, 200:210] = 1
    cases = np.zeros(2000)
    cases[:64] = cases[80:110] = cases[200:206] = cases[300:800] = 1
    question, p = burden_with_group_as_covariate(cases, group, doses)
    assert replace(question, scheme=replace(question.scheme, covariates=np.empty((2000, 0)))).refine().p > 1000 * p
    assert_close(question.by_tilting(), p)
    assert_close(question.split(), p)
    assert question.enumerated().p == pytest.approx(p, rel=0.5)


def test_a_variant_whose_dose_is_the_covariate_adds_nothing():
    group = np.arange(2000) < 150
    doses = np.zeros((2, 2000), int)
    doses[0, :150] = doses[1, 200:230] = 1
    cases = np.zeros(2000)
    cases[:90] = cases[200:224] = cases[300:800] = 1
    question, p = burden_with_group_as_covariate(cases, group, doses)
    assert p < 1e-8
    assert_close(question.by_tilting(), p)
    assert_close(question.split(), p)
    assert question.enumerated().p == pytest.approx(p, rel=0.5)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("test", ["t5", "skat"])
def test_against_plain_draws_that_happen_to_keep_the_total(test, binary):
    rng = np.random.default_rng(1)
    doses = np.zeros((3, 200), int)
    doses[0, :14] = doses[1, 14:18] = doses[2, 18:20] = 1
    covariate = 3 * doses[0] + 2 * doses[1] + 0.5 * rng.normal(size=200)
    null = null_for(rng.random(200) < 0.5 if binary else rng.normal(size=200), covariate)
    reduction = gene_for(test, doses, null)
    scheme = PermutationScheme.of(null)

    values = unpack(Permutations(plain_scheme(null), 1).draw(0, 96_000))
    keeps_total = abs(scheme.basis[:, 0] @ values - scheme.basis[:, 0] @ scheme.values) < 0.15
    centred = doses[::-1] @ values - (doses[::-1] @ scheme.expected)[:, None]
    weights = reduction.statistics[0].row["weight"]
    scores = weights @ centred if test == "t5" else weights**2 @ centred**2
    threshold = np.quantile(scores[keeps_total], 0.985) - 1e-9
    p = np.mean(scores[keeps_total] >= threshold)
    # Plain draws would be off by well over the tolerance.
    assert np.mean(scores >= threshold) > 1.6 * p
    question = Question(reduction, threshold, scheme)
    assert question.split(rel_error=0.04).p == pytest.approx(p, rel=0.25)
    assert question.refine(rel_error=0.04).p == pytest.approx(p, rel=0.25)


def test_covariates_that_have_nothing_to_do_with_a_gene_cost_nothing():
    rng = np.random.default_rng(2)
    null = random_null(rng, 20_000, covariates=4)
    doses, _ = random_gene(rng, null, spectrum(rng, 20, 150))
    assert Question(gene_for("skat", doses, null), 0.0, PermutationScheme.of(null)).null.reweighting.is_constant
