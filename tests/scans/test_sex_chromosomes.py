import numpy as np
import pytest

from gpuamelia import InputError
from tests.scans.studies import Study, diploid, read_table, record, write_vcf

OUTSIDE = 50_000_000
SPELLINGS = {"haploid": ["0", "1"], "half": ["0/.", "1/."], "other half": ["./0", ".|1"], "diploid": ["0/0", "1/1"]}


def x_calls(doses, male, spelling):
    return np.where(male, np.array(SPELLINGS[spelling])[np.minimum(doses, 1)], diploid(doses)).tolist()


@pytest.fixture
def male(study):
    male = np.arange(study.people) % 5 < 3
    study.phenotypes(sex=np.where(male, "M", "F"))
    return male


@pytest.mark.parametrize(
    ("chrom", "spelling", "column"),
    [("chrX", "half", True), ("23", "diploid", True), ("NC_000023.11", "haploid", False), ("X", "other half", False)],
)
def test_every_spelling_of_x_gives_the_same_results(study, male, chrom, spelling, column):
    doses = study.doses(8, 0.01)
    expected = study.scan([record("X", OUTSIDE + 1 + k, x_calls(row, male, "haploid")) for k, row in enumerate(doses)])
    copies = np.where(male, np.minimum(doses, 1), doses).sum(1)
    np.testing.assert_allclose(study.variants.maf, copies / (120 + 2 * 80), rtol=1e-7)
    if not column:
        study.phenotypes()
    found = study.scan([record(chrom, OUTSIDE + 1 + k, x_calls(row, male, spelling)) for k, row in enumerate(doses)])
    assert expected.p.notna().all()
    assert found.drop(columns="chrom").equals(expected.drop(columns="chrom"))


def test_a_heterozygous_male_is_missing_except_in_a_par(study, male):
    calls = study.carried_by(0, 4)  # a male and a female, both controls
    study.scan([record("X", 1_000_000, calls), record("X", OUTSIDE, calls)])
    assert study.variants.control_carriers.tolist() == [2, 1]
    assert study.variants.control_called.tolist() == [100, 99]


def test_without_sex_only_genes_outside_the_pars_lose_their_p(study):
    calls = study.carried_by(0, 4)
    places = ("1", 1), ("X", 1_000_000), ("X", OUTSIDE), ("Y", 9_000_000)
    results = study.scan([record(chrom, pos, calls) for chrom, pos in places], tests="kbat")
    assert results.p.notna().tolist() == [True, True, False, False]
    assert all("--sex" in note for note in results.note[2:])
    with pytest.raises(InputError, match="--sex"):
        study.scan([record("X", OUTSIDE, calls)])


def test_the_build_is_needed_only_where_the_builds_disagree(study, male):
    records = [record("X", 155_000_000, study.carried_by(0, 4))]
    with pytest.raises(InputError, match="--build"):
        study.scan(records)
    study.scan(records, build="GRCh37")
    assert study.variants.control_carriers[0] == 2
    study.scan(vcf=study.vcf(records, header="##contig=<ID=chr1,length=248956422>\n"))
    assert study.variants.control_carriers[0] == 1


def test_y_uses_males_alone_even_from_a_file_of_males(study, male):
    rows = [np.array(["0", "1"])[np.minimum(row, 1)] for row in study.doses(4, 0.015)]
    other = study.vcf([record(1, 1, study.carried_by(0))], "1.vcf")
    everyone = study.vcf([record("Y", 9_000_001 + k, np.where(male, row, ".")) for k, row in enumerate(rows)])
    found = study.scan(vcf=[other, everyone])
    males = np.array(study.samples)[male]
    only = write_vcf(study.folder / "y.vcf", males, [record("Y", 9_000_001 + k, r[male]) for k, r in enumerate(rows)])
    assert study.scan(vcf=[other, only]).equals(found)
    as_autosome = write_vcf(study.folder / "2.vcf", males, [record(2, k + 1, r[male]) for k, r in enumerate(rows)])
    np.testing.assert_allclose(found.p[found.chrom == "Y"], study.scan(vcf=as_autosome).p)


