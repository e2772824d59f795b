"""`gpuamelia meta` on real scans: what it gives, and what it refuses."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpuamelia
from bench.meta import Cohort, null_p_values, whole_and_halves
from gpuamelia.cli.main import main

PEOPLE = 600
# Each gene's chance of a copy of each of its four variants, in cases and in controls.
GENES = {"RISK": (0.03, 0.003), "PROTECTS": (0.001, 0.03), "QUIET": (0.015, 0.015), "=OPPOSED": (0.05, 0.002)}
QUICK = {"perms": 1000, "threads": 1, "device": "cpu", "report": False, "relatives": "keep", "pcs": 0}


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    """Return a function that scans half of a study, or all of it, and returns the folder. Folders are reused."""
    folder = tmp_path_factory.mktemp("meta")
    rng = np.random.default_rng(3)
    names = [f"P{person}" for person in range(PEOPLE)]
    is_case = np.arange(PEOPLE) % 3 == 0
    is_north = np.arange(PEOPLE) < PEOPLE // 2
    lines = ["##fileformat=VCFv4.2", "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *names])]
    for index, (gene, chances) in enumerate(GENES.items()):
        chance = np.where(is_case == is_north if gene == "=OPPOSED" else is_case, *chances)
        for position in range(100 * index + 1, 100 * index + 5):
            calls = np.where(rng.random(PEOPLE) < chance, "0/1", "0/0")
            lines.append("\t".join([f"1\t{position}\t.\tA\tG\t.\tPASS\t.\tGT", *calls]))
    (folder / "cohort.vcf").write_text("\n".join(lines) + "\n")
    bed = [f"1\t{100 * index}\t{100 * index + 50}\t{gene}\n" for index, gene in enumerate(GENES)]
    (folder / "genes.bed").write_text("".join(bed))
    pheno = pd.DataFrame({"id": names, "status": is_case * 1, "height": 2 * is_case + rng.normal(size=PEOPLE)})
    people = {"north": names[: PEOPLE // 2], "south": names[PEOPLE // 2 :], "all": names}
    done = {}

    def run(who, **options):
        key = who, repr(options)
        if key not in done:
            done[key] = folder / str(len(done)) / who
            inputs = {"vcf": folder / "cohort.vcf", "genes": folder / "genes.bed", "pheno": pheno, "keep": people[who]}
            usual = {"trait": "status,height", "tests": "collapsing,vt,skat,single,omnibus"}
            gpuamelia.scan(**inputs | QUICK | usual | options, out=done[key])
        return done[key]

    return run


def table(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


def edited(folder, copy, edit):
    """Return a copy of a scan's folder, whose run.json `edit` has changed."""
    shutil.copytree(folder, copy)
    run = json.loads((copy / "run.json").read_text())
    edit(run)
    (copy / "run.json").write_text(json.dumps(run))
    return copy


def test_the_command_writes_a_scans_files_and_about_the_whole_studys_results(scan, tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["meta", str(scan("north")), str(scan("south")), "--out", str(tmp_path)])
    summary = capsys.readouterr().out
    assert "200 cases, 400 controls" in summary and "RISK" in summary
    assert "north" in (tmp_path / "report.html").read_text()
    for path in scan("all").glob("*.tsv"):
        assert list(table(tmp_path, path.stem)) == list(table(scan("all"), path.stem)), path.name

    whole = table(scan("all"), "results")
    combined = table(tmp_path, "results")
    labels = ["trait", "gene", "chrom", "start", "end", "mask", "test"]
    pd.testing.assert_frame_equal(combined[labels], whole[labels])
    is_compared = (whole["test"] == "collapsing") & (whole["gene"] != "'=OPPOSED")
    whole = whole[is_compared]
    combined = combined[is_compared]
    same = ["case_carriers", "control_carriers", "direction"]
    pd.testing.assert_frame_equal(combined[same], whole[same], check_dtype=False)
    assert np.log10(combined["p"].to_numpy()) == pytest.approx(np.log10(whole["p"].to_numpy()), rel=0.12, abs=0.2)
    assert (abs(combined["beta"] - whole["beta"]) < 0.3 * whole["se"]).all()
    assert combined["se"].to_numpy() == pytest.approx(whole["se"].to_numpy(), rel=0.15)


