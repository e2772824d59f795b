import numpy as np
import pandas as pd
import pytest

from gpuamelia.errors import GpuameliaError, OptionError
from gpuamelia.options import PhenotypeOptions
from gpuamelia.output.tsv import write_table
from gpuamelia.readers.phenotypes import read_cohort
from tests.readers.phenotypes.cohorts import IDS, STATUS, read, table

AGES = [40, 50, 60, 45, 55, 65]


@pytest.fixture
def covariate(tmp_path):
    def read_one(cells, **options):
        column = options.pop("column", "x")
        text = table(status=STATUS, **{column: cells.split()})
        return read(tmp_path, text, trait=("status",), covar=(column,), **options).traits[0]

    return read_one


def test_text_becomes_indicators(covariate):
    trait = covariate("UK NL uk US UK NA")
    assert trait.covariate_names == ("x=nl", "x=us")
    assert trait.covariates.tolist() == [[0, 0], [1, 0], [0, 0], [0, 1], [0, 0]]
    assert trait.left_out == {"missing covariate x": ["f"]}


def test_spellings_of_one_label_are_one_level(covariate):
    trait = covariate("Zürich Zu\u0308rich zürich. \uff3aürich Bern Bern")
    assert (trait.covariate_names, trait.covariates[:, 0].tolist()) == (("x=bern",), [0, 0, 0, 0, 1, 1])


def test_minus_is_a_level_beside_plus(covariate):
    assert covariate("+ - + - - -").covariates[:, 0].tolist() == [1, 0, 1, 0, 0, 0]


def test_numeric_codes(covariate):
    assert covariate("1 2 3 1 1.0 2").covariate_names == ("x",)
    assert covariate("1 2 3 1 1.0 2", categorical=("x",)).covariate_names == ("x=2", "x=3")


def test_a_level_with_nobody_left_gets_no_column(covariate):
    assert covariate("UK NL UK US UK NL", remove="d\n").covariate_names == ("x=nl",)


def test_a_constant_column_is_kept_for_the_null_model_to_name(covariate):
    assert covariate("UK UK UK UK UK UK").covariate_names == ("x",)


def test_missing_status_code_spares_the_covariates(covariate):
    trait = covariate("0 1 2 0 1 2", missing=("2",))
    assert trait.covariates[:, 0].tolist() == [0, 1, 2, 0, 1, 2]


def test_unknown_sex_is_a_missing_covariate(covariate):
    assert covariate("1 2 1 2 0 1", column="sex").left_out == {"missing covariate sex": ["e"]}


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ("40 50 sixty 45 55 65", {}, "line 4: 'sixty' in column 'x' isn't a number.*--categorical x"),
        ("40 50 >90 45 55 65", {}, "line 4: '>90'"),
        ("4% 5% 6% 4% 5% 7%", {}, "neither plain numbers nor groups"),
        ("1/2/24 3/2/24 4/2/24 1/2/24 3/2/24 4/2/24", {}, "neither plain numbers nor groups"),
        ("1 2 3 4 5 6", {"categorical": ("status",)}, "'status' isn't a covariate"),
        ("1 2 3 4 5 6", {"strata": ("status",)}, "both a trait and"),
    ],
)
def test_refusals(covariate, cells, options, message):
    with pytest.raises(GpuameliaError, match=message):
        covariate(cells, **options)


def test_covariate_file(tmp_path):
    pheno = table(status=STATUS, bmi=AGES[::-1])
    extra = table(IDS[:0:-1], FID="FFFFF", PC1=AGES[:0:-1], PC2="12345", status=STATUS[:0:-1])
    trait = read(tmp_path, pheno, trait=("status",), covar_file=extra).traits[0]
    assert (trait.covariate_names, trait.left_out) == (("PC1", "PC2"), {"not in the covariate file": ["a"]})
    trait = read(tmp_path, pheno, covar=("bmi", "PC1"), covar_file=extra).traits[0]
    assert trait.covariates.tolist() == [[55, 50], [45, 60], [60, 45], [50, 55], [40, 65]]
    with pytest.raises(OptionError, match="no covariate comes from"):
        read(tmp_path, pheno, covar=("bmi",), covar_file=extra)


def test_headerless_principal_components(tmp_path):
    extra = "".join(f"0 {iid} {age} -0.{age}\n" for iid, age in zip(IDS, AGES, strict=True))
    trait = read(tmp_path, table(status=STATUS), covar_file=extra).traits[0]
    assert trait.covariate_names == ("COVAR1", "COVAR2")
    assert trait.covariates[0].tolist() == [40, -0.4]


