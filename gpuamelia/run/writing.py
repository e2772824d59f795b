"""Writes a finished scan's tables into a folder, as much of it at the same time as the cores allow."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuamelia.output import carriers, tsv, variants
from gpuamelia.run.accounts import Accounts
from gpuamelia.run.pool import WorkerPool
from gpuamelia.run.report_writer import ReportWriter
from gpuamelia.run.structure import StudyStructure
from gpuamelia.run.study import Study

if TYPE_CHECKING:
    from gpuamelia.output.results import ScanResults

# Gives, for the name of a table, the lines that each piece of the first round stored for it.
StoredLines = Callable[[str], Iterable[memoryview]]


def import_writers(_: Any, report_writer: ReportWriter | None) -> None:
    """Import pandas and Matplotlib while the workers start. They take a second, which would otherwise come last."""
    import_module("gpuamelia.run.assembly")
    if report_writer:
        report_writer.warm_up()


@contextmanager
def copying_stored_lines(folder: Path, study: Study, accounts: Accounts, stored: StoredLines) -> Iterator[None]:
    """Write variants.tsv and any carriers.tsv during the `with` block. A thread will do, as it only moves bytes."""

    def copy(table: str, header: str, last_lines: str = "") -> None:
        with (folder / f"{table}.tsv").open("wb") as file:
            file.write(header.encode())
            file.writelines(stored(table))
            file.write(last_lines.encode())

    traits = [analysis.name for analysis in study.analyses]
    absent = variants.absent_lines(accounts.absent, traits, study.masks)
    with ThreadPoolExecutor(1) as thread:
        copies = [thread.submit(copy, "variants", variants.HEADER, absent)]
        if study.filters.carriers:
            copies.append(thread.submit(copy, "carriers", carriers.HEADER))
        yield
        for finished in copies:
            finished.result()


@contextmanager
def writing_results(folder: Path, results: "ScanResults", pool: WorkerPool) -> Iterator[None]:
    """Write the tables of results. The pool's workers format the parts of long ones during the `with` block."""
    part_files: dict[Path, list[Path]] = defaultdict(list)
    done: list[None] = []
    for name, table in results.tables_in_memory().items():
        first, *later = tsv.in_parts(table)
        if not later:  # This isn't worth starting a worker for.
            _write_part(None, folder / name, first)
            continue
        for number, part in enumerate([first, *later]):
            # In a file, a part's text needn't wait for this process to take it from a pipe.
            path = folder / f"{name}.{number}"
            part_files[folder / name].append(path)
            pool.submit(_write_part, path, part, then=done.append)
    yield
    count = sum(map(len, part_files.values()))
    pool.run(until=lambda: len(done) == count)
    for table_path, paths in part_files.items():
        with table_path.open("wb") as file:
            for path in paths:
                file.write(path.read_bytes())
                path.unlink()


def _write_part(_: Any, path: Path, part: tsv.TablePart) -> None:
    path.write_bytes(part.to_bytes())


def write_samples(folder: Path, accounts: Accounts, structure: StudyStructure) -> None:
    """Write samples.tsv and relatives.tsv."""
    with (folder / "samples.tsv").open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(accounts.sample_lines(structure))
    structure.write_relatives(folder / "relatives.tsv")
