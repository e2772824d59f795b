"""A gene's results depend on that gene alone."""

import re
from dataclasses import replace

import numpy as np
import pytest

from gpuamelia.analysis.findings import EFFECTS
from tests.cohorts import Genes, NullGenes, Scanner, awkward_genes, awkward_trait

PEOPLE = 400


def study(binary):
    """Awkward genes, then genes that the guard changes."""
    rng = np.random.default_rng(0)
    trait = awkward_trait(rng, PEOPLE, binary=binary, covariates=1, strata=2)
    odd = awkward_genes(rng, PEOPLE, [1, 6, 1, 14, 3], most=0.08)
    patchy = NullGenes(rng, trait.values > trait.values.mean()).draw(4, sizes=[1, 3, 5, 8], common=0.6)
    first = np.concatenate([odd.first, odd.first[-1] + patchy.first[1:]])
    genes = Genes(np.vstack([odd.codes, patchy.codes]), first, np.vstack([odd.quality, patchy.quality]))
    return trait, replace(genes, weights=rng.uniform(0.1, 2, first[-1]))


def unnumbered(texts):
    """A variant is named by its position, which depends on the variants before it."""
    return [re.sub(r"variant is \d+", "variant", text) for text in texts]


def assert_same(found, expected, genes=slice(None)):
    for test, findings in found.items():
        for name, column in findings.items():
            if column.dtype == object:
                assert unnumbered(column) == unnumbered(expected[test][name][genes]), (test, name)
            else:
                np.testing.assert_allclose(column, expected[test][name][genes], 1e-8, 1e-12, err_msg=f"{test} {name}")


@pytest.fixture(scope="module", params=[(True, "all"), (False, "all"), (True, "cases")], ids=str)
def whole(request):
    binary, maf_from = request.param
    trait, genes = study(binary)

    def scan(genes, tests=("all",)):
        return Scanner(trait, tests=tests, maf_from=maf_from, perms=150, device="numpy")(genes)

    return scan, genes, scan(genes)


def test_the_other_genes_change_nothing(whole):
    scan, genes, found = whole
    for chosen in [3], [7, 0, 8, 1]:
        assert_same(scan(genes.take(chosen)), found, chosen)


def test_the_other_tests_change_nothing(whole):
    """But for a gene's effect, which is the collapsing test's if that is run."""
    scan, genes, found = whole
    for test in found.keys() - {"omnibus"}:
        alone = {name: column for name, column in scan(genes, (test,))[test].items() if name not in EFFECTS}
        assert_same({test: alone}, found)


def test_the_order_of_variants_changes_nothing(whole):
    scan, genes, found = whole
    assert_same(scan(genes.regroup([np.random.default_rng(1).permutation(rows) for rows in genes.rows()])), found)


def test_naming_the_other_allele_changes_nothing(whole):
    scan, genes, found = whole
    other = np.array([2, 1, 0, 3, 5, 4, 7, 6], np.uint8)
    assert_same(scan(replace(genes, codes=other[genes.codes])), found)


def test_a_measurements_units_change_no_p():
    trait, genes = study(binary=False)
    scans = (
        Scanner(replace(trait, values=scale * trait.values + offset), tests=("all",), perms=150, device="numpy")(genes)
        for scale, offset in ((1, 0), (1e-9, 0), (-1e8, 1e9))
    )
    usual, *others = ({test: own["p"] for test, own in found.items()} for found in scans)
    for other in others:
        for test, p in other.items():
            np.testing.assert_allclose(p, usual[test], 1e-6, err_msg=test)
