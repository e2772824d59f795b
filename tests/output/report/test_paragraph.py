"""The methods paragraph says what a run did."""

from dataclasses import replace

import pytest

from gpuamelia.methods.registry import METHODS, OMNIBUS
from gpuamelia.output.report.paragraph import methods_paragraph
from gpuamelia.settings import OPTIONS
from tests.output.report.studies import add_verdict, made_up

# For each option that can change a result: a value, and words that the paragraph has only with that value.
SENTENCES = {
    "build": ("CHM13", "pseudo-autosomal regions of CHM13"),
    "autosomes": (29, "29 pairs of autosomes"),
    "categorical": (["site"], "took site as categorical"),
    "strata": (["site", "batch"], "stratified by site and batch"),
    "sex": ("gender", "sex (from the column gender)"),
    "keep": ("europeans.txt", "Only the people on a given list"),
    "remove": ("<a list of 3>", "people on an exclusion list"),
    "extremes": (0.25, "highest and lowest 25%"),
    "genes": ("in/exons.gtf", "as defined in exons.gtf"),
    "window": (10_000, "windows of 10,000 bp"),
    "flank": (2, "with 2 bp flanks"),
    "gene": (["SOD1", "@lists/als.txt"], "limited to SOD1 and those in als.txt"),
    "region": (["2:1-500"], "within 2:1-500"),
    "exclude_variants": ("in/bad.txt", "were listed in bad.txt"),
    "gene_sets": ("in/pathways.gmt", "Each set in pathways.gmt"),
    "anno_file": ("in/anno.txt", "anno.txt"),
    "set_list": ("in/sets.txt", "sets.txt"),
    "mask_def": ("in/masks.txt", "as defined in masks.txt"),
    "mask": (["all=lof & MAC == 1"], "The mask all was lof & MAC == 1."),
    "weights": ("CADD", "In SKAT, variants were weighted by CADD"),
    "frequency": ("gnomAD_AF", "below 5% in gnomAD_AF"),
    "maf": ([0.001, 0.01], "below 0.1% or 1%"),
    "maf_from": ("cases", "in the cases; this choice was redone"),
    "quality": ("site", "QUAL below 1"),
    "min_quality": (20, "quality below 20"),
    "min_depth": (10, "fewer than 10 reads"),
    "min_allele_balance": (0.2, "under 20% of the reads"),
    "max_missing": (0.02, "missing in more than 2%"),
    "hwe": (1e-6, "in controls (exact Hardy-Weinberg p below 1e-06)"),
    "keep_filtered": (True, "variants that were missing"),
    "pool": (10, "at most 10 copies"),
    "model": ("recessive", "odds ratios for having two minor alleles"),
    "tests": (["vt"], "variable-threshold"),
    "alternative": ("less", "for lower risk in carriers"),
    "perms": (999, "999 permutations"),
    "null": ("literal", "recomputed in each permutation"),
    "seed": (7, "seed 7"),
    "refine": (False, "none is below 1/10,001"),
    "rel_error": (0.05, "standard error of 5%"),
    "beta": ([1, 1], "Beta(1, 1)"),
    "condition": (["rs1"], "conditioned on the doses of rs1"),
    "by": ("cohort", "within each group of cohort"),
    "leave_one_out": (True, "without each variant"),
    "relatives": ("keep", "Relatives were not left out"),
    "max_sample_missing": (0.1, "missing in more than 10% of the variants"),
}
# The paragraph gives what these options led to, which run.json records, and tests below check.
FROM_THE_RECORD = {"trait", "trait_type", "covar", "covar_file", "pcs", "rank_normal"}
# These say where the data are and how they are written, or where the work is done and what is written.
NOT_METHODS = {
    *("vcf", "bfile", "pfile", "pheno", "case", "control", "missing", "id_column", "genes_format", "carriers"),
    *(name for name, option in OPTIONS.items() if option.group == "run"),
}


def written(scan):
    return methods_paragraph(scan.run, scan.summaries()[0])


def with_everything(folder, **options):
    scan = made_up(folder, 3, **{"tests": ["amelia", "ariel", "skat"]} | options)
    scan.results.genes.loc[0, "chrom"] = "chrX"
    add_verdict(scan, trusted=True)
    return scan


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    return with_everything(tmp_path_factory.mktemp("default"))


def test_no_option_lacks_a_sentence():
    assert set(OPTIONS) - set(SENTENCES) - FROM_THE_RECORD - NOT_METHODS == set()


