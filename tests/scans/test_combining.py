"""--pool and --model recessive, against scans of files in which the variants were combined beforehand."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

from gpuamelia import OptionError
from tests.scans.studies import Study, convert, diploid, record

COMPARED = ["gene", "test", "n_variants", "case_carriers", "control_carriers", "statistic", "p", "beta"]


def records_of(genes):
    return [record(1, 1000 * g + k + 1, diploid(row)) for g, doses in enumerate(genes) for k, row in enumerate(doses)]


def assert_same(found, expected):
    assert expected.p.notna().all()
    pd.testing.assert_frame_equal(found[COMPARED], expected[COMPARED], rtol=1e-9)


@pytest.mark.parametrize(
    ("trait", "tests"), [("status", "amelia,kbat,ariel,collapsing,skat,vt"), ("height", "skat,vt")]
)
def test_pooling_is_a_scan_of_each_persons_largest_dose(study, trait, tests):
    study.phenotypes(height=study.rng.normal(size=200))
    genes = [np.vstack([study.doses(8, 0.005), study.doses(3, 0.04)]) for _ in range(3)] + [study.doses(2, 0.05)]
    genes[0][:2] = 0
    genes[0][:2, 7] = 1, 2
    pooled = []
    for doses in genes:
        rare = doses.sum(1) <= 4
        pooled.append([*doses[~rare], doses[rare].max(0, initial=0)])
    options = {"trait": trait, "tests": tests, "maf": 0.2}
    assert_same(study.scan(records_of(genes), pool=4, **options), study.scan(records_of(pooled), **options))


def test_pooled_skat_is_regenies(tmp_path):
    """The values are regenie 4.1.2's, from this study as a .pgen, with one mask that holds every variant:

    regenie --step 2 --ignore-pred --aaf-bins 0.05 --vc-tests skat --vc-MACthr 10
    """
    study = Study(tmp_path, 2000)
    genes = [np.vstack([study.doses(25, 0.001), study.doses(4, 0.008)]) for _ in range(5)]
    study.phenotypes(y=study.rng.normal(size=2000) + 0.35 * genes[0][:25].max(0) + 0.2 * genes[1].sum(0))
    results = study.scan(records_of(genes), trait="y", tests="skat", pool=10)
    expected = [0.00414114, 0.03333727, 0.89978738, 0.86824662, 0.16987247]
    np.testing.assert_allclose(results[results.test == "skat"].p_asymptotic, expected, rtol=1e-4)


def test_the_guard_sees_missing_calls_behind_a_pool(study):
    doses = np.zeros((20, 200), int)
    doses[np.arange(20), 1 + 2 * np.arange(20)] = 1
    doses[:, :100:2] = 3
    row = study.scan(records_of([doses]), pool=1, max_missing=0.6, tests="collapsing", refine=True).iloc[0]
    assert (row.n_variants, row.case_carriers) == (1, 20)
    assert row.p_unguarded == pytest.approx(2 * hypergeom.pmf(20, 200, 100, 20))
    assert 0.5 < row.p / (2 * hypergeom.pmf(20, 150, 100, 20)) < 2


def test_the_recessive_model_is_a_scan_of_the_people_with_two_copies(study):
    genes = [study.doses(6, 0.05) for _ in range(3)]
    options = {"tests": "amelia,kbat,ariel,collapsing", "maf": 0.3}
    expected = study.scan(records_of([[2 * (doses.sum(0) >= 2)] for doses in genes]), **options)
    found = study.scan(records_of([*genes, np.eye(3, 200, dtype=int)]), model="recessive", **options)
    assert_same(found[: len(expected)], expected)
    assert found.p[len(expected) :].isna().all()


@pytest.mark.parametrize("layout", ["vcf", "pfile"])
def test_alleles_that_are_phased_onto_one_haplotype_are_not_two_copies(study, layout):
    # The last record's minor allele is REF.
    not_counted = [("0|1", "0|1", "1|1"), ("1|0", "0|0", "0|1"), ("0/1", "0|0", "1|1")]
    counted = [("0|1", "1|0", "1|1"), ("0|1", "0/1", "1|1"), ("1|1", "0|0", "1|1"), ("1|0", "0|0", "1|0")]
    counted += [("0|1", "0|1", "0|1"), ("1|2", "0|0", "1|1")]
    people = [("0|0", "0|0", "1|1")] * 200
    people[0:6:2] = not_counted
    people[1:13:2] = counted
    vcf = study.vcf(
        [record(1, k + 1, calls, alt="G" if k else "G,T") for k, calls in enumerate(zip(*people, strict=True))]
    )
    files = {"vcf": vcf}
    if layout == "pfile":
        convert("plink2", "--vcf", vcf, "--make-pgen", "--threads", 1, "--memory", 700, "--out", study.folder / "p")
        files = {"pfile": study.folder / "p"}
    row = study.scan(model="recessive", tests="kbat", **files).iloc[0]
    assert (row.case_carriers, row.control_carriers) == (6, 0)


def test_phase_says_nothing_across_phase_sets_or_contigs_and_a_hemizygous_male_counts(study):
    study.phenotypes(sex=["M"] * 200)
    genes = study.file("genes.bed", "1\t0\t9\tP\n2\t0\t9\tP\nX\t49999999\t50000000\tP\n")
    calls = {(1, 1): {0: "0|1:1", 1: "0|1:1", 3: "0|1:1"}, (1, 2): {0: "0|1:1", 1: "0|1:2"}, (2, 1): {3: "0|1:1"}}
    calls["X", 50_000_000] = {5: "1:."}
    records = [record(*site, [of.get(k, "0/0:.") for k in range(200)], keys="GT:PS") for site, of in calls.items()]
    row = study.scan(records, genes=genes, model="recessive", tests="kbat").iloc[0]
    assert (row.case_carriers, row.control_carriers) == (3, 0)


@pytest.mark.parametrize("combined", [{"pool": 3}, {"model": "recessive"}])
@pytest.mark.parametrize("other", [{"maf_from": "controls"}, {"null": "literal"}, {"weights": "W", "tests": "skat"}])
def test_options_that_need_single_variants_are_refused(study, combined, other):
    header = '##INFO=<ID=W,Number=A,Type=Float,Description="">\n'
    vcf = study.vcf([record(1, 1, study.carried_by(0, call="1/1"), info="W=2")], header=header)
    with pytest.raises(OptionError, match=f"can't be used with --{next(iter(other)).replace('_', '-')}"):
        study.scan(vcf=vcf, **combined, **{"tests": "kbat"} | other)
