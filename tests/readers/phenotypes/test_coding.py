from statistics import NormalDist

import numpy as np
import pytest

from gpuamelia.errors import GpuameliaError, OptionError
from gpuamelia.model.transforms import extremes, rank_normal
from tests.readers.phenotypes.cohorts import STATUS, read, table, values

HEIGHTS = [1.5, 1.9, 1.7, 1.6, 1.8, 1.65]


@pytest.mark.parametrize(
    ("cells", "options", "coding"),
    [
        ("1 0 1 0 NA .", {}, "1 = case, 0 = control"),
        ("1.0 0.0 1 0 -9 nan", {}, "1 = case, 0 = control; -9 missing"),
        ("2 1 2 1 -9 NA", {}, "2 = case, 1 = control; -9 missing"),
        ("2 1 2 1 0 -9", {"missing": ("0",)}, "2 = case, 1 = control; 0 and -9 missing"),
        ("2 1 2 1 0 0", {"trait_type": "binary"}, "2 = case, 1 = control; 0 missing"),
        ("2 1 2 1 0 0", {"case": "2", "control": "1"}, "2 = case, 1 = control; 0 missing"),
        ("1 2 1 2 NA NA", {"case": "1"}, "1 = case, 2 = control"),
        ("Case CONTROL case control NA #N/A", {}, "case = case, control = control"),
        ("TRUE FALSE TRUE FALSE NA NA", {}, "true = case, false = control"),
        ("ALS healthy als healthy NA NA", {"case": "ALS"}, "als = case, healthy = control"),
        ("1 0 1 0 refused refused", {"missing": ("Refused",)}, "1 = case, 0 = control; refused missing"),
    ],
)
def test_binary_codings(tmp_path, cells, options, coding):
    cohort = read(tmp_path, table(status=cells.split()), **options)
    assert values(cohort) == {"a": 1, "b": 0, "c": 1, "d": 0}
    (trait,) = cohort.traits
    assert (trait.binary, trait.coding, trait.left_out) == (True, coding, {"missing trait": ["e", "f"]})


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ("0 1 2 0 1 2", {}, "--case 2 --control 1.*--missing.*--trait-type quantitative"),
        ("0 1 9 0 1 1", {}, "--missing"),
        ("0 1 -1 0 1 1", {}, "--missing"),
        ("ALS ok FTD ok ok ok", {"control": "ok"}, "also holds 'als', 'ftd'. Choose one with --case"),
        ("3 4 3 4 3 4", {}, "--case"),
        ("0 1 0 1 0 1", {"name": "x.psam"}, "--case 1"),
        ("ALS ok ALS ok ok ok", {}, "holds 'als', 'ok'. Name its groups with --case"),
        ("case control case contrl control case", {}, "line 5: 'contrl'"),
        ("1 0 1 0 l 0", {}, "line 6: 'l' in column 'status' isn't a number"),
        ("1.5 2.5 inf 0.1 3 4", {}, "line 4: 'inf'"),
        ("1.5 2.5 1_0 0.1 3 4", {}, "line 4: '1_0'"),
        ("1 0 1 0 1 0", {"case": "2"}, "--case 2: .* no such value"),
        ("1 0 1 0 1 0", {"case": "1", "control": "1.0"}, "the same value"),
        ("1 0 1 0 1 0", {"case": "1", "trait_type": "quantitative"}, "can't go with"),
        ("1 0 0 0 NA 0", {}, "1 cases and 4 controls.*1 missing trait"),
        ("NA NA NA NA NA NA", {}, "has no values"),
        ("4.5 4.5 4.5 4.5 4.5 4.5", {}, "the value 4.5 for all 6"),
        ("1.1 2 3 4 5 6", {"trait_type": "binary"}, "--case"),
        ("-9 -12 3 4 5 6", {}, "line 2: -9 .*--missing"),
        ("1 0 1 0 1 0", {"rank_normal": True}, "--rank-normal needs a quantitative trait"),
        ("1 0 1 0 1 0", {"extremes": 0.25}, "--extremes needs a quantitative trait"),
        ("1 2 3 4 5 6", {"extremes": 0.6}, "at most 0.5"),
        ("1 2 3 4 5 6", {"extremes": 0.3, "rank_normal": True}, "Choose one"),
    ],
)
def test_refusals(tmp_path, cells, options, message):
    with pytest.raises(GpuameliaError, match=message):
        read(tmp_path, table(status=cells.split()), **options)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ("0 1 2 0 1 2", {"trait_type": "quantitative"}, [0, 1, 2, 0, 1, 2]),
        ("1.5 -9 3 4 -999 NA", {}, [1.5, 3, 4]),
        ("-9 -12 3 4 5 6", {"missing": ("-9",)}, [-12, 3, 4, 5, 6]),
        ("-9 -12 3 4 5 6", {"missing": ("NA",)}, [-9, -12, 3, 4, 5, 6]),
        ("1.5 999.0 3 4 ND 1E2", {"missing": ("999", "ND")}, [1.5, 3, 4, 100]),
    ],
)
def test_quantitative(tmp_path, cells, options, expected):
    (trait,) = read(tmp_path, table(y=cells.split()), **options).traits
    assert (trait.binary, trait.values.tolist()) == (False, expected)


