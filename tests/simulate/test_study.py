import gzip
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from cyvcf2 import VCF
from scipy.stats import binomtest

from gpuamelia.errors import OptionError, RunError
from gpuamelia.model.codes import MISSING
from gpuamelia.simulate.demo import PLANTED, write_demo
from gpuamelia.simulate.files import STUDY_FILES, write_study
from gpuamelia.simulate.genes import PHREDS, SimulatedGene
from tests.simulate.commands import run

SMALL = "simulate --causal-genes 1 --null-genes 1"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def copies(folder):
    """Each variant's ALT copies as htslib reads them, with NaN for a missing call."""
    records = VCF(folder / "cohort.vcf.gz", gts012=True)
    return {(r.CHROM, r.POS): np.where(r.gt_types == 3, np.nan, r.gt_types) for r in records}


def test_htslib_reads_back_every_call_and_quality(tmp_path):
    rng = np.random.default_rng(1)
    codes = rng.integers(4, size=(6, 9000), dtype=np.uint8)
    grades = rng.integers(len(PHREDS), size=codes.shape, dtype=np.uint8)
    write_study(tmp_path, ["A"], [SimulatedGene(codes, np.zeros(6), grades)], {"y": [0] * 9000}, gq_type="Float")
    records = list(VCF(tmp_path / "cohort.vcf.gz", gts012=True))
    for record, own, grade in zip(records, codes, grades, strict=True):
        assert record.gt_types.tolist() == own.tolist()
        np.testing.assert_allclose(record.format("GQ")[own != MISSING, 0], PHREDS[grade[own != MISSING]], rtol=1e-6)


@pytest.mark.skipif(not shutil.which("tabix"), reason="needs tabix")
def test_the_file_is_sorted_bgzf_and_the_bed_covers_it(tmp_path):
    run("simulate --design ladouceur --people 200 --null-genes 50 --out", tmp_path)
    vcf = tmp_path / "cohort.vcf.gz"
    assert subprocess.run(["tabix", vcf], capture_output=True, check=True).stderr == b""
    found = subprocess.run(["tabix", "-R", tmp_path / "genes.bed", vcf], capture_output=True, check=True).stdout
    assert found.splitlines() == [line for line in gzip.decompress(vcf.read_bytes()).splitlines() if line[:1] != b"#"]


def test_site_quality_leaves_the_calls_without_gq(tmp_path):
    output = run(f"{SMALL} --cases 50 --quality site --scenario q10 --out", tmp_path / "my study")
    records = list(VCF(tmp_path / "my study" / "cohort.vcf.gz"))
    assert {tuple(record.FORMAT) for record in records} == {("GT",)}
    assert np.mean([record.QUAL < 0.46 for record in records]) == pytest.approx(0.3, abs=0.08)
    assert f"'{tmp_path}/my study/pheno.tsv'" in output
    assert "--min-quality 10" in output


def test_the_truth_table_explains_the_trait(tmp_path):
    run(f"{SMALL} --design ladouceur --effect 2.5 --out", tmp_path)
    calls, people = copies(tmp_path), pd.read_table(tmp_path / "pheno.tsv")
    truth = pd.read_table(tmp_path / "truth.tsv")
    assert set(truth.gene) == {"CAUSAL1"}
    causal = np.array([calls[place] for place in zip(truth.chrom, truth.pos, strict=True)])
    np.testing.assert_allclose(causal.mean(axis=1) / 2, truth.maf, rtol=1e-5)
    assert abs(people.trait[causal.any(axis=0)] + 2.5).max() < 0.9
    assert people.status.value_counts().tolist() == [500, 500]
    assert people.trait[people.status == 1].min() > people.trait[people.status.isna()].max()


