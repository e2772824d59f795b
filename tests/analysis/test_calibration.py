"""A quick look at the 5% and 1% levels. bench/calibration/ goes on to the far tail."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import binom

from tests.cohorts import NullGenes, Scanner, case_control

TESTS = ("amelia", "kbat", "ariel", "collapsing", "omnibus")
BATCHES = [("neither", 1), ("cases", 1), ("cases", 0), ("controls", 1), ("controls", 0)]


def exceeds(p, level):
    p = p[~np.isnan(p)]
    return binom.sf((p <= level).sum() - 1, p.size, level) < 1e-4


@cache
def scanned(people, cases, poor, lost, *, size=None, **options):
    trait, count = case_control(cases, people - cases), 600 if people == 2000 and size is None else 120
    poorly = {"neither": np.zeros(people, bool), "cases": trait.values == 1, "controls": trait.values == 0}[poor]
    source = NullGenes(np.random.default_rng([people, cases, lost]), poorly, lost=lost, pool=24)
    genes = source.draw(count, sizes=size and [size] * count, common=0.5 if people > 2000 or size else 0.2)
    return Scanner(trait, tests=TESTS, perms=199, **options)(genes)


def assert_calibrated(found):
    for test, findings in found.items():
        for level in 0.05, 0.01:
            assert not exceeds(findings["p"], level), test


@pytest.mark.parametrize("poor, lost", BATCHES)
@pytest.mark.parametrize("people, cases", [(2000, 1000), (2000, 200), (20_000, 10_000), (20_000, 2000)])
def test_null_genes_keep_their_level(people, cases, poor, lost):
    assert_calibrated(scanned(people, cases, poor, lost))


@pytest.mark.parametrize("people, cases", [(2000, 1000), (2000, 200), (20_000, 2000)])
@pytest.mark.parametrize("poor, lost", BATCHES[:2])
def test_so_do_variants_chosen_in_the_cases(people, cases, poor, lost):
    assert_calibrated(scanned(people, cases, poor, lost, maf_from="cases"))


def test_the_level_is_nearly_used_up_when_carriers_are_many():
    """A test that never rejected would pass the checks above."""
    found = scanned(2000, 1000, "neither", 1, size=10)
    for test in "amelia", "kbat", "ariel", "collapsing":
        assert 0.4 < np.mean(found[test]["p"]) < 0.6


def test_the_literal_null_fails_where_the_held_one_passes():
    held, literal = (scanned(2000, 1000, "cases", 1, **null) for null in ({}, {"null": "literal"}))
    for test in "amelia", "kbat":
        assert exceeds(literal[test]["p"], 0.01) and not exceeds(held[test]["p"], 0.01)


@pytest.mark.parametrize("test, lost", [("ariel", 0), ("collapsing", 0), ("ariel", 1)])
def test_the_unguarded_p_fails_where_the_guarded_one_passes(test, lost):
    found = scanned(20_000, 10_000, "cases", lost, size=8)[test]
    assert exceeds(found["p_unguarded"], 0.05) and not exceeds(found["p"], 0.05)
