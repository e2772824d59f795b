"""Whole scans of real files."""

import gzip

import numpy as np
import pandas as pd
import pytest

import gpuamelia
from tests.scans.studies import read_table


def scan(vcf, **options):
    return gpuamelia.scan(vcf=vcf, **{"report": False, "threads": 1, "perms": 1000, "refine": False} | options)


def phenotypes(folder, vcf, **columns):
    with (gzip.open if vcf.suffix == ".gz" else open)(vcf, "rt") as lines:
        samples = next(line for line in lines if line.startswith("#CHROM")).split()[9:]
    table = pd.DataFrame({"IID": samples, "status": np.arange(len(samples)) % 2})
    table.assign(**columns).to_csv(folder / "pheno.tsv", sep="\t", index=False)
    return folder / "pheno.tsv"


@pytest.mark.parametrize(
    ("name", "quality", "options"),
    [
        ("1kg_exome_1182_gq.vcf", "genotype", {}),
        ("1kg_highcov_3202_chr21_gq.vcf.gz", "genotype", {"keep_filtered": True}),
        ("hail_100_chr22_multiallelic.vcf", "genotype", {}),
        ("1kg_p1_CFH_85_ds_gl.vcf.gz", "genotype", {}),
        ("htsspecs_4.3_complex.vcf", "genotype", {"min_quality": 0}),
        ("1kg_p3_chrX_1126_halfcalls.vcf.gz", "none", {"quality": "none", "build": "GRCh37"}),
    ],
)
def test_real_calls_are_scanned(data, tmp_path, name, quality, options):
    results = scan(data / name, pheno=phenotypes(tmp_path, data / name), window=10**7, out=tmp_path / "out", **options)
    used = read_table(tmp_path / "out" / "variants.tsv").query("status == 'used'")
    assert results.attrs["run"]["quality"] == quality
    assert results.query("test == 'amelia'").n_variants.sum() == len(used) > 0
    assert results.p[results.n_variants > 0].between(1e-4, 1).all()
    assert not results.note.str.contains("--sex").any()


def test_sequencing_batches_fool_the_literal_null_but_not_the_default(data, tmp_path):
    vcf = data / "1kg_exome_1182_gq.vcf"
    pheno = phenotypes(tmp_path, vcf, status=lambda table: 1 * table.IID.str.startswith("HG"))

    def p_with_few_carriers(null):
        results = scan(vcf, pheno=pheno, window=1, tests="amelia", null=null, keep_filtered=True, max_missing=1)
        return results.p[(results.case_carriers + results.control_carriers).between(1, 2)]

    assert (p_with_few_carriers("literal") < 0.01).sum() >= 5
    assert p_with_few_carriers("held").min() > 0.1


def test_a_headerless_fam_with_its_covariates(data):
    files = {"pheno": data / "hail_epacts_2535.fam", "covar_file": data / "hail_epacts_2535.cov"}
    results = scan(data / "hail_epacts_2535.vcf", window=10**8, maf=0.5, max_missing=0.5, **files)
    assert results.attrs["run"]["traits"][0]["covariates"] == ["PC1", "PC2"]
    assert results.p.notna().all()


def test_25000_people_with_a_variant_table(data):
    files = {"pheno": data / "rvat_25000.pheno", "genes": data / "rvat_25000.varinfo"}
    results = scan(data / "rvat_25000.vcf.gz", trait="pheno", covar="PC1-PC4,sex", **files)
    assert results.gene.nunique() == 12
    assert results.p.notna().all()
    assert results.attrs["run"]["traits"][0]["cases"] == 5000


def test_two_vep_files_need_no_gene_file(data, tmp_path):
    files = [data / f"1kg_p3_{gene}_vep.vcf.gz" for gene in ("SLC24A5", "ADH1B")]
    results = scan(files, pheno=phenotypes(tmp_path, files[0]), mask=["all", "missense"], tests="kbat")
    sizes = results.set_index(["gene", "mask"]).n_variants
    for gene in "SLC24A5", "ADH1B":
        assert sizes[gene, "all"] > sizes[gene, "missense"] > 0


def test_skats_published_values(data):
    options = {"pheno": data / "skat_example.tsv", "window": 10**8, "maf": 0.5, "covar": "X1,X2", "perms": 20_000}
    results = scan(data / "skat_example.vcf.gz", trait="yb,yc", tests="skat,skato", **options)
    asymptotic = results.set_index(["trait", "test"]).p_asymptotic
    assert asymptotic["yc", "skat"] == pytest.approx(0.002877041, rel=1e-3)
    assert asymptotic["yb", "skat"] == pytest.approx(0.1401991, rel=1e-3)
    assert asymptotic["yb", "skato"] == pytest.approx(0.1008976, rel=0.03)
    np.testing.assert_allclose(results.p, results.p_asymptotic, rtol=0.4)


def test_ancestry_inflates_every_test_unless_it_is_a_covariate_or_stratum(data, tmp_path):
    panel = pd.read_csv(data / "1kg_p3_panel.txt", sep="\t", usecols=range(4))
    risk = panel.super_pop.map({"AFR": 0.7, "AMR": 0.5, "EAS": 0.2, "EUR": 0.3, "SAS": 0.4})
    # Linked windows rise and fall together, so one trait says little: the rates are over several.
    traits, rng = [f"trait{k}" for k in range(12)], np.random.default_rng(1)
    panel[traits] = 1 * (rng.random((len(panel), len(traits))) < risk.to_numpy()[:, None])
    # The file covers too little of the genome for principal components; these separate the continents as theirs do.
    continents = pd.get_dummies(panel.super_pop, dtype=float).to_numpy() @ np.linalg.qr(rng.normal(size=(5, 4)))[0]
    panel[["PC1", "PC2", "PC3", "PC4"]] = continents + rng.normal(0, 0.02, continents.shape)
    panel.to_csv(tmp_path / "pheno.tsv", sep="\t", index=False)
    options = {"pheno": tmp_path / "pheno.tsv", "trait": traits, "window": 1500, "perms": 500}
    tests = "amelia,kbat,ariel,collapsing,t5,vt,calpha,kbac"

    def rates(**adjustment):
        results = scan(data / "1kg_p3_chr22_2504.vcf.gz", tests=tests, **options, **adjustment)
        results = results[results.case_carriers + results.control_carriers >= 20]
        return (results.p < 0.05).groupby(results.test).mean()

    assert rates().min() > 0.3
    for adjustment in {"covar": "super_pop"}, {"covar": "PC1-PC4"}, {"strata": "pop"}:
        assert rates(**adjustment).between(0.025, 0.075).all()
