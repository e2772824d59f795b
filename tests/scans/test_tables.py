import json

import numpy as np
import pytest
from scipy.stats import linregress
from statsmodels.stats.multitest import multipletests

from gpuamelia.output.results import adjusted
from tests.scans.studies import diploid, read_table, record

COLUMNS = (
    "trait gene chrom start end mask test n_variants case_carriers control_carriers statistic p p_low p_high perms "
    "method p_unguarded p_asymptotic q_fdr p_fwer beta se odds_ratio or_low or_high note "
    "direction case_homozygotes control_homozygotes effect effect_low effect_high"
)


def test_results_tsv_holds_the_returned_table(study):
    genes = study.file("genes.bed", "2\t0\t9\tlate\n1\t0\t9\tA, & <odd>\n3\t0\t9\tempty\n")
    records = [record(1 + k // 4, 1 + k % 4, diploid(row)) for k, row in enumerate(study.doses(8))]
    results = study.scan(records, genes=genes)
    lines = (study.folder / "out" / "results.tsv").read_text().splitlines()
    assert lines[0].split("\t") == COLUMNS.split()
    assert lines[-1].startswith("status\tempty\t3\t1\t9\tall\tvt\t0\t0\t0\tNA\tNA\t")
    table = read_table(study.folder / "out" / "results.tsv")
    assert table.gene.tolist() == results.gene.tolist()
    assert table.test.tolist() == ["amelia", "kbat", "ariel", "collapsing", "vt"] * 3
    for column in "statistic", "p", "p_low", "odds_ratio", "p_fwer":
        np.testing.assert_allclose(table[column], results[column], rtol=1e-9)
    run = json.loads((study.folder / "out" / "run.json").read_text())
    assert (run["seed"], run["device"], run["options"]["perms"]) == (1, "CPU (Numba)", 300)
    assert (run["counts"]["genes"], run["counts"]["genes_tested"]) == (3, 2)
    assert run["seconds"]["scanning"] > 0


def test_p_is_adjusted_over_the_genes_of_one_test(study):
    results = study.scan([record(1, 1 + 1000 * k, diploid(row)) for k, row in enumerate(study.doses(30))])
    for _, rows in results.dropna(subset="p").groupby("test"):
        np.testing.assert_allclose(rows.q_fdr, multipletests(rows.p, method="fdr_bh")[1])
        np.testing.assert_allclose(rows.p_fwer, multipletests(rows.p, method="holm")[1])


@pytest.mark.parametrize("seed", range(3))
def test_adjustments_skip_missing_p_and_keep_ties_equal(seed):
    p = np.random.default_rng(seed).choice([1e-6, 0.001, 0.02, 0.3, 1, np.nan], 50)
    known = ~np.isnan(p)
    for found, method in zip(adjusted(p), ("fdr_bh", "holm"), strict=True):
        np.testing.assert_allclose(found[known], multipletests(p[known], method=method)[1])
        assert np.isnan(found[~known]).all()


def test_a_quantitative_trait_has_all_its_carriers_in_one_column(study):
    study.phenotypes(height=study.rng.normal(size=200))
    results = study.scan([record(1, 1, study.carried_by(0, 1, 2))], trait="height")
    assert results.test.tolist() == ["ariel", "collapsing", "vt", "skat"]
    assert results.case_carriers[0] == 3
    # A sum of three residuals is too far from normal for least squares' p, though that isn't small.
    assert results.method[0] == "permutation" and results.p_asymptotic[0] > 1e-3
    assert results.control_carriers.isna().all() and results.odds_ratio.isna().all()


def test_each_used_variant_has_its_own_p(study):
    height = study.rng.normal(size=200)
    study.phenotypes(height=height)
    doses = study.doses(5, 0.1)
    records = [record(1, k + 1, diploid(row), passed="PASS" if k else "q10") for k, row in enumerate(doses)]
    study.scan(records, trait="height", maf=0.5, tests="collapsing")
    assert np.isnan(study.variants.p[0])
    np.testing.assert_allclose(study.variants.p[1:], [linregress(row, height).pvalue for row in doses[1:]], rtol=0.05)
