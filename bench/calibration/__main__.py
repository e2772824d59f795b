"""Runs the calibration, rewrites the tables of docs/calibration.md, and exits with 1 if a check fails."""

import argparse
import math
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from threadpoolctl import threadpool_limits

from bench.calibration import null_genes, one_variant, timidity
from bench.calibration.section import Section
from gpuamelia.methods import skat

PAGE = Path(__file__).parents[2] / "docs" / "calibration.md"
TABLES_BEGIN = "<!-- python -m bench.calibration writes everything below. -->"


def _start_worker() -> None:
    threadpool_limits(1)
    # p_asymptotic isn't judged here, and would take a third of the time.
    skat.skat_p = skat.skato_p = lambda *_: math.nan


def _shown(section: Section) -> Section:
    """Print a section as soon as it is measured, since a whole run is long."""
    print(*section.blocks, *section.failures, sep="\n\n", end="\n\n", flush=True)
    return section


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.calibration", description=__doc__)
    parser.add_argument("--genes", type=int, default=3000, help="null genes in each main design")
    parser.add_argument("--signals", type=int, default=60, help="true signals for each test and size of study")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--processes", type=int, help="by default, one for each core")
    arguments = parser.parse_args()
    if arguments.genes < 2 or arguments.signals < 1:
        parser.error("give at least 2 genes and 1 signal")

    with ProcessPoolExecutor(arguments.processes, initializer=_start_worker) as pool:
        sections = [
            _shown(null_genes.measure(arguments.genes, arguments.seed, pool)),
            _shown(one_variant.measure(pool)),
            _shown(timidity.lost_signals(arguments.signals, arguments.seed, pool)),
            _shown(timidity.tied_sizes(4 * arguments.genes, arguments.seed, pool)),
        ]
    failures = [f"- {failure}" for section in sections for failure in section.failures]
    verdict = "\n".join(["**It failed:**\n", *failures]) if failures else "Every check passed."
    options = f"--genes {arguments.genes} --signals {arguments.signals} --seed {arguments.seed}"
    introduction = PAGE.read_text().split(TABLES_BEGIN)[0]
    blocks = [block for section in sections for block in section.blocks]
    command = f"From `python -m bench.calibration {options}`. {verdict}"
    PAGE.write_text("\n\n".join([introduction + TABLES_BEGIN, command, *blocks]) + "\n")
    print(verdict)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