def test_a_pathway_over_x_and_an_autosome_is_one_set(study, male):
    study.phenotypes(sex=[None, *np.where(male, "M", "F")[1:]])
    genes = study.file("genes.bed", f"1\t0\t9\tP\nX\t{OUTSIDE - 1}\t{OUTSIDE}\tP\n")
    records = [record(1, 1, study.carried_by(0)), record(1, 2, study.carried_by(1, 2))]
    results = study.scan([*records, record("X", OUTSIDE, study.carried_by(3, 4))], genes=genes, tests="all")
    assert set(results.chrom) == {"1,X"}
    assert results.p.notna().all()
    assert (results.case_carriers[0], results.control_carriers[0]) == (2, 3)
    assert "1 people of unknown sex" in results.attrs["run"]["notes"][-1]
    assert read_table(study.folder / "out" / "samples.tsv").status[:2].tolist() == ["used, but not on X or Y", "used"]


@pytest.mark.parametrize(("spelling", "fault"), [("haploid", "females are haploid"), ("diploid", "heterozygous")])
def test_swapped_sex_codes_are_refused(study, male, spelling, fault):
    study.phenotypes(sex=np.where(male, 2, 1))
    with pytest.raises(InputError, match=fault):
        study.scan([record("X", OUTSIDE + k, x_calls(row, male, spelling)) for k, row in enumerate(study.doses(20))])


def test_x_is_calibrated_when_cases_are_mostly_male(tmp_path):
    study, genes = Study(tmp_path, 1000), 400
    male = study.rng.random(1000) < np.where(study.status, 0.8, 0.5)
    study.phenotypes(sex=np.where(male, 1, 2))
    doses = study.rng.binomial(np.where(male, 1, 2), 0.035, (genes * 6, 1000))
    places = OUTSIDE + 1 + np.arange(genes * 6) // 6 * 1000 + np.arange(genes * 6) % 6

    def rates(chrom):
        records = [record(chrom, pos, x_calls(row, male, "haploid")) for pos, row in zip(places, doses, strict=True)]
        results = study.scan(records, tests="amelia,kbat,ariel,collapsing,t5,calpha", perms=1000)
        return (results.p < 0.05).groupby(results.test).mean()

    assert rates("X").between(0.02, 0.085).all()
    assert rates("1")["collapsing"] > 0.2


def test_one_haploid_female_among_males_is_only_counted(study):
    study.phenotypes(sex=["F"] + ["M"] * 199)
    results = study.scan([record("X", OUTSIDE, study.carried_by(5, call="1", others="0"))])
    assert "1 of the females are haploid" in results.attrs["run"]["notes"][-1]


def test_strata_that_sex_splits_finely_keep_every_test(study):
    study.phenotypes(sex=1 + np.arange(200) // 2 % 2, batch=np.arange(200) // 16)
    calls = study.carried_by(1, 2, 40, call="1/1")
    results = study.scan([record(1, 1, calls), record("X", OUTSIDE, calls)], strata="batch")
    assert results.p.notna().tolist() == [True] * 10


def test_the_x_calls_of_people_of_unknown_sex_change_nothing(study):
    study.phenotypes(sex=[None] * 60 + ["F"] * 140)
    genes = study.file("genes.bed", f"1\t0\t9\tP\nX\t{OUTSIDE - 1}\t{OUTSIDE}\tP\n")
    autosomal, on_x = record(1, 1, study.carried_by(1, 3, 5, 70)), study.carried_by(80, 81, 82)
    called, missing = (
        study.scan([autosomal, record("X", OUTSIDE, [call] * 60 + on_x[60:])], genes=genes) for call in ("0/0", "./.")
    )
    assert called.p.notna().all() and called.equals(missing)
    in_par = study.scan([record("X", 1_000_000, on_x)])
    assert not any("unknown sex" in note for note in in_par.attrs["run"]["notes"])
