import numpy as np
import pytest

from gpuamelia.model.codes import HET, MISSING
from tests.cohorts import Genes, Scanner, awkward_genes, case_control, trait_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assert_sound(found):
    for test, findings in found.items():
        tested = ~np.isnan(findings["p"])
        assert all(findings["note"][~tested]) and all(findings["method"][tested]), test
        assert not np.isnan(findings["statistic"][tested]).any(), test
        p, unguarded, low, high = (findings[name][tested] for name in ("p", "p_unguarded", "p_low", "p_high"))
        assert ((unguarded > 0) & (unguarded <= p) & (p <= 1) & ~(low > p) & ~(high < p)).all(), test


@pytest.mark.parametrize("seed", range(24))
def test_any_tiny_study_gives_a_p_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    people, binary = int(rng.integers(8, 40)), seed % 3 > 0
    values = np.arange(people) < rng.integers(2, people - 2) if binary else rng.normal(size=people).round()
    trait = trait_of(values, strata=np.arange(people) >= people - 2 if seed % 2 else None)
    options = {
        "maf_from": rng.choice(["all", "cases", "controls"]) if binary else "all",
        "null": rng.choice(["held", "literal"], p=[0.8, 0.2]),
        "quality": rng.choice(["genotype", "site", "none"]),
        "alternative": rng.choice(["two-sided", "greater", "less"], p=[0.6, 0.2, 0.2]),
        "perms": int(rng.choice([1, 33, 100])),
    }
    scanner = Scanner(trait, tests=("all",), maf=(0.5,), max_missing=1, device="numpy", **options)
    assert_sound(scanner(awkward_genes(rng, people, [1, 1, 1, 2, 3, 8], most=0.5, missing=0.25)))


@pytest.mark.parametrize("device", ["cpu", "numpy"])
def test_omnibus_has_no_p_where_none_of_its_tests_ran(device):
    genes = Genes((np.arange(100) % 20 == 0)[None].astype(np.uint8), np.arange(2))
    found = Scanner(case_control(50, 50), tests=("t1", "omnibus"), quality="none", perms=64, device=device)(genes)
    assert_sound(found)
    assert np.isnan(found["omnibus"]["p"][0]) and "0.01" in found["t1"]["note"][0]


def test_genes_with_nothing_to_test_keep_their_rows():
    codes = np.zeros((3, 100), np.uint8)
    codes[1, :50], codes[2, :30], codes[2, 99] = HET, MISSING, HET
    found = Scanner(case_control(50, 50), tests=("all",), quality="none")(Genes(codes, np.arange(4)))
    for findings in found.values():
        assert list(findings["note"]) == ["no variant passed the filters"] * 3


def test_carriers_in_a_stratum_of_only_cases_show_nothing():
    trait = trait_of(np.arange(200) < 120, strata=np.arange(200) < 30)
    codes = np.zeros((2, 200), np.uint8)
    codes[0, :12], codes[1, 10:13] = HET, HET
    found = Scanner(trait, tests=("all",), quality="none", perms=64, device="numpy")(Genes(codes, np.array([0, 2])))
    assert_sound(found)
    assert {test for test, findings in found.items() if findings["p"][0] != 1} == {"ariel", "collapsing"}
    assert "explained by the covariates" in found["ariel"]["note"][0]
