"""A quick share of bench/tails.py, and the choice between the methods."""

import pickle
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.stats import hypergeom

from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.refine.backend import solve_on_cpu
from gpuamelia.refine.chain import Chain
from gpuamelia.refine.dormant import tail_by_parts, wakings
from gpuamelia.refine.levels import climb
from gpuamelia.refine.population import Population
from gpuamelia.refine.problem import TailProblem
from gpuamelia.refine.tempering import temper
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
    spectrum,
)


def one_variant(cases, controls, in_cases, in_controls):
    doses = np.zeros((1, cases + controls), int)
    doses[0, cases - in_cases : cases + in_controls] = 1
    return doses, null_for(np.arange(cases + controls) < cases)


def weighted_gene(seed, **null_options):
    rng = np.random.default_rng(seed)
    null = random_null(rng, 300, **null_options)
    doses, quality = random_gene(rng, null, spectrum(rng, 20, 120))
    return doses, null, quality


@pytest.mark.parametrize(
    ("design", "target"),
    [
        (Design("kbat", 900, 1100, (12, 14, 16, 18)), 1e-15),
        (Design("kbat", 200, 1800, (12, 30, 50)), 1e-25),
        (Design("kbat", 1000, 1000, (2, 3, 70), 10), 1e-12),
        (Design("t5", 40, 1960, (10,), 12), 1e-35),
        (Design("t5", 700, 1300, (80,), 20, "less"), 1e-14),
        (Design("vt", 300, 1700, (3, 15, 40), 10), 1e-15),
    ],
)
def test_splitting_finds_exact_tails(design, target):
    ((question, p),) = known.questions(design, [target])
    assert_close(question.split(), p)


def population_for(question, particles):
    null = question.null
    rng = np.random.default_rng(0)
    states, _ = null.law.tilted(np.zeros(null.gene.size)).draw(rng, particles)
    return Population(Chain(null, rng), states, 0)


@pytest.mark.parametrize("design", [Design("kbat", 900, 1100, (12, 14, 16, 18)), Design("t5", 40, 1960, (10,), 12)])
def test_hard_levels_find_exact_tails(design):
    ((question, p),) = known.questions(design, [1e-15])
    run = climb(population_for(question, 4096), question.threshold, -700)
    assert run.log_p == pytest.approx(np.log(p), abs=0.5)


def test_tempering_gives_way_when_a_second_variant_must_turn_over():
    """With one variant's carriers all cases, a first case among the other's adds almost nothing to the score."""
    ((question, p),) = known.questions(Design("calpha", 40, 1960, (10, 10)), [1e-29])
    assert temper(population_for(question, 512), question.threshold, -700) is None
    assert_close(question.split(), p)


def test_splitting_finds_the_outliers_of_a_quantitative_trait():
    rng = np.random.default_rng(1)
    null = null_for(np.append([6, 9, -14], rng.normal(size=5000).round()))
    doses = np.zeros((2, 5003), int)
    doses[0, :2] = doses[1, 2:4] = 1
    question = as_observed(gene_for("skat", doses, null), null)
    assert_close(question.split(), question.enumerated().p)


def test_splitting_with_covariates_and_strata():
    question, p = known.confounded_burden(np.random.default_rng(1), people=600, copies=80, covariates=2, strata=3)
    assert p < 1e-6
    assert_close(question.split(), p)


def test_splitting_with_a_quantitative_trait():
    question, p = known.graded_burden(np.random.default_rng(1), copies=15, effect=0.7)
    assert p < 1e-10
    assert_close(question.split(), p)


@pytest.mark.parametrize("test", ["amelia", "kbac"])
def test_splitting_agrees_with_brute_force(test):
    doses, null, quality = weighted_gene(3, covariates=1, strata=2, share=0.3)
    question, hits = brute_force(gene_for(test, doses, null, quality), null, 400_000, 100)
    assert_close(question.split(), hits / 400_000)


def test_intervals_cover_and_follow_the_error_asked_for():
    ((question, p),) = known.questions(Design("kbat", 500, 1500, (4, 9, 20), 6), [1e-6])
    for rel_error, runs in (0.2, 100), (0.05, 12):
        estimates = [question.split(seed, rel_error) for seed in range(runs)]
        assert np.mean([estimate.low <= p <= estimate.high for estimate in estimates]) > 0.8
        assert np.mean([(estimate.p / p - 1) ** 2 for estimate in estimates]) ** 0.5 < 1.4 * rel_error


def test_few_carriers_are_enumerated():
    for question, p in known.questions(Design("kbat", 200, 1800, (3, 9, 14), 2), [1e-4, 1e-20]):
        assert question.refine() == (*[pytest.approx(p, rel=1e-8, abs=0)] * 3, 0, "exact")


def test_one_variant_is_fishers_test():
    doses, null = one_variant(5000, 15000, 400, 300)
    estimate = as_observed(gene_for("t5", doses, null, alternative="greater"), null).refine()
    assert (estimate.p, estimate.method) == (pytest.approx(hypergeom.sf(399, 20000, 700, 5000), 1e-8, 0), "exact")


def test_one_variant_with_covariates_is_exact():
    rng = np.random.default_rng(4)
    null = random_null(rng, 3000, covariates=2, share=0.1)
    doses, _ = random_gene(rng, null, [300], 2.0)
    question = as_observed(gene_for("t5", doses, null), null)
    p = known.burden_tail(null, doses[0], question.threshold)
    assert p < 1e-15
    assert question.refine() == (*[pytest.approx(p, rel=1e-6, abs=0)] * 3, 0, "exact")


