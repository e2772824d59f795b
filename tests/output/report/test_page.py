"""The page as a reader meets it, in headless Chromium."""

import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import gpuamelia
from gpuamelia.output import tsv
from gpuamelia.output.report import write_report
from tests.output.report.browser import Browser
from tests.output.report.studies import MadeUpScan, add_verdict, made_up
from tests.run.small_study import write_study

GENES = "#table td:first-child"
TOP_GENES = "#top-genes .gene"
CARRIERS = "Carriers, case / control"
ODDS_RATIO = "Odds ratio (95% CI)"
ODD_NAMES = ["</script><b>x", "<!--<script>", "<img src=x>", "$\\frac$", "NA", 'a"b', "a&amp;'b", "基因 1", "={{7*7}}#"]
REAL_NAMES = {1: "SOD1", 2: "AR", 3: "TARDBP", 20: "2:16490001-16492000", 320: "22:16490001-16492000"}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser):
    def show(scan, **window):
        if not (scan.folder / "report.html").exists():
            write_report(*scan)
        browser.open(scan.folder / "report.html", **window)
        return browser

    yield show
    assert not browser.seen("Runtime.exceptionThrown")
    assert not browser.seen("Log.entryAdded")
    assert len(browser.seen("Network.requestWillBeSent")) == 1, "the page asked for something besides itself"
    assert not browser.run(r"/NaN|undefined|\bnan\b|<NA>|>false/.test(document.querySelector('main').innerHTML)")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """G0, G110 and G220 are significant. G0 has six risk variants and five protective ones."""
    scan = made_up(tmp_path_factory.mktemp("plain"), [REAL_NAMES.get(gene, f"G{gene}") for gene in range(330)])
    variants = pd.read_csv(scan.variants, sep="\t")
    is_used = variants["status"] == "used"
    variants.loc[is_used & (variants["gene"] == "G0"), ["z", "p"]] = [[4, 1e-4]] * 6 + [[-2.7, 0.01]] * 5
    # With few cases, a singleton in one has a large z and yet an unremarkable p.
    variants.loc[is_used & (variants["gene"] == "G220"), ["z", "p"]] = 2.6, 0.3
    tsv.write_table(scan.variants, variants)
    scan.results.genes.loc[220, ["effect", "effect_low", "effect_high"]] = 0.99, 0.91, 1.07
    return scan


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Two traits, two masks and many tests, with 38 significant genes, the study's checks and both follow-ups."""
    tests = ["amelia", "t1", "ariel", "collapsing", "kbat", "vt", "we", "skat", "skato", "cmc", "single"]
    scan = made_up(
        tmp_path_factory.mktemp("wide"), 76, planted=38, traits=["status", "height"], masks=["lof", "all"], tests=tests
    )
    results = scan.results
    results.loc[results["test"] == "t1", ["n_variants", "case_carriers"]] = 4, 5
    results.loc[results.eval("gene == 'G3' and mask == 'all' and test == 'vt'"), ["p", "p_fwer"]] = 1e-200
    add_verdict(scan, trusted=False)
    key = {"trait": "status", "gene": "G0", "mask": "lof", "test": "collapsing"}
    groups = pd.DataFrame(
        key
        | {"group": ["<i>north", "south", "west"], "n_variants": [9, 5, 0], "p": [1e-9, 0.2, np.nan]}
        | {"case_carriers": [30, 9, 0], "control_carriers": [8, 9, 0]}
        | {"effect": [4, 1.5, np.nan], "effect_low": [2, 0.5, np.nan], "effect_high": [8, np.inf, np.nan]}
    )
    results.groups = pd.concat([groups.assign(test="vt", p=0.5), groups])
    pooled = {"effect": 3, "effect_low": 2, "effect_high": 4.5, "p_heterogeneity": 0.03, "i_squared": 0.7}
    results.heterogeneity = pd.DataFrame([key | pooled])
    results.leave_one_out = pd.DataFrame(
        key
        | {"mask": ["any", "any", "lof", "all"], "test": ["omnibus", "omnibus", "skat", "skat"]}
        | {"chrom": "1", "pos": [1001, 1004, 1009, 1016], "ref": "A", "alt": "G", "p": [1e-250, 0.02, 0.5, 0.9]}
    )
    return scan


