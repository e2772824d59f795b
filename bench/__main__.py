"""Measures gpuamelia beside the peers that are installed, and rewrites those sections of docs/performance.md."""

import argparse
import os
import platform
import re
from importlib import import_module
from pathlib import Path
from time import perf_counter

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
# Each section's title on the page, and the function that measures it and returns its paragraphs and tables.
SECTIONS = {
    "exome": ("An exome", "scans.exome"),
    "regenie": ("Half a million people, beside regenie", "biobank.beside_regenie"),
    "biobank": ("A scan of half a million people", "biobank.whole_scan"),
    "reading": ("Reading", "reading.formats"),
    "permutations": ("Permutations", "permutations.each_test"),
    "avx2": ("AMELIA without AVX-512", "plain_loop.beside_the_command"),
    "drawing": ("Drawing the permutations", "drawing.samplers"),
    "refinement": ("Refinement", "scans.refinement"),
    "options": ("Options", "scans.options"),
    "designs": ("Study designs", "designs.each_design"),
    "follow-up": ("Following up", "follow_up.features"),
    "size": ("Size", "scans.sizes"),
    "start-up": ("Start-up", "scans.start_up"),
    "scaling": ("Scaling out", "scaling.workers"),
}


def main() -> None:
    # Before NumPy is imported, so that the CPU seconds measured here are one core's.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from bench import markdown, workloads

    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"all by default: {', '.join(SECTIONS)}")
    parser.add_argument("--prepare", action="store_true", help="write all the simulated studies, and measure nothing")
    parser.add_argument("--print-only", action="store_true", help="leave the page as it is")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"there is no section {unknown.pop()}; the sections are {', '.join(SECTIONS)}")
    workloads.WORK.mkdir(parents=True, exist_ok=True)
    if arguments.prepare:
        for workload in workloads.ALL:
            print(workload.folder, flush=True)
        return

    for name in arguments.sections or SECTIONS:
        title, location = SECTIONS[name]
        module, function = location.split(".")
        start = perf_counter()
        blocks = getattr(import_module(f"bench.{module}"), function)()
        text = markdown.joined([*blocks, f"From `python -m bench {name}`, on {machine()}."])
        print(f"## {title}\n\n{text}\n\n({perf_counter() - start:.0f} s)\n", flush=True)
        if not arguments.print_only:
            PAGE.write_text(with_section(PAGE.read_text(), title, text))


def with_section(page: str, title: str, text: str) -> str:
    """Return the page with new text under this title, and with the measured sections last, in their usual order."""
    opening, *sections = re.split(r"^## ", page, flags=re.MULTILINE)
    by_title = {section.splitlines()[0]: section.rstrip() for section in sections}
    by_title[title] = f"{title}\n\n{text}"
    measured = [title for title, _ in SECTIONS.values() if title in by_title]
    written_by_hand = [title for title in by_title if title not in measured]
    return "\n\n## ".join([opening.rstrip(), *(by_title[title] for title in written_by_hand + measured)]) + "\n"


def machine() -> str:
    """Return a description of the processor and the GPU, and of any other load."""
    import numba
    from llvmlite.binding import get_host_cpu_name

    from gpuamelia.engine.devices import choose
    from gpuamelia.run.pool import allowed_cores

    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    processor = f"{named[1] if named else platform.processor()} ({get_host_cpu_name()})"
    choice = choose("auto")
    gpu = choice.description if choice.gpus else "no GPU"
    is_busy = os.getloadavg()[0] > (os.cpu_count() or 1) + 0.5
    others = ", while other jobs slowed the machine" if is_busy else ""
    return f"{allowed_cores()} cores of {processor} and {gpu}, with Numba {numba.__version__}{others}"


if __name__ == "__main__":
    main()
