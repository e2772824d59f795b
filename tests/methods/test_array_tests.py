"""The tests that don't reduce row by row, and those that users write."""

import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from gpuamelia import OptionError, scan_gene
from gpuamelia.engine.cuda_backend import CudaBackend
from gpuamelia.methods.gene_arrays import SparseRows
from gpuamelia.methods.own_tests import add_test, code_digest
from gpuamelia.methods.registry import METHODS
from tests.cohorts import Genes, Scanner, awkward_genes, awkward_trait, case_control
from tests.literal import searches
from tests.methods.compare import Comparison


@pytest.fixture(autouse=True)
def forget_own_tests():
    before = set(METHODS)
    yield
    for name in set(METHODS) - before:
        del METHODS[name]


def study(seed, **design):
    rng = np.random.default_rng(seed)
    return awkward_trait(rng, 120, **design), awkward_genes(rng, 120, (1, 3, 12), most=0.12)


@pytest.mark.parametrize("design", [{}, {"covariates": 1, "strata": 2}])
def test_each_equals_its_literal_form(design):
    Comparison(*study(1, **design), tests=("wss", "rarecover"), maf=(0.1,)).check()
    Comparison(*study(2, **design), tests=("wss",), maf=(0.1,), alternative="less").check()
    Comparison(*study(3, binary=False, **design), tests=("rarecover",), maf=(0.1,)).check()


@pytest.mark.parametrize("beta", [(1, 25), (0.5, 0.5)])
@pytest.mark.parametrize("excess", [0, 4])
def test_acat_v_equals_its_literal_form(excess, beta):
    rng = np.random.default_rng(4)
    trait = case_control(300, 700)
    chance = 1 + excess * trait.values
    doses = np.zeros((7, 1000), np.uint8)
    doses[np.repeat(range(4), [1, 1, 3, 10]), rng.choice(1000, 15, replace=False)] = 1
    for row, carriers in zip(doses[4:], (11, 30, 80), strict=True):
        row[rng.choice(1000, carriers, replace=False, p=chance / chance.sum())] = 1
    found = Scanner(trait, tests=("acatv",), quality="none", beta=beta)(Genes(doses, np.array([0, 7])))["acatv"]
    assert found["p"][0] == pytest.approx(searches.acat_v(doses, trait.values == 1, beta), rel=1e-6)


def test_skat_with_flat_beta_weights_sums_the_plain_squared_scores():
    rng = np.random.default_rng(5)
    doses, status = rng.binomial(2, 0.02, (200, 6)), np.arange(200) % 2
    found = scan_gene(doses, status, tests="skat", beta="1,1", device="numpy", perms=32)
    assert found.statistic[0] == pytest.approx((((status - 0.5) @ doses) ** 2).sum() / 2)
    with pytest.raises(OptionError, match="none of the chosen tests has Beta weights"):
        scan_gene(doses, status, tests="kbat", beta="1,1")


def burden(gene, labels):
    return (gene.weights @ gene.doses) @ (labels - gene.expected[:, None])


@pytest.mark.parametrize("binary", [True, False])
def test_a_users_burden_statistic_gets_the_built_in_ones_p(binary):
    add_test("mine", burden, signed=True, weighted=True)
    trait, genes = study(6, binary=binary, covariates=1)
    found = Scanner(trait, tests=("t5", "mine"), perms=500, device="numpy")(genes)
    for column in "p", "p_unguarded", "n_variants":
        np.testing.assert_allclose(found["mine"][column], found["t5"][column])
    assert np.nanmin(found["mine"]["p"]) < 0.5


@pytest.mark.parametrize("binary", [True, False])
def test_each_gets_the_same_p_on_a_gpu(gpu, binary):
    add_test("mine", burden, signed=True, weighted=True)
    trait, genes = study(6, binary=binary, covariates=1)
    scanner = Scanner(trait, tests=("mine", "rarecover", *["wss"] * binary), maf=(0.1,), perms=300, device="numpy")
    expected = scanner(genes)
    scanner._arrays.backend = CudaBackend(gpu)
    for test, findings in scanner(genes).items():
        np.testing.assert_array_equal(findings["p"], expected[test]["p"], err_msg=test)
        assert np.nanmin(findings["p"]) < 1


def test_a_sum_on_a_gpu_has_no_rounding_error_from_those_before_it(gpu):
    rows = SparseRows.of(gpu.xp, gpu.xp.asarray([[1.0, 0], [1, 1], [0, 1]]))
    found = rows.sums(gpu.xp.asarray([1e9, 0.1, 0.2, 0.7]))
    assert gpu.to_host(found).tolist() == [1e9, 0.1 + 0.2, 0.7]


@pytest.mark.parametrize(
    "statistic, message",
    [(lambda gene, labels: labels, "a score for each permutation"), (lambda gene, labels: labels[0] * np.nan, "NaN")],
)
def test_a_faulty_statistic_is_named(statistic, message):
    add_test("faulty", statistic)
    trait, genes = study(7)
    with pytest.raises(OptionError, match=f"faulty.*{message}"):
        Scanner(trait, tests=("faulty",), device="numpy")(genes)


@pytest.mark.parametrize("name", ["skat", "all", "My test", "a,b"])
def test_a_name_that_cannot_be_asked_for_is_refused(name):
    with pytest.raises(OptionError, match="can't be named"):
        add_test(name, burden)


def test_stored_work_can_tell_that_a_statistic_was_edited():
    def digest(power):
        add_test("mine", lambda gene, labels: labels.sum(0) ** power)
        return code_digest(METHODS["mine"])

    assert digest(2) == digest(2) != digest(3)


def test_a_statistic_from_a_script_reaches_another_process(tmp_path):
    send = """
import pickle, sys
import gpuamelia
from tests.cohorts import Scanner, case_control
gpuamelia.add_test("mine", lambda gene, labels: 7 * labels.sum(0))
scanner = Scanner(case_control(5, 5), tests=("mine",), device="numpy")
open(sys.argv[1], "wb").write(pickle.dumps(scanner._arrays.analysis))
"""
    subprocess.run([sys.executable, "-c", send, tmp_path / "analysis"], check=True)
    assert pickle.loads((tmp_path / "analysis").read_bytes()).tests == ("mine",)
    gene = SimpleNamespace(direction=1, xp=np)
    assert METHODS["mine"].array_statistic(gene, np.ones((2, 1))) == 14