def test_it_opens_with_the_genes_one_p(show, plain):
    page = show(plain)
    assert page.texts("h1") == ["3 genes are associated with status"]
    assert page.texts(TOP_GENES)[:3] == ["G0", "G110", "G220"]
    assert page.texts("#top-genes .hit") == ["2.0e-36", "2.0e-24", "2.0e-12"]
    assert {"G0", "G110", "G220", "status · omnibus"} <= set(page.texts("#manhattan text"))


def test_a_point_opens_its_gene(show, plain):
    page = show(plain)
    name = page.boxes("#manhattan text")[page.texts("#manhattan text").index("G110")]
    page.click_at(name["left"] - 6, name["y"] + name["height"] / 2)
    assert page.texts("#gene-name") == ["G110"]


def test_everything_follows_the_trait_mask_and_test(show, wide):
    page = show(wide)

    def leaders():
        return (
            page.texts(TOP_GENES)[0],
            page.texts("#gene-list span")[0],
            *page.texts("#gene-name"),
            page.texts(GENES)[0],
        )

    assert leaders() == ("G0",) * 4
    page.choose("test", "vt")
    page.choose("mask", "all")
    assert leaders() == ("G3",) * 4
    assert "status · all · VT" in page.texts("#manhattan text")
    assert "status · all · VT" in page.texts("#qq text")
    assert "G3 · status · all" in page.texts("#gene text")
    page.choose("test", "omnibus")
    assert page.run("document.getElementById('choose-mask').value") == "all"
    assert "G0 · status · all" in page.texts("#gene text")
    page.choose("trait", "height")
    assert leaders() == ("G1",) * 4
    assert page.texts("h1") == ["38 genes are associated with height"]
    assert "with higher values" in page.texts(".drivers")[0]
    assert ["and height in 1,000 people" in text for text in page.texts(".paragraph")] == [True]
    page.click("#traits button")
    assert leaders() == ("G0",) * 4


def test_every_driver_is_listed(show, plain):
    page = show(plain)
    assert [row["z"] for row in page.table("#variants")] == ["4.00"] * 6 + ["-2.70"] * 5
    assert len(page.texts("#gene .driver")) == 11
    assert page.texts(".drivers")[0].endswith("6 commoner in cases and 5 commoner in controls.")
    assert "Left out: too common (1)." in page.texts("#gene figcaption")[0]


def test_direction_comes_from_the_effect(show, plain):
    page = show(plain)
    for table in "#top-genes", "#table":
        first, _, third = page.table(table)[:3]
        assert (first[ODDS_RATIO], third[ODDS_RATIO]) == ("2.72 (1.65 to 4.48)", "0.99 (0.91 to 1.07)")
        assert first["Homozygotes, case / control"] == "1 / 0"
    assert page.texts(".counts")[0].endswith("is 2.72 (1.65 to 4.48): on average, a higher risk.")
    page.click(TOP_GENES, "G220")
    assert page.texts(".counts")[0].endswith("the interval allows either direction.")
    assert page.texts(".drivers") == ["No variant has p below 0.05 on its own."]


def test_searches(show, plain):
    page = show(plain)
    windows = REAL_NAMES[20], REAL_NAMES[320]
    for query, genes, missing in [
        (" g32", ["G32", *(f"G{gene}" for gene in range(321, 330))], ""),
        ("ar", ["AR", "TARDBP"], ""),
        ('"AR"', ["AR"], ""),
        ("SOD1 AR", ["SOD1", "AR"], ""),
        ("G32, G7;sod1 NEK1 TARD", ["G32", "G7", "SOD1"], "NEK1, TARD"),
        ('c("SOD1", "AR", "FUS")', ["SOD1", "AR"], "FUS"),
        ("['SOD1','AR']", ["SOD1", "AR"], ""),
        ("chr1:50,000-110,000", ["SOD1", "AR"], ""),
        ("chr1 100000 151000", ["AR", "TARDBP"], ""),
        ("1\t100000\t151000 2 760000 770000 G9", ["AR", "TARDBP", "G15", "G9"], ""),
        ("1:52000", ["SOD1"], ""),
        (windows[0], [windows[0]], ""),
        ("2:16490001-16491000", [], "2:16490001-16491000"),
        ("chr22", [windows[1], *(f"G{gene}" for gene in range(315, 330) if gene != 320)], ""),
        ("(", [], ""),
    ]:
        page.search(query)
        assert sorted(page.texts(GENES)) == sorted(genes), query
        assert page.texts("#missing") == [f"Not found: {missing}" if missing else ""], query