def test_strata(tmp_path):
    trait = read(tmp_path, table(status=STATUS, site=["B", "A", "b", "C", "NA", "A"]), strata=("site",)).traits[0]
    assert (trait.strata.tolist(), trait.left_out) == ([1, 0, 1, 2, 0], {"missing stratum site": ["e"]})


@pytest.mark.parametrize("cells", ["1 2 0 1 2 NA", "M f U m F .", "male Female unknown MALE female -9"])
@pytest.mark.parametrize("name", ["sex", "Gender"])
def test_sex(tmp_path, cells, name):
    assert read(tmp_path, table(status=STATUS, **{name: cells.split()})).sex.tolist() == [1, 2, 0, 1, 2, 0]


@pytest.mark.parametrize("cells", ["010101", "ABABAB", "000000"])
def test_sex_is_never_guessed(tmp_path, cells):
    text = table(status=STATUS, sex=cells)
    assert read(tmp_path, text).sex is None
    with pytest.raises(OptionError, match="doesn't say who is male"):
        read(tmp_path, text, sex="sex")


def test_sex_from_the_covariate_file_where_the_fam_has_none(tmp_path):
    fam = "".join(f"F {iid} 0 0 0 {status + 1}\n" for iid, status in zip(IDS, STATUS, strict=True))
    assert read(tmp_path, fam, name="x.fam", covar_file=table(sex="MMFFMF")).sex.tolist() == [1, 1, 2, 2, 1, 2]


def test_strata_from_several_columns(tmp_path):
    text = table(status=STATUS, site="AABBAB", wave=[1, 2, 1, 1, "NA", 2])
    (trait,) = read(tmp_path, text, strata=("site", "wave")).traits
    assert (trait.strata.tolist(), trait.left_out) == ([0, 1, 2, 2, 3], {"missing stratum wave": ["e"]})


def test_a_covariate_with_many_groups_becomes_strata_unless_it_cuts_across_them(tmp_path):
    ids = [f"p{number:03d}" for number in range(120)]
    centres = [number // 4 for number in range(120)]
    text = table(ids, status=[0, 1] * 60, centre=[f"c{centre:02d}" for centre in centres], wave=[1, 1, 2, 2] * 30)
    options = {"genotyped": ids, "trait": ("status",), "covar": ("centre",)}
    (trait,) = read(tmp_path, text, **options).traits
    assert (trait.strata.tolist(), trait.covariate_names, trait.stratified_covariates) == (centres, (), ("centre",))
    (trait,) = read(tmp_path, text, strata=("wave",), **options).traits
    assert (trait.strata.max(), trait.covariates.shape, trait.stratified_covariates) == (1, (120, 29), ())


def test_a_scans_samples_table_gives_its_components(tmp_path):
    lines = ["trait\tsample\tvalue\tstatus\tcall_rate\tsingletons\tPC1\tPC2"]
    for name, left_out in ("x", "af"), ("y", "bf"):
        for iid, age in zip(IDS, AGES, strict=True):
            used = f"case\tused, but not on X or Y\t0.99\t{age // 5}\t{age}\t-{age}"
            lines.append(f"{name}\t{iid}\t" + ("NA\tmissing trait\tNA\tNA\tNA\tNA" if iid in left_out else used))
    (trait,) = read(tmp_path, table(status=STATUS), covar_file="\n".join(lines)).traits
    assert (trait.covariate_names, trait.left_out) == (("PC1", "PC2"), {"not in the covariate file": ["f"]})
    assert trait.covariates.tolist() == [[age, -age] for age in AGES[:5]]
    (trait,) = read(tmp_path, table(status=STATUS), covar_file="\n".join(lines), covar=("singletons",)).traits
    assert trait.covariates[:, 0].tolist() == [8, 10, 12, 9, 11]


def test_a_scans_samples_table_names_people_as_it_wrote_them(tmp_path):
    ids = ["=2+2", "@b", "'c", 'd"', "e", "f"]
    columns = {"trait": ["x"] * 6, "sample": ids, "value": ["case"] * 6, "status": ["used"] * 6, "PC1": np.array(AGES)}
    write_table(tmp_path / "samples.tsv", pd.DataFrame(columns))
    pheno = pd.DataFrame({"IID": ids, "status": STATUS})
    cohort = read_cohort(PhenotypeOptions(pheno=pheno, covar_file=tmp_path / "samples.tsv"), ids)
    found = dict(zip(cohort.samples, cohort.traits[0].covariates[:, 0], strict=True))
    assert found == dict(zip(ids, AGES, strict=True))
