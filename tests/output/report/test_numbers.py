"""What the report works out for itself."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from gpuamelia.output.report import variants, write_report
from gpuamelia.output.report.calls import measures
from gpuamelia.output.report.figures import panels
from gpuamelia.output.report.findings import findings_of
from gpuamelia.output.report.qq import curves
from gpuamelia.output.report.scale import scale_for
from gpuamelia.output.report.study import Study
from tests.output.report.studies import CASES, CONTROLS, made_up


def test_genes_with_few_carriers_do_not_hide_inflation():
    inflated = stats.chi2.sf(1.3 * stats.chi2.isf((np.arange(1001) + 0.5) / 1001, 1), 1)
    p, carriers = np.r_[inflated, np.ones(3000)], np.r_[np.full(1001, 20), np.ones(3000)]
    many, few = curves(-np.log10(p), carriers, np.arange(len(p)))
    assert (many.size, few.size, few.inflation) == (1001, 3000, None)
    assert many.inflation == pytest.approx(1.3)
    assert many.expected == pytest.approx(-np.log10((many.gene + 1) / 1002))
    assert many.observed == pytest.approx(-np.log10(p[many.gene]))
    assert many.gene[:50].tolist() == list(range(50))


def test_the_band_holds_95_percent_of_null_points():
    expected, low, high = curves(np.zeros(200), np.full(200, 50), np.arange(200))[0].band
    draws = -np.log10(np.sort(np.random.default_rng(1).random((10_000, 200))))
    points = draws[:, np.round(201 * 10**-expected).astype(int) - 1]
    assert ((low < points) & (points < high)).mean(0) == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("knee", [2, 6, 10])
def test_the_scale_holds_every_score_and_keeps_its_ticks_apart(knee):
    for largest in np.geomspace(0.5, 324, 200):
        scale = scale_for(largest, knee)
        assert 0 < scale(largest) < 1
        assert np.diff(scale(scale.ticks)).min() > 0.05


def test_findings_count_genes_not_rows(tmp_path):
    results, _, run, _ = made_up(tmp_path, 40, planted=0)
    results[["p", "p_unguarded", "p_fwer", "q_fdr"]] = 0.5
    for row, p, fwer in (2, 1e-3, 0.04), (3, 1e-6, 4e-5), (8, 1e-3, 0.04), (21, 2e-3, 0.08):
        results.loc[row, ["p", "p_fwer", "q_fdr"]] = p, fwer, 0.03
    results.loc[[30, 31], "p_unguarded"] = 0.1
    found = findings_of(Study(results, run), "status")
    assert (found.tested, found.significant, found.robust, found.suggestive, found.guarded) == (40, 2, 1, 1, 1)
    assert (found.top[:3].tolist(), found.hits[:3], len(found.top)) == ([3, 8, 21], [2, 1, 0], 20)


@pytest.mark.parametrize(("perms", "out_of_reach"), [(100, True), (10_000, False)])
def test_too_few_unrefined_permutations_are_noticed(tmp_path, perms, out_of_reach):
    results, _, run, _ = made_up(tmp_path, 40, planted=0, refine=False)
    assert findings_of(Study(results.assign(perms=perms), run), "status").out_of_reach == out_of_reach


def test_the_search_finds_exactly_the_genes_lines(tmp_path):
    rng = np.random.default_rng(2)
    names = sorted({"".join(rng.choice(list('NA.*("é'), rng.integers(1, 12))) for _ in range(300)} | {"NA"})
    _, path, run, _ = made_up(tmp_path, names, traits=["status", "status2"])
    header, *lines = path.read_text(encoding="utf-8").splitlines()
    path.write_text("\n".join([header, *rng.permutation(lines), ""]), encoding="utf-8")
    wanted = {("status", name) for name in [*names[::3], "NA"]} | {("status2", name) for name in names[::7]}
    found, _, _ = variants.read_variants(path, wanted, {trait["name"]: trait for trait in run["traits"]})
    assert found.groupby(["trait", "gene"]).size().to_dict() == dict.fromkeys(wanted, 12)


@pytest.mark.parametrize(("sample", "tolerance"), [(8000, 1e-12), (500, 2e-3)])
def test_call_rates_and_qualities_match_the_whole_file(tmp_path, monkeypatch, sample, tolerance):
    monkeypatch.setattr(variants, "SAMPLE", sample)
    _, path, run, _ = made_up(tmp_path, 200, masks=["lof", "all"])
    _, lines, whole = variants.read_variants(path, [], {"status": run["traits"][0]})
    rate, quality = measures(lines, run["traits"][0], "genotype")
    table = pd.read_csv(path, sep="\t").query("mask == 'lof'")
    assert whole == (rate.variants == 2400) == (sample == 8000)
    means = table[["case_called", "control_called", "case_quality", "control_quality"]].mean() / [CASES, CONTROLS, 1, 1]
    assert rate.means + quality.means == pytest.approx(means.tolist(), abs=tolerance)
    controls, cases, counts = np.transpose(rate.cells)
    assert [np.average(side, weights=counts) for side in (cases, controls)] == pytest.approx(rate.means, abs=5e-4)


def test_each_trait_gets_a_panel(tmp_path):
    results, _, run, _ = made_up(tmp_path, 5, tests=["skat", "t1", "t5", "omnibus"], traits=["a", "b", "c"])
    shown = [(series.trait, series.test) for series in panels(Study(results, run))]
    assert shown == [("a", "omnibus"), ("a", "skat"), ("b", "omnibus"), ("c", "omnibus")]


def test_the_files_do_not_depend_on_matplotlib_settings(tmp_path):
    study = made_up(tmp_path, ["$\\nosuch$", *map(str, range(29))], planted=30)
    names = ["report.html", "manhattan.png", "manhattan.pdf", "qq.png", "qq.pdf"]
    write_report(*study)
    first = [(tmp_path / name).read_bytes() for name in names]
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        write_report(*study)
    assert first == [(tmp_path / name).read_bytes() for name in names]
    assert first[2].startswith(b"%PDF")
    with Image.open(tmp_path / "manhattan.png") as image:
        assert (np.asarray(image) == (0xC8, 0x40, 0x1E, 0xFF)).all(2).sum() > 30 * 20, "the significant genes' dots"