def test_the_table_sorts_and_turns_pages(show, plain):
    page = show(plain)
    by_p = plain.results.query("test == 'ariel'").sort_values("p")["gene"].tolist()
    page.click("#sort-p-ariel")
    assert page.texts(GENES) == by_p[:25]
    page.click("#next")
    assert page.texts(GENES) == by_p[25:50]
    page.click("#sort-p-ariel")
    assert page.texts(GENES) == by_p[::-1][:25]
    page.click("#sort-gene")
    assert page.texts(GENES)[2:12] == ["AR", "G0", *(f"G{gene}" for gene in range(4, 12))]
    page.click("#sort-carriers")
    most = plain.results.genes["case_carriers"].nlargest(25).tolist()
    assert [int(row[CARRIERS].split()[0]) for row in page.table("#table")] == most
    page.click("#only-significant")
    assert sorted(page.texts(GENES)) == ["G0", "G110", "G220"]


def test_focus_follows_the_keyboard(show, plain):
    page = show(plain)

    def focused():
        [box] = page.boxes(":focus")
        assert box["top"] >= 0
        assert box["bottom"] <= 900, "the focus is off screen"
        return page.run("document.activeElement.id")

    page.send("Emulation.setFocusEmulationEnabled", enabled=True)
    page.focus("#table tr:nth-child(2) .gene")
    page.press("Enter")
    assert (focused(), page.texts("#gene-name")) == ("gene-name", ["G110"])
    assert page.boxes("#gene-name")[0]["top"] >= page.boxes("nav")[0]["bottom"]
    for control, key in ("list-220", "Enter"), ("choose-test", "ArrowDown"), ("sort-gene", "Enter"), ("next", "Enter"):
        page.focus(f"#{control}")
        page.press(key)
        assert focused() == control
    assert page.run("location.hash") == "#trait=status&test=amelia&mask=all&gene=G220&sort=gene&page=2"


def test_a_narrow_screen_keeps_names_and_numbers_legible(show, wide):
    page = show(wide, width=390)
    assert page.run("document.documentElement.scrollWidth") <= 390
    font_size = "parseFloat(getComputedStyle(node).fontSize) * node.ownerSVGElement.getScreenCTM().a"
    assert min(page.each("svg text", font_size)) > 9.5
    [frame] = page.boxes("#top-genes .scroll")
    assert all(box["right"] <= frame["right"] for box in page.boxes("#top-genes td:nth-child(2)"))
    assert not any(page.each("#gene-list small", "node.scrollWidth > node.clientWidth"))

    page.run("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))")
    numbers = "#top-genes tbody tr:first-child td:not(.text)"
    is_legible = page.each(numbers, "getComputedStyle(node).color !== 'rgba(0, 0, 0, 0)'")
    assert is_legible == [box["right"] <= frame["right"] + 2 for box in page.boxes(numbers)]

    page.click("#sort-p-single")
    [frame] = page.boxes("#table .scroll")
    assert page.each("#table .scroll", "node.scrollLeft")[0] > 500
    for box in page.boxes(GENES) + page.boxes("#sort-p-single"):
        assert frame["left"] - 1 <= box["left"] < box["right"] <= frame["right"]


def test_a_genes_counts_agree_across_the_page_or_the_difference_is_explained(show, wide):
    page = show(wide)
    for test, variants in ("omnibus", "11"), ("t1", "4"):
        page.choose("test", test)
        top = page.table("#top-genes")[0]
        cases, controls = top[CARRIERS].split(" / ")
        assert (top["Variants"], cases == "5") == (variants, test == "t1")
        assert page.table("#table")[0][CARRIERS] == top[CARRIERS]
        counts = f"used {variants} variants in the mask lof, carried by {cases} cases and {controls} controls"
        assert counts in page.texts(".counts")[0]
        assert bool(page.texts(".difference")) == (test == "t1")
    assert "all 11 variants that passed the filters. T1 counts 4" in page.texts(".difference")[0]


