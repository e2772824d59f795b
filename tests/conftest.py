import os
from pathlib import Path

import pytest

from gpuamelia.engine.devices import choose
from gpuamelia.engine.gpu import open_gpu
from tests.engine.host_gpu import host_gpu


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which the repository doesn't hold."""
    folder = Path(os.environ.get("GPUAMELIA_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set GPUAMELIA_DATA to the folder of public data sets")
    return folder


@pytest.fixture(params=["kernel on the host", pytest.param("gpu", marks=pytest.mark.gpu)])
def gpu(request):
    return open_gpu(0) if request.param == "gpu" else host_gpu()


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, rather than skip, the tests that need a GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (choice := choose("auto")).device != "gpu":
        (pytest.fail if item.config.getoption("--require-gpu") else pytest.skip)(f"would run on {choice.description}")
