"""Made-up results, variants and run records for the report."""

import csv
from dataclasses import asdict

import numpy as np
import pandas as pd

from gpuamelia import options as groups

CASES, CONTROLS = 400, 600
_OPTIONS = ("GenotypeOptions", "PhenotypeOptions", "SetOptions", "FilterOptions", "InferenceOptions", "RunOptions")


def made_up(folder, names, *, tests=("amelia", "ariel"), traits=("status",), masks=("all",), planted=3, **options):
    """The arguments of write_report. Gene i of the planted ones has p = 1e-(12 * (planted - i)) in the first test.

    `names` are the genes, or their number. A trait called "height" is quantitative.
    """
    rng = np.random.default_rng(1)
    names = np.array([f"G{gene}" for gene in range(names)] if isinstance(names, int) else names, object)
    size, each = len(names), 12
    chrom, start = (1 + np.arange(size) * 22 // size).astype(str), 1000 + 50_000 * np.arange(size)
    hits = np.arange(planted) * (size // max(planted, 1))
    results, variants = [], []
    for trait in traits:
        absent = np.nan if trait == "height" else 1
        for mask in masks:
            of = np.repeat(np.arange(size), each)
            expected = rng.exponential(1.0, len(of)) ** 2
            cases, controls = rng.poisson(0.4 * expected), rng.poisson(0.6 * expected) + 1
            cases[hits * each + 2] += 30
            variants.append(
                pd.DataFrame(
                    {"trait": trait, "gene": names[of], "mask": mask, "chrom": chrom[of]}
                    | {"pos": start[of] + np.tile(np.arange(each) ** 2, size), "id": ".", "ref": "A", "alt": "G"}
                    | {"consequence": "missense_variant", "minor": "ALT", "maf": (cases + controls) / 2000, "weight": 1}
                    | {"case_carriers": cases, "control_carriers": controls * absent}
                    | {"case_called": (1000 if trait == "height" else CASES) - rng.poisson(8, len(of))}
                    | {"control_called": (CONTROLS - rng.poisson(6, len(of))) * absent}
                    | {"case_quality": rng.beta(200, 3, len(of)).round(4)}
                    | {"control_quality": rng.beta(200, 2, len(of)).round(4) * absent}
                    | {"z": ((0.6 * cases - 0.4 * controls) / np.sqrt(0.24 * (cases + controls))).round(3)}
                    | {"status": np.where(np.arange(len(of)) % each == 7, "too common", "used")}
                )
            )
            for test in tests:
                p = rng.uniform(0.1 / size, 1, size)
                p[hits] = 10.0 ** (-np.minimum(12 * np.arange(planted, 0, -1), 300) / (1 if test == tests[0] else 2))
                fitted = np.nan if test not in ("ariel", "collapsing") else 1
                ratio = np.exp(rng.normal(0, 0.3, size)) * fitted
                results.append(
                    pd.DataFrame(
                        {"trait": trait, "gene": names, "chrom": chrom, "start": start, "end": start + 9000}
                        | {"mask": mask, "test": test, "n_variants": each - 1}
                        | {
                            "case_carriers": np.bincount(of, cases),
                            "control_carriers": np.bincount(of, controls) * absent,
                        }
                        | {
                            "statistic": 1.0,
                            "p": p,
                            "p_low": p * 0.9,
                            "p_high": np.minimum(p * 1.1, 1),
                            "perms": 10_000,
                        }
                        | {"method": "permutation" if np.isnan(fitted) else "ols" if trait == "height" else "firth"}
                        | {"p_unguarded": p, "p_asymptotic": np.nan, "p_fwer": np.minimum(p * size, 1)}
                        | {"q_fdr": np.minimum(p * size / (p.argsort().argsort() + 1), 1)}
                        | {"beta": np.log(ratio), "se": 0.3 * fitted, "odds_ratio": ratio * absent}
                        | {"or_low": ratio / 2 * absent, "or_high": ratio * 2 * absent, "note": ""}
                    )
                )
    path = folder / "variants.tsv"
    pd.concat(variants).to_csv(path, sep="\t", index=False, na_rep="NA", quoting=csv.QUOTE_NONE)
    defaults = {name: value for group in _OPTIONS for name, value in asdict(getattr(groups, group)()).items()}
    run = {
        "version": "0.1.0",
        "options": defaults | {"vcf": ["cohort.vcf.gz"], "genes": "data/genes.bed"} | options,
        "seed": 1,
        "device": "cpu",
        "quality": "genotype",
        "notes": ["genes.bed was read as BED"],
        "traits": [
            {"name": trait, "coding": "1 is a case", "people": CASES + CONTROLS, "covariates": [], "tests": list(tests)}
            | ({"type": "binary", "cases": CASES, "controls": CONTROLS})
            | ({"type": "quantitative", "cases": None, "controls": None} if trait == "height" else {})
            | {"left_out": {"no phenotype": 7}}
            | {"variants": {mask: {"used": size * (each - 1), "too common": size} for mask in masks}}
            for trait in traits
        ],
        "counts": {"genotyped": 1007, "alleles_read": size * each + 5, "alleles_in_no_set": 5},
        "seconds": {"reading": 1.25},
    }
    return pd.concat(results).sort_index(kind="stable").reset_index(drop=True), path, run, folder
