import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which the repository doesn't hold."""
    folder = Path(os.environ.get("GPUAMELIA_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set GPUAMELIA_DATA to the folder of public data sets")
    return folder
