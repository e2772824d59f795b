import numpy as np
import pytest

import gpuamelia
from gpuamelia import InputError, OptionError
from gpuamelia.settings import OPTIONS, Settings
from tests import write_keywords
from tests.scans.studies import Study, diploid, record

QUICK = {"perms": 300, "refine": False, "threads": 1}


def test_the_typed_keywords_are_the_options():
    assert write_keywords.KEYWORDS.read_text() == write_keywords.source(), "run python -m tests.write_keywords"


def test_scan_documents_every_option():
    assert all(f"\n{name}" in gpuamelia.scan.__doc__ for name in OPTIONS)
    assert "perms (default 10000)\n    Permutations" in gpuamelia.scan.__doc__


@pytest.mark.parametrize("value", [list(range(20_000)), "x" * 100_000, {"a": "b" * 100_000}, np.zeros((900, 1))])
def test_a_huge_value_gives_a_short_message(value):
    for name in OPTIONS:
        try:
            Settings.of({name: value})
        except OptionError as error:
            assert len(str(error)) < 200 and name.replace("_", "-") in str(error)
    with pytest.raises(gpuamelia.GpuameliaError) as caught:
        gpuamelia.scan(vcf=value)
    assert len(str(caught.value)) <= 1000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"perm": 5}, "no option 'perm'"),
        ({"perms": 0}, "--perms 0"),
        ({"perms": 1.5}, "whole number"),
        ({"perms": "many"}, "whole number"),
        ({"maf": "0.01,0.7"}, "up to 0.5"),
        ({"beta": "1"}, "--beta takes 2 values"),
        ({"beta": "0,1"}, "above 0"),
        ({"maf": []}, "--maf is empty"),
        ({"maf": float("nan")}, "up to 0.5"),
        ({"max_missing": 15}, "from 0 to 1"),
        ({"quality": "gq"}, "choose from auto, genotype"),
        ({"refine": "no"}, "True or False"),
        ({"refine": False, "rel_error": 0.1}, "Give one"),
        ({"shard": "0/4", "out": "x"}, "from 1 to N"),
        ({}, "No genotypes"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(OptionError, match=message):
        gpuamelia.scan(**options)


def test_lists_may_be_text_or_sequences():
    settings = Settings.of({"tests": "kbat, skat", "covar": ["a,b", "c"], "maf": 0.01, "perms": "1e5", "case": 2})
    assert (settings.inference.tests, settings.phenotypes.covar) == (("kbat", "skat"), ("a", "b", "c"))
    assert (settings.filters.maf, settings.inference.perms, settings.phenotypes.case) == ((0.01,), 100_000, "2")
    assert Settings.of({"beta": "1,1"}).inference.beta == (1, 1)
    assert Settings.of(settings.keywords()) == settings


def test_one_gene_from_arrays_equals_the_same_gene_from_files(tmp_path):
    study = Study(tmp_path)
    doses, gq, age = study.doses(9), study.rng.integers(0, 60, (9, 200)), study.rng.normal(size=200).round(3)
    doses[study.rng.random(doses.shape) < 0.02] = -1
    age[7] = np.nan
    study.phenotypes(age=age, site=np.arange(200) // 80)
    calls = np.char.add(diploid(doses), np.char.add(":", gq.astype(str)))
    records = [record(1, k + 1, row, keys="GT:GQ") for k, row in enumerate(calls)]
    expected = study.scan(records, tests="all", covar="age", strata="site", out=None)
    assert not (tmp_path / "out").exists()
    before = doses.copy()
    found = gpuamelia.scan_gene(
        doses.T, study.status, gq=gq.T, covariates=age, strata=np.arange(200) // 80, tests="all", **QUICK
    )
    assert found.test.tolist() == expected.test.tolist()
    np.testing.assert_allclose(found.p, expected.p, rtol=1e-9)
    np.testing.assert_array_equal(doses, before)


@pytest.mark.gpu
def test_one_gene_from_cupy_arrays():
    import cupy

    doses, status = np.random.default_rng(0).binomial(2, 0.02, (300, 5)), np.arange(300) % 2
    found = gpuamelia.scan_gene(cupy.asarray(doses), cupy.asarray(status), device="gpu", **QUICK)
    assert found.equals(gpuamelia.scan_gene(doses, status, device="numpy", **QUICK))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"genotypes": np.zeros((3, 40))}, r"trait has the shape \(40,\), and needs 3"),
        ({"genotypes": np.full((40, 3), 0.5)}, "genotypes holds 0.5"),
        ({"trait": 1 + np.arange(40) % 2}, "trait holds 2"),
        ({"trait": np.arange(40) == 0}, "at least 2 cases"),
        ({"trait": ["case"] * 40}, "numbers only"),
        ({"gq": np.ones((3, 40))}, "gq has the shape"),
        ({"covariates": np.ones(40)}, "in column 0 has one value"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(InputError, match=message):
        gpuamelia.scan_gene(**{"genotypes": np.eye(40, 3), "trait": np.arange(40) % 2} | change)


def test_a_gene_with_nothing_to_test_keeps_its_rows():
    found = gpuamelia.scan_gene(np.zeros((40, 3)), np.arange(40) % 2, **QUICK)
    assert found.note.tolist() == ["no variant passed the filters"] * 5


def test_masked_calls_are_missing():
    doses, status = np.random.default_rng(0).choice([0, 1, -1], (200, 4), p=[0.9, 0.05, 0.05]), np.arange(200) % 2
    masked = np.ma.array(abs(doses), mask=doses < 0)
    assert gpuamelia.scan_gene(masked, status, **QUICK).equals(gpuamelia.scan_gene(doses, status, **QUICK))