def test_the_two_highest_measurements_are_exact():
    null = null_for(np.random.default_rng(5).exponential(size=400))
    doses = (null.outcome >= np.sort(null.outcome)[-2]).astype(int)[None]
    estimate = as_observed(gene_for("t5", doses, null), null).refine()
    assert (estimate.p, estimate.method) == (pytest.approx(2 / 400 / 399), "exact")


def test_an_infinite_score():
    """Two cases make one pair, so there is no spread within a group when one of them is the only carrier."""
    doses, null = one_variant(2, 400, 1, 0)
    question = as_observed(gene_for("kbat", doses, null), null)
    assert question.threshold == np.inf
    assert question.refine().p == pytest.approx(2 / 402)
    assert_close(question.split(), 2 / 402)


def test_p_stops_at_a_floor():
    doses, null = one_variant(200, 19800, 200, 0)
    question = as_observed(gene_for("t5", doses, null), null)
    assert question.refine().p == question.split().p == SMALLEST_P


def test_a_score_that_is_never_reached_gets_no_false_precision():
    doses, null = one_variant(1000, 1000, 20, 0)
    estimate = Question(gene_for("t5", doses, null), 11.0, plain_scheme(null)).split(rel_error=3)
    assert estimate.p > 1e-7
    assert (estimate.low, estimate.high) == (SMALLEST_P, 1)


def test_a_modest_p_gets_more_permutations():
    doses, null, quality = weighted_gene(6)
    question, _ = brute_force(gene_for("amelia", doses, null, quality), null, 50_000, 1500)
    estimate = question.refine(hits=3, perms=100)
    assert (estimate.method, estimate.perms > 100) == ("permutation", True)
    assert_close(estimate, 0.03)


def test_a_gene_too_large_to_split_gets_more_permutations_up_to_a_cap(monkeypatch):
    monkeypatch.setattr("gpuamelia.refine.driver._MOST_ENTRIES_TO_SPLIT", 0)
    doses, null, quality = weighted_gene(7)
    question, _ = brute_force(gene_for("amelia", doses, null, quality), null, 200_000, 100)
    assert_close(question.refine(perms=1000), 5e-4)
    estimate = replace(question, threshold=np.inf).refine(rel_error=2)
    assert estimate.perms > 100_000
    assert (estimate.p, estimate.low, estimate.method) == (1 / (estimate.perms + 1), 0, "permutation")


@pytest.mark.parametrize(("test", "binary", "method"), [("amelia", True, "splitting"), ("t5", False, "tilting")])
def test_the_seed_alone_decides(test, binary, method):
    doses, null, quality = weighted_gene(8, binary=binary)
    question, _ = brute_force(gene_for(test, doses, null, quality), null, 20_000, 1)
    assert question.refine(1) == question.refine(1) != question.refine(2)
    assert question.refine(1).method == method


def test_an_estimate_depends_on_neither_the_batch_nor_the_threads():
    doses, null, quality = weighted_gene(8)
    questions = [brute_force(gene_for(test, doses, null, quality), null, 20_000, 1)[0] for test in ("amelia", "we")]
    problems = [TailProblem(question.reduction, question.threshold, 0, 10_000, seed=0) for question in questions]
    sent = pickle.loads(pickle.dumps(problems[::-1] * 2))
    assert solve_on_cpu(sent, questions[0].scheme, 3) == [question.refine() for question in questions[::-1]] * 2


def test_a_small_population_with_many_modes_is_unbiased():
    doses, null, quality = weighted_gene(9, covariates=2, share=0.1)
    question, hits = brute_force(gene_for("kbac", doses, null, quality), null, 1_500_000, 1500)
    mean = np.mean([question.split(seed).p for seed in range(150)])
    assert mean == pytest.approx(hits / 1_500_000, rel=0.09)


@pytest.mark.parametrize(
    ("common_cases", "singleton_cases"),
    [((95,), 30), ((95,), 12), ((150,), 6), ((96, 97), 30)],
    ids=["woken", "woken, and the rest extreme too", "asleep, but waking is the likelier way", "two woken"],
)
def test_common_variants_that_chance_can_make_rare_in_the_cases(common_cases, singleton_cases):
    """Under --maf-from cases, a variant with 290 carriers counts only while fewer than 100 of them are cases."""
    sizes = [60] + [290] * len(common_cases)
    cases = iter(range(1000))
    controls = iter(range(1000, 2000))
    doses = np.zeros((60 + len(common_cases), 2000), int)
    for variant in range(60):
        doses[variant, next(cases if variant < singleton_cases else controls)] = 1
    for variant, count in enumerate(common_cases, 60):
        doses[variant, [*islice(cases, count), *islice(controls, 290 - count)]] = 1
    null = null_for(np.arange(2000) < 1000)
    question = as_observed(gene_for("t5", doses, null, alternative="less", cases_maf=0.05), null)

    singles, *commons = counts = np.ix_(*(np.arange(size + 1) for size in sizes))
    score = 30 - singles + sum(np.where(count < 100, 145 - count, 0) for count in commons)
    log_ways = sum(map(known.log_choose, sizes, counts)) + known.log_choose(2000 - sum(sizes), 1000 - sum(counts))
    p = np.exp(log_ways - known.log_choose(2000, 1000))[score >= question.threshold].sum()
    ways = wakings(question.null.gene)
    assert_close(tail_by_parts(question.null, ways, question.threshold, np.random.default_rng(1), 0.2), p)