def test_opposite_effects_cancel_in_tests_with_a_direction_and_are_heterogeneous(scan):
    results = gpuamelia.meta([scan("north"), scan("south")])
    rows = results[results["trait"] == "status"].set_index(["gene", "test"])
    assert rows.loc["=OPPOSED"]["method"].tolist() == [*["weighted z"] * 2, *["lancaster"] * 2, "harmonic mean"]
    assert rows["p"]["=OPPOSED", "vt"] > 0.01 and rows["p"]["=OPPOSED", "skat"] < 1e-8
    assert rows["statistic"]["PROTECTS", "vt"] < -2 and rows["statistic"]["RISK", "vt"] > 2
    differs = results.heterogeneity[results.heterogeneity["p_heterogeneity"] < 1e-3]
    assert differs["gene"].tolist() == ["=OPPOSED"] * 2

    own = results.groups[(results.groups["group"] == "south") & (results.groups["test"] == "omnibus")]
    assert own["p"].tolist() == table(scan("south"), "genes")["p"].tolist()


def test_a_genes_p_follows_a_scans_rule_and_leaves_out_the_control_mask(scan):
    results = gpuamelia.meta([scan(who, mask=["synonymous=MAC < 6", "rest=MAC > 2"]) for who in ("north", "south")])
    counted = results[(results["mask"] == "rest") & (results["test"] != "omnibus")]
    p = counted["p"].to_numpy().reshape(-1, 4)
    expected = np.minimum(stats.hmean(p, axis=1) * (1 + 0.15 * np.log(4)), np.minimum(4 * p.min(1), 1))
    assert results.genes["p"].to_numpy() == pytest.approx(expected, rel=1e-9, abs=0, nan_ok=True)
    assert set(results.genes["best_mask"]) == {"rest"}


def test_the_order_of_the_folders_does_not_matter(scan):
    one_way = gpuamelia.meta([scan("north"), scan("south")])
    pd.testing.assert_frame_equal(one_way.genes, gpuamelia.meta([scan("south"), scan("north")]).genes)


def test_one_sided_scans(scan):
    folders = [scan(who, alternative="less", tests="collapsing,vt") for who in ("north", "south")]
    p = gpuamelia.meta(folders).genes.set_index("gene")["p"]
    assert (p["PROTECTS"] < 1e-3).all() and (p["RISK"] > 0.99).all()


def test_only_shared_traits_tests_and_masks_are_combined_but_every_gene_is_kept(scan):
    south = scan("south", trait="status", tests="vt,kbat", maf="0.01,0.05", gene="RISK,QUIET")
    results = gpuamelia.meta([south, scan("north")])
    assert results[["trait", "mask", "test"]].drop_duplicates().to_numpy().tolist() == [["status", "all", "vt"]]
    assert results["gene"].tolist() == list(GENES)
    notes = " ".join(results.attrs["run"]["notes"])
    assert all(word in notes for word in ("height", "kbat", "skat", "all (MAF < 0.01)", "2 of the genes"))

    both = gpuamelia.meta([scan("south"), scan("north")]).query("trait == 'status' and test == 'vt'")
    assert results["p"][0] == both["p"].iloc[0]
    alone = table(scan("north"), "results").query("trait == 'status' and test == 'vt' and gene == 'PROTECTS'").iloc[0]
    assert results.loc[1, ["p", "effect", "direction"]].tolist() == alone[["p", "effect", "direction"]].tolist()
    assert results["note"][1] == "tested in 1 of 2 studies"
    assert results.genes["cases"].tolist() == [200, 100, 200, 100]


def test_builds_may_differ_but_not_for_windows(scan, tmp_path):
    north = scan("north", build="GRCh37", gene="RISK,QUIET")
    south = scan("south", build="GRCh38")
    results = gpuamelia.meta([north, south])
    assert results.genes["start"].notna().tolist() == [True, True, False, False] * 2
    assert "builds differ" in " ".join(results.attrs["run"]["notes"])
    windows = edited(south, tmp_path / "south", lambda run: run["options"].update(window=100))
    with pytest.raises(gpuamelia.InputError, match="windows"):
        gpuamelia.meta([north, windows])


