"""Pooled effects and heterogeneity, against fits to the studies' people."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, logit
from scipy.stats import binom, chi2
from statsmodels.stats.meta_analysis import combine_effects

from gpuamelia.analysis.pooling import pool


def firth(cases, carriers, case_share):
    """Return the odds ratio and profile interval that the carriers of these studies share, by brute force."""

    def penalised(beta):
        share = expit(logit(case_share) + beta)
        return np.sum(binom.logpmf(cases, carriers, share)) + np.log(np.sum(carriers * share * (1 - share))) / 2

    best = minimize_scalar(lambda beta: -penalised(beta), bounds=(-12, 12), options={"xatol": 1e-9}).x
    level = penalised(best) - chi2.ppf(0.95, 1) / 2
    return np.exp([best, *(brentq(lambda beta: penalised(beta) - level, best, best + step) for step in (-15, 15))])


def pooled_counts(cases, carriers, case_share):
    """Return `pool` of one row, from each study's own Firth fit."""
    fits = np.array([firth(*study) for study in zip(cases, carriers, case_share, strict=True)])
    return pool(*fits.T[:, :, None], cases[:, None], (carriers - cases)[:, None], binary=True)


@pytest.mark.parametrize(
    ("cases", "carriers", "case_share"),
    [([0] * 20, [2] * 20, [0.01] * 20), ([3, 0, 1], [3, 2, 9], [0.5, 0.02, 0.2]), ([8, 6], [8, 6], [0.1, 0.3])],
)
def test_few_carriers_get_the_fit_of_all_the_studies_together(cases, carriers, case_share):
    studies = np.array(cases), np.array(carriers), np.array(case_share)
    pooled = pooled_counts(*studies)
    assert np.ravel(pooled[1:4]) == pytest.approx(firth(*studies), rel=1e-4)


def test_carriers_who_are_all_controls_are_no_risk_however_few_the_cases():
    assert firth(0, 2, 0.01)[0] > 19
    pooled = pooled_counts(np.zeros(30), np.full(30, 2), np.full(30, 0.01))
    assert pooled.effect < 1 < pooled.effect_high
    assert pooled.p_heterogeneity == pytest.approx(1, abs=1e-6)


def test_many_carriers_with_a_confounder_match_the_joint_regression():
    rng = np.random.default_rng(1)
    study = np.repeat([0, 1], [8000, 4000])
    age = rng.normal(size=len(study))
    carries = rng.random(len(study)) < expit(age - 3)
    is_case = rng.random(len(study)) < expit(age - 1 - study + (0.5 + 0.5 * study) * carries)

    def fit(people, *columns):
        return sm.Logit(is_case[people], np.column_stack(columns).astype(float)[people]).fit(disp=False)

    rows = []
    alone = [fit(study == each, carries, age, np.ones(len(age))) for each in (0, 1)]
    for each, own in enumerate(alone):
        counts = np.bincount(is_case[carries & (study == each)])[::-1]
        rows.append([*np.exp([own.params[0], *own.conf_int()[0]]), *counts])
    pooled = pool(*np.transpose(rows)[:, :, None], binary=True)
    joint = fit(study >= 0, carries, study, 1 - study, age * study, age * (1 - study))
    assert np.ravel(pooled[1:4]) == pytest.approx(np.exp([joint.params[0], *joint.conf_int()[0]]), rel=0.01)
    assert pooled.cochran_q == pytest.approx(2 * (alone[0].llf + alone[1].llf - joint.llf), rel=0.03)


def test_a_quantitative_trait_matches_statsmodels():
    effect = np.array([0.5, -0.2, 1.4])
    se = np.array([0.2, 0.4, 0.3])
    expected = combine_effects(effect, se**2)
    columns = np.array([effect, effect - 1.959964 * se, effect + 1.959964 * se, [1e9] * 3, [np.nan] * 3])
    pooled = pool(*columns[:, :, None], binary=False)
    assert np.ravel(pooled[1:4]) == pytest.approx([expected.mean_effect_fe, *expected.conf_int()[0]])
    assert np.ravel(pooled[4:]) == pytest.approx([expected.q, expected.i2, expected.test_homogeneity().pvalue])


@pytest.mark.parametrize("carriers", [(1, 12), (2, 2, 3), (5, 100), (12, 300), (10,) * 8])
def test_a_skewed_trait_with_few_carriers_is_not_called_heterogeneous(carriers):
    counts = np.repeat(np.array(carriers, float)[:, None], 100_000, axis=1)
    effect = np.random.default_rng(2).gamma(counts) / counts
    margin = 1.959964 / np.sqrt(counts)
    p = pool(effect, effect - margin, effect + margin, counts, counts * np.nan, binary=False).p_heterogeneity
    assert 0.01 < (p < 0.05).mean() < 0.05 and (p < 0.001).mean() < 0.0013


@pytest.mark.parametrize("binary", [True, False])
def test_rows_with_one_study_or_none(binary):
    columns = np.full((5, 2, 2), np.nan)
    columns[:, 1, 0] = 2, 0.5, 9, 3, 2
    pooled = pool(*columns, binary=binary)
    np.testing.assert_equal(np.transpose(pooled), [[1, 2, 0.5, 9, *[np.nan] * 3], [0, *[np.nan] * 6]])
