"""A methods paragraph that says what this run did, and nothing that it didn't."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

import numpy as np

from gpuamelia.contigs import canonical
from gpuamelia.methods.registry import METHODS
from gpuamelia.output.report.study import LEVEL, Study

TESTS = {
    "amelia": "AMELIA",
    "kbat": "KBAT",
    "ariel": "ARIEL",
    "collapsing": "the collapsing test",
    "ariel-perm": "ARIEL by permutation",
    "collapsing-perm": "the collapsing test by permutation",
    "t1": "a burden test below 1% frequency (T1)",
    "t5": "a burden test below 5% frequency (T5)",
    "we": "a frequency-weighted burden test (WE)",
    "vt": "the variable-threshold test (VT)",
    "skat": "SKAT",
    "skato": "SKAT-O",
    "calpha": "C-alpha",
    "cmc": "a test of carrier status (CMC)",
    "kbac": "KBAC",
    "wod1": "a reconstruction of weighted outlier detection below 1% frequency (WOD1)",
    "wod5": "a reconstruction of weighted outlier detection below 5% frequency (WOD5)",
    "single": "the best single variant with Bonferroni's correction",
    "omnibus": "an omnibus test of the smallest p-value over the permutation tests and masks",
}
_SOURCES = {
    "Asimit et al. 2012": {"amelia", "kbat", "ariel", "collapsing", "ariel-perm", "collapsing-perm"},
    "Price et al. 2010": {"t1", "t5", "we", "vt"},
    "Ladouceur et al. 2012": {"wod1", "wod5"},
}
_REGRESSIONS = {"ml", "firth", "ols"}


def listed(items: Iterable[object], word: str = "and") -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} {word} {last}" if others else last


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def covariates(trait: dict[str, Any], options: dict[str, Any]) -> list[str]:
    """The columns, where the run lists an indicator for each level, as in pop=EUR."""
    return list(dict.fromkeys(name if name in options["covar"] else name.split("=")[0] for name in trait["covariates"]))


def paragraph(study: Study, name: str) -> str:
    trait, options = study.traits[name], study.run["options"]
    rows = study.tested_rows(name)
    genes = np.flatnonzero(np.bincount(study.codes["gene"][rows]))
    methods = {study.names["method"][code] for code in np.flatnonzero(np.bincount(study.codes["method"][rows]))}
    contigs = {canonical(contig) for chrom in study.genes["chrom"].iloc[genes].unique() for contig in chrom.split(",")}
    sentences = [
        f"We tested {counted(len(genes), 'window' if options['window'] else 'gene')} for association between rare "
        f"variants and {name} in {_people(trait, options)}, with gpuamelia {study.run['version']}.",
        _sets(trait, options),
        *_filters(trait, options, study.run["quality"]),
        *_tests(trait, options, study.run["quality"], methods),
        *_permutations(trait, options, study.run["seed"], methods),
    ]
    if options["null"] == "held":
        sentences.append(
            "Where call rate or quality at a variant was associated with the trait, we report the more conservative "
            "p-value, which holds whether or not carriers were lost with the missing calls."
        )
    if contigs & {"X", "Y"}:
        sentences.append(
            "On the sex chromosomes, outside the pseudo-autosomal regions, sex was a stratum and a covariate, "
            "and heterozygous calls in males were set to missing." + " Y was tested in males alone." * ("Y" in contigs)
        )
    each = "test and mask" if len(trait["variants"]) > 1 else "test"
    sentences.append(
        f"Within each {each}, p-values were adjusted for the number of genes by Holm's method (significant below "
        f"{LEVEL}) and by the Benjamini-Hochberg method."
    )
    return " ".join(sentences)


def _people(trait: dict[str, Any], options: dict[str, Any]) -> str:
    if trait["type"] != "binary":
        return f"{trait['people']:,} people" + (", after a rank-normal transformation" * options["rank_normal"])
    groups = f"{counted(trait['cases'], 'case')} and {counted(trait['controls'], 'control')}"
    if options["extremes"]:
        return f"{groups} (the highest and lowest {_percent(options['extremes'])} of the trait)"
    return groups


def _percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def _sets(trait: dict[str, Any], options: dict[str, Any]) -> str:
    files = [PurePath(options[key]).name for key in ("genes", "anno_file", "set_list") if options[key]]
    if options["window"]:
        grouping = f"into adjacent windows of {options['window']:,} bp"
    else:
        grouping = f"as defined in {listed(files)}" if files else "by the genes in the VCF's annotations"
    if options["flank"]:
        grouping += f", with {options['flank']:,} bp flanks"
    if options["region"]:
        grouping += f", within {listed(options['region'])}"
    if options["mask"] or options["mask_def"] or len(trait["variants"]) > 1:
        grouping += (
            f", under the mask{'s' * (len(trait['variants']) > 1)} {listed(trait['variants'] or options['mask'])}"
        )
    return f"Variants were grouped {grouping}."


def _filters(trait: dict[str, Any], options: dict[str, Any], quality: str) -> Iterable[str]:
    least = options["min_quality"]
    if quality == "genotype" and least > 0:
        yield f"Calls with a Phred-scaled genotype quality below {least:g} were set to missing."
    where = "cases or of controls" if trait["type"] == "binary" else "people"
    faults = ["failed the VCF's FILTER"] if options["vcf"] and not options["keep_filtered"] else []
    faults += [f"had a QUAL below {least:g}"] if quality == "site" and least > 0 else []
    faults += [f"were missing in more than {_percent(options['max_missing'])} of {where}"] * (
        options["max_missing"] < 1
    )
    if faults:
        yield f"We excluded variants that {listed(faults, 'or')}."
    source = "the whole sample" if options["maf_from"] == "all" else f"the {options['maf_from']}"
    if options["frequency"]:
        source = f"{options['frequency']}, or else in {source}"
    redone = "; this choice was redone in every permutation" * (options["maf_from"] != "all")
    cutoffs = listed(map(_percent, options["maf"]), "or")
    yield f"We kept variants with a minor allele frequency below {cutoffs} in {source}{redone}."


def _tests(trait: dict[str, Any], options: dict[str, Any], quality: str, methods: set[str]) -> Iterable[str]:
    tests = trait["tests"]
    by_source: dict[str, list[str]] = {}
    for test in tests:
        source = next((f" ({source})" for source, described in _SOURCES.items() if test in described), "")
        by_source.setdefault(source, []).append(TESTS[test])
    yield f"We applied {'; '.join(listed(names) + source for source, names in by_source.items())}."
    if options["alternative"] != "two-sided":
        binary, up = trait["type"] == "binary", options["alternative"] == "greater"
        effect = f"{'higher' if up else 'lower'} {'risk' if binary else 'values'}"
        yield f"Tests were one-sided, for {effect} in carriers."
    if aware := dict.fromkeys(
        test.removesuffix("-perm").upper() for test in tests if test.startswith(("amelia", "ariel"))
    ):
        weights = {"genotype": "each call by its genotype quality", "site": "each variant by its site quality"}
        yield f"{listed(aware)} weighted {weights.get(quality, 'all calls equally')}."
    if options["weights"] and (weighted := [test.upper() for test in tests if METHODS[test].weighted]):
        source = "the group file's weights" if options["weights"] == "group" else options["weights"]
        yield f"In {listed(weighted)}, variants were weighted by {source}."
        yield "Variants with no weight were left out of every test."
    if trait["covariates"]:
        yield f"All tests were adjusted for {listed(covariates(trait, options))}."
    if options["strata"]:
        yield f"The analysis was stratified by {options['strata']}."
    if methods & _REGRESSIONS:
        fit = "least squares" if "ols" in methods else "logistic regression and the likelihood-ratio test"
        firth = ", with Firth's penalty where either group had fewer than 20 carriers or the fit separated"
        fitted = listed(TESTS[test] for test in tests if test in ("ariel", "collapsing"))
        yield f"For {fitted} we used {fit}{firth * ('firth' in methods)}."


def _permutations(trait: dict[str, Any], options: dict[str, Any], seed: int, methods: set[str]) -> Iterable[str]:
    if not methods - _REGRESSIONS:
        return
    binary = trait["type"] == "binary"
    how = f"{options['perms']:,} permutations of {'case status' if binary else 'the residuals of the null model'}"
    how += " within strata" * bool(options["strata"]) + f" (seed {seed})"
    if binary and trait["covariates"]:
        how += ", drawn so as to preserve each person's odds of being a case given the covariates (Epstein et al. 2012)"
    totals = "held at their observed values" if options["null"] == "held" else "recomputed in each permutation"
    yield (
        f"{'The other p' if methods & _REGRESSIONS else 'P'}-values came from {how}; "
        f"the totals that depend on missing calls and call quality were {totals}."
    )
    if options["refine"]:
        ways = ["further permutations"] + ["exact enumeration"] * ("exact" in methods)
        ways += ["rare-event sampling (multilevel splitting)"] * ("splitting" in methods)
        yield f"Small p-values were refined by {listed(ways, 'or')}."
    else:
        yield f"These p-values were not refined, so none is below 1/{options['perms'] + 1:,}."
