"""Writes a finished scan's tables and report into a folder, as much of it at the same time as the cores allow."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuamelia.output import carriers, tsv, variants
from gpuamelia.run.accounts import Accounts
from gpuamelia.run.pool import WorkerPool
from gpuamelia.run.structure import StudyStructure
from gpuamelia.run.study import Study

if TYPE_CHECKING:
    from gpuamelia.output.results import ScanResults

# Gives, for the name of a table, the lines that each piece of the first round stored for it.
StoredLines = Callable[[str], Iterable[memoryview]]


def import_writers(_: Any, has_report: bool) -> None:
    """Import pandas and matplotlib while the workers start. They take a second, which would otherwise come last."""
    import_module("gpuamelia.run.assembly")
    if has_report:
        import_module("gpuamelia.output.report").warm_up()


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
    """Write the tables of results: during the `with` block if the pool has a worker, and otherwise after it."""
    tables = {folder / name: tsv.as_columns(table) for name, table in results.tables_in_memory().items()}
    done: list[None] = []
    pool.submit(_write_tables, tables, then=done.append)
    yield
    pool.run(until=lambda: bool(done))


def _write_tables(_: Any, tables: dict[Path, dict[str, tsv.OutputColumn]]) -> None:
    for path, columns in tables.items():
        tsv.write_columns(path, columns)


def write_samples(folder: Path, accounts: Accounts, structure: StudyStructure) -> None:
    """Write samples.tsv and relatives.tsv."""
    with (folder / "samples.tsv").open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(accounts.sample_lines(structure))
    structure.write_relatives(folder / "relatives.tsv")
