import pytest

from gpuamelia.engine.cuda_backend import CudaBackend
from gpuamelia.engine.devices import open_backend
from tests.engine.host_gpu import host_gpu


@pytest.fixture(params=["cpu", "kernel on the host", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    if request.param == "kernel on the host":
        return CudaBackend(host_gpu())
    return open_backend(request.param, threads=3)
