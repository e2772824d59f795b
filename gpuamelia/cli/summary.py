"""The summary that ends a scan. Users' text is never read as markup."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpuamelia.errors import shortened
from gpuamelia.model.p_values import SIGNIFICANCE_LEVEL

if TYPE_CHECKING:
    import pandas as pd

    from gpuamelia.output.results import ScanResults

_CRITERION = f"p_fwer below {SIGNIFICANCE_LEVEL}"
_FEWEST_SHOWN = 8
_MOST_SHOWN = 30
_LONGEST_NAME = 40
_WIDTH_IN_A_FILE = 250  # so that no name is folded, and a log can be searched for it
_QUALITY_SOURCES = {"genotype": "each call's (GQ, PL or GL)", "site": "each site's (QUAL)", "none": "none"}

Line = tuple[str, str]  # a label and its text


def summarise(results: "ScanResults") -> None:
    run = results.attrs["run"]
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_FILE

    def say(label: str, text: str) -> None:
        console.print(Text.assemble((f"{label:<9} ", "bold"), text))

    for note in run["notes"]:
        if note.startswith("Sets: "):
            say("Sets", note.removeprefix("Sets: "))
        else:
            say("", note)
    if run["options"].get("shard"):
        say("Device", run["device"])
        say("Shard", f"{run['options']['shard']} is in {run['folder']}")
        say("Next", f"when all are done: gpuamelia merge {run['options']['out']}")
        return
    for line in _meta_lines(run) if "meta" in run else _study_lines(run):
        say(*line)
    for line in _finding_lines(results.genes, _doubted_traits(run)):
        say(*line)
    console.print(_top_genes(results.genes, run), soft_wrap=False)
    start_with = "report.html or genes.tsv" if run["options"]["report"] else "genes.tsv"
    say("Results", f"{run['options']['out']}, in {sum(run['seconds'].values()):.1f} s; start with {start_with}")


def _study_lines(run: dict[str, Any]) -> Iterator[Line]:
    counts = run["counts"]
    for trait in run["traits"]:
        yield from _trait_lines(trait, counts["genotyped"])
    if run["options"]["strata"]:
        yield "Strata", f"by {', '.join(run['options']['strata'])}"
    outside = f"; {counts['alleles_in_no_set']:,} alleles are in none" if counts["alleles_in_no_set"] else ""
    yield "Genes", f"{counts['genes_tested']:,} of {counts['genes']:,} tested{outside}"
    yield "Quality", _QUALITY_SOURCES[run["quality"]]
    yield "Device", run["device"]
    if counts["pieces_reused"]:
        yield "Reused", f"{counts['pieces_reused']:,} of {counts['pieces']:,} pieces of work"


def _meta_lines(run: dict[str, Any]) -> Iterator[Line]:
    for trait in run["traits"]:
        yield "Trait", trait["name"]
        for study in run["meta"]["studies"]:
            for own in study["run"]["traits"]:
                if own["name"] == trait["name"]:
                    yield "Study", f"{study['name']} ({own['coding']}), {own['people']:,}{_cases_and_controls(own)}"
        yield "People", f"{trait['people']:,}{_cases_and_controls(trait)}"
        yield "Tests", ", ".join(trait["tests"])
        yield "Masks", ", ".join(trait["masks"])
        yield from _verdict_lines(trait)
    yield "Genes", f"{run['counts']['genes_tested']:,} of {run['counts']['genes']:,} tested"


def _cases_and_controls(trait: dict[str, Any]) -> str:
    return f": {trait['cases']:,} cases, {trait['controls']:,} controls" if trait["type"] == "binary" else ""


def _trait_lines(trait: dict[str, Any], genotyped: int) -> Iterator[Line]:
    yield "Trait", f"{trait['name']} ({trait['coding']})"
    yield (
        "People",
        f"{trait['people']:,} of {genotyped:,} genotyped{_cases_and_controls(trait)}{_left_out(trait['left_out'])}",
    )
    if trait["covariates"]:
        yield "Adjusted", f"for {', '.join(trait['covariates'])}"
    yield "Tests", ", ".join(trait["tests"])
    for mask, statuses in trait["variants"].items():
        dropped = {reason: count for reason, count in statuses.items() if reason != "used"}
        named = "" if len(trait["variants"]) == 1 else f"{mask}: "
        yield "Variants", f"{named}{statuses.get('used', 0):,} used{_left_out(dropped)}"
    yield from _verdict_lines(trait)


def _verdict_lines(trait: dict[str, Any]) -> Iterator[Line]:
    for check in trait["verdict"]["checks"]:
        warning = {"trouble": "TROUBLE. ", "caution": "Caution. "}.get(check["outcome"], "")
        yield check["name"], f"{warning}{check['text']} {check['remedy']}".rstrip()


def _doubted_traits(run: dict[str, Any]) -> set[str]:
    return {trait["name"] for trait in run["traits"] if not trait["verdict"]["trusted"]}


def _left_out(counts: dict[str, int]) -> str:
    if not counts:
        return ""
    return "; left out: " + ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def _finding_lines(genes: "pd.DataFrame", doubted: set[str]) -> Iterator[Line]:
    significant = (genes["p_fwer"] < SIGNIFICANCE_LEVEL).groupby(genes["trait"], sort=False).sum()
    for trait, count in significant.items():
        if trait in doubted:
            advice = "Mend it before calling any gene associated."
            yield "Doubtful", f"{trait} failed a check above. {advice} Genes with {_CRITERION}: {count:,}."
        elif count or len(significant) == 1:
            how_many = {0: "no gene", 1: "1 gene"}.get(count, f"{count:,} genes")
            yield "Found", f"{how_many} with {_CRITERION} for {trait}, over all tests and masks"
    if len(significant) > 1 and not significant.any():
        yield "Found", f"no gene with {_CRITERION} for any trait, over all tests and masks"


def _top_genes(genes: "pd.DataFrame", run: dict[str, Any]) -> Table:
    """Return the table of the genes with the smallest p. It has all the significant ones, or says that it is cut."""
    significant = int((genes["p_fwer"] < SIGNIFICANCE_LEVEL).sum())
    shown = min(max(significant, _FEWEST_SHOWN), _MOST_SHOWN)
    best = genes.dropna(subset="p").sort_values("p", kind="stable").head(shown)
    traits = run["traits"]
    labels = {"trait": "trait"} if len(traits) > 1 else {}
    labels |= {"gene": "gene", "best_test": "best test"}
    if len(traits[0]["masks" if "meta" in run else "variants"]) > 1:
        labels["best_mask"] = "mask"
    effect = "odds ratio" if all(trait["type"] == "binary" for trait in traits) else "effect"

    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, title=" ")
    table.caption = f"The first {shown} of {significant:,}; see genes.tsv.\n" if significant > shown else " "
    for heading in labels.values():
        table.add_column(heading, overflow="fold")
    for heading in "variants", "carriers", effect, "p", "p_fwer":
        table.add_column(heading, justify="right", no_wrap=True)
    for row in best.to_dict("records"):
        carriers = [str(count) for count in (row["case_carriers"], row["control_carriers"]) if count is not None]
        cells = [
            *(shortened(row[name], _LONGEST_NAME) for name in labels),
            str(row["n_variants"]),
            " + ".join(carriers),
        ]
        cells.append("" if math.isnan(row["effect"]) else f"{row['effect']:.3g}")
        cells += [f"{row['p']:.2g}", f"{row['p_fwer']:.2g}"]
        is_found = row["p_fwer"] < SIGNIFICANCE_LEVEL and row["trait"] not in _doubted_traits(run)
        table.add_row(*map(Text, cells), style="bold green" if is_found else None)
    return table
