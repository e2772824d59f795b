"""Made-up results, variants and run records for the report."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from gpuamelia.output import tsv
from gpuamelia.output.report.findings import summarise_traits
from gpuamelia.output.report.tables import ReportTables
from gpuamelia.output.results import GENE_COLUMNS, RESULT_COLUMNS, ScanResults, adjusted, as_frame
from gpuamelia.settings import Settings

CASES = 400
CONTROLS = 600
VARIANTS_A_GENE = 12  # The eighth is too common.
QUANTITATIVE = "height"


class MadeUpScan(NamedTuple):
    """The arguments of write_report."""

    results: ScanResults
    variants: Path
    run: dict
    folder: Path

    def tables(self):
        return ReportTables(self.results, self.run)

    def summaries(self):
        return summarise_traits(self.tables())


def made_up(folder, names, *, tests=("amelia", "ariel"), traits=("status",), masks=("all",), planted=3, **options):
    """Return a scan of these genes, or of this many. A trait called "height" is quantitative.

    The planted genes are evenly spread. In the first trait, mask and test, the i-th has p = 1e-(12 * (planted - i)).
    They are weaker in the other masks and tests, and in the other traits each is one gene further on. A gene's p is
    twice its best. In a planted gene, the third variant is in excess in cases.
    """
    rng = np.random.default_rng(1)
    names = np.array([f"G{gene}" for gene in range(names)] if isinstance(names, int) else names, object)
    index = np.arange(len(names))
    start = 1000 + 50_000 * index
    genes = pd.DataFrame({"gene": names, "chrom": (1 + index * 22 // len(names)).astype(str), "start": start})
    genes["end"] = start + 9000
    scores = np.minimum(12 * np.arange(planted, 0, -1), 300)

    results = []
    variants = []
    for shift, trait in enumerate(traits):
        hits = (np.arange(planted) * (len(names) // max(planted, 1)) + shift) % len(names)
        for mask in masks:
            variants.append(_variants(rng, genes, hits, trait).assign(mask=mask))
            for test in tests:
                p = rng.uniform(0.1, 1, len(names))
                p[hits] = 10.0 ** (-scores / (1 if (mask, test) == (masks[0], tests[0]) else 2))
                results.append(_results(rng, genes, variants[-1], test, p))
    table = pd.concat(results).rename_axis("index").sort_values("index", kind="stable")
    table = pd.concat([table[table["trait"] == trait] for trait in traits], ignore_index=True)
    scan = ScanResults(as_frame(table, RESULT_COLUMNS))
    scan.genes = as_frame(_genes(table), GENE_COLUMNS)
    tsv.write_table(folder / "variants.tsv", pd.concat(variants).sort_index(kind="stable")[_VARIANT_COLUMNS])
    return MadeUpScan(scan, folder / "variants.tsv", _run(len(names), traits, masks, tests, options), folder)


_VARIANT_COLUMNS = [
    *("trait", "gene", "mask", "chrom", "pos", "id", "ref", "alt", "consequence", "minor", "maf", "case_carriers"),
    *("control_carriers", "case_called", "control_called", "case_quality", "control_quality", "z", "status"),
    *("case_homozygotes", "control_homozygotes", "p"),
]


def _variants(rng, genes, hits, trait):
    table = genes.loc[genes.index.repeat(VARIANTS_A_GENE)].reset_index(drop=True)
    size = len(table)
    number = np.arange(size) % VARIANTS_A_GENE
    cases = rng.integers(0, 3, size)
    cases[hits * VARIANTS_A_GENE + 2] += 30
    controls = rng.integers(1, 4, size)
    z = (0.6 * cases - 0.4 * controls) / np.sqrt(0.24 * (cases + controls))
    table = table.assign(
        **{"trait": trait, "id": ".", "ref": "A", "alt": "G", "consequence": "missense_variant", "minor": "ALT"},
        pos=table["start"] + number**2,
        maf=(cases + controls) / 2000,
        case_carriers=cases,
        control_carriers=controls,
        case_homozygotes=cases // 30,
        control_homozygotes=0,
        case_called=CASES - rng.poisson(8, size),
        control_called=CONTROLS - rng.poisson(6, size),
        case_quality=rng.beta(200, 3, size).round(4),
        control_quality=rng.beta(200, 2, size).round(4),
        z=z.round(3),
        p=2 * stats.norm.sf(np.abs(z)),
        status=np.where(number == 7, "too common", "used"),
    )
    if trait == QUANTITATIVE:
        table["case_called"] += CONTROLS
        table[["control_carriers", "control_homozygotes", "control_called", "control_quality"]] = np.nan
    return table


def _results(rng, genes, variants, test, p):
    trait, mask = variants[["trait", "mask"]].iloc[0]
    counts = ["case_carriers", "control_carriers", "case_homozygotes", "control_homozygotes"]
    used = variants[variants["status"] == "used"]
    table = genes.join(used.groupby(used.index // VARIANTS_A_GENE)[counts].sum(min_count=1))
    beta = np.where(p < 1e-5, 1.0, rng.normal(0, 0.1, len(p)))
    scaled = np.positive if trait == QUANTITATIVE else np.exp
    q_fdr, p_fwer = adjusted(p)
    table = table.assign(
        **{"trait": trait, "mask": mask, "test": test, "note": "", "method": "permutation", "perms": 10_000},
        **{"p": p, "p_low": 0.9 * p, "p_high": np.minimum(1.1 * p, 1), "p_unguarded": p},
        **{"q_fdr": q_fdr, "p_fwer": p_fwer, "n_variants": VARIANTS_A_GENE - 1},
        **{"effect": scaled(beta), "effect_low": scaled(beta - 0.5), "effect_high": scaled(beta + 0.5)},
        **dict.fromkeys(["beta", "se", "odds_ratio", "or_low", "or_high"], np.nan),
    )
    if test in ("ariel", "collapsing"):
        table = table.assign(beta=beta, se=0.25, method="ols" if trait == QUANTITATIVE else "ml")
        if trait != QUANTITATIVE:
            table[["odds_ratio", "or_low", "or_high"]] = table[["effect", "effect_low", "effect_high"]]
    return table


def _genes(results):
    best = results.loc[results.groupby(["trait", "gene"], sort=False)["p"].idxmin()].reset_index(drop=True)
    best = best.assign(best_test=best["test"], best_mask=best["mask"], best_p=best["p"], cases=CASES, controls=CONTROLS)
    best["p"] = np.minimum(2 * best["p"], 1)
    for rows in best.groupby("trait").groups.values():
        best.loc[rows, ["q_fdr", "p_fwer"]] = np.transpose(adjusted(best.loc[rows, "p"].to_numpy()))
    return best


def _run(genes, traits, masks, tests, options):
    def trait_entry(name):
        is_binary = name != QUANTITATIVE
        return {
            "name": name,
            "type": "binary" if is_binary else "quantitative",
            "coding": "1 is a case",
            "people": CASES + CONTROLS,
            "cases": CASES if is_binary else None,
            "controls": CONTROLS if is_binary else None,
            "covariates": [],
            "tests": list(tests),
            "left_out": {"no phenotype": 7},
            "variants": {mask: {"used": genes * (VARIANTS_A_GENE - 1), "too common": genes} for mask in masks},
            "variants_without_weight": 0,
            "variance_note": "",
            "score_strata": False,
            "conditional": False,
        }

    return {
        "version": "0.1.0",
        "options": Settings().keywords() | {"vcf": ["cohort.vcf.gz"], "genes": "data/genes.bed"} | options,
        "seed": options.get("seed", 1),
        "device": "cpu",
        "quality": options.get("quality", "genotype"),
        "notes": ["genes.bed was read as BED"],
        "traits": [trait_entry(name) for name in traits],
        "counts": {"genotyped": 1007, "alleles_read": genes * VARIANTS_A_GENE + 5, "alleles_in_no_set": 5},
        "seconds": {"reading": 1.25},
    }


def add_verdict(scan, *, trusted):
    """Give the first trait the study's checks, which found two components and left out three relatives."""
    inflation = {"name": "Inflation", "outcome": "trouble", "text": "Lambda is <b>1.9.", "remedy": "Add --pcs 10."}
    relatives = {"name": "Relatives", "outcome": "passed", "text": "3 people were left out.", "remedy": ""}
    grid = {"x": "PC1", "y": "PC2", "x_range": [-0.1, 0.3], "y_range": [-0.2, 0.2], "bins": 40}
    grid |= {"groups": ["cases", "controls"], "column": [0, 20, 39], "row": [0, 39, 5]}
    grid["counts"] = [[200, 200, 0], [0, 300, 300]]
    scan.run["structure"] = {"kinship_threshold": 0.0884, "component_variants": 5000}
    scan.run["traits"][0]["verdict"] = {
        "trusted": trusted,
        "checks": [relatives] if trusted else [relatives, inflation],
        "pruned": 3,
        "components": ["PC1", "PC2"],
        "ancestry_plot": grid,
    }
