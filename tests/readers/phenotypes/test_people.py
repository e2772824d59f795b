"""IDs, the join, and the account of who was left out."""

import numpy as np
import pandas as pd
import pytest

from gpuamelia.errors import InputError, OptionError
from gpuamelia.options import PhenotypeOptions
from gpuamelia.readers.phenotypes import read_cohort
from tests.readers.phenotypes.cohorts import IDS, STATUS, read, table, values


def test_ids_are_strings(tmp_path):
    ids = ["007", "7", "1e5", "100000", "NA", "x y"]
    cohort = read(tmp_path, table(ids, status=STATUS), genotyped=[*ids[:5], "07"])
    assert values(cohort) == {"007": 1, "100000": 0, "1e5": 1, "7": 0, "NA": 0}
    assert cohort.samples == ("007", "100000", "1e5", "7", "NA")
    assert cohort.traits[0].left_out == {"not genotyped": ["x y"], "not in the phenotype file": ["07"]}


def test_fid_iid_names_tell_equal_iids_apart(tmp_path):
    text = table([1, 2, 3, 1, 2, 3], FID="FFFGGG", status=STATUS)
    names = ["F_1", "F_2", "F_3", "G_1", "G_2", "G_3"]
    assert values(read(tmp_path, text, genotyped=names)) == dict(zip(names, STATUS, strict=True))


@pytest.mark.parametrize("form", ["{0}_{0}", "0_{0}"])
def test_fid_iid_names_without_a_family_column(tmp_path, form):
    names = [form.format(iid) for iid in IDS]
    assert values(read(tmp_path, table(status=STATUS), genotyped=names)) == dict(zip(names, STATUS, strict=True))


def test_no_id_in_common(tmp_path):
    with pytest.raises(InputError, match=r"no ID in common.*'a', 'b'.*the genotypes have 'S1', 'S2'"):
        read(tmp_path, table(status=STATUS), genotyped=["S1", "S2"])


def test_id_column(tmp_path):
    text = table(IDS[::-1], barcode=IDS, status=STATUS)
    assert list(values(read(tmp_path, text, id_column="barcode")).values()) == STATUS
    with pytest.raises(OptionError, match="'tube' and 'barcode' both hold names"):
        read(tmp_path, text.replace("IID", "tube"))
    with pytest.raises(OptionError, match="--id-column: there is no column 'code'"):
        read(tmp_path, text, id_column="code")


def test_id_column_is_found_by_its_content(tmp_path):
    text = table(STATUS, barcode=IDS).replace("IID", "status")
    assert list(values(read(tmp_path, text)).values()) == STATUS


def test_one_person_twice(tmp_path):
    with pytest.raises(InputError, match="lines 3 and 9: 'b' is listed twice, with status '0' and '1'"):
        read(tmp_path, table(status=STATUS) + "\nb\t1\n")


@pytest.mark.parametrize("text", ["b\nz\n", "IID\nb\n", "b b\n", "F z\nF b\n", "#FID\tIID\nF\tb\n", "b,withdrew\r\n"])
def test_remove(tmp_path, text):
    assert read(tmp_path, table(status=STATUS), remove=text).traits[0].left_out == {"removed by --remove": ["b"]}


@pytest.mark.parametrize(
    "text",
    [
        "a,b,z,y,x",
        "a, b, z\n",
        "z a b",
        "a;b",
        "a,b,\n",
        '"a","b","z"',
        "IID\na,b,z",
        "a,\nb,\n",
        "z\ny\na,b\n",
        "a,z,b\ny,x\n",
        "a\nb,withdrew\nz,withdrew\n",
        "c a\nc b\n",
        "c a d e 1 2\nc b d e 2 2\n",
        "FID IID\nc a\nd b\n",
        "Withdrawn in the spring\nFID\tIID\nc\ta\nd\tb\n",
    ],
)
def test_every_person_in_a_list_is_found(tmp_path, text):
    assert read(tmp_path, table(y=[1.5, 2, 3.5, 4, 5.5, 7]), remove=text).samples == ("c", "d", "e", "f")


def test_a_list_that_could_be_pairs_or_families_is_refused(tmp_path):
    with pytest.raises(InputError, match="may be FID and IID or pairs of people"):
        read(tmp_path, table(status=STATUS), remove="c a\nd b\n")


