"""Relatives, ancestry and the verdict, as a user meets them."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, norm

import gpuamelia
from gpuamelia.cli.summary import summarise
from gpuamelia.model.people import Trait
from gpuamelia.options import StructureOptions
from gpuamelia.run import structure
from gpuamelia.settings import Settings
from gpuamelia.structure.inflation import inflations
from gpuamelia.structure.sampling import VariantSample
from gpuamelia.structure.survey import survey_of_sample
from gpuamelia.structure.verdict import TraitEvidence
from gpuamelia.structure.verdict import verdict as judge
from tests.run.small_study import TABLES
from tests.structure import studies
from tests.structure.studies import (
    QUIET,
    carrier_lists,
    children,
    exome_frequencies,
    names_of,
    outcomes,
    packed,
    unrelated,
    write_study,
)

PEOPLE = 300
GENES = 220
FAST = {"tests": "collapsing", "perms": 100, "refine": False}
NAMES = names_of(PEOPLE)


def table(path):
    return pd.read_csv(path, sep="\t")


def verdict(results, trait=0):
    return results.attrs["run"]["traits"][trait]["verdict"]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Cases are mostly of a second ancestry. There are duplicates, a trio, and somebody with few calls."""
    rng = np.random.default_rng(1)
    ancestry = (np.arange(PEOPLE) >= 150).astype(float)
    status = 1 * (rng.random(PEOPLE) < 0.15 + 0.7 * ancestry)
    doses = unrelated(rng, exome_frequencies(rng, GENES), PEOPLE, ancestry, fst=0.05)
    doses[:, [1, 3]] = doses[:, [0, 2]]
    doses[:, [6]] = children(rng, doses[:, [4]], doses[:, [5]])
    status[:7] = 1, 1, 1, 0, 0, 0, 1
    doses[:, 0] = studies.with_missing(rng, doses[:, 0], 0.02)
    doses[:, 7] = studies.with_missing(rng, doses[:, 7], 0.4)
    height = np.where(np.arange(PEOPLE) == 1, np.nan, rng.normal(size=PEOPLE))
    traits = {"status": status, "height": height, "population": ancestry, "PC1": rng.normal(size=PEOPLE)}
    return write_study(tmp_path_factory.mktemp("mixed"), doses, GENES, traits) | FAST


