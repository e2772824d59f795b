"""A scan from start to finish."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from gpuamelia.engine.devices import choose
from gpuamelia.errors import InputError, OptionError, RunError
from gpuamelia.interrupts import safe_interrupts
from gpuamelia.model.people import Cohort
from gpuamelia.options import RunOptions
from gpuamelia.output import variants
from gpuamelia.readers.genotypes.spool import is_regular
from gpuamelia.run import shards
from gpuamelia.run.accounts import Accounts
from gpuamelia.run.duplicates import refuse_duplicates
from gpuamelia.run.fingerprint import Fingerprint, fingerprint, stamps
from gpuamelia.run.local import Deliver, LocalRunner, allowed_cores
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.pieces import Piece, first_round, second_round
from gpuamelia.run.publish import RUN_RECORD, publish, refuse_overwrite
from gpuamelia.run.store import FORMAT, UNFINISHED, Store, open_store
from gpuamelia.run.study import Study, open_study
from gpuamelia.run.work import STAGES
from gpuamelia.settings import Settings
from gpuamelia.version import VERSION

if TYPE_CHECKING:
    import pandas as pd

# Called with a stage's name, the pieces of it that are done, and their number (0 where there are no pieces).
Progress = Callable[[str, int, int], None]


class Runner(Protocol):
    @property
    def description(self) -> str: ...
    def run(self, tasks: Sequence[Piece], deliver: Deliver) -> None: ...
    def close(self) -> None: ...


@dataclass
class _Scan:
    settings: Settings
    store: Store
    progress: Progress
    seconds: dict[str, float] = field(default_factory=dict)
    merged: shards.Shards | None = None
    resumed: int = 0  # tasks that an earlier run finished
    _stage: str = ""
    _since: float = 0.0

    def enter(self, stage: str) -> None:
        if self._stage:
            self.seconds[self._stage] = round(perf_counter() - self._since, 3)
        self._stage, self._since = stage, perf_counter()
        self.progress(stage, 0, 0)

    def stored(self, task: Piece, *tables: str) -> PieceResult | None:
        return (self.merged if self.merged and task.only is None else self.store).load(task, *tables)

    def complete(self, runner: Runner, tasks: Sequence[Piece]) -> list[PieceResult]:
        """The tasks' outcomes, from the store where it has them. Their text stays there."""
        done: dict[str, PieceResult] = {}

        def keep(task: Piece, outcome: PieceResult) -> None:
            outcome.text, done[task.name] = {}, outcome
            self.progress(self._stage, len(done), len(tasks))

        def deliver(task: Piece, outcome: PieceResult) -> None:
            self.store.save(task, outcome)
            keep(task, outcome)

        for task in tasks:
            if stored := self.stored(task):
                keep(task, stored)
        self.resumed += len(done)
        self.progress(self._stage, len(done), len(tasks))
        runner.run([task for task in tasks if task.name not in done], deliver)
        return [done[task.name] for task in tasks]


def run_scan(
    settings: Settings, progress: Progress | None = None, merged: tuple[list[Path], Fingerprint] | None = None
) -> "pd.DataFrame":
    """The results, with run.json's contents as `attrs["run"]`. `merged` is some shards' folders and fingerprint."""
    options, shard = settings.run, settings.shard
    choice = None if options.scheduler else choose(options.device)
    cores = options.threads or allowed_cores()
    if options.scheduler:
        settings = settings.with_absolute_paths()
    if shard and (pipes := [path for path in settings.input_files() if _is_pipe(path)]):
        raise OptionError(f"--shard can't read the pipe {pipes[0]}, as the merge reads the inputs again. Give a file.")
    with safe_interrupts(), _explaining_memory_errors(), ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        out = settings.run.out or Path(stack.enter_context(TemporaryDirectory(prefix="gpuamelia-")))
        store = stack.enter_context(open_store(out, shards.folder_name(*shard) if shard else UNFINISHED))
        scan = _Scan(settings, store, progress or (lambda *_: None))

        scan.enter("opening the files")
        study, cohort, notes = open_study(settings, store.scratch)
        as_opened = stamps(study)
        record, tasks = _claim(scan, out, study, cohort, merged[0] if merged else None)

        runner: Runner
        if choice:
            runner = LocalRunner(study, choice, cores, meanwhile=None if shard else partial(_import_writers, options))
        else:
            from gpuamelia.run.cluster import ClusterRunner

            runner = ClusterRunner(study, options.device, str(options.scheduler))
        with closing(runner):
            scan.enter("scanning")
            first = scan.complete(runner, shards.share(tasks, *shard) if shard else tasks)
            _refuse_if_changed(study, as_opened)
            if shard:
                return _shard_result(record | {"device": runner.description, "folder": str(store.folder)})
            spans = [(study.sources[task.spans[0][0]], task.spans[0][1]) for task in tasks]
            refuse_duplicates([outcome.accounts["keys"] for outcome in first], spans)
            accounts = Accounts(study, first)
            accounts.refuse_if_empty()
            scan.enter("joining genes that span pieces")
            joins = second_round(study, tasks, [outcome.gene_extents for outcome in first])
            second = scan.complete(runner, joins)
            _refuse_if_changed(study, as_opened)

        scan.enter("writing")
        from gpuamelia.run.assembly import assemble

        results = assemble(study, first, second, {gene for task in joins for gene in task.only or ()})
        effort = np.sum([outcome.effort["seconds"] for outcome in first + second], axis=0).round(3)
        record |= {
            "seed": settings.inference.seed,
            "device": runner.description,
            "threads": cores if choice else None,
            "quality": study.filters.quality,
            "notes": notes + accounts.notes(cohort),
            "traits": accounts.traits(cohort),
            "counts": {
                "genotyped": len({sample for source in study.sources for sample in source.samples}),
                "alleles_read": accounts.alleles_read,
                "alleles_in_no_set": accounts.alleles_read - accounts.alleles_in_sets,
                "genes": results["gene"].nunique(),
                "genes_tested": results["gene"][results["p"].notna()].nunique(),
                "pieces": len(tasks) + len(joins),
                "pieces_reused": scan.resumed,
            },
            "seconds": scan.seconds,
            "seconds_over_all_workers": dict(zip(STAGES, effort.tolist(), strict=True)),
        }
        if options.out:
            _write(scan, study, cohort, tasks, accounts, results, record)
            publish(store.scratch, out, record)
        store.discard()
        results.attrs["run"] = record
        return results