@pytest.mark.parametrize("index", ["none", "named", "unnamed", "also a column", "of a filtered frame"])
def test_data_frames_and_lists_of_ids(index):
    ids = [str(1001 + number) for number in range(8)]
    pheno = pd.DataFrame({"IID": np.arange(1001.0, 1009), "ill": pd.array([*STATUS, None, 1], "boolean")})
    pheno = {
        "none": pheno,
        "named": pheno.set_index("IID"),
        "unnamed": pheno.set_index("IID").rename_axis(None),
        "also a column": pheno.set_index("IID", drop=False),
        "of a filtered frame": pheno.set_axis([0, 1, 2, 3, 5, 6, 8, 9]),
    }[index]
    ages = np.random.default_rng(1).normal(size=8)
    covar = pd.DataFrame({"sample": ids, "age": ages, "site": pd.Categorical(['a "b"', "c\td"] * 4)})
    cohort = read_cohort(PhenotypeOptions(pheno=pheno, covar_file=covar, keep=tuple(ids[:7]), remove=()), ids)
    (trait,) = cohort.traits
    assert (trait.values.tolist(), trait.covariate_names) == (STATUS, ("age", "site=c d"))
    assert trait.covariates[:, 0].tolist() == ages[:6].tolist()
    assert trait.left_out == {"not in --keep": ["1008"], "missing trait": ["1007"]}


def test_lists_that_name_nobody(tmp_path):
    assert len(read(tmp_path, table(status=STATUS), remove="").samples) == 6
    with pytest.raises(InputError, match="--remove: nobody in"):
        read(tmp_path, table(status=STATUS), remove="S1\n")
    with pytest.raises(InputError, match="is empty"):
        read(tmp_path, table(status=STATUS), keep="")


@pytest.mark.parametrize("seed", range(10))
def test_everyone_is_accounted_for_once(tmp_path, seed):
    random = np.random.default_rng(seed)
    everyone = [f"p{number}" for number in range(120)]
    genotyped, listed, measured, keep = (random.permutation(everyone)[:105].tolist() for _ in range(4))
    remove = everyone[:5]
    status, height, age = (
        {iid: "NA" if random.random() < 0.1 else draw() for iid in everyone}
        for draw in (lambda: int(random.integers(2)), random.normal, random.random)
    )
    cohort = read(
        tmp_path,
        table(listed, status=map(status.get, listed), height=map(height.get, listed)),
        genotyped=genotyped,
        trait=("status", "height"),
        covar_file=table(measured, age=map(age.get, measured)),
        keep="\n".join(keep),
        remove="\n".join(remove),
    )
    eligible = set(genotyped) & set(listed) & set(measured) & set(keep) - set(remove)
    for number, (trait, truth) in enumerate(zip(cohort.traits, (status, height), strict=True)):
        expected = sorted(iid for iid in eligible if "NA" not in (truth[iid], age[iid]))
        assert list(values(cohort, number).items()) == [(iid, truth[iid]) for iid in expected]
        assert trait.covariates[:, 0].tolist() == [age[iid] for iid in expected]
        left_out = [iid for ids in trait.left_out.values() for iid in ids]
        assert sorted(expected + left_out) == sorted({*genotyped, *listed})
        assert all(truth[iid] == "NA" for iid in trait.left_out.get("missing trait", []))
    assert cohort.samples == tuple(sorted(values(cohort, 0) | values(cohort, 1)))


def column(path, place):
    return [line.split("\t")[place] for line in path.read_text().splitlines()]


def test_public_fam_with_covariate_file(data):
    fam, cov = data / "hail_epacts_2535.fam", data / "hail_epacts_2535.cov"
    cohort = read_cohort(PhenotypeOptions(pheno=fam, covar_file=cov), column(cov, 0)[1:])
    status = dict(zip(column(fam, 1), column(fam, 5), strict=True))
    assert values(cohort) == {iid: int(status[iid]) - 1 for iid in column(cov, 0)[1:]}
    assert cohort.traits[0].covariate_names == ("PC1", "PC2")


def test_public_study(data):
    path = data / "rvat_25000.pheno"
    options = PhenotypeOptions(pheno=path, trait=("pheno",), covar=("PC1-PC4", "sex", "superPop"))
    (trait,) = read_cohort(options, column(path, 0)[1:]).traits
    assert (trait.values.sum(), trait.covariates.shape) == (5000, (25_000, 9))


def test_public_pedigree_with_spaces_in_its_header(data):
    panel = data / "1kg_p3_panel.txt"
    options = PhenotypeOptions(pheno=data / "1kg_3501.ped", trait=("Population",), case="GBR", control="YRI")
    cohort = read_cohort(options, column(panel, 0)[1:])
    populations, sexes = (dict(zip(column(panel, 0), column(panel, place), strict=True)) for place in (1, 3))
    assert values(cohort) == {iid: name == "GBR" for iid, name in populations.items() if name in ("GBR", "YRI")}
    assert cohort.sex.tolist() == [1 + (sexes[iid] == "female") for iid in cohort.samples]
