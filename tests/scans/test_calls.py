"""Which calls and alleles are left out, and how the outputs say so."""

import json
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

from gpuamelia import InputError
from gpuamelia.sets.hardy_weinberg import excess_heterozygosity_p
from tests.scans.studies import convert, diploid, read_table, record

OUTSIDE_PARS = 50_000_000


def notes(results):
    return " ".join(results.attrs["run"]["notes"])


def test_every_kind_of_call_that_is_made_missing_is_counted(study):
    study.phenotypes(sex=["M"] * 100 + ["F"] * 100)
    good = "0/0:99:PASS:30:30,0"
    calls = ["./1:99:.:30:15,15"] * 2 + ["0/1:99:bad:30:15,15"] * 3 + ["0/0:5:.:30:30,0"] * 4 + ["./."] * 5
    calls += ["0/1:99:.:4:2,2"] * 6 + ["0/1:99:.:30:28,2"] * 7 + ["0/1:99:.:30:15,15"]
    keys = "GT:GQ:FT:DP:AD"
    records = [
        record(1, 1, calls + [good] * (200 - len(calls)), keys=keys),
        record("X", OUTSIDE_PARS, study.carried_by(0, 150, call=calls[-1], others=good), keys=keys),
    ]
    results = study.scan(records, min_quality=10, min_depth=5, min_allele_balance=0.2, tests="kbat")
    run = json.loads((study.folder / "out" / "run.json").read_text())
    assert run["counts"]["calls_made_missing"] == {
        "half call": 2,
        "failed FT": 3,
        "low quality": 4,
        "low depth": 6,
        "low allele balance": 7,
        "male heterozygote": 1,
    }
    assert "2 half call, 3 failed FT" in notes(results)
    variants = study.variants
    assert (variants.case_called + variants.control_called).tolist() == [173, 199]
    assert (variants.case_carriers + variants.control_carriers).tolist() == [1, 1]


def test_only_a_males_half_call_outside_the_pars_is_haploid(study):
    study.phenotypes(sex=["F", "M"] * 50 + ["M", "F"] * 50)  # so the first cases are male
    calls = ["./1", "./1", "0/1", "1/1"] + ["0/0"] * 196
    study.scan([record("X", 1_000_000, calls), record("X", OUTSIDE_PARS, calls)], tests="kbat")
    columns = ["control_called", "control_carriers", "case_called", "case_carriers", "case_homozygotes"]
    assert study.variants[columns].to_numpy().tolist() == [[99, 1, 99, 1, 1], [99, 1, 100, 2, 2]]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("##contig=<length=248387328,ID=chr1>\n##contig=<ID=chrY,length=57227415>\n", {}),
        ("##reference=file:///chm13v2.0.fa\n", {}),
        ("", {"build": "CHM13"}),
    ],
)
def test_chm13_has_its_own_pars(study, header, options):
    study.phenotypes(sex=["M"] * 100 + ["F"] * 100)
    positions = 2_394_410, 2_394_411, 153_925_834, 153_925_835
    vcf = study.vcf([record("X", pos, study.carried_by(0, 150)) for pos in positions], header=header)
    study.scan(vcf=vcf, tests="kbat", **options)
    assert study.variants.control_carriers.tolist() == [2, 1, 1, 2]


def test_a_consequence_mask_leaves_out_an_alt_that_is_the_common_allele(study):
    records = [record(1, 1, study.carried_by(0, 1, others="1/1")), record(1, 2, study.carried_by(2))]
    groups = study.file("groups.txt", "G var 1:1:A:G 1:2:A:G 1:3:A:G\nG anno lof lof missense\n")
    results = study.scan(records, genes=groups, mask=["all", "lof", "missense"], tests="kbat")
    status = study.variants[:6].groupby("mask").status.apply(list)
    assert (status["all"], status["lof"]) == (["used", "used"], ["ALT is the common allele", "used"])
    assert results[results.test == "kbat"].n_variants.tolist() == [2, 1, 0]
    assert "no variant to test: missense" in notes(results)


def test_a_label_for_the_rare_ref_of_a_swapped_record_is_kept(study):
    groups = study.file("groups.txt", "G var 1:1:G:A\nG anno lof\n")
    results = study.scan([record(1, 1, study.carried_by(0, 2, others="1/1"))], genes=groups, mask="lof", tests="kbat")
    assert (results.n_variants[0], results.control_carriers[0]) == (1, 2)


