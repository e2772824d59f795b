import pytest

from gpuamelia.methods.registry import METHODS
from gpuamelia.output.report.paragraph import TESTS, paragraph
from gpuamelia.output.report.study import Study
from tests.output.report.studies import made_up


def written(study):
    return paragraph(Study(study[0], study[2]), study[2]["traits"][0]["name"])


def test_every_test_has_a_name():
    assert TESTS.keys() == METHODS.keys()


@pytest.mark.parametrize(
    ("options", "now", "before"),
    [
        ({"null": "literal"}, "recomputed in each permutation", "more conservative"),
        ({"refine": False, "perms": 999}, "none is below 1/1,000", "were refined by"),
        ({"maf": [0.001, 0.01], "maf_from": "cases"}, "0.1% or 1% in the cases; this choice was redone", "below 5%"),
        ({"frequency": "gnomAD_AF"}, "in gnomAD_AF, or else in the whole sample", "5% in the whole"),
        ({"keep_filtered": True, "max_missing": 0.02}, "variants that were missing in more than 2%", "FILTER"),
        ({"min_quality": 20}, "quality below 20 were", "quality below 1 were"),
        ({"genes": None, "window": 10_000}, "windows of 10,000 bp", "as defined in genes.bed"),
        ({"strata": "site"}, "case status within strata", "case status (seed 1)"),
        ({"extremes": 0.25}, "highest and lowest 25%", "600 controls, with"),
        ({"tests": ["ariel"], "alternative": "less"}, "for lower risk in carriers", "10,000 permutations"),
        ({"tests": ["amelia", "skat"], "weights": "CADD"}, "In SKAT, variants were weighted by CADD", "Firth"),
        ({"tests": ["ariel", "skat"], "traits": ["height"]}, "least squares", "cases"),
    ],
)
def test_it_follows_the_options(tmp_path, options, now, before):
    default, changed = written(made_up(tmp_path, 3)), written(made_up(tmp_path, 3, **options))
    assert (now in default, before in default) == (False, True)
    assert (now in changed, before in changed) == (True, False)


def test_it_follows_what_the_run_found(tmp_path):
    results, _, run, _ = study = made_up(tmp_path, 3)
    phrases = "QUAL below 1", "site quality", "for PC1 and pop.", "Epstein", "exact enumeration", "sex was a stratum"
    assert not any(phrase in written(study) for phrase in phrases)
    run["quality"], run["traits"][0]["covariates"] = "site", ["PC1", "pop=EUR", "pop=SAS"]
    results.loc[0, ["method", "chrom"]] = "exact", "chrX"
    assert all(phrase in written(study) for phrase in phrases)
