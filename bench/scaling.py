"""The section on scaling out: one scan on one and two local processes, and on one and two Dask workers.

It needs two idle cores.
"""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import gpuamelia
from bench import workloads
from bench.markdown import table, times
from bench.timing import seconds
from tests.run.loopback import Cluster


def workers() -> list[str]:
    options: Any = workloads.EXOME_2000.options | {"device": "cpu"}
    # This scan isn't timed. It also compiles the code, and brings the files into memory.
    expected = gpuamelia.scan(**options, threads=1)

    def scan_seconds(**where: Any) -> float:
        def scan() -> None:
            if not gpuamelia.scan(**options, **where).equals(expected):
                raise RuntimeError(f"The results differ with {where}.")

        return seconds(scan, perf_counter)

    local = [scan_seconds(threads=threads) for threads in (1, 2)]
    on_dask = []
    with TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as cluster:
        for _ in range(2):
            cluster.add_workers(1)
            gpuamelia.scan(**workloads.WARM_UP.options | {"device": "cpu"}, scheduler=cluster.address)
            on_dask.append(scan_seconds(scheduler=cluster.address))
    timings = {"local processes, with their start-up": local, "Dask workers, already running": on_dask}
    rows = [[name, f"{one:.1f}", f"{two:.1f}", times(one / two)] for name, (one, two) in timings.items()]
    return [
        "Seconds for the default scan of 2,000 genes of the exome, through the Python interface.",
        table(["workers", "one", "two", "gain"], rows),
    ]