@pytest.mark.parametrize(("trait", "heading"), [("status", ODDS_RATIO), ("height", "Effect (95% CI)")])
def test_every_test_shows_its_own_effect_and_homozygotes(show, wide, trait, heading):
    page = show(wide, fragment=f"#trait={trait}&test=t1&mask=all")
    rows = wide.results.query("trait == @trait and test == 't1' and mask == 'all'").set_index("gene")
    for shown in page.table("#table"):
        row = rows.loc[shown["Gene"]]
        numbers = [float(number) for number in re.split(r" \(| to ", shown[heading].rstrip(")"))]
        assert numbers == pytest.approx(row[["effect", "effect_low", "effect_high"]].tolist(), abs=0.006)
        [homozygotes] = (text for title, text in shown.items() if title.startswith("Homozygotes"))
        assert int(homozygotes.split()[0]) == row["case_homozygotes"]


def test_a_test_that_searches_says_that_its_effect_is_for_all_the_variants(show, wide):
    page = show(wide)
    assert not page.texts(".remark")
    page.choose("test", "vt")
    assert "the VT p rests on those below the frequency cut-off" in page.texts(".remark")[0]


def test_the_top_genes_are_all_there_or_the_cut_is_stated(show, wide, tmp_path):
    assert len(show(wide).texts(TOP_GENES)) == 38
    page = show(made_up(tmp_path, 120, planted=120))
    assert len(page.texts(TOP_GENES)) == 100
    assert page.texts(".extent")[0].startswith("The first 100 of 120 significant genes.")


def test_reloading_and_going_back_keep_the_choices(show, wide):
    page = show(wide)
    page.choose("test", "skat")
    page.choose("mask", "all")
    page.click(TOP_GENES, "G10")
    page.click("#sort-gene")
    page.search("G1")
    page.click("nav a", "Methods")
    before = page.run("document.querySelector('main').innerText")
    page.reload()
    assert page.run("document.querySelector('main').innerText") == before
    assert page.each("select, #search", "node.value") == ["status", "skat", "all", "G1"]
    page.choose("trait", "height")
    page.back()
    assert page.run("document.querySelector('main').innerText") == before


def test_a_link_from_another_report_opens_the_defaults(show, plain):
    page = show(plain, fragment="#trait=x&test=constructor&mask=x&gene=x&sort=x&page=99")
    assert page.texts("#gene-name") == ["G0"]
    assert page.texts("#count") == ["326\N{EN DASH}330 of 330"]


def test_every_plot_saves_under_its_own_name(show, wide):
    page = show(wide)
    page.run("saved = {}; HTMLAnchorElement.prototype.click = function () { saved[this.download] = this.href }")
    page.each(".save", "node.click()")
    saved = page.run("Object.entries(saved).map(([name, url]) => [name, decodeURIComponent(url.split(',')[1])])")
    assert [name for name, _ in saved] == [
        "ancestry-status.svg",
        "manhattan-status-omnibus.svg",
        "qq-status-omnibus.svg",
        "variants-G0-status-lof.svg",
        "forest-G0-status-lof.svg",
        "leave-one-out-G0-status-omnibus.svg",
        "call-rate-status.svg",
        "mean-quality-status.svg",
    ]
    assert [ElementTree.fromstring(text).get("aria-label") for _, text in saved] == page.each("svg", "node.ariaLabel")


@pytest.mark.parametrize(("study", "columns", "table_count"), [("plain", 12, 5), ("wide", 22, 6)])
def test_printing_loses_no_column(show, request, study, columns, table_count):
    page = show(request.getfixturevalue(study))
    page.send("Emulation.setEmulatedMedia", media="print")
    page.resize(700)
    assert len(page.table("#table")[0]) == columns
    tables = page.boxes(".scroll table")
    assert len(tables) == table_count
    assert all(0 < box["right"] <= 700 for box in tables + page.boxes(".scroll td"))
    assert not any(page.each(".scroll td", "node.scrollWidth > node.clientWidth"))