@pytest.mark.parametrize("design", ["--cases 30", "--design ladouceur --people 100"])
def test_the_seed_decides_the_study(tmp_path, design):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        run(f"{SMALL} {design} --seed {seed} --out", tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")
    assert set(contents(tmp_path / "a")) == set(STUDY_FILES)


@pytest.mark.parametrize("design", ["--cases 100 --quality none", "--design ladouceur --people 300"])
def test_annotations_mark_the_causal_variants_and_change_nothing_else(tmp_path, design):
    run(f"{SMALL} {design} --out", tmp_path / "plain")
    run(f"{SMALL} {design} --annotate --cohorts 2 --out", tmp_path)
    np.testing.assert_equal(copies(tmp_path), copies(tmp_path / "plain"))
    people = pd.read_table(tmp_path / "pheno.tsv")
    assert people.cohort.value_counts().to_dict() == {"A": len(people) / 2, "B": len(people) / 2}
    pd.testing.assert_frame_equal(people.drop(columns="cohort"), pd.read_table(tmp_path / "plain" / "pheno.tsv"))

    records = VCF(tmp_path / "cohort.vcf.gz")
    fields = records.get_header_type("CSQ")["Description"].strip('"').partition("Format: ")[2].split("|")
    csq = pd.DataFrame([[r.POS, *r.INFO["CSQ"].split("|")] for r in records], columns=["pos", *fields])
    damaging = csq[csq.CADD_PHRED.astype(float) > 20]
    assert damaging.pos[damaging.SYMBOL == "CAUSAL1"].tolist() == pd.read_table(tmp_path / "truth.tsv").pos.tolist()
    assert "NULL1" in set(damaging.SYMBOL)
    assert "synonymous_variant" not in set(damaging.Consequence)
    assert set(csq.Consequence.drop(damaging.index)) == {"missense_variant", "synonymous_variant"}


def test_a_users_files_are_never_replaced_unasked(tmp_path):
    (tmp_path / "pheno.tsv").write_text("mine")
    with pytest.raises(OptionError, match="--force"):
        run(f"{SMALL} --out", tmp_path)
    with pytest.raises(OptionError, match=r"already has pheno\.tsv"):
        write_demo(tmp_path)
    assert contents(tmp_path) == {"pheno.tsv": b"mine"}
    run(f"{SMALL} --cases 30 --force --out", tmp_path)
    assert len(pd.read_table(tmp_path / "pheno.tsv")) == 60


def test_a_failure_leaves_what_was_there(tmp_path):
    def genes():
        yield SimulatedGene(np.ones((2, 4), np.uint8), np.zeros(2))
        raise OSError(28, "No space left on device")

    run(f"{SMALL} --cases 30 --out", tmp_path / "old")
    before = contents(tmp_path / "old")
    for folder in "old", "new":
        with pytest.raises(RunError, match="No space left"):
            write_study(tmp_path / folder, ["A", "B"], genes(), {"y": [0] * 4}, force=True)
    assert contents(tmp_path / "old") == before
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [("--odds-ratio 2,3", "one value"), ("--causal-genes 0 --null-genes 0", "at least one gene")],
)
def test_an_impossible_study_is_refused(tmp_path, options, message):
    with pytest.raises(OptionError, match=message):
        run(f"simulate {options} --out", tmp_path)


def test_the_demos_planted_genes_carry_their_effects(tmp_path):
    write_demo(tmp_path)
    calls, people = copies(tmp_path), pd.read_table(tmp_path / "pheno.tsv")
    truth = pd.read_table(tmp_path / "truth.tsv")
    assert list(people) == ["IID", "status", "age", "sex"]
    assert set(truth.gene) == set(PLANTED)
    assert 0.005 < np.isnan(list(calls.values())).mean() < 0.02
    for name, rows in truth.groupby("gene"):
        assert (rows.effect.min() < 0 < rows.effect.max()) == name.startswith("MIXED")
        causal = np.nan_to_num([calls[place] for place in zip(rows.chrom, rows.pos, strict=True)])
        as_planted = np.equal.outer(rows.effect.to_numpy() > 0, people.status.to_numpy() == 1)
        assert binomtest(int(causal[as_planted].sum()), int(causal.sum()), alternative="greater").pvalue < 1e-5