@pytest.fixture(scope="module")
def whole(mixed, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    return gpuamelia.scan(**mixed, out=out), out


def test_the_defaults_prune_and_adjust(whole):
    results, out = whole
    relatives = table(out / "relatives.tsv")
    assert list(relatives) == ["sample_1", "sample_2", "kinship"]
    assert relatives.iloc[:, :2].to_numpy().tolist() == [
        [NAMES[a], NAMES[b]] for a, b in [(0, 1), (2, 3), (4, 6), (5, 6)]
    ]
    samples = table(out / "samples.tsv").set_index("sample").sort_index()
    assert list(samples) == ["trait", "value", "status", "call_rate", "singletons", "PC1"]
    conflict = "duplicate with another status"
    assert samples.status[:8].tolist() == ["related", "used", conflict, conflict, "related", "related", "used", "used"]
    assert samples.call_rate.iloc[7] == pytest.approx(0.6, abs=0.03)
    assert abs(np.corrcoef(samples.PC1, np.arange(PEOPLE) >= 150)[0, 1]) > 0.98
    found = verdict(results)
    assert found["trusted"] and found["pruned"] == 5 and found["components"] == ["PC1"]
    assert (
        np.sum(found["ancestry_plot"]["counts"], axis=1).tolist() == results.genes[["cases", "controls"]].max().tolist()
    )


def test_without_them_the_verdict_finds_trouble(mixed, capsys, tmp_path):
    results = gpuamelia.scan(**mixed, relatives="keep", pcs=0, out=tmp_path)
    assert results.attrs["run"]["traits"][0]["people"] == PEOPLE and not results.attrs["run"]["traits"][0]["covariates"]
    assert not verdict(results)["trusted"] and outcomes(results)["Inflation"] == "trouble"
    summarise(results)
    summary = capsys.readouterr().out
    assert "Use --pcs auto." in summary and "Doubtful" in summary and "Found" not in summary


def test_samples_tsv_gives_the_same_scan_by_hand(mixed, whole):
    results, out = whole
    by_hand = gpuamelia.scan(**mixed, relatives="keep", pcs=0, covar_file=out / "samples.tsv")
    assert by_hand.p.to_numpy() == pytest.approx(results.p.to_numpy(), rel=1e-9, nan_ok=True)


def test_one_gene_gets_the_p_of_the_whole_scan(mixed, whole):
    alone = gpuamelia.scan(**mixed, gene="G100")
    assert alone.genes.p[0] == pytest.approx(whole[0].genes.set_index("gene").p["G100"], rel=1e-9)
    assert outcomes(alone)["Inflation"] == "not checked"


def test_shards_and_their_merge_survey_once(mixed, whole, tmp_path, monkeypatch):
    gpuamelia.scan(**mixed, out=tmp_path, shard="1/2")
    monkeypatch.delattr(structure, "survey")
    gpuamelia.scan(**mixed, out=tmp_path, shard="2/2")
    gpuamelia.merge(tmp_path, out=tmp_path / "merged", **QUIET)
    for name in *TABLES, "relatives.tsv":
        assert (tmp_path / "merged" / name).read_bytes() == (whole[1] / name).read_bytes()


def test_each_trait_is_pruned_by_itself(mixed, tmp_path):
    gpuamelia.scan(**mixed | {"trait": "status,height"}, gene="G1", max_sample_missing=0.3, out=tmp_path)
    samples = table(tmp_path / "samples.tsv").query("status != 'used'")
    height = samples[samples.trait == "height"].set_index("sample").status.to_dict()
    expected = {1: "missing trait", 3: "related", 6: "related", 7: "too many missing calls"}
    assert height == {NAMES[person]: status for person, status in expected.items()}
    assert (samples.trait == "status").sum() == 6


@pytest.mark.parametrize(
    ("options", "covariates"),
    [
        ({"strata": "population"}, []),
        ({"covar": "population"}, ["population"]),
        ({"covar": "PC1"}, ["PC1", "ancestry PC1"]),
        ({"pcs": 2}, ["ancestry PC1", "ancestry PC2"]),
    ],
)
def test_components_are_added_unless_they_are_explained(mixed, options, covariates):
    assert gpuamelia.scan(**mixed, **options, gene="G1").attrs["run"]["traits"][0]["covariates"] == covariates


def test_cases_and_controls_who_share_no_ancestry_are_refused(mixed):
    with pytest.raises(gpuamelia.InputError, match=r"ancestry PC1 separates .* no fit\. No test .* Use --keep"):
        gpuamelia.scan(**mixed | {"trait": "population"})


def test_a_study_with_no_structure_is_left_alone(tmp_path):
    rng = np.random.default_rng(2)
    doses = unrelated(rng, exome_frequencies(rng, GENES), PEOPLE)
    options = write_study(tmp_path, doses, GENES, {"status": np.arange(PEOPLE) % 2}) | FAST
    results = gpuamelia.scan(**options, out=tmp_path / "out")
    assert set(outcomes(results).values()) == {"passed"}
    assert results.equals(gpuamelia.scan(**options, relatives="keep", pcs=0))
    is_singleton = (doses > 0).sum(axis=1) == 1
    assert table(tmp_path / "out" / "samples.tsv").singletons.tolist() == (doses[is_singleton] > 0).sum(axis=0).tolist()


def test_groups_that_differ_are_named(tmp_path):
    rng = np.random.default_rng(3)
    status = np.arange(PEOPLE) % 2
    doses = unrelated(rng, exome_frequencies(rng, GENES), PEOPLE)
    doses = studies.with_missing(rng, doses, 0.03 * status)
    doses[::18] = 0
    doses[np.arange(0, len(doses), 18), rng.choice(np.flatnonzero(status), GENES)] = 1
    options = write_study(tmp_path, doses, GENES, {"status": status}) | FAST
    groups = verdict(gpuamelia.scan(**options, gene="G1"))["checks"][-1]
    assert groups["outcome"] == "trouble" and "singletons" in groups["text"] and "call rate (97.2%" in groups["text"]


@pytest.mark.parametrize(
    ("tested", "control", "expected"),
    [(1, 1, ["passed", "passed"]), (3, 1, ["caution", "passed"]), (3, 3, ["trouble", "trouble"])],
)
def test_the_synonymous_mask_tells_confounding_from_many_real_effects(tested, control, expected):
    z = norm.isf(np.arange(0.5, 500) / 1000)
    rows = {"chrom": "1", "start": 10**5 * np.arange(500), "test": "skat", "case_carriers": 50, "control_carriers": 50}
    masks = {"lof": tested, "synonymous": control}
    results = pd.concat(
        pd.DataFrame(rows | {"mask": mask, "p": 2 * norm.sf(z * factor**0.5)}) for mask, factor in masks.items()
    )
    people = np.arange(100)
    trait = Trait("status", True, people, people % 2.0, np.zeros((100, 0)), (), 0 * people)
    nothing = VariantSample(
        0, packed(np.zeros((0, 100))), carrier_lists(np.zeros((0, 100))), *np.full((2, 100), np.nan)
    )
    survey = survey_of_sample(nothing, StructureOptions(), 22)
    found = judge(TraitEvidence(trait, people, survey, (), results, {"synonymous"}, True, Settings()))
    assert [check["outcome"] for check in found["checks"][2:4]] == expected
    assert found["trusted"] == (control == 1) and found["inflation"]["lambda"] == pytest.approx(tested, rel=0.01)


def test_a_gene_panel_is_not_checked(tmp_path):
    rng = np.random.default_rng(4)
    doses = unrelated(rng, exome_frequencies(rng, 22), 60)
    doses[:, 1] = doses[:, 0]
    options = write_study(tmp_path, doses, 22, {"status": np.arange(60) % 2}) | FAST
    results = gpuamelia.scan(**options)
    assert outcomes(results)["Relatives"] == outcomes(results)["Ancestry"] == "not checked"
    assert results.attrs["run"]["traits"][0]["people"] == 60
    with pytest.raises(gpuamelia.OptionError, match="--pcs 2 can't be honoured: too few common"):
        gpuamelia.scan(**options, pcs=2)
    for value in -1, "many", 101:
        with pytest.raises(gpuamelia.OptionError, match="give auto, or a whole number"):
            gpuamelia.scan(**options, pcs=value)


@pytest.mark.parametrize("case_share", [0.5, 0.1])
def test_lambda_of_discrete_p_values_is_within_its_range(case_share):
    rng = np.random.default_rng(5)
    carriers = rng.geometric(0.02, 20_000)
    cases = rng.binomial(carriers, case_share)
    p = np.minimum(2 * np.minimum(binom.cdf(cases, carriers, case_share), binom.sf(cases - 1, carriers, case_share)), 1)
    results = pd.DataFrame({"p": p, "case_carriers": cases, "control_carriers": carriers - cases})
    results = results.assign(test="collapsing", mask="all", chrom="1")
    (found,) = inflations(results.assign(start=50_000 * results.index), case_share)
    assert found.low < found.factor < 0.8 and 1 < found.high < 1.1
    (linked,) = inflations(results.assign(start=50 * results.index), case_share)
    assert linked.factor == found.factor and linked.high > 2


def test_pairs_and_components_are_those_of_plink2(data, tmp_path):
    if not shutil.which("plink2"):
        pytest.skip("needs plink2")
    prefix = data / "1kg_p1_1092_genomewide"
    command = ["--bfile", prefix, "--make-king-table", "--king-table-filter", "0.0884", "--pca", "4"]
    subprocess.run(["plink2", *command, "--out", tmp_path / "plink"], check=True, capture_output=True)
    theirs = table(tmp_path / "plink.eigenvec").set_index("IID")
    pheno = pd.DataFrame({"IID": theirs.index, "status": np.arange(len(theirs)) % 2})
    options = {"bfile": prefix, "pheno": pheno, "window": 10**7, "region": "22", "maf": 0.2}
    gpuamelia.scan(**options, **FAST, **QUIET, out=tmp_path / "out")
    pairs = set(map(frozenset, table(tmp_path / "out" / "relatives.tsv").iloc[:, :2].to_numpy()))
    assert len(pairs) == 41 and pairs == set(
        map(frozenset, table(tmp_path / "plink.kin0")[["IID1", "IID2"]].to_numpy())
    )
    ours = table(tmp_path / "out" / "samples.tsv").set_index("sample")
    assert all(abs(ours[name].corr(theirs[name])) > 0.99 for name in ("PC1", "PC2", "PC3", "PC4"))
