"""The data that the page's scripts draw from. data.js unpacks it."""

import base64
from typing import Any

import deflate
import numpy as np
import pandas as pd

from gpuamelia.analysis.findings import EFFECTS
from gpuamelia.contigs import canonical
from gpuamelia.methods.registry import OMNIBUS
from gpuamelia.output.report.calls import CallMeasure
from gpuamelia.output.report.findings import FEWEST_TOP_GENES, MOST_TOP_GENES, TraitSummary
from gpuamelia.output.report.pictures import DRIVER_LEVEL, choose_variants
from gpuamelia.output.report.qq import Curve
from gpuamelia.output.report.series import Series
from gpuamelia.output.report.tables import ReportTables, as_numbers, as_scores, described_test, scan_options
from gpuamelia.output.report.variants import GROUPS

# A column is a list of text, or else numbers as the name of their type and their compressed bytes.
PageTable = dict[str, list[str] | dict[str, str]]

_KEY = ("trait", "gene", "mask", "test")
_COUNTS = ("n_variants", "case_carriers", "control_carriers")
_HOMOZYGOTES = ("case_homozygotes", "control_homozygotes")
_PER_GROUP = ("carriers", "homozygotes", "called", "rate", "quality")


def payload(
    tables: ReportTables, summaries: list[TraitSummary], calls: list[list[CallMeasure]], variants: pd.DataFrame
) -> dict[str, Any]:
    """Return the page's data. `calls` follows the traits, and `variants` has the pictured genes' lines."""
    drawn, pictures = choose_variants(variants, tables.autosomes)
    chromosome, chromosome_names = pd.factorize(tables.positions["chrom"])
    page_tables = {
        "rows": _rows(tables),
        "genes": {
            "x": _packed(tables.axis.x),
            "chrom": _packed(chromosome, "int32"),
            **_number_columns(tables.positions, ("start", "end"), "float64"),
        },
        "variants": _variants(drawn),
        "leaveOneOut": _leave_one_out(tables),
        **_forests(tables),
    }
    return {
        "names": tables.names | {"chrom": chromosome_names.tolist()},
        "canonicalChroms": [canonical(name, tables.autosomes) for name in chromosome_names],
        "testNames": {test: described_test(test).display_name for test in tables.names["test"]},
        "tables": page_tables,
        "pictures": pictures,
        "contigs": tables.axis.contigs,
        "traits": [_trait(tables, summary, measures) for summary, measures in zip(summaries, calls, strict=True)],
        "hasQuality": tables.run.get("quality", "none") != "none",
        "isRecessive": scan_options(tables.run)["model"] == "recessive",
        "isMeta": "meta" in tables.run,
        "driverLevel": DRIVER_LEVEL,
        "topGenes": {"fewest": FEWEST_TOP_GENES, "most": MOST_TOP_GENES},
    }


def _packed(values: np.ndarray, kind: str = "float32") -> dict[str, str]:
    """Return an array's type and its compressed bytes, which is smaller than JSON and far quicker to write."""
    with np.errstate(over="ignore"):  # An odds ratio's upper limit may be beyond single precision.
        raw = values.astype(np.dtype(kind).newbyteorder("<")).tobytes()
    return {"kind": kind, "bytes": base64.b64encode(deflate.zlib_compress(raw, 1)).decode()}


def _number_columns(table: pd.DataFrame, names: tuple[str, ...], kind: str = "float32") -> PageTable:
    return {name: _packed(as_numbers(table[name]), kind) for name in names}


def _score_columns(table: pd.DataFrame, names: tuple[str, ...]) -> PageTable:
    """Return these columns of p-values as -log10 p."""
    return {name: _packed(as_scores(as_numbers(table[name]))) for name in names}


def _code_columns(tables: ReportTables, table: pd.DataFrame, names: tuple[str, ...]) -> PageTable:
    """Return these columns of names as indices into the page's lists of names."""
    return {name: _packed(tables.codes_of(name, table[name]), "int32") for name in names}


