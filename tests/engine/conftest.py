import pytest

from gpuamelia.engine.cuda_backend import CudaBackend
from gpuamelia.engine.devices import open_backend
from gpuamelia.engine.gpu import open_gpu
from tests.engine.host_gpu import host_gpu


@pytest.fixture(params=["kernel on the host", pytest.param("gpu", marks=pytest.mark.gpu)])
def gpu(request):
    return open_gpu(0) if request.param == "gpu" else host_gpu()


@pytest.fixture(params=["cpu", "kernel on the host", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    if request.param == "kernel on the host":
        return CudaBackend(host_gpu())
    return open_backend(request.param, threads=3)
