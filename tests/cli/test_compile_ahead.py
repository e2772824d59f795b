import psutil
import pytest

import gpuamelia
from gpuamelia.cli.compile_ahead import _test_one_gene, compiling_ahead


@pytest.mark.parametrize(("threads", "workers"), [("1", 0), ("2", 1)])
def test_only_a_spare_core_compiles_and_its_process_ends_with_the_scan(threads, workers):
    before = set(psutil.Process().children())
    with compiling_ahead({"threads": threads, "tests": None}):
        assert len(set(psutil.Process().children()) - before) == workers
    assert set(psutil.Process().children()) <= before


def test_the_gene_that_is_tested_ahead_needs_refining(monkeypatch):
    tables = []
    scan_gene = gpuamelia.scan_gene
    monkeypatch.setattr(gpuamelia, "scan_gene", lambda *arrays, **options: tables.append(scan_gene(*arrays, **options)))
    _test_one_gene(None, "amelia,collapsing")
    assert (tables[0]["p"] < 1e-6).all()