@pytest.mark.parametrize("option", SENTENCES)
def test_it_follows_each_option(default, option):
    value, words = SENTENCES[option]
    summary = default.summaries()[0]
    run = default.run | {"options": default.run["options"] | {option: value}}
    if option in ("seed", "quality"):
        run[option] = value
    if option == "tests":
        summary = replace(summary, trait=summary.trait | {"tests": value})
    assert words not in written(default)
    assert words in methods_paragraph(run, summary)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"null": "literal"}, "under two nulls"),
        ({"null": "literal"}, "a missing call counted as a non-carrier"),
        ({"refine": False}, "were refined by"),
        ({"keep_filtered": True}, "failed"),
        ({"alternative": "greater"}, "twice the smaller tail"),
        ({"maf_from": "controls"}, "any below 0.001, or from a penalised fit, was replaced"),
        ({"tests": ["skat"]}, "any below 0.001, or from a penalised fit, was replaced"),
        ({"tests": ["skat"]}, "harmonic mean"),
        ({"tests": ["acatv"]}, "Permutation tests used"),
        ({"tests": ["rarecover"]}, "were refined by"),
        ({"traits": ["height"]}, "case"),
    ],
)
def test_it_drops_what_an_option_makes_untrue(tmp_path, default, options, words):
    assert words in written(default)
    assert words not in written(with_everything(tmp_path, **options))


def test_every_test_is_described(tmp_path):
    tests = [name for name in METHODS if name != OMNIBUS]
    text = written(made_up(tmp_path, 1, planted=0, tests=tests))
    assert all(METHODS[name].description in text for name in tests)


def test_it_follows_what_the_run_found(tmp_path):
    scan = made_up(tmp_path, 3)
    phrases = [
        "adjusted for PC1, pop and 2 ancestry components.",
        "(Epstein et al. 2012) and the covariates' totals",
        "exact enumeration, importance sampling with exponential tilting or sequential Monte Carlo",
        "conditional logistic regression",
        "Y was tested in males alone",
        "We left out 3 people, so that no pair had a KING-robust kinship (Manichaikul et al. 2010) above 0.0884.",
        "We added 2 principal components",
    ]
    assert not any(phrase in written(scan) for phrase in phrases)
    scan.run["traits"][0]["covariates"] = ["PC1", "pop=EUR", "pop=SAS", "ancestry PC1", "ancestry PC2"]
    scan.run["traits"][0]["conditional"] = True
    scan.results.loc[:2, "method"] = ["exact", "tilting", "splitting"]
    scan.results.genes.loc[0, "chrom"] = "chrY"
    add_verdict(scan, trusted=True)
    assert [phrase for phrase in phrases if phrase not in written(scan)] == []
    assert "Firth" not in written(scan)


def test_a_quantitative_trait(tmp_path):
    scan = made_up(tmp_path, 3, traits=["height"], tests=["ariel"], rank_normal=True)
    assert "normal scores of its ranks" in written(scan)
    assert "changes in the trait for carrying one variant, from least squares" in written(scan)
    scan.run["traits"][0]["variance_note"] = "The variance differs with the strata."
    assert "The variance differs with the strata." in written(scan)
    assert "from weighted least squares" in written(scan)


def test_strata_of_fitted_values_take_the_place_of_the_covariates_totals(tmp_path):
    scan = made_up(tmp_path, 3, traits=["height"], tests=["ariel"])
    scan.run["traits"][0]["covariates"] = ["age"]
    assert "residuals (seed 1), drawn so as to keep the covariates' totals." in written(scan)
    scan.run["traits"][0]["score_strata"] = True
    assert "residuals within strata (seed 1)." in written(scan)


def test_variants_with_no_weight_leave_only_the_weighted_tests(tmp_path):
    scan = made_up(tmp_path, 3, tests=["amelia", "vt", "skat"], weights="CADD")
    assert "no weight" not in written(scan)
    scan.run["traits"][0]["variants_without_weight"] = 20
    sentences = (
        "In VT and SKAT, variants were weighted by CADD. We left 20 variants with no weight out of those tests only"
    )
    assert sentences in written(scan)


@pytest.mark.parametrize(
    ("masks", "over", "is_control"),
    [
        (["lof", "missense", "synonymous"], "over the tests and masks,", True),
        (["lof", "synonymous"], "over the tests,", True),
        (["synonymous"], "over the tests,", False),
    ],
)
def test_the_synonymous_mask_is_a_control_unless_it_is_alone(tmp_path, masks, over, is_control):
    text = written(made_up(tmp_path, 3, masks=masks))
    assert over in text
    assert ("were a control" in text) == is_control