def _rows(tables: ReportTables) -> PageTable:
    """Return the table of the rows of genes.tsv and results.tsv."""
    columns: PageTable = {name: _packed(codes, "int32") for name, codes in tables.codes.items()}
    columns |= {name: _packed(as_scores(tables.numbers(name))) for name in ("p", "p_low", "p_high", "p_fwer", "q_fdr")}
    columns |= {name: _packed(tables.numbers(name)) for name in (*_COUNTS, *_HOMOZYGOTES, *EFFECTS)}
    columns["significant"] = _packed(tables.is_significant, "uint8")
    # This stops after the rows of genes.tsv, which come first.
    columns["best_test"] = _packed(tables.codes_of("test", tables.genes["best_test"]), "int32")
    return columns


def _variants(variants: pd.DataFrame) -> PageTable:
    text: PageTable = {name: variants[name].tolist() for name in ("chrom", "id", "ref", "alt", "consequence", "minor")}
    numbers = ("pos", "maf", "z", *(f"{group}_{name}" for group in GROUPS for name in _PER_GROUP))
    return text | _number_columns(variants, numbers, "float64") | _score_columns(variants, ("p",))


def _forests(tables: ReportTables) -> dict[str, PageTable]:
    """Return the pooled effects of --by or of a meta-analysis, and each group's or study's effects behind them."""
    pooled = tables.results.heterogeneity
    if pooled is None or tables.results.groups is None:
        return {"pooled": {}, "groups": {}}
    every_test = tables.results.groups
    groups = every_test.merge(pooled[list(_KEY)].assign(pooled=np.arange(len(pooled))), on=_KEY)
    gene_key = ["trait", "gene", "group"]
    omnibus = every_test.loc[every_test["test"] == OMNIBUS, [*gene_key, "p"]].rename(columns={"p": "omnibus_p"})
    groups = groups.merge(omnibus, on=gene_key, how="left")
    group, group_names = pd.factorize(groups["group"])
    return {
        "pooled": {
            **_code_columns(tables, pooled, _KEY),
            **_number_columns(pooled, ("i_squared", *EFFECTS)),
            "p": _packed(as_scores(as_numbers(pooled["p_heterogeneity"]))),
        },
        "groups": {
            "pooled": _packed(groups["pooled"].to_numpy(), "int32"),
            "group": _packed(group, "int32"),
            "groupNames": [str(name) for name in group_names],
            **_number_columns(groups, (*_COUNTS, *EFFECTS)),
            **_score_columns(groups, ("p", "omnibus_p")),
        },
    }


def _leave_one_out(tables: ReportTables) -> PageTable:
    table = tables.results.leave_one_out
    if table is None:
        return {}
    return {
        **{name: table[name].tolist() for name in ("chrom", "ref", "alt")},
        **_number_columns(table, ("pos",), "float64"),
        **_code_columns(tables, table, _KEY),
        **_score_columns(table, ("p",)),
    }


def _trait(tables: ReportTables, summary: TraitSummary, calls: list[CallMeasure]) -> dict[str, Any]:
    trait = summary.trait
    return {
        "name": trait["name"],
        "binary": trait["type"] == "binary",
        "masks": summary.masks,
        "tests": [OMNIBUS, *(test for test in trait["tests"] if test != OMNIBUS)],
        "series": [_series(tables, series) for series in summary.series],
        "calls": [measure._asdict() for measure in calls if measure.cells],
        "ancestry": trait.get("verdict", {}).get("ancestry_plot"),
    }


def _series(tables: ReportTables, series: Series) -> dict[str, Any]:
    return {
        "mask": series.mask,
        "test": series.test,
        "threshold": series.threshold,
        "floor": series.floor,
        "significant": int(tables.is_significant[series.rows].sum()),
        "scale": series.scale._asdict(),
        "qqScale": series.qq_scale._asdict(),
        "curves": [_curve(curve) for curve in series.curves],
    }


def _curve(curve: Curve) -> dict[str, Any]:
    points = {name: getattr(curve, name).round(3).tolist() for name in ("expected", "observed", "rows", "band")}
    return points | {"fewCarriers": curve.few_carriers, "label": curve.label}