def _import_writers(options: RunOptions) -> None:
    """pandas and matplotlib take a second, which would otherwise come after the workers have finished."""
    import_module("gpuamelia.run.assembly")
    if options.out and options.report:
        import_module("gpuamelia.output.report").warm_up()


@contextmanager
def _explaining_memory_errors() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise RunError("Out of memory. The same command carries on from here; fewer --threads need less.") from None


def _is_pipe(path: Path) -> bool:
    return str(path) in ("-", "/dev/stdin") or (path.exists() and not path.is_dir() and not is_regular(path))


def _claim(
    scan: _Scan, out: Path, study: Study, cohort: Cohort, merged: list[Path] | None
) -> tuple[dict[str, Any], list[Piece]]:
    """Make sure that the folder and the work in it are this run's. Returns the start of its record, and its tasks."""
    settings, store = scan.settings, scan.store
    record = {
        "format": FORMAT,
        "version": VERSION,
        "fingerprint": fingerprint(settings, study, cohort, store.scratch),
        "options": (settings.with_absolute_paths() if settings.shard else settings).keywords(),
    }
    # Tasks address the seekable copy of a plain gzip file, whose bytes may differ between machines.
    manifest = record | {"copies": sorted(path.stat().st_size for path in store.scratch.iterdir())}
    scan.merged = shards.Shards(merged, manifest) if merged else None
    tasks = scan.merged.tasks if scan.merged else first_round(study)
    if not settings.shard:
        refuse_overwrite(out, record, settings.input_files(), force=settings.run.force)
    store.adopt(manifest | {"shard": settings.shard, "tasks": shards.listing(tasks)}, force=settings.run.force)
    return record, tasks


def _refuse_if_changed(study: Study, as_opened: dict[Path, tuple[int, int]]) -> None:
    for path, stamp in stamps(study).items():
        if stamp != as_opened[path]:
            raise InputError(f"{path} changed during the scan. Run it again once the file is complete.")


def _shard_result(record: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    empty = pd.DataFrame()
    empty.attrs["run"] = record
    return empty


def _write(
    scan: _Scan,
    study: Study,
    cohort: Cohort,
    tasks: list[Piece],
    accounts: Accounts,
    results: "pd.DataFrame",
    record: dict[str, Any],
) -> None:
    from gpuamelia.output.results import write_results

    staged = scan.store.scratch
    write_results(results, staged / "results.tsv")
    with (staged / "variants.tsv").open("wb") as file:
        file.write(variants.HEADER.encode())
        for task in tasks:
            if not (outcome := scan.stored(task, "text")):
                raise RunError(f"{scan.store.path(task)} was changed or removed. The same command makes it again.")
            file.write(outcome.text["variants"].data)
        file.write(
            variants.absent_lines(accounts.absent, [trait.name for trait in cohort.traits], study.masks).encode()
        )
    (staged / "samples.tsv").write_bytes("".join(accounts.sample_lines(cohort)).encode())
    if scan.settings.run.report:
        scan.enter("drawing the report")
        from gpuamelia.output.report import write_report

        write_report(results, staged / "variants.tsv", record, staged)
    scan.enter("finishing")
    (staged / RUN_RECORD).write_text(json.dumps(record, indent=2) + "\n")
