"""Choosing a device, the launcher's checks, and the warps of the stand-in for a GPU."""

import sys
from contextlib import nullcontext

import numpy as np
import pytest

from gpuamelia.engine.devices import choose
from gpuamelia.engine.gpu import Kernel
from gpuamelia.errors import RunError
from tests.engine.host_gpu import host_cupy

SOURCE = """
typedef long long index_t;
// Rows: a running sum along the warp, a vote, a swap between the odd lanes alone, and a swap across the block.
extern "C" __global__ void exchange(const int* __restrict__ values, index_t* out, int size) {
    __shared__ int shared[64];
    const int thread = blockIdx.x * blockDim.x + threadIdx.x;
    const int lane = threadIdx.x % 32;
    int total = values[thread];
    for (int step = 1; step < 32; step *= 2) {
        const int earlier = __shfl_up_sync(~0u, total, step);
        if (lane >= step) total += earlier;
    }
    out[thread] = total;
    out[size + thread] = __popc(__ballot_sync(~0u, values[thread] > 50));
    out[2 * size + thread] = lane % 2 ? __shfl_xor_sync(0xAAAAAAAAu, values[thread], 2) : -1;
    shared[threadIdx.x] = values[thread];
    __syncthreads();
    out[3 * size + thread] = shared[63 - threadIdx.x];
}
"""


def test_threads_exchange_values_within_warps_and_blocks(gpu):
    values = np.random.default_rng(0).integers(0, 100, 128, np.int32)
    out = gpu.xp.zeros((4, 128), np.int64)
    Kernel(gpu.xp, SOURCE, "exchange")(2, 64, gpu.xp.asarray(values), size=128, out=out)
    warps = values.reshape(-1, 32)
    threads = np.arange(128)
    expected = [
        warps.cumsum(axis=1).ravel(),
        np.repeat((warps > 50).sum(axis=1), 32),
        np.where(threads % 2, values[threads ^ 2], -1),
        values[threads ^ 63],
    ]
    np.testing.assert_array_equal(gpu.to_host(out), expected)


def test_a_launch_refuses_arguments_that_do_not_fit(gpu):
    kernel = Kernel(gpu.xp, SOURCE, "exchange")
    right = {"values": gpu.xp.zeros(64, np.int32), "out": gpu.xp.zeros((4, 64), np.int64), "size": 64}
    wrong = {
        "values must be an array of int32, not of int64": {"values": gpu.xp.zeros(64, np.int64)},
        "values must be an array on the GPU": {"values": np.zeros(64, np.int32)},
        "out must be C-contiguous": {"out": right["out"].T},
        "size must be a whole number that fits int32, not 2147483648": {"size": 2**31},
        "size must be a whole number that fits int32, not 64.0": {"size": 64.0},
        "exchange takes values, out, size": {"length": 64},
    }
    for message, change in wrong.items():
        with pytest.raises(TypeError, match=message):
            kernel(1, 64, **right | change)


def test_without_cupy_auto_says_why_and_gpu_fails(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert choose("auto").device == "cpu"
    assert "CuPy is not installed" in choose("auto").description
    with pytest.raises(RunError, match="--device cpu"):
        choose("gpu")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_dependency", "No module named 'absent_dependency'"),
        ("raise ImportError('\\n====\\nFailed') from ImportError('libcudart.so.13: cannot open')", "libcudart.so.13"),
    ],
)
def test_a_cupy_that_is_broken_is_not_called_absent(monkeypatch, tmp_path, code, cause):
    (tmp_path / "cupy.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    assert f"CuPy is installed but can't be imported ({cause}" in choose("auto").description


@pytest.fixture
def cupy(monkeypatch):
    stand_in = host_cupy()
    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    return stand_in


def test_without_a_driver_auto_says_why(cupy):
    def no_driver():
        raise RuntimeError("cudaErrorInsufficientDriver: CUDA driver version is insufficient")

    cupy.cuda.runtime.getDeviceCount = no_driver
    assert choose("auto").device == "cpu"
    assert "cudaErrorInsufficientDriver" in choose("auto").description


def test_a_card_that_cannot_run_a_kernel_is_passed_over(cupy):
    assert choose("auto") == ("gpu", (0, 1), "GPU (card 0, card 1)")
    busy = {0}

    def device(number):
        if number in busy:
            raise RuntimeError("cudaErrorDevicesUnavailable")
        return nullcontext()

    cupy.cuda.Device = device
    assert choose("auto") == ("gpu", (1,), "GPU (card 1)")
    busy.add(1)
    assert choose("auto").description == "CPU (Numba), because GPU 1 can't be used (cudaErrorDevicesUnavailable)"
