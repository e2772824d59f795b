"""Changing a cohort after it has been read."""

import numpy as np
import pytest

from gpuamelia.errors import InputError, OptionError
from tests.readers.phenotypes.cohorts import read, table

IDS = [f"p{number:02d}" for number in range(40)]
RANDOM = np.random.default_rng(1)
SITES = ["North"] * 16 + ["south"] * 14 + ["East"] * 8 + ["West"] * 2
TEXT = table(
    IDS,
    x=RANDOM.normal(size=40),
    y=RANDOM.normal(size=40),
    z=["NA", *RANDOM.normal(size=39)],
    age=RANDOM.normal(size=40),
    site=SITES,
    wave=[1, 2, 3, 4] * 10,
    sex=["F", "M"] * 20,
)
OPTIONS = {"genotyped": IDS, "trait": ("x", "y", "z"), "covar": ("site", "age"), "strata": ("wave",)}


@pytest.mark.parametrize("dropped", [IDS[:16], IDS[38:], IDS[1::4]], ids=["reference level", "level", "stratum"])
def test_leaving_people_out_is_the_same_as_removing_them(tmp_path, dropped):
    whole = read(tmp_path, TEXT, rank_normal=True, **OPTIONS)
    cohort = whole.without(np.isin(whole.samples, dropped), "related")
    expected = read(tmp_path, TEXT, rank_normal=True, remove="\n".join(dropped), **OPTIONS)
    assert (cohort.samples, cohort.sex.tolist()) == (expected.samples, expected.sex.tolist())
    for trait, other in zip(cohort.traits, expected.traits, strict=True):
        for field in "people", "values", "covariates", "covariate_names", "indicator_columns", "strata":
            np.testing.assert_equal(getattr(trait, field), getattr(other, field))
    assert cohort.traits[0].left_out == {"related": dropped}
    assert whole.traits[0].left_out == {}


def test_leaving_out_too_many_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"leaving out 38 \(related\), 'x' has 2 people"):
        read(tmp_path, TEXT, **OPTIONS).without(np.arange(40) >= 2, "related")


def test_added_covariates_follow_each_traits_people(tmp_path):
    cohort = read(tmp_path, TEXT, **OPTIONS).with_covariates(["PC1"], np.arange(40.0)[:, None], ["x", "z"])
    x, y, z = cohort.traits
    assert (x.covariates[:, -1].tolist(), z.covariates[:, -1].tolist()) == ([*range(40)], [*range(1, 40)])
    assert x.covariate_names == (*y.covariate_names, "PC1")


def test_traits_with_the_same_people_share_their_covariates(tmp_path):
    cohort = read(tmp_path, TEXT, **OPTIONS)
    for changed in cohort, cohort.without(np.arange(40) == 5, "related").with_covariates(["PC1"], np.ones((39, 1))):
        x, y, z = changed.traits
        assert x.covariates is y.covariates is not z.covariates


def test_groups(tmp_path):
    cohort = read(tmp_path, TEXT.replace("West", "NA"), by="site", **OPTIONS | {"covar": ("age",)})
    assert cohort.groups.labels == ("East", "North", "south")
    assert cohort.groups.codes.tolist() == [1] * 16 + [2] * 14 + [0] * 8 + [-1] * 2
    assert cohort.of_group(0).samples == tuple(IDS[30:38])
    females = read(tmp_path, TEXT, by="sex", **OPTIONS | {"covar": ("sex", "age")}).of_group(0)
    assert (females.samples, females.traits[0].covariate_names) == (tuple(IDS[::2]), ("age",))
    with pytest.raises(OptionError, match=r"--by needs 2 to 100 groups.* has 1 among"):
        read(tmp_path, TEXT, by="site", keep="\n".join(IDS[:16]), **OPTIONS)