def test_people_who_are_not_genotyped_never_change_the_meaning(tmp_path):
    with pytest.raises(OptionError, match="'0', '1', '2'"):
        read(tmp_path, table(status=STATUS) + "z\t2\n")
    with pytest.raises(OptionError, match=r"could be groups.*'6' on line 8: if that is a total"):
        read(tmp_path, table(status=[0, 1, 2, 0, 1, 2]) + "Total\t6\n")


def test_the_only_candidate_column(tmp_path):
    text = table(FID="FFFFFF", sex="121212", age=HEIGHTS, status=STATUS)
    assert read(tmp_path, text, covar=("age",)).traits[0].name == "status"
    with pytest.raises(OptionError, match=r"--trait: 'age', 'status'\."):
        read(tmp_path, text)
    with pytest.raises(OptionError, match=r"no column 'bmi'.*'age', 'status'"):
        read(tmp_path, text, trait=("bmi",))


def test_case_applies_to_the_traits_that_hold_it(tmp_path):
    text = table(group="AABBBB", status=STATUS, height=HEIGHTS)
    cohort = read(tmp_path, text, trait=("group", "status", "height"), case="A")
    assert [trait.values.tolist() for trait in cohort.traits] == [[1, 1, 0, 0, 0, 0], STATUS, HEIGHTS]


def test_extremes(tmp_path):
    cohort = read(tmp_path, table(height=HEIGHTS), extremes=1 / 3)
    assert values(cohort) == {"a": 0, "b": 1, "d": 0, "e": 1}
    assert cohort.traits[0].binary
    assert cohort.traits[0].left_out == {"between the extremes": ["c", "f"]}


def test_extremes_of_ladouceur_are_500_each():
    labels = extremes(np.arange(1998.0), 0.25)
    assert (labels[:500] == 0).all() and (labels[-500:] == 1).all() and np.isnan(labels[500:-500]).all()


def test_ties_at_a_cut_stay_together():
    np.testing.assert_equal(extremes(np.array([0.0, 0, 0, 1, 2, 3, 4, 5]), 0.25), [0, 0, 0, *[np.nan] * 3, 1, 1])
    np.testing.assert_equal(extremes(np.array([0.0, 1, 1, 2]), 0.5), [0, np.nan, np.nan, 1])


def test_rank_normal_equals_its_definition():
    data = np.random.default_rng(1).integers(20, size=50).astype(float)
    ranks = [sum(data < value) + (sum(data == value) + 1) / 2 for value in data]
    assert rank_normal(data) == pytest.approx([NormalDist().inv_cdf((rank - 0.375) / 50.25) for rank in ranks])


def test_rank_normal_ranks_only_the_people_analysed(tmp_path):
    (trait,) = read(tmp_path, table(height=HEIGHTS), rank_normal=True, remove="a\n").traits
    assert trait.values == pytest.approx([1.17976112, 0, -1.17976112, 0.49720057, -0.49720057])
