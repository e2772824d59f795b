"""From calls to variants."""

import numpy as np
import pytest

from gpuamelia import InputError, OptionError
from tests.scans.studies import diploid, read_table, record


def test_every_allele_is_used_or_left_out_for_its_reason(study):
    some = study.carried_by(0, 1, 3)
    cases_missing = [call if person % 2 == 0 or person > 32 else "./." for person, call in enumerate(some)]
    results = study.scan(
        [
            record(1, 1, some),
            record(1, 2, some, passed="LowQual"),
            record(1, 3, study.carried_by()),
            record(1, 4, study.carried_by(*range(20))),
            record(1, 5, study.carried_by(*range(19))),
            record(1, 6, cases_missing),
            record(1, 7, ["./." if 3 < person < 34 and person % 2 else call for person, call in enumerate(some)]),
            record(1, 8, some, alt="*"),
            record(1, 1001, study.carried_by()),
        ]
    )
    assert dict(zip(study.variants["pos"], study.variants["status"], strict=True)) == {
        1: "used",
        2: "failed FILTER",
        3: "no carrier",
        4: "too common",  # exactly 0.05
        5: "used",
        6: "too many missing",  # 16% of the cases
        7: "used",  # exactly 15%
        1001: "no carrier",
    }
    tested, empty = results.iloc[0], results.iloc[-1]
    assert (tested.n_variants, tested.case_carriers, tested.control_carriers) == (3, 9, 10)
    assert (empty.n_variants, empty.note) == (0, "no variant passed the filters")
    assert np.isnan(empty.p)
    assert results.attrs["run"]["traits"][0]["variants"]["all"]["used"] == 3


def test_keep_filtered_keeps_them(study):
    assert study.scan([record(1, 2, study.carried_by(0), passed="q10")], keep_filtered=True).n_variants[0] == 1


def test_a_rare_reference_allele_is_counted_instead(study):
    doses = study.doses(5)
    plain = study.scan([record(1, k + 1, diploid(row)) for k, row in enumerate(doses)], tests="all")
    flipped = study.scan([record(1, k + 1, diploid(2 - row)) for k, row in enumerate(doses)], tests="all")
    assert set(study.variants["minor"]) == {"REF"}
    assert flipped.equals(plain)


def test_haploid_calls_add_one_allele_and_half_calls_are_missing(study):
    study.scan([record(1, 1, ["1", "0", "./1", "0/."] + ["0/0"] * 196)])
    row = study.variants.iloc[0]
    assert row.maf == pytest.approx(1 / (2 + 2 * 196))
    assert (row.control_carriers, row.case_carriers, row.control_called, row.case_called) == (1, 0, 99, 99)


@pytest.mark.parametrize(("least", "carriers", "called"), [(0, 2, 99), (1, 2, 99), (20, 1, 98), (20.5, 0, 97)])
def test_a_call_below_min_quality_is_missing(study, least, carriers, called):
    calls = ["0/1:20", "0/1:99", "0/1:19.5", "0/0:99", "0/0:0"] + ["0/0:99"] * 195
    study.scan([record(1, 1, calls, keys="GT:GQ")], min_quality=least)
    assert (study.variants.control_carriers[0], study.variants.control_called[0]) == (carriers, called)


def test_quality_comes_from_calls_then_sites_then_nowhere(study):
    with_gq, plain = study.carried_by(0, call="0/1:10", others="0/0:10"), study.carried_by(0)
    for records, source, q in [
        ([record(1, 1, with_gq, keys="GT:GQ", qual=20)], "genotype", 0.9),
        ([record(1, 1, plain, qual=20)], "site", 0.99),
        ([record(1, 1, plain)], "none", 1),
    ]:
        assert study.scan(records).attrs["run"]["quality"] == source
        assert study.variants.case_quality[0] == pytest.approx(q)


