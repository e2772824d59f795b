"""--condition, --leave-one-out and --by, each against the plain scans that it stands for."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, norm
from scipy.stats import t as student

import gpuamelia
from gpuamelia import InputError, OptionError
from gpuamelia.run import leave_one_out
from tests.run import small_study
from tests.run.small_study import interrupt, reused
from tests.scans.studies import Study, convert, diploid, read_table, record

study = small_study.study
QUIET = {"device": "cpu", "threads": 1, "report": False}
NUMBERS = ["n_variants", "case_carriers", "control_carriers", "p", "effect", "effect_low", "effect_high"]
REGENIE = os.environ.get("REGENIE", "regenie")


def assert_same_numbers(found, expected, names=NUMBERS):
    assert len(found) == len(expected) > 0
    np.testing.assert_allclose(
        *(table[names].to_numpy(float, na_value=np.nan) for table in (found, expected)), rtol=1e-6
    )


@pytest.fixture
def linked(tmp_path):
    """A gene whose carriers mostly carry a causal variant, far away, that has a few missing calls."""
    made = Study(tmp_path, people=600)
    causal = made.doses(1, 0.15)[0]
    gene = made.rng.binomial(1, np.where(causal > 0, 0.06, 0.004), (8, 600))
    made.height = (causal + made.rng.normal(size=600)).round(4)
    made.status = (made.height + made.rng.normal(size=600) > 0.5).astype(int)
    causal[:5] = -1
    made.dose = np.where(causal < 0, causal[5:].mean(), causal)
    made.phenotypes(height=made.height, dose=made.dose, inside=gene[0])
    made.records = [record(1, 1 + k, diploid(row), name=f"v{k}") for k, row in enumerate(gene)]
    made.records += [record(2, 5000, diploid(causal), name="rs1"), record(2, 6000, diploid(0 * causal), name="none")]
    made.options = {"genes": made.file("genes.bed", "1\t0\t100\tG\n"), "maf": 0.1}
    return made


@pytest.mark.parametrize(("trait", "name"), [("status", "rs1"), ("height", "chr2:5000:A:G")])
def test_conditioning_equals_giving_the_doses_and_excluding_the_variants(linked, trait, name):
    options = linked.options | {"trait": trait}
    plain = linked.scan(linked.records, **options)
    excluded = linked.file("exclude.txt", "v0\n")
    expected = linked.scan(linked.records, **options, covar="inside,dose", exclude_variants=excluded)
    listed = linked.file("condition.txt", "1:1:A:G\n")
    found = linked.scan(linked.records, **options, condition=f"{name},@{listed}")
    assert_same_numbers(found, expected, NUMBERS[:4])
    assert found.genes["best_p"][0] > 10 * plain.genes["best_p"][0]
    assert found.attrs["run"]["traits"][0]["covariates"] == ["1:1:A:G", "2:5000:A:G"]
    assert found.variants["status"].tolist() == ["conditioned on"] + ["used"] * 7


def test_a_variant_that_nobody_carries_changes_nothing_and_an_absent_one_is_refused(linked):
    found = linked.scan(linked.records, **linked.options, condition="none")
    assert_same_numbers(found, linked.scan(linked.records, **linked.options), NUMBERS[:4])
    assert any("2:6000:A:G adds nothing" in note for note in found.attrs["run"]["notes"])
    with pytest.raises(InputError, match="--condition: the genotypes have no rs2"):
        linked.scan(linked.records, **linked.options, condition="rs1,rs2")


def test_conditioning_on_a_variant_of_many_cases_and_no_control_equals_leaving_its_carriers_out(linked):
    carries = (linked.status == 1) & (np.arange(600) < 120)
    records = [*linked.records, record(3, 1, diploid(carries.astype(int)), name="penetrant")]
    options = linked.options | {"tests": "collapsing"}
    found = linked.scan(records, **options, condition="penetrant")
    expected = linked.scan(records, **options, remove=list(np.array(linked.samples)[carries]))
    assert_same_numbers(found, expected, ["statistic"])


def test_conditioning_on_a_plink_fileset_agrees_with_regenie(linked, tmp_path):
    vcf = linked.vcf(linked.records)
    convert("plink2", "--vcf", vcf, "--double-id", "--make-pgen", "--out", tmp_path / "c")
    options = linked.options | {"trait": "height", "condition": "rs1", "tests": "collapsing"}
    found = linked.scan(pfile=tmp_path / "c", **options)
    assert_same_numbers(found, linked.scan(vcf=vcf, **options), NUMBERS[:4])
    if not shutil.which(REGENIE):
        pytest.skip("needs regenie, on the path or named by REGENIE")
    rows = (f"{name} {name} {value}\n" for name, value in zip(linked.samples, linked.height, strict=True))
    files = {
        "--phenoFile": "FID IID height\n" + "".join(rows),
        "--anno-file": "".join(f"v{k} G rare\n" for k in range(8)),
        "--set-list": "G 1 1 " + ",".join(f"v{k}" for k in range(8)) + "\n",
        "--mask-def": "M rare\n",
        "--condition-list": "rs1\n",
    }
    words = [word for flag, text in files.items() for word in (flag, linked.file(flag[2:], text))]
    words += ["--step", 2, "--ignore-pred", "--bsize", 20, "--threads", 1, "--aaf-bins", 0.1, "--build-mask", "sum"]
    convert(REGENIE, "--pgen", tmp_path / "c", *words, "--out", tmp_path / "r")
    theirs = pd.read_csv(tmp_path / "r_height.regenie", sep=" ", comment="#").set_index("ALLELE1").loc["M.0.1"]
    assert found.genes["effect"][0] == pytest.approx(theirs["BETA"], rel=1e-3)


def test_nek1_stays_associated_given_its_commonest_risk_variant(data):
    options = {"vcf": data / "rvat_25000.vcf.gz", "pheno": data / "rvat_25000.pheno", "trait": "pheno"}
    options |= {"genes": data / "rvat_25000.varinfo", "gene": "NEK1", "mask": "HighImpact+ModerateImpact", "maf": 0.01}
    options |= {"covar": "sex,PC1-PC4", "tests": "skato", "perms": 1000, "rel_error": 0.5}
    found = gpuamelia.scan(**options, condition="rs200161705", **QUIET)
    assert (found.variants["status"] == "conditioned on").sum() == 1
    assert 1e-9 < found["p"][0] < 1e-5


def test_leaving_out_each_variant_equals_excluding_it(study, tmp_path, monkeypatch):
    monkeypatch.setattr(leave_one_out, "_MOST_ALLELES", 60)
    # The first gene is refined, and the second lies in three files.
    study |= {"gene": "G1_1,PATHWAY", "maf": [0.02, 0.05], "tests": "kbat,ariel,omnibus", "rel_error": 1}
    results = gpuamelia.scan(**study, leave_one_out=True)
    table = results.leave_one_out
    used = results.variants.query("status == 'used'")
    assert len(table) == 2 * len(used) + len(used.drop_duplicates(["gene", "chrom", "pos"]))
    assert_same_numbers(read_table(study["out"] / "leave_one_out.tsv"), table)
    assert table["p"].min() < 0.1 / study["perms"]
    keys = ["gene", "mask", "test"]
    for (chrom, pos), rows in list(table.groupby(["chrom", "pos"]))[::7]:
        (tmp_path / "exclude.txt").write_text(f"{chrom}:{pos}:A:G\n")
        without = gpuamelia.scan(**study | {"out": None}, exclude_variants=tmp_path / "exclude.txt")
        assert_same_numbers(rows, rows[keys].merge(without), NUMBERS[:4])
        np.testing.assert_array_equal(rows["p_with_variant"], rows[keys].merge(results)["p"])


def test_leaving_out_a_genes_only_variant_says_so_and_a_whole_scan_is_refused(linked):
    options = linked.options | {"leave_one_out": True}
    table = linked.scan(linked.records[:1], **options, gene="G").leave_one_out
    assert table["p"].isna().all() and table["p_with_variant"].notna().all() and (table["note"] != "").all()
    with pytest.raises(OptionError, match="Name the genes with --gene"):
        linked.scan(linked.records, **options)


@pytest.mark.parametrize("trait", ["status", "height"])
def test_each_group_equals_a_scan_of_that_group(linked, trait):
    site = np.array(["north", "south"] * 297 + ["tiny"] + [None] * 5)
    linked.phenotypes(height=linked.height, dose=linked.dose, site=site)
    options = linked.options | {"trait": trait, "covar": "dose", "tests": "collapsing,skat,omnibus"}
    whole = linked.scan(linked.records, **options)
    results = linked.scan(linked.records, **options, by="site")
    assert results.equals(whole) and set(results.groups["group"]) == {"north", "south"}
    notes = " ".join(results.attrs["run"]["notes"])
    assert "The group tiny is not tested" in notes and "5 people have no site" in notes
    assert_same_numbers(read_table(linked.folder / "out" / "groups.tsv"), results.groups)
    for label, rows in results.groups.groupby("group"):
        alone = linked.scan(linked.records, **options, keep=list(np.array(linked.samples)[site == label]))
        assert_same_numbers(rows, alone, NUMBERS[:4])
        assert_same_numbers(rows.tail(1), alone.genes, [*NUMBERS, "cases", "controls"])
    assert not (linked.folder / "out" / "groups.tsv").exists()

    (pooled,) = results.heterogeneity.itertuples()
    rows = results.groups.query("test == 'collapsing'")
    assert pooled.groups == 2 and rows["effect"].min() < pooled.effect < rows["effect"].max()
    if trait == "height":
        variance = ((rows["effect_high"] - rows["effect_low"]) / (2 * 1.959964)) ** 2
        difference = np.ptp(rows["effect"]) / np.sqrt(variance.sum())
        z = norm.isf(student.sf(difference, 3 * rows["case_carriers"].to_numpy(float)))
        assert pooled.p_heterogeneity == pytest.approx(chi2.sf(np.average(z**2, weights=variance), 1))


def test_one_testable_group_is_refused(linked):
    linked.phenotypes(site=["north"] * 599 + ["tiny"])
    with pytest.raises(InputError, match=r"--by site: fewer than two groups can be tested\. The group tiny"):
        linked.scan(linked.records, **linked.options, by="site")


def test_all_three_resume_and_merge_and_notice_changed_groups(study, tmp_path):
    table = pd.read_csv(study["pheno"], sep="\t").assign(site=np.arange(120) // 60)
    table.to_csv(study["pheno"], sep="\t", index=False)
    study |= {"gene": "G1_1,G2_2", "leave_one_out": True, "by": "site", "condition": "3:1011:A:G", "refine": False}
    gpuamelia.scan(**study | {"out": tmp_path / "plain"})
    interrupt(study, 1, "leaving out each variant")
    assert reused(gpuamelia.scan(**study)) > 2
    for shard in "1/2", "2/2":
        gpuamelia.scan(**study | {"out": tmp_path / "merged", "shard": shard})
    gpuamelia.merge(tmp_path / "merged", out=tmp_path / "merged", **QUIET)
    for name in "results.tsv", "leave_one_out.tsv", "groups.tsv", "heterogeneity.tsv":
        assert len({(tmp_path / folder / name).read_bytes() for folder in ("plain", "out", "merged")}) == 1

    table.assign(site=np.arange(120) // 40).to_csv(study["pheno"], sep="\t", index=False)
    with pytest.raises(OptionError, match="a change in the phenotypes"):
        gpuamelia.scan(**study)
