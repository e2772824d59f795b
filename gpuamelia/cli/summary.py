"""The summary that ends a scan. Users' text is never read as markup."""

from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

_TOP = 8


def summarise(results: "pd.DataFrame") -> None:
    run, console = results.attrs["run"], Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def say(label: str, text: str) -> None:
        console.print(Text.assemble((f"{label:<9} ", "bold"), text))

    if run["options"]["shard"]:
        say("Device", run["device"])
        say("Shard", f"{run['options']['shard']} is in {run['folder']}")
        say("Next", f"when all are done: gpuamelia merge {run['options']['out']}")
        return
    counts = run["counts"]
    for note in run["notes"]:
        label, _, text = note.partition(": ")
        say(*((label, text) if label == "Sets" else ("", note)))
    for trait in run["traits"]:
        say("Trait", f"{trait['name']} ({trait['coding']})")
        say("People", _people(trait, counts["genotyped"]))
        if trait["covariates"]:
            say("Adjusted", f"for {', '.join(trait['covariates'])}")
        for mask, statuses in trait["variants"].items():
            dropped = {reason: count for reason, count in statuses.items() if reason != "used"}
            named = "" if len(trait["variants"]) == 1 else f"{mask}: "
            say("Variants", f"{named}{statuses.get('used', 0):,} used{_reasons(dropped)}")
    outside = f"; {counts['alleles_in_no_set']:,} alleles are in none" if counts["alleles_in_no_set"] else ""
    say("Genes", f"{counts['genes_tested']:,} of {counts['genes']:,} tested{outside}")
    say(
        "Quality",
        {"genotype": "each call's (GQ, PL or GL)", "site": "each site's (QUAL)", "none": "none"}[run["quality"]],
    )
    say("Device", run["device"])
    if counts["pieces_reused"]:
        say("Reused", f"{counts['pieces_reused']:,} of {counts['pieces']:,} pieces of work")
    console.print(_top_genes(results), soft_wrap=False)
    report = "; open report.html there" if run["options"]["report"] else ""
    say("Results", f"{run['options']['out']}, in {sum(run['seconds'].values()):.1f} s{report}")


def _people(trait: dict[str, Any], genotyped: int) -> str:
    groups = f": {trait['cases']:,} cases, {trait['controls']:,} controls" if trait["type"] == "binary" else ""
    return f"{trait['people']:,} of {genotyped:,} genotyped{groups}{_reasons(trait['left_out'])}"


def _reasons(counts: dict[str, int]) -> str:
    return "; left out: " + ", ".join(f"{count:,} {reason}" for reason, count in counts.items()) if counts else ""


def _top_genes(results: "pd.DataFrame") -> Table:
    best = results.dropna(subset="p").sort_values("p", kind="stable").drop_duplicates(["trait", "gene"]).head(_TOP)
    labels = [name for name in ("trait", "gene", "mask") if name == "gene" or results[name].nunique() > 1]
    table = Table(*labels, "best test", box=None, padding=(0, 2, 0, 0), title=" ")
    for heading in "variants", "carriers", "p", "p_fwer":
        table.add_column(heading, justify="right")
    for row in best.to_dict("records"):
        carriers = " + ".join(str(n) for n in (row["case_carriers"], row["control_carriers"]) if n is not None)
        cells = [*(row[name] for name in labels), row["test"], str(row["n_variants"]), carriers]
        cells += [f"{row['p']:.2g}", f"{row['p_fwer']:.2g}"]
        table.add_row(*map(Text, cells), style="bold green" if row["p_fwer"] < 0.05 else None)
    table.caption = " "
    return table