def test_site_quality_filters_sites_and_names_an_unreadable_one(study):
    calls = study.carried_by(0)
    study.scan([record(1, k + 1, calls, qual=qual) for k, qual in enumerate((9.9, 10, "."))], min_quality=10)
    assert study.variants.status.tolist() == ["low site quality", "used", "used"]
    records = [record(1, 1, calls, qual=30), record(1, 2, calls, qual="3,5")]
    with pytest.raises(InputError, match=r"calls\.vcf, 1:2: QUAL is not a number"):
        study.scan(records)
    assert study.scan(records, quality="none").n_variants[0] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quality": "site"}, "no QUAL"),
        ({"min_quality": 20}, "can't be honoured"),
        ({"tests": "wod1"}, "wod1 needs a quantitative trait"),
        ({"tests": "amelia", "alternative": "less"}, "amelia has no direction"),
        ({"tests": "kbac", "maf_from": "cases"}, "kbac can't redo --maf-from"),
        ({"tests": "skat0"}, "no test 'skat0'"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(study, options, message):
    with pytest.raises(OptionError, match=message):
        study.scan([record(1, 1, study.carried_by(0))], **options)
    assert not (study.folder / "out").exists()


def test_a_scan_that_tests_nothing_fails_and_says_why(study):
    genes = study.file("genes.bed", "chr2\t500\t600\tG\n")
    with pytest.raises(InputError, match=r"start at 1:1.*first set at 2:501.*genome build"):
        study.scan([record(1, 1, study.carried_by(0))], genes=genes)
    with pytest.raises(InputError, match=r"1 failed FILTER.*--keep-filtered"):
        study.scan([record(1, 1, study.carried_by(0), passed="q10")])
    assert not (study.folder / "out").exists()


def test_listed_variants_and_genes_that_are_absent_are_accounted_for(study):
    groups = study.file("groups.txt", "A var 1:1:A:G 1:2:A:G\nB var 1:9:A:G\n")
    results = study.scan([record("chr1", 1, study.carried_by(0))], genes=groups, tests="kbat")
    assert results.note.tolist() == ["", "no variant in the genotypes"]
    assert results.chrom.tolist() == ["chr1", "chr1"]
    absent = study.variants[study.variants.status == "not in genotypes"]
    assert list(zip(absent.gene, absent.id, strict=True)) == [("A", "1:2:A:G"), ("B", "1:9:A:G")]


def test_every_sample_is_used_or_left_out_for_its_reason(study):
    study.phenotypes(IID=["stranger", *study.samples[1:]], status=[0, None, *study.status[2:]])
    study.scan([record(1, 1, study.carried_by(5))])
    status = read_table(study.folder / "out" / "samples.tsv").set_index("sample").status
    assert len(status) == 201
    assert (status == "used").sum() == 198
    assert len({status["stranger"], status["S000"], status["S001"], "used"}) == 4


def test_masks_cutoffs_and_traits_in_one_pass_equal_separate_scans(study):
    study.phenotypes(height=np.where(np.arange(200) % 5, study.rng.normal(size=200), np.nan))
    records = [record(1, k + 1, diploid(row)) for k, row in enumerate(study.doses(12, 0.012))]
    names = " ".join(f"1:{k + 1}:A:G" for k in range(12))
    groups = study.file("groups.txt", f"G var {names}\nG anno {'lof missense synonymous ' * 4}\n")
    common = {"genes": groups, "tests": "ariel,t5"}
    together = study.scan(records, trait="status,height", mask=["lof", "lof+missense"], maf=[0.012, 0.05], **common)
    assert len(together) == 16
    assert len(study.variants) == 12 * 8
    for (trait, label), rows in together.groupby(["trait", "mask"]):
        mask, maf = label.split("_maf")
        alone = study.scan(records, trait=trait, mask=mask, maf=float(maf), **common)
        assert rows.drop(columns="mask").reset_index(drop=True).equals(alone.drop(columns="mask"))


def test_outside_frequencies_and_weights(study):
    header = "".join(f'##INFO=<ID={name},Number=A,Type=Float,Description="">\n' for name in ("POP", "W"))
    infos = ["POP=0.01;W=2", "POP=0.001;W=3", "W=5", "POP=0.999;W=7", "POP=0"]
    vcf = study.vcf([record(1, k + 1, study.carried_by(1), info=info) for k, info in enumerate(infos)], header=header)
    results = study.scan(vcf=vcf, frequency="POP", weights="W", maf=0.01, tests="t5")
    assert study.variants.status.tolist() == ["too common", "used", "used", "used", "no weight"]
    assert results.statistic[0] == pytest.approx((3 + 5 + 7) * 0.5)
    results = study.scan(vcf=vcf, frequency="POP", weights="W", maf=0.0001, tests="t5,kbat")
    assert study.variants.status.tolist() == ["too common", "too common", "used", "too common", "used"]
    assert (results.n_variants.tolist(), results.statistic[0]) == ([1, 2], pytest.approx(5 * 0.5))
    with pytest.raises(OptionError, match="none of the chosen tests takes variant weights"):
        study.scan(vcf=vcf, weights="W", tests="kbat,ariel")


def test_a_variant_with_no_outside_frequency_is_novel_unless_the_study_shows_it_common(study):
    header = '##INFO=<ID=POP,Number=A,Type=Float,Description="">\n'
    vcf = study.vcf([record(1, copies, study.carried_by(*range(copies))) for copies in (4, 5)], header=header)
    study.scan(vcf=vcf, frequency="POP", maf=0.001)
    assert study.variants.status.tolist() == ["used", "too common"]


def test_asking_for_call_quality_needs_it_declared_or_seen(study):
    records = [record(1, k + 1, study.carried_by(0)) for k in range(400)]
    records[203] = record(1, 204, study.carried_by(0, call="0/1:10", others="0/0:10"), keys="GT:GQ")
    study.scan(records, quality="genotype")
    assert study.variants.case_quality[203] == pytest.approx(0.9)
    undeclared = study.file("plain.vcf", study.vcf(records[:9]).read_text().replace("ID=GQ", "ID=DP"))
    with pytest.raises(OptionError, match="no GQ, PL or GL"):
        study.scan(vcf=undeclared, quality="genotype")


@pytest.mark.parametrize("strays", [[-1, -3], [9, 99], [0.5], [-1] * 40 + [-3] * 40])
def test_a_status_with_stray_codes_is_not_taken_for_a_measurement(study, strays):
    study.phenotypes(status=[*strays, *study.status[len(strays) :]])
    with pytest.raises(OptionError, match="--missing"):
        study.scan([record(1, 1, study.carried_by(150))])


def test_matched_pairs_are_compared_within_each_pair(study):
    study.phenotypes(pair=np.arange(200) // 2)
    results = study.scan([record(1, 1, study.carried_by(1, 3, 5))], strata="pair", tests="all", perms=3000)
    p = results.set_index("test").p
    assert p.notna().all()
    assert p["cmc"] == pytest.approx(2 / 2**3, abs=0.03)


def test_ucscs_refgene_table_is_grouped_by_gene(study):
    line = "585\tNM_{0}\tchr1\t+\t{0}\t{1}\t{0}\t{1}\t1\t{0},\t{1},\t0\t{2}\tcmpl\tcmpl\t0,\n"
    genes = study.file("refGene.txt", line.format(0, 5, "A") + line.format(10, 15, "B"))
    results = study.scan([record(1, pos, study.carried_by(0)) for pos in (1, 2, 11)], genes=genes, tests="kbat")
    assert (results.gene.tolist(), results.n_variants.tolist()) == (["A", "B"], [2, 1])


def test_a_count_that_is_mostly_zero_or_one_is_a_measurement(study):
    study.phenotypes(episodes=np.repeat(range(5), [140, 45, 10, 3, 2]))
    run = study.scan([record(1, 1, study.carried_by(150))], trait="status,episodes").attrs["run"]
    assert [trait["type"] for trait in run["traits"]] == ["binary", "quantitative"]


@pytest.mark.parametrize("separator", ["\t", ";", " "])
def test_thousands_points_beside_decimal_commas_are_not_read_as_decimals(study, separator):
    rows = [f"{sample} {k % 2} {k},5 2.{700 + k}\n" for k, sample in enumerate(study.samples)]
    study.file("pheno.tsv", "".join(["IID status age weight\n", *rows]).replace(" ", separator))
    with pytest.raises(InputError, match="may mark decimals or thousands"):
        study.scan([record(1, 1, study.carried_by(150))], covar="weight")
