"""The page as a reader meets it, in headless Chromium."""

import shutil

import numpy as np
import pytest

from gpuamelia.output.report import write_report
from tests.output.report.browser import Browser
from tests.output.report.studies import made_up

GENES = "#table tbody td:first-child"
ODD_NAMES = [
    "</script><b>x",
    "<!--<script>",
    "<img src=x>",
    "$\\frac$",
    "NA",
    'a"b',
    "a&amp;'b",
    "基因 1",
    "{{ 7 * 7 }}",
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser):
    def show(results, variants, run, folder):
        if not (folder / "report.html").exists():
            write_report(results, variants, run, folder)
        browser.open(folder / "report.html")
        return browser

    yield show
    assert not browser.seen("Runtime.exceptionThrown")
    assert not browser.seen("Log.entryAdded")
    assert len(browser.seen("Network.requestWillBeSent")) == 1, "the page asked for something besides itself"
    assert not browser.run(r"/NaN|undefined|\bnan\b|<NA>/.test(document.querySelector('main').innerHTML)")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return made_up(tmp_path_factory.mktemp("study"), 330)


def test_it_opens_with_the_findings(show, study):
    page = show(*study)
    assert page.texts("h1") == ["3 genes are associated with status"]
    assert page.texts(".top .gene")[:3] == ["G0", "G110", "G220"]
    assert page.texts(".top .hit") == ["1.0e-36", "1.0e-24", "1.0e-12"]
    assert {"G0", "G110", "G220"} <= set(page.texts("#manhattan text"))
    page.click("#series button", "ariel")
    assert "status · ariel" in page.texts("#qq text")


def test_a_point_opens_its_gene(show, study):
    page = show(*study)
    x, y = page.run("""{
        const box = [...document.querySelectorAll("#manhattan text")].find(node => node.textContent == "G110")
            .getBoundingClientRect();
        [box.left - 6, box.y + box.height / 2] }""")
    for kind in "mousePressed", "mouseReleased":
        page.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
    assert page.texts("#gene h3") == ["G110"]


def test_the_table_sorts_and_turns_pages(show, study):
    page, ariel = show(*study), study[0].query("test == 'ariel'")
    by_p = ariel.sort_values("p")["gene"].tolist()
    page.click("#table th button", "ariel")
    assert page.texts(GENES) == by_p[:25]
    page.click("#next")
    assert page.texts(GENES) == by_p[25:50]
    page.click("#table th button", "ariel")
    assert page.texts(GENES) == by_p[::-1][:25]
    page.click("#table th button", "Gene")
    assert page.texts(GENES) == [f"G{gene}" for gene in range(25)]
    page.click("#table th button", "Case carriers")
    assert page.texts("#table td:nth-child(4)") == [f"{n:.0f}" for n in ariel["case_carriers"].nlargest(25)]
    page.click("#only-significant")
    assert sorted(page.texts(GENES)) == ["G0", "G110", "G220"]


def test_the_table_searches(show, study):
    page = show(*study)
    for query, genes in {
        " g32": [32, *range(320, 330)],
        "G32, G7;G110": [7, 32, 110],
        "chr1:50,000-110,000": [1, 2],
        "chr22": range(315, 330),
        "(": [],
    }.items():
        page.search(query)
        assert sorted(page.texts(GENES)) == sorted(f"G{gene}" for gene in genes), query


def test_a_gene_shows_its_variants_and_drivers(show, study):
    page = show(*study)
    page.click(".top .gene", "G110")
    lines = [line.split("\t") for line in study[1].read_text().splitlines() if "\tG110\t" in line]
    used = [line for line in lines if line[-1] == "used"]
    squares, planted = np.array([float(line[-2]) for line in used]) ** 2, lines[2]
    summary = f"One variant, 8:{planted[4]} A>G, gives {squares.max() / squares.sum():.0%} of the sum"
    assert page.texts(".drivers")[0].startswith(summary)
    assert len(page.texts("#gene .driver")) == 1
    assert f"{planted[12]} / {planted[13]}" in page.texts("#gene tbody tr:first-child td")
    assert "Left out: too common (1)." in page.texts("#gene figcaption")[0]


def test_names_stay_text(show, tmp_path):
    trait, mask = "</title><i>$x^$'", "<u>$_$"
    study = made_up(tmp_path, ODD_NAMES, planted=len(ODD_NAMES), traits=[trait], masks=[mask, "b"], genes="<s>.bed")
    page = show(*study)
    assert page.texts("h1") == [f"9 genes are associated with {trait}"]
    assert page.texts(".top .gene") == page.texts("#gene-list span") == ODD_NAMES
    assert "as defined in <s>.bed" in page.texts(".paragraph")[0]
    for name in ODD_NAMES:
        page.search(name)
        assert page.texts(GENES) == [name, name]
        page.click(GENES)
        assert page.texts("#gene h3") == [name]
        assert page.texts(".drivers")
    assert page.texts("img, i, u, s") == []


def test_several_traits_and_masks(show, tmp_path):
    results, *rest = made_up(tmp_path, 30, tests=["skat", "omnibus"], traits=["status", "height"], masks=["lof", "all"])
    results = results[(results["test"] != "omnibus") | (results["mask"] == "lof")].reset_index(drop=True)
    results.loc[results["test"] == "omnibus", "mask"] = "any"
    results.loc[results["gene"] == "G10", ["chrom", "start", "end"]] = "1,7", np.nan, np.nan
    page = show(results, *rest)
    assert {"status · any · omnibus", "other"} <= set(page.texts("#manhattan text"))

    def choose(selector, place):
        page.run(f"{{const menu = document.querySelector('{selector}'); menu.selectedIndex = {place};"
                 "menu.dispatchEvent(new Event('change'))}")  # fmt: skip

    choose("#series [aria-label=trait]", 1)
    choose("#series [aria-label=mask]", 1)
    assert "height · all · skat" in page.texts("#manhattan text")
    choose("#only-trait", 2)
    choose("#only-mask", 2)
    assert page.texts("#count") == ["1\N{EN DASH}25 of 30"]
    page.click(GENES)
    assert page.texts("#gene tbody td")[-1]
    assert "with higher values" in page.texts(".drivers")[0]


def test_one_gene_one_test_and_nothing_significant(show, tmp_path):
    page = show(*made_up(tmp_path, 1, tests=["skat"], planted=0))
    assert page.texts("h1") == ["No gene is significantly associated with status"]
    assert page.texts(GENES) == page.texts("#gene h3") == ["G0"]


@pytest.mark.parametrize("untested", [2, 5])
def test_untested_genes_keep_their_reason(show, tmp_path, untested):
    results, *rest = made_up(tmp_path, 5, planted=0)
    rows = results.index < 2 * untested
    results.loc[rows, ["p", "p_fwer", "q_fdr", "start", "end"]] = np.nan
    results.loc[rows, ["chrom", "method", "note", "n_variants"]] = "", "", "no variant passed the filters", 0
    page = show(results.astype({"start": "Int64", "end": "Int64"}), *rest)
    assert page.texts("#left-out td")[-2:] == ["no variant passed the filters", str(untested)]
    assert page.texts("h1")[0].startswith("No gene could be tested") == (untested == 5)
    page.click("#table th button", "amelia")
    page.click("#table th button", "amelia")
    assert page.texts(GENES)[-untested:] == [f"G{gene}" for gene in range(untested)]
    page.click(GENES, "G0")
    assert "no variant passed the filters" in page.texts("#gene td")