@pytest.mark.parametrize(
    ("who", "options", "message"),
    [
        ("north", {"tests": "vt"}, "scans of one study"),
        ("all", {}, "share 300 of their people, such as P0"),
        ("south", {"alternative": "less", "tests": "collapsing,vt"}, r"--alternative \(.*two-sided; south: less"),
        ("south", {"tests": "t1"}, "No test of status is in every scan"),
        ("south", {"maf": 0.04}, r"No mask .*MAF < 0.05.*MAF < 0.04"),
        ("south", {"trait": "height", "rank_normal": True}, "--rank-normal"),
        ("south", {"trait": "height", "extremes": 0.3}, "isn't one type of trait"),
        ("south", {"genes": None, "window": 100}, "shares no gene"),
    ],
)
def test_scans_that_cannot_be_combined(scan, tmp_path, who, options, message):
    with pytest.raises(gpuamelia.InputError, match=message):
        gpuamelia.meta([scan("north"), scan(who, **options)], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_folders_that_are_not_whole_scans_of_this_release(scan, tmp_path):
    def refused(folder, message):
        with pytest.raises(gpuamelia.InputError, match=message):
            gpuamelia.meta([scan("north"), folder])

    south = scan("south")
    refused(tmp_path / "absent", "not a folder")
    refused(tmp_path, "no run.json")
    refused(Path(__file__).parents[1] / "run/stored/format-1/shards", "gpuamelia merge")
    refused(edited(south, tmp_path / "old", lambda run: run.update(format=1)), "earlier gpuamelia.*Run that scan")
    refused(edited(south, tmp_path / "new", lambda run: run.update(format=99)), "later gpuamelia")
    gpuamelia.meta([scan("north"), south], out=tmp_path / "meta", report=False)
    refused(tmp_path / "meta", "itself a meta-analysis")

    results = shutil.copytree(south, tmp_path / "cut") / "results.tsv"
    lines = results.read_text().splitlines(keepends=True)
    results.write_text("".join(lines[:-1]))
    refused(results.parent, "has 39 rows, and the scan wrote 40")
    results.write_text("".join(lines).replace("0.", "0,"))
    refused(results.parent, "other than numbers")
    results.write_text("")
    refused(results.parent, "can't be read")
    with pytest.raises(gpuamelia.OptionError, match="at least two"):
        gpuamelia.meta(south)


def test_a_scan_may_be_shared_without_its_people(scan, tmp_path):
    south = shutil.copytree(
        scan("south"), tmp_path / "south", ignore=shutil.ignore_patterns("samples.tsv", "variants*")
    )
    assert "south couldn't be checked" in gpuamelia.meta([scan("north"), south]).attrs["run"]["notes"][0]


def test_a_study_that_cannot_be_trusted_makes_the_whole_untrusted(scan, tmp_path):
    verdict = {"trusted": False, "checks": [{"name": "Inflation", "outcome": "trouble", "text": "2.", "remedy": ""}]}
    south = edited(scan("south"), tmp_path / "south", lambda run: run["traits"][0].update(verdict=verdict))
    status, height = gpuamelia.meta([scan("north"), south]).attrs["run"]["traits"]
    assert not status["verdict"]["trusted"] and height["verdict"]["trusted"]
    texts = [check["text"] for check in status["verdict"]["checks"]]
    assert "In south: 2." in texts
    assert "Not checked in north." in texts


def test_other_results_are_not_replaced_unasked_and_an_input_never(scan, tmp_path):
    folders = [scan("north"), scan("south")]
    with pytest.raises(gpuamelia.OptionError, match="one of the inputs"):
        gpuamelia.meta(folders, out=folders[0], force=True)
    out = shutil.copytree(scan("all"), tmp_path / "out")
    with pytest.raises(gpuamelia.OptionError, match="--force"):
        gpuamelia.meta(folders, out=out)
    gpuamelia.meta(folders, out=out, force=True, report=False)
    gpuamelia.meta(folders, out=out, report=False)
    assert set(table(out, "groups")["group"]) == {"north", "south"}


def test_null_genes_with_few_carriers_in_unequal_cohorts(tmp_path):
    cohorts = [Cohort(200, 0.5, 6), Cohort(1000, 0.03, 3), Cohort(600, 0.2, 20)]
    found = null_p_values(tmp_path, cohorts, 1500, tests="collapsing,vt,skat", perms=500, refine=False, threads=1)
    for name, p in found.items():
        assert 0.015 * len(p) < (p <= 0.05).sum() <= stats.binom.isf(0.005, len(p), 0.05), name
        assert (p <= 0.005).sum() <= stats.binom.isf(0.005, len(p), 0.005), name


def test_halves_of_a_public_study_give_about_its_p_and_odds_ratio(data, tmp_path):
    whole, combined = whole_and_halves(data, tmp_path, tests="collapsing", perms=2000, gene="SOD1,NEK1,OPTN,FUS")
    assert whole["p"].min() < 1e-10
    assert np.log10(combined["p"].to_numpy()) == pytest.approx(
        np.log10(whole["p"].to_numpy()), rel=0.1, abs=0.3, nan_ok=True
    )
    assert (abs(combined["beta"] - whole["beta"]) / whole["se"]).max() < 0.25