def test_a_failed_check_leads_and_no_gene_is_called_associated(show, wide):
    page = show(wide)
    assert page.texts("h1") == ["38 genes pass the threshold for status, but the study failed a check"]
    assert page.texts(".verdict dt") == ["Relatives passed", "Inflation trouble"]
    assert page.texts(".verdict dd")[1] == "Lambda is <b>1.9. Add --pcs 10."
    assert page.boxes(".verdict")[0]["bottom"] < page.boxes("#plots")[0]["top"]
    # The cells have only cases, the study's mix and only controls.
    colours = page.each(".ancestry-plot circle", "node.getAttribute('fill')")
    assert colours == ["rgb(200,64,30)", "rgb(165,172,181)", "rgb(43,93,140)"]


def test_the_forest_plot(show, wide):
    page = show(wide)
    assert [(row["Group"], row["collapsing p"], row[ODDS_RATIO]) for row in page.table("#forest")] == [
        ("<i>north", "1.0e-9", "4.00 (2.00 to 8.00)"),
        ("south", "0.20", "1.50 (0.50 to ∞)"),
        ("west", "not tested", ""),
        ("Pooled", "", "3.00 (2.00 to 4.50)"),
    ]
    north, south, pooled = (box["x"] for box in page.boxes("#forest .estimate"))
    assert (pooled - south) / (north - south) == pytest.approx(np.log(3 / 1.5) / np.log(4 / 1.5), abs=0.01)
    assert [box["y"] + box["height"] / 2 for box in page.boxes("#forest .arrow")] == pytest.approx(
        [page.boxes("#forest .estimate")[1]["y"] + 4], abs=1
    ), "only south's interval runs off the axis"
    assert "p = 0.030, I² = 70%" in page.texts("#forest figcaption")[0]
    page.click(TOP_GENES, "G2")
    assert not page.texts("#forest")


def test_leave_one_out_follows_the_test(show, wide):
    page = show(wide)
    assert "It is largest, 0.020, without 1:1004 A>G." in page.texts("#leave-one-out figcaption")[0]
    page.choose("test", "skat")
    assert "It is largest, 0.50, without 1:1009 A>G." in page.texts("#leave-one-out figcaption")[0]


def test_names_stay_text(show, tmp_path):
    trait = "</title><i>$x^$'&b=#"
    page = show(made_up(tmp_path, ODD_NAMES, planted=9, traits=[trait], masks=["<u>$_$", "b"], genes="<s>.bed"))
    assert page.texts("h1") == [f"9 genes are associated with {trait}"]
    assert page.texts(TOP_GENES) == page.texts("#gene-list span") == ODD_NAMES
    assert "as defined in <s>.bed" in page.texts(".paragraph")[0]
    for name in ODD_NAMES:
        page.search(name)
        assert page.texts(GENES) == [name]
        page.click("#table .gene")
        assert page.texts("#gene-name") == [name]
        assert page.texts(".drivers")
    page.reload()
    assert page.texts("#gene-name") == ODD_NAMES[-1:]
    assert page.texts("img, i, u, s") == []


def test_one_set_on_two_chromosomes_and_nothing_significant(show, tmp_path):
    scan = made_up(tmp_path, 1, tests=["skat"], planted=0)
    scan.results.genes.loc[0, ["chrom", "start", "end"]] = "1,7", np.nan, np.nan
    page = show(scan)
    assert page.texts("h1") == ["No gene is significantly associated with status"]
    assert page.texts(GENES) == page.texts("#gene-name") == ["G0"]
    assert "other" in page.texts("#manhattan text")


