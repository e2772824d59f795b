import os
import shutil
import sys
from contextlib import nullcontext

import numpy as np
import pytest

from gpuamelia.engine.devices import choose, open_backend
from gpuamelia.engine.numpy_backend import NumpyBackend
from gpuamelia.errors import RunError
from tests.engine import host_cupy
from tests.engine.folds import DESIGNS, jobs, scan


@pytest.fixture(scope="module")
def host_cuda(tmp_path_factory):
    if not shutil.which("g++") and not os.environ.get("CI"):
        pytest.skip("needs g++")
    return host_cupy.cuda_backend_on_host(tmp_path_factory.mktemp("kernels"))


@pytest.fixture(params=["cpu", "kernel on the host", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    if request.param == "kernel on the host":
        return request.getfixturevalue("host_cuda").CudaBackend(threads=3)
    return open_backend(request.param, 3)


def counts(backend, design, perms):
    own, permutations = jobs(design)
    return backend.run(lambda: backend.count([j.packed for j in own], [j.thresholds for j in own], permutations, perms))


@pytest.mark.parametrize("design", DESIGNS)
def test_scores_equal_numpys_to_the_last_bit(backend, design):
    own, permutations = jobs(design)
    folds = [job.packed for job in own]
    backend.batch_limit = 96
    expected = NumpyBackend().scores(folds, permutations, 333)
    for found, wanted in zip(backend.scores(folds, permutations, 333), expected, strict=True):
        assert not np.isnan(wanted).any()
        assert np.ptp(wanted) > 0
        np.testing.assert_array_equal(backend.to_host(found), wanted)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("perms", "batch"), [(1, 32), (31, 32), (1057, 160), (1057, 4096)])
def test_counts_equal_numpys_whatever_the_batch(backend, design, perms, batch):
    own, permutations = jobs(design)
    backend.batch_limit = batch
    scores = NumpyBackend().scores([job.packed for job in own], permutations, perms)
    for job, found, values in zip(own, counts(backend, design, perms), scores, strict=True):
        np.testing.assert_array_equal(found, (values >= job.thresholds[:, :, None]).sum(2))


@pytest.mark.parametrize("design", ["binary", "quantitative"])
def test_every_p_is_the_same_on_every_backend(backend, design):
    backend.score_bytes = 1
    expected = scan(design, NumpyBackend())
    for test, findings in scan(design, backend).items():
        np.testing.assert_array_equal(findings["p"], expected[test]["p"], err_msg=test)


def test_draws_that_are_not_kept_give_the_same_counts(backend):
    first = counts(backend, "binary", 500)
    again = open_backend("cpu", 1)
    again.kept_bytes = 0
    np.testing.assert_equal(counts(again, "binary", 500), first)


def test_a_full_card_gets_smaller_batches_and_then_a_clear_error(host_cuda, monkeypatch):
    room = [3_000_000]

    def upload(array):
        if array.nbytes > room[0]:
            raise MemoryError
        return array

    monkeypatch.setattr(host_cuda.cupy, "asarray", upload, raising=False)
    backend = host_cuda.CudaBackend()
    np.testing.assert_equal(counts(backend, "quantitative", 4000), counts(NumpyBackend(), "quantitative", 4000))
    assert backend.batch_bytes <= room[0]
    room[0] = 0
    with pytest.raises(RunError, match="too little free memory"):
        counts(backend, "quantitative", 4000)


def test_without_cupy_auto_says_why_and_gpu_fails(monkeypatch):
    monkeypatch.setitem(sys.modules, "gpuamelia.engine.cuda_backend", None)
    assert choose("auto").device == "cpu"
    assert "CuPy is not installed" in choose("auto").description
    with pytest.raises(RunError, match="--device cpu"):
        choose("gpu")


def test_without_a_driver_auto_says_why(host_cuda, monkeypatch):
    def no_driver():
        raise RuntimeError("cudaErrorInsufficientDriver: CUDA driver version is insufficient")

    monkeypatch.setattr(host_cuda.cupy.cuda.runtime, "getDeviceCount", no_driver, raising=False)
    monkeypatch.setitem(sys.modules, "gpuamelia.engine.cuda_backend", host_cuda)
    assert choose("auto").device == "cpu"
    assert "cudaErrorInsufficientDriver" in choose("auto").description


def test_a_card_that_cannot_run_a_kernel_is_passed_over(host_cuda, monkeypatch):
    monkeypatch.setitem(sys.modules, "gpuamelia.engine.cuda_backend", host_cuda)
    assert choose("auto") == ("gpu", (0, 1), "GPU (card 0, card 1)")
    busy = {0}

    def device(number):
        if number in busy:
            raise RuntimeError("cudaErrorDevicesUnavailable")
        return nullcontext()

    monkeypatch.setattr(host_cuda.cupy.cuda, "Device", device)
    assert choose("auto") == ("gpu", (1,), "GPU (card 1)")
    busy.add(1)
    assert choose("auto").description == "CPU (Numba), because GPU 1 can't be used (cudaErrorDevicesUnavailable)"
