import importlib
import os

import pytest

from gpuamelia.engine import cuda_source
from tests.engine.folds import DESIGNS, jobs

NVRTC = "cuda.bindings.nvrtc"


@pytest.fixture
def nvrtc():
    return importlib.import_module(NVRTC) if os.environ.get("CI") else pytest.importorskip(NVRTC)


@pytest.mark.parametrize("design", DESIGNS)
def test_every_kernel_compiles_with_nvrtc(nvrtc, design):
    own, permutations = jobs(design)
    options = [option.encode() for option in (*cuda_source.COMPILE_OPTIONS, "--gpu-architecture=sm_90")]
    for program in {job.packed.program for job in own}:
        source = cuda_source.source(program, permutations.scheme.binary)
        _, unit = nvrtc.nvrtcCreateProgram(source.encode(), b"fold.cu", 0, [], [])
        (status,) = nvrtc.nvrtcCompileProgram(unit, len(options), options)
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(unit)[1])
        nvrtc.nvrtcGetProgramLog(unit, log)
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
        assert nvrtc.nvrtcGetCUBINSize(unit)[1] > 0
