"""Studies in which the usual methods give a wrong p, each against an exact or independent answer."""

import numpy as np
import pandas as pd
import pytest
from cyvcf2 import VCF
from scipy.stats import binom, hypergeom

import gpuamelia
from gpuamelia.model.codes import HET, MISSING
from tests.cohorts import Genes, Scanner, case_control, trait_of

REGRESSIONS = ("ariel", "collapsing")


def one_variant(cases, controls, in_cases, in_controls, missing_controls=0):
    codes = np.zeros((1, cases + controls), np.uint8)
    codes[0, :in_cases] = codes[0, cases : cases + in_controls] = HET
    codes[0, cases + controls - missing_controls :] = MISSING
    return Genes(codes, np.arange(2))


def scan(trait, genes, tests, **options):
    return Scanner(trait, tests=tests, **{"quality": "none", "refine": True} | options)(genes)


def test_one_carrier_with_an_outlying_value_has_the_chance_of_being_that_person():
    values = np.append(np.random.default_rng(1).normal(size=1999), 5)
    genes = Genes(np.eye(2000, dtype=np.uint8)[[1000, -1]], np.arange(3))
    for alternative, tails in ("greater", 1), ("two-sided", 2):
        found = scan(trait_of(values), genes, (*REGRESSIONS, "vt"), alternative=alternative)
        for findings in found.values():
            assert findings["p"][1] == pytest.approx(tails / 2000)
        assert found["ariel"]["p_asymptotic"][1] < 1e-6
        rank = min(np.mean(values >= values[1000]), np.mean(values <= values[1000]) if tails == 2 else 1)
        assert found["ariel"]["p"][0] == pytest.approx(tails * rank, abs=0.03)


def test_an_outlier_gives_no_discovery_among_10000_null_genes():
    rng = np.random.default_rng(3)
    values = np.append(rng.normal(size=1999), 5)
    codes = np.zeros((10_000, 2000), np.uint8)
    gene = np.repeat(np.arange(10_000), np.minimum(rng.zipf(2, 10_000), 30))
    codes[gene, rng.integers(2000, size=gene.size)] = HET
    found = scan(trait_of(values), Genes(codes, np.arange(10_001)), ("collapsing",))["collapsing"]
    assert np.nanmin(found["p_asymptotic"]) < 0.05 / 10_000 < found["p"].min()


def test_without_refinement_that_p_is_coarse_but_not_too_small():
    values = np.append(np.random.default_rng(1).normal(size=1999), 5)
    genes = Genes(np.eye(2000, dtype=np.uint8)[[-1]], np.arange(2))
    found = scan(trait_of(values), genes, REGRESSIONS, refine=False)["collapsing"]
    assert found["p_low"][0] < 2 / 2000 < found["p_high"][0]


@pytest.mark.parametrize("given_as", ["strata", "covariates"])
def test_a_trait_that_varies_more_in_one_ancestry_keeps_the_level(given_as):
    rng = np.random.default_rng(2)
    people, genes = 1000, 6000
    ancestry = np.arange(people) % 2
    trait = trait_of(rng.normal(size=people) * (1 + 0.5 * ancestry), **{given_as: ancestry})
    codes = ((rng.random((genes, people)) < 0.03) & (ancestry == 1)).astype(np.uint8)
    p = scan(trait, Genes(codes, np.arange(genes + 1)), ("collapsing",), perms=2000)["collapsing"]["p"]
    for level in 0.05, 1e-3:
        assert binom.ppf(0.001, genes, level) <= (p <= level).sum() <= binom.isf(0.001, genes, level)


def test_two_cases_among_four_carriers_at_one_to_500():
    upper_tail = hypergeom.sf(1, 50_100, 100, 4)
    for alternative, tails in ("greater", 1), ("two-sided", 2):
        genes = one_variant(100, 50_000, 2, 2)
        for findings in scan(case_control(100, 50_000), genes, REGRESSIONS, alternative=alternative).values():
            assert findings["p"][0] == pytest.approx(tails * upper_tail, rel=1e-6)
            assert findings["p_asymptotic"][0] < 1e-6


def test_one_carrier_who_is_a_control_is_no_sign_of_risk():
    found = scan(case_control(20, 10_000), one_variant(20, 10_000, 0, 1), REGRESSIONS, perms=500)["collapsing"]
    assert found["p_asymptotic"][0] < 0.05 and found["p"][0] == 1


def test_missing_controls_cost_a_signal_only_what_they_must():
    """The carriers may have fallen among the called alone, and that exact test is the weaker."""
    among_called = 2 * hypergeom.sf(599, 19_000, 10_000, 960)
    genes = one_variant(10_000, 10_000, 600, 360, missing_controls=1000)
    found = scan(case_control(10_000, 10_000), genes, ("amelia", "kbat", *REGRESSIONS, "vt", "skat"))
    for test, findings in found.items():
        assert findings["p"][0] == pytest.approx(among_called, rel=0.5), test


def test_a_protective_gene_is_found_when_cases_are_few():
    twice_the_tail = 2 * hypergeom.cdf(0, 20_000, 2000, 140)
    signed = (*REGRESSIONS, "t1", "we", "vt", "cmc", "kbac", "single")
    for test, findings in scan(case_control(2000, 18_000), one_variant(2000, 18_000, 0, 140), signed).items():
        assert findings["p"][0] == pytest.approx(twice_the_tail, rel=1e-6), test


def rvat(data, **options):
    files = {"vcf": "rvat_25000.vcf.gz", "pheno": "rvat_25000.pheno", "genes": "rvat_25000.varinfo"}
    given = {name: data / file for name, file in files.items()}
    given |= {"trait": "pheno", "covar": "sex,PC1-PC4", "mask": "HighImpact+ModerateImpact", "report": False}
    return gpuamelia.scan(threads=1, **given | options)


def test_a_variants_dose_as_a_covariate_gives_what_it_does_as_a_stratum(data, tmp_path):
    vcf = VCF(str(data / "rvat_25000.vcf.gz"))
    record = next(record for record in vcf if record.ID == "rs200161705")
    doses = dict(zip(vcf.samples, (record.genotype.array()[:, :2] == 1).sum(1), strict=True))
    table = pd.read_csv(data / "rvat_25000.pheno", sep="\t")
    table.assign(dose=table.IID.map(doses)).to_csv(tmp_path / "pheno.tsv", sep="\t", index=False)

    options = {"pheno": tmp_path / "pheno.tsv", "gene": "NEK1", "maf": 0.01, "tests": "skato,amelia"}
    as_covariate = rvat(data, covar="sex,PC1-PC4,dose", **options)
    as_stratum = rvat(data, strata="dose", **options)
    assert (as_covariate.p < 1e-5).all()
    np.testing.assert_allclose(np.log10(as_covariate.p), np.log10(as_stratum.p), atol=0.5)


def test_a_genes_p_follows_its_best_test_whatever_the_permutations(data):
    found = [
        rvat(data, gene="OPTN", maf=0.001, tests="all", perms=perms).set_index("test").p for perms in (999, 20_000)
    ]
    for p in found:
        others = p.drop("omnibus")
        assert others.min() <= p["omnibus"] <= min(others.min() * len(others), 2e-5)
    assert found[0]["omnibus"] == pytest.approx(found[1]["omnibus"], rel=0.5)


def test_a_gene_counts_as_associated_by_its_one_p_and_not_by_its_best_test(data):
    results = rvat(data, tests="all", mask="all")
    assert set(results.genes.query("p_fwer < 0.05").gene) == {"SOD1", "NEK1", "OPTN"}