@pytest.mark.parametrize("untested", [2, 5])
def test_people_left_out_untested_genes_and_notes(show, tmp_path, untested):
    reason = "no variant passed the filters"
    scan = made_up(tmp_path, 5, planted=0)
    names = [f"G{gene}" for gene in range(untested)]
    for table in scan.results, scan.results.genes:
        rows = table["gene"].isin(names)
        table.loc[rows, ["p", "p_fwer", "q_fdr", "start", "end"]] = np.nan
        table.loc[rows, ["chrom", "note", "n_variants"]] = "", reason, 0
        table.loc[~rows, "note"] = "uneven call rate"
    scan.results.genes.loc[: untested - 1, ["best_test", "best_mask"]] = ""
    page = show(scan)
    assert page.texts("#left-out .people td") == ["no phenotype", "7"]
    assert page.texts("#left-out .genes td") == [reason, str(untested)]
    assert page.texts("#notes li") == ["genes.bed was read as BED"]
    assert page.texts("h1")[0].startswith("No gene could be tested") == (untested == 5)
    assert page.texts("#top-genes td.note") == ["uneven call rate"] * (5 - untested)
    assert page.texts(".remark") == ["Note: uneven call rate."] * (untested < 5)
    page.click("#sort-p")
    assert page.texts(GENES)[-untested:] == names
    page.click("#table .gene", "G0")
    assert page.texts(".counts") == [f"Not tested: {reason}."]


def test_a_real_scan_shows_its_follow_ups_and_names_no_person(show, tmp_path):
    options = write_study(tmp_path, files=["chr1.vcf"])
    people = pd.read_csv(options["pheno"], sep="\t").assign(site=["north", "north", "south", "south"] * 30)
    people.loc[len(people)] = "P500", 1, "north"  # who isn't genotyped
    options |= {"pheno": people, "keep": people["id"].tolist(), "remove": ["P3"], "carriers": True, "refine": False}
    options |= {"gene": "G1_1,G1_2", "by": "site", "leave_one_out": True, "report": True, "out": tmp_path / "out"}
    results = gpuamelia.scan(**options)
    text = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert re.findall(r"\bP\d+\b", re.sub('"bytes":"[^"]*"', "", text)) == []

    page = show(MadeUpScan(results, None, None, tmp_path / "out"))
    assert page.texts("#gene-name") == ["G1_1"]
    assert "in 59 cases and 60 controls" in page.texts(".paragraph")[0]
    groups = results.groups.query("gene == 'G1_1' and test == 'amelia'")
    effects = [*groups["effect"], results.heterogeneity["effect"][0]]
    assert [float(row[ODDS_RATIO].split()[0]) for row in page.table("#forest")] == pytest.approx(effects, rel=0.01)
    gene_p = results.groups.query("gene == 'G1_1' and test == 'omnibus'")["p"].tolist()
    assert [float(row["omnibus p"]) for row in page.table("#forest")[:-1]] == pytest.approx(gene_p, rel=0.05)
    largest_p = results.leave_one_out.query("gene == 'G1_1' and test == 'omnibus'")["p"].max()
    assert f"It is largest, {largest_p:#.2g}, without" in page.texts("#leave-one-out figcaption")[0]


def test_a_meta_analysis(show, tmp_path):
    options = write_study(tmp_path, files=["chr1.vcf"]) | {"tests": "collapsing", "alternative": "greater"}
    people = [f"P{person}" for person in range(120)]
    for name, kept in ("north", people[:60]), ("south", people[60:]):
        gpuamelia.scan(**options, keep=kept, refine=False, out=tmp_path / name)
    results = gpuamelia.meta([tmp_path / "north", tmp_path / "south"], out=tmp_path / "both")
    page = show(MadeUpScan(results, None, None, tmp_path / "both"))
    assert page.texts("#gene-name") == ["G1_1"]
    assert [row["Study"] for row in page.table("#forest")] == ["north", "south", "Pooled"]
    assert page.table("#forest")[-1][ODDS_RATIO] == page.table("#top-genes")[0][ODDS_RATIO]
    assert "variants a study" in page.texts(".counts")[0]
    [paragraph] = page.texts(".paragraph")
    assert "a meta-analysis of the summary results of north and south" in paragraph
    assert "one-sided, for higher risk" in paragraph
    assert "permutations" not in paragraph
    assert not page.texts("#calls")
    assert page.texts(".verdict dt")[0] == "Relatives not checked"
    assert page.texts(".verdict dd")[0] == "Not checked in north and south."
