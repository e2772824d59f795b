from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize_scalar
from scipy.special import logit, logsumexp, softmax
from statsmodels.discrete.conditional_models import ConditionalLogit

from gpuamelia.errors import InputError
from gpuamelia.regression.burden import fit_burden
from gpuamelia.regression.covariance import score_covariances
from gpuamelia.regression.null import fit_null
from tests.regression.studies import make_trait, matched_trait, packed, random_burden, skat_inputs


def labellings(trait):
    """For each stratum, its people and every way to choose its cases, as rows of 0 and 1."""
    for stratum in np.unique(trait.strata):
        people = np.flatnonzero(trait.strata == stratum)
        choices = combinations(people, int(trait.values[people].sum()))
        yield people, np.array([np.isin(people, choice) for choice in choices], float)


@pytest.mark.parametrize("sizes", [(2,), (2, 3, 5, 6)])
def test_the_null_maximises_the_conditional_likelihood(sizes):
    trait = matched_trait(np.random.default_rng(1), 120, sizes, covariates=2)
    null = fit_null(trait)
    assert null.conditional
    slopes = (
        ConditionalLogit(trait.values, trait.covariates, groups=trait.strata).fit(method="newton", disp=False).params
    )
    for people, labels in labellings(trait):
        log_odds = trait.covariates[people] @ slopes
        assert np.ptp(logit(null.fitted[people]) - log_odds) < 1e-5
        assert_allclose(null.expected[people], softmax(labels @ log_odds) @ labels, atol=1e-6)
    assert_allclose(null.residual @ trait.covariates, 0, atol=1e-5)


def test_a_covariate_that_ranks_every_case_first_is_named():
    trait = matched_trait(np.random.default_rng(2), 50, (2, 3), covariates=2)
    trait.covariates[:, 1] = trait.values + trait.strata
    with pytest.raises(InputError, match="x1 separates"):
        fit_null(trait)


@pytest.mark.parametrize(("in_case", "in_control"), [(1, 0), (0, 12), (300, 100)])
def test_pairs_get_a_half_added_to_each_kind_of_discordant_pair(in_case, in_control):
    null = fit_null(make_trait(np.arange(20_000) % 2, strata=np.arange(20_000) // 2))
    pairs = np.zeros((10_000, 2))
    pairs[:in_case, 1] = pairs[1000 : 1000 + in_control, 0] = pairs[2000:2005] = 1
    fits = fit_burden(null, *packed([pairs.ravel()]))
    counts = np.array([in_case, in_control]) + 0.5
    assert fits.method == ["conditional"]
    assert_allclose(fits.beta, np.log(counts[0] / counts[1]), atol=1e-5)
    assert_allclose(fits.statistic, 2 * counts @ np.log(counts / counts.mean()), rtol=1e-8)


@pytest.mark.parametrize(("carriers", "effect"), [(3, 0), (12, 20), (80, 1)])
def test_the_fit_equals_one_that_lists_every_labelling(carriers, effect):
    rng = np.random.default_rng(3)
    trait = matched_trait(rng, 60, (2, 3, 6))
    w = 30 * random_burden(rng, trait, carriers, effect)
    totals = [labels @ w[people] for people, labels in labellings(trait)]

    def penalised(beta):
        chances = [softmax(beta * total) for total in totals]
        information = sum(c @ (t - c @ t) ** 2 for c, t in zip(chances, totals, strict=True))
        return beta * (w @ trait.values) - sum(logsumexp(beta * t) for t in totals) + np.log(information) / 2

    beta = minimize_scalar(lambda b: -penalised(b), (-1, 1)).x
    limits = [brentq(lambda b: penalised(beta) - penalised(b) - 3.841459 / 2, beta, beta + end) for end in (-15, 15)]
    fits = fit_burden(fit_null(trait), *packed([w]))
    found = np.concatenate([fits.beta, fits.low, fits.high, fits.statistic])
    assert_allclose(found, [beta, *limits, 2 * (penalised(beta) - penalised(0))], atol=2e-5)


@pytest.mark.parametrize("sizes", [(2,), (2, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 120)])
def test_a_burden_that_follows_a_covariate_is_adjusted_for_it(sizes):
    rng = np.random.default_rng(4)
    trait = matched_trait(rng, 1200 // len(sizes) + 40, sizes, covariates=1)
    w = (trait.covariates[:, 0] + 0.3 * trait.values + rng.normal(size=len(trait.values)) > 1) * 1.0
    model = ConditionalLogit(trait.values, np.column_stack([trait.covariates, w]), groups=trait.strata)
    expected = model.fit(method="newton", disp=False)
    fits = fit_burden(fit_null(trait), *packed([w]))
    # The covariate explains a third of this burden, and is allowed for to second order.
    assert_allclose([fits.beta[0], fits.se[0]], [expected.params[1], expected.bse[1]], rtol=0.05)
    assert_allclose(np.sqrt(fits.statistic), expected.tvalues[1], rtol=0.02)


@pytest.mark.parametrize(
    ("sizes", "covariates", "tolerance"), [((2, 3, 7), 0, 1e-9), ((2,), 2, 1e-9), ((3, 5), 2, 0.03)]
)
def test_scores_have_their_conditional_variance(sizes, covariates, tolerance):
    rng = np.random.default_rng(5)
    trait = matched_trait(rng, 150, sizes, covariates)
    null = fit_null(trait)
    doses = (rng.random((1, len(trait.values))) < 0.05) * 1.0
    inputs = skat_inputs(doses)
    columns = np.column_stack([inputs[0].toarray()[0], trait.covariates])
    joint = sum(
        np.atleast_2d(
            np.cov(labels @ columns[people], None, False, True, aweights=softmax(labels @ logit(null.fitted[people])))
        )
        for people, labels in labellings(trait)
    )
    (covariance,) = score_covariances(null, *inputs, np.array([0, 1]))
    assert_allclose(covariance.trace, 1 / np.linalg.inv(joint)[0, 0], rtol=tolerance)
