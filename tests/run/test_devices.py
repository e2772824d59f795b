"""Whole scans where the device matters. Without a GPU, the kernels' own source runs on the host."""

import errno
import logging
import os
from types import SimpleNamespace

import pandas as pd
import pytest
from numba.core.caching import IndexDataCacheFile

import gpuamelia
from gpuamelia.engine import devices, numba_backend
from gpuamelia.engine.cuda_backend import CudaBackend
from gpuamelia.engine.devices import DeviceChoice
from gpuamelia.readers.genotypes import gpu_vcf, nvcomp
from gpuamelia.run import batching, driver, workspace
from gpuamelia.run.refining import Refiner
from tests.engine.host_gpu import host_gpu
from tests.readers.genotypes.support import bgzf
from tests.readers.genotypes.test_gpu_vcf import stand_in_for_nvcomp
from tests.run import small_study
from tests.run.small_study import TABLES, tables, write_study

study = small_study.study


@pytest.fixture
def bgzf_study(tmp_path, monkeypatch):
    """The options of a small BGZF VCF that a GPU would read. Its tables from the CPU are in the folder `cpu`."""
    options = write_study(tmp_path, genes=2, files=["c.vcf"]) | {"tests": "kbat", "perms": 64, "refine": False}
    (tmp_path / "c.vcf").write_bytes(bgzf((tmp_path / "c.vcf").read_bytes(), 3000))
    gpuamelia.scan(**options, out=tmp_path / "cpu")
    monkeypatch.setattr(gpu_vcf, "_nvcomp_library", stand_in_for_nvcomp)
    monkeypatch.setattr(gpu_vcf, "SMALLEST_SPAN_BYTES", 1)
    monkeypatch.setattr(driver, "choose", lambda _: DeviceChoice("gpu", (0,), "a card"))
    monkeypatch.setattr(batching, "_GPU_BYTES_A_READER", 2**20)
    monkeypatch.setattr(batching, "_LEAST_FILE_BYTES_A_CORE", 1)
    for module in devices, workspace:
        monkeypatch.setattr(module, "open_gpu", lambda _: host_gpu())
    return options | {"device": "gpu", "out": tmp_path / "gpu"}


def assert_the_cpus_tables(folder):
    for name in TABLES:
        on_cpu, on_gpu = (pd.read_csv(folder / device / name, sep="\t") for device in ("cpu", "gpu"))
        pd.testing.assert_frame_equal(on_gpu, on_cpu, rtol=1e-9, atol=0)


def test_a_scan_that_reads_and_counts_on_the_card_gives_the_cpus_tables(bgzf_study, tmp_path, monkeypatch, caplog):
    inflated, inflate = [], nvcomp.inflate
    monkeypatch.setattr(nvcomp, "inflate", lambda *given: inflated.append(1) or inflate(*given))
    with caplog.at_level(logging.WARNING):
        gpuamelia.scan(**bgzf_study)
    assert inflated and not caplog.records
    assert_the_cpus_tables(tmp_path)


def test_a_process_that_is_refused_the_card_reads_on_the_cpu(bgzf_study, tmp_path, monkeypatch, caplog):
    def refuse(number):
        raise RuntimeError("cudaErrorDevicesUnavailable")

    busy = host_gpu()
    busy.xp.cuda.Device = refuse
    monkeypatch.setattr(workspace, "open_gpu", lambda _: busy)
    with caplog.at_level(logging.INFO, "gpuamelia"):
        gpuamelia.scan(**bgzf_study)
    assert "can't use the GPU (cudaErrorDevicesUnavailable)" in caplog.text
    assert tables(tmp_path / "gpu") == tables(tmp_path / "cpu")


@pytest.mark.parametrize("limit", ["_LEAST_FILE_BYTES_A_CORE", "_GPU_BYTES_A_READER"])
def test_no_card_is_opened_to_read_a_small_file_or_in_the_draws_memory(bgzf_study, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(batching, limit, host_gpu().free_bytes())
    monkeypatch.setattr(workspace, "open_gpu", lambda _: pytest.fail("opened"))
    gpuamelia.scan(**bgzf_study)
    assert tables(tmp_path / "gpu") == tables(tmp_path / "cpu")


@pytest.mark.gpu
@pytest.mark.parametrize("threads", [1, 4])
def test_a_default_scan_on_a_real_gpu_gives_the_cpus_tables(tmp_path, monkeypatch, capfd, caplog, threads):
    options = write_study(tmp_path, people=1000, genes=100, files=["1.vcf", "2.vcf", "3.vcf", "4.vcf"])
    options |= {"perms": 10_000, "threads": threads}
    for path in options["vcf"]:
        path.write_bytes(bgzf(path.read_bytes()))
        assert path.stat().st_size > 1.2 * gpu_vcf.SMALLEST_SPAN_BYTES
    gpuamelia.scan(**options, out=tmp_path / "cpu")

    nvcomp.load_library()
    monkeypatch.setattr(batching, "_LEAST_FILE_BYTES_A_CORE", 1)
    with caplog.at_level(logging.INFO, "gpuamelia"):
        gpuamelia.scan(**options | {"device": "gpu"}, out=tmp_path / "gpu")
    assert "The CPU read" not in caplog.text + capfd.readouterr().err
    assert_the_cpus_tables(tmp_path)


def test_a_scan_splits_its_small_p_values_together_on_the_card(gpu, tmp_path, monkeypatch, caplog):
    options = write_study(tmp_path, genes=2) | {"tests": "kbat", "perms": 64, "rel_error": 0.9}
    results = gpuamelia.scan(**options, out=tmp_path / "cpu")

    monkeypatch.setattr(driver, "choose", lambda _: DeviceChoice("gpu", (0,), "a card"))
    monkeypatch.setattr(batching, "_MOST_READERS_A_GPU", 0)
    monkeypatch.setattr(devices, "open_gpu", lambda _: gpu)
    with caplog.at_level(logging.DEBUG, "gpuamelia"):
        gpuamelia.scan(**options | {"device": "gpu"}, out=tmp_path / "gpu")
    batches = [record.args[0] for record in caplog.records if record.msg.startswith("Split")]
    assert sum(batches) >= (results["method"] == "splitting").sum() >= 3
    assert tables(tmp_path / "gpu") == tables(tmp_path / "cpu")


@pytest.mark.parametrize(
    ("cores", "busy", "uses_card"), [(2, False, True), (4, False, False), (4, True, True), (16, True, False)]
)
def test_splitting_goes_to_the_card_only_where_the_cores_would_be_slower(cores, busy, uses_card):
    offered = []
    executor = SimpleNamespace(cores=cores, submit=lambda step, refinement, has_gpu, **_: offered.append(has_gpu))
    Refiner(executor, CudaBackend(host_gpu())).submit(None, print, cores_are_busy=busy)
    assert offered == [uses_card]


def test_a_full_cache_of_compiled_code_does_not_stop_a_scan(study, tmp_path, monkeypatch):
    study |= {"tests": "kbat", "refine": False}
    gpuamelia.scan(**study | {"out": tmp_path / "cached"})
    refused = []

    def refuse(*_):
        refused.append(1)
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    monkeypatch.setattr(IndexDataCacheFile, "load", lambda *_: None)
    monkeypatch.setattr(IndexDataCacheFile, "save", refuse)
    # This process has the scan's code already, so it is made to forget some.
    numba_backend._compile.cache_clear()
    gpuamelia.scan(**study)
    assert refused and tables(study["out"]) == tables(tmp_path / "cached")