def test_symbolic_alleles_are_duplicates_only_if_info_says_the_same_of_them(study):
    calls = study.carried_by(0)
    first, second = (record(1, 5, calls, alt="<DEL>", info=f"SVLEN={length};DP={length}") for length in (60, 700))
    both = record(1, 6, ["0/1", "0/2"] + ["0/0"] * 198, alt="<CNV>,<CNV>", info="SVLEN=40,40;CN=0,3")
    failed = record(1, 5, calls, alt="<DEL>", info="SVLEN=60", passed="q10")
    assert study.scan([first, second, failed, both], tests="kbat").n_variants[0] == 4
    with pytest.raises(InputError, match=r"1:5 A><DEL> \. is duplicated"):
        study.scan([first, second, record(1, 5, calls, alt="<DEL>", info="DP=9;SVLEN=700")])


@pytest.mark.parametrize("max_missing", [0.15, 1])
def test_merged_single_sample_files_are_refused_for_what_they_are(study, max_missing):
    records = [record(1, k + 1, study.carried_by(*range(k, k + 4), others="./.")) for k in range(3)]
    records.append(record(1, 9, ["0/1", "0/2"] + ["./."] * 198, alt="G,T"))
    with pytest.raises(InputError, match=r"No call in .* is 0/0.*jointly"):
        study.scan(records, max_missing=max_missing)


@pytest.mark.parametrize(("outside", "maf"), [("1e-6", 0.075), ("0.999999", 0.075), (".", 0.075), ("0.2", 0.2)])
def test_the_study_overrules_an_outside_frequency_that_is_far_too_low(study, outside, maf):
    records = [record(1, k, study.carried_by(*range(k)), info=f"POP={outside if k > 1 else 1e-6}") for k in (1, 30)]
    vcf = study.vcf(records, header='##INFO=<ID=POP,Number=A,Type=Float,Description="">\n')
    study.scan(vcf=vcf, frequency="POP", maf=0.001, tests="kbat")
    assert study.variants.status.tolist() == ["used", "too common"]
    np.testing.assert_allclose(study.variants.maf, [1e-6, maf])


def test_an_empty_alt_is_skipped_and_counted(study):
    calls = study.carried_by(0)
    records = [record(1, 1, calls), record(1, 2, calls, alt="G,"), record(2, 1, study.carried_by(), alt="")]
    results = study.scan(records, tests="kbat")
    assert results.n_variants[0] == 2
    assert results.attrs["run"]["counts"]["alleles_skipped"] == {"empty ALT": 2}
    assert "2 empty ALT" in notes(results)


def test_a_negative_position_in_a_bim_is_skipped_and_counted(study):
    vcf = study.vcf([record(1, pos, study.carried_by(pos)) for pos in (1, 2, 3)])
    convert("plink2", "--vcf", vcf, "--make-bed", "--threads", 1, "--memory", 700, "--out", study.folder / "b")
    study.file("b.bim", (study.folder / "b.bim").read_text().replace("\t2\t", "\t-2\t"))
    results = study.scan(bfile=study.folder / "b", tests="kbat")
    assert (study.variants.pos.tolist(), study.variants.case_carriers.tolist()) == ([1, 3], [1, 1])
    assert results.attrs["run"]["counts"]["alleles_skipped"] == {"negative position": 1}


@pytest.mark.parametrize("tests", ["t5", "t5,kbat"])
def test_variants_with_no_weight_are_counted(study, tests):
    records = [record(1, k + 1, study.carried_by(k), info=info) for k, info in enumerate(["W=2", ".", "."])]
    records.append(record(1, 9, study.carried_by(0), passed="q10"))
    vcf = study.vcf(records, header='##INFO=<ID=W,Number=A,Type=Float,Description="">\n')
    results = study.scan(vcf=vcf, weights="W", tests=tests)
    assert results.attrs["run"]["traits"][0]["variants_without_weight"] == 2
    assert "no value for 2 of the variants" in notes(results)


def test_variants_tsv_counts_the_homozygotes_of_the_minor_allele(study):
    doses = study.doses(6, 0.2)
    study.scan([record(1, k + 1, diploid(2 - row if k % 2 else row)) for k, row in enumerate(doses)], maf=0.5)
    assert study.variants.case_homozygotes.tolist() == (doses[:, 1::2] == 2).sum(1).tolist()
    assert study.variants.control_homozygotes.tolist() == (doses[:, ::2] == 2).sum(1).tolist()


