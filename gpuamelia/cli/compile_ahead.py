"""Shortens the first demo, in which Numba compiles the code.

Half of that time goes on the VCF scanner, which the scan needs first. Meanwhile another core tests one gene from
arrays. That compiles the statistics and the refinement into the cache on disk, where the scan then finds them.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

import gpuamelia
from gpuamelia.run.pool import WorkerPool, allowed_cores
from gpuamelia.settings import Settings

_PEOPLE = 2000
_VARIANTS = 20


@contextmanager
def compiling_ahead(options: Mapping[str, Any]) -> Iterator[None]:
    """During the `with` block, have a spare core compile what a scan with these options needs. Nobody waits for it."""
    cores = Settings.of({"threads": options["threads"]}).run.threads or allowed_cores()
    with closing(WorkerPool(2)) as pool:
        if cores > 1:
            pool.share(None, reserve_this_process=True)
            pool.submit(_test_one_gene, options["tests"], then=lambda _: None)
        yield


def _test_one_gene(_: None, tests: Any) -> None:
    """Test a gene whose effect is strong enough for its p-values to be refined."""
    rng = np.random.default_rng(1)
    status = np.arange(_PEOPLE) % 2
    frequency = np.where(status, 0.006, 0.002)
    doses = rng.binomial(2, frequency[:, None], (_PEOPLE, _VARIANTS))
    doses[rng.random(doses.shape) < 0.01] = -1
    gq = rng.integers(20, 100, doses.shape)
    gpuamelia.scan_gene(doses, status, gq=gq, tests=tests, device="cpu", threads=1)
