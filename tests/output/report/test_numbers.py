"""What the report works out for itself."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from gpuamelia.output.report import variants, write_report
from gpuamelia.output.report.calls import call_measures
from gpuamelia.output.report.qq import curves
from gpuamelia.output.report.scale import scale_for
from tests.output.report.studies import CASES, CONTROLS, VARIANTS_A_GENE, made_up


def test_genes_with_few_carriers_do_not_hide_inflation():
    inflated = stats.chi2.sf(1.3 * stats.chi2.isf((np.arange(1001) + 0.5) / 1001, 1), 1)
    p, carriers = np.r_[inflated, np.ones(3000)], np.r_[np.full(1001, 20), np.ones(3000)]
    many, few = curves(-np.log10(p), carriers, np.arange(len(p)), 20)
    assert (many.size, few.size, few.inflation) == (1001, 3000, None)
    assert many.inflation == pytest.approx(1.3)
    assert many.expected == pytest.approx(-np.log10((many.rows + 1) / 1002))
    assert many.observed == pytest.approx(-np.log10(p[many.rows]))
    assert many.rows[:50].tolist() == list(range(50))


def test_the_band_holds_95_percent_of_null_points():
    expected, low, high = curves(np.zeros(200), np.full(200, 50), np.arange(200), 20)[0].band
    draws = -np.log10(np.sort(np.random.default_rng(1).random((10_000, 200))))
    points = draws[:, np.round(201 * 10**-expected).astype(int) - 1]
    assert ((low < points) & (points < high)).mean(0) == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("knee", [2, 6, 10])
def test_the_scale_holds_every_score_and_keeps_its_ticks_apart(knee):
    for largest in np.geomspace(0.5, 324, 200):
        scale = scale_for(largest, knee)
        assert 0 < scale(largest) < 1
        assert np.diff(scale(scale.ticks)).min() > 0.05


def test_genes_are_counted_and_ranked_by_their_one_p(tmp_path):
    scan = made_up(tmp_path, 40, planted=0)
    scan.results.loc[[0, 3], ["p", "p_unguarded", "p_fwer", "q_fdr"]] = 1e-4  # One test isn't enough.
    scan.results.loc[[30, 31], "p_unguarded"] = 0.01
    for gene, p, fwer in (7, 1e-3, 0.04), (4, 1e-6, 4e-5), (9, 2e-3, 0.08):
        scan.results.genes.loc[gene, ["p", "p_fwer", "q_fdr"]] = p, fwer, 0.03
    [summary] = scan.summaries()
    assert (summary.tested, summary.significant, summary.suggestive, summary.guarded) == (40, 2, 1, 1)
    assert summary.gene_series.rows[:3].tolist() == [4, 7, 9]
    assert summary.pictured[:3] == ["G4", "G7", "G9"]
    assert {"G0", "G1"} < set(summary.pictured), "each test's top genes have a picture too"


def test_omnibus_rows_of_results_are_not_counted_twice(tmp_path):
    [summary] = made_up(tmp_path, 5, tests=["skat", "omnibus"]).summaries()
    assert [(series.test, len(series.rows)) for series in summary.series] == [("omnibus", 5), ("skat", 5)]


@pytest.mark.parametrize(
    ("options", "is_out_of_reach"),
    [
        ({"refine": False}, True),
        ({"refine": False, "perms": 10_000}, False),
        ({"refine": False, "tests": ["vt", "acatv"]}, False),
        ({"tests": ["rarecover"]}, True),
        ({"tests": ["rarecover", "vt"]}, False),
    ],
)
def test_too_few_unrefined_permutations_are_noticed(tmp_path, options, is_out_of_reach):
    [summary] = made_up(tmp_path, 40, planted=0, **{"perms": 100} | options).summaries()
    assert summary.is_out_of_reach == is_out_of_reach


@pytest.mark.parametrize(("sampled_lines", "letters"), [(8000, ""), (50, ""), (50, "\t\n")])
def test_exactly_the_wanted_genes_lines_are_read(tmp_path, monkeypatch, sampled_lines, letters):
    monkeypatch.setattr(variants, "SAMPLED_LINES", sampled_lines)
    rng = np.random.default_rng(2)
    alphabet = list("NA=-'#(\"é" + letters)
    names = sorted({"".join(rng.choice(alphabet, rng.integers(1, 6))) for _ in range(200)} | {"NA"})
    scan = made_up(tmp_path, names, traits=["status", "=status"])
    wanted = {("status", name) for name in [*names[::3], "NA"]} | {("=status", name) for name in names[::7]}
    found = variants.read_variants(scan.variants, wanted, scan.tables()).pictured
    assert found.groupby(["trait", "gene"]).size().to_dict() == dict.fromkeys(wanted, VARIANTS_A_GENE)


@pytest.mark.parametrize(("sampled_lines", "tolerance"), [(8000, 1e-12), (500, 2e-3)])
def test_call_rates_and_qualities_match_the_whole_file(tmp_path, monkeypatch, sampled_lines, tolerance):
    monkeypatch.setattr(variants, "SAMPLED_LINES", sampled_lines)
    scan = made_up(tmp_path, 200, masks=["lof", "all"])
    lines = variants.read_variants(scan.variants, set(), scan.tables())
    rate, quality = call_measures(lines.sample, scan.run["traits"][0], has_call_quality=True)
    table = pd.read_csv(scan.variants, sep="\t").query("mask == 'lof'")
    assert lines.is_whole == (rate.variants == 2400) == (sampled_lines == 8000)
    means = table[["case_called", "control_called", "case_quality", "control_quality"]].mean() / [CASES, CONTROLS, 1, 1]
    assert rate.means + quality.means == pytest.approx(means.tolist(), abs=tolerance)
    controls, cases, counts = np.transpose(rate.cells)
    assert [np.average(side, weights=counts) for side in (cases, controls)] == pytest.approx(rate.means, abs=5e-4)


def test_a_meta_analysis_may_have_a_test_that_this_process_lacks(tmp_path):
    scan = made_up(tmp_path, 3, tests=["mine"])
    scan.run["meta"] = {"studies": [{"name": name, "run": dict(scan.run)} for name in ("north", "south")]}
    write_report(*scan)
    assert "applied a permutation test of their own (mine)" in (tmp_path / "report.html").read_text(encoding="utf-8")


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