def test_odd_names_stay_text_and_tables_read_whole(study):
    study.samples[:2] = "=1+1", 'say"no'
    study.phenotypes()
    genes = study.file("genes.bed", "1\t0\t9\t@SUM(A1)\n")
    study.scan([record(1, 1, study.carried_by(0, 1), name='rs"1')], genes=genes, tests="kbat", carriers=True)
    assert (study.variants.gene[0], study.variants.id[0]) == ("'@SUM(A1)", 'rs"1')
    samples = read_table(study.folder / "out" / "samples.tsv")["sample"]
    assert len(samples) == 200 and {"'=1+1", 'say"no'} < set(samples)
    assert read_table(study.folder / "out" / "carriers.tsv")["sample"].tolist() == ["'=1+1", 'say"no']


@pytest.mark.parametrize("copies", range(11))
def test_the_hardy_weinberg_p_counts_the_ways_to_deal_the_alleles(copies):
    people = 5
    deals = [np.bincount(np.array(deal, int) // 2, minlength=people) for deal in combinations(range(10), copies)]
    heterozygotes = np.array([(deal == 1).sum() for deal in deals])
    observed = np.unique(heterozygotes)
    expected = [float(Fraction(int((heterozygotes >= count).sum()), len(deals))) for count in observed]
    found = excess_heterozygosity_p(np.full(len(observed), people), observed, (copies - observed) // 2)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_hwe_drops_what_bcftools_finds_too_heterozygous_in_the_controls(study):
    shares = [[0.5 - het / 2, het, 0.45 - het / 2, 0.05] for het in np.linspace(0.2, 0.8, 30)]
    vcf = study.vcf([record(1, k + 1, diploid(study.rng.choice(4, 200, p=p))) for k, p in enumerate(shares)])
    controls = study.folder / "controls.vcf"
    convert("bcftools", "view", "-s", ",".join(study.samples[::2]), "-o", controls, vcf)
    tagged = convert("bcftools", "+fill-tags", controls, "--", "-t", "ExcHet")
    p = np.array([float(line.split("ExcHet=")[1].split("\t")[0]) for line in tagged.splitlines() if line[0] != "#"])
    study.scan(vcf=vcf, hwe=0.01, maf=0.5, tests="kbat")
    assert 3 < (p < 0.01).sum() < 20
    assert (study.variants.status == "too many heterozygotes").tolist() == (p < 0.01).tolist()


def test_hwe_on_x_looks_only_at_females(study):
    study.phenotypes(sex=["F"] * 40 + ["M"] * 160)
    males = ["1", "1", "0", "0"] * 40
    records = [["0/1"] * 40 + males, ["0/0", "0/0", "0/1", "0/1", "0/1", "0/1", "0/0", "1/1"] * 5 + males]
    study.scan([record("X", OUTSIDE_PARS + k, calls) for k, calls in enumerate(records)], hwe=1e-4, maf=0.5)
    assert study.variants.status.tolist() == ["too many heterozygotes", "used"]


def test_carriers_are_those_that_bcftools_lists(study):
    study.phenotypes(height=np.where(np.arange(200) % 7, np.arange(200) / 8, np.nan))
    doses = study.doses(6, 0.06)
    doses[0] = 2 - doses[0]
    doses[1, :10] = 3
    records = [record(1, k + 1, [f"{call}:10" for call in diploid(row)], keys="GT:GQ") for k, row in enumerate(doses)]
    records[2][6] = "q10"
    records[3][9] = "1:10"
    vcf = study.vcf(records)
    study.scan(vcf=vcf, trait="status,height", maf=[0.01, 0.2], tests="collapsing", carriers=True)

    text = convert("bcftools", "query", "-i", 'FILTER="PASS"', "-f", r"[%SAMPLE %POS %GT\n]", vcf)
    calls = [(sample, int(pos), call) for sample, pos, call in map(str.split, text.splitlines())]
    expected = [(sample, pos, call) for sample, pos, call in calls if ("0" if pos == 1 else "1") in call]
    table = read_table(study.folder / "out" / "carriers.tsv")
    assert " ".join(table) == "trait gene sample value chrom pos ref alt genotype quality"
    assert set(table.quality) == {0.9}
    status, height = (table[table.trait == trait] for trait in ("status", "height"))
    assert list(zip(status["sample"], status.pos, status.genotype, strict=True)) == expected
    assert status.value.tolist() == [("control", "case")[int(sample[1:]) % 2] for sample, *_ in expected]
    assert height.value.astype(float).tolist() == [int(name[1:]) / 8 for name, *_ in expected if int(name[1:]) % 7]

    study.scan(vcf=vcf, maf=0.2, tests="collapsing")
    assert not (study.folder / "out" / "carriers.tsv").exists()
