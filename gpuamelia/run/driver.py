"""A scan from start to finish."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

import gpuamelia
from gpuamelia.engine.devices import choose
from gpuamelia.errors import OptionError
from gpuamelia.model import Cohort
from gpuamelia.output import variants
from gpuamelia.run import shards
from gpuamelia.run.accounts import Accounts, sample_lines
from gpuamelia.run.duplicates import refuse_duplicates
from gpuamelia.run.fingerprint import fingerprint
from gpuamelia.run.local import Deliver, LocalRunner, allowed_cores
from gpuamelia.run.outcome import Outcome
from gpuamelia.run.store import FORMAT, RUN_RECORD, UNFINISHED, Store, open_store, publish, refuse_overwrite
from gpuamelia.run.study import Study, open_study
from gpuamelia.run.tasks import Task, first_round, second_round
from gpuamelia.run.work import STAGES
from gpuamelia.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

# Called with a stage's name, the pieces of it that are done, and their number (0 where there are no pieces).
Progress = Callable[[str, int, int], None]


class Runner(Protocol):
    @property
    def description(self) -> str: ...
    def run(self, tasks: Sequence[Task], deliver: Deliver) -> None: ...
    def close(self) -> None: ...


@dataclass
class _Scan:
    settings: Settings
    store: Store
    progress: Progress
    seconds: dict[str, float] = field(default_factory=dict)
    resumed: int = 0  # tasks that an earlier run finished
    _stage: str = ""
    _since: float = 0.0

    def enter(self, stage: str) -> None:
        if self._stage:
            self.seconds[self._stage] = round(perf_counter() - self._since, 3)
        self._stage, self._since = stage, perf_counter()
        self.progress(stage, 0, 0)

    def complete(self, runner: Runner, tasks: Sequence[Task]) -> list[Outcome]:
        """The tasks' outcomes, from the store where it has them. Their text stays there."""
        done: dict[str, Outcome] = {}

        def keep(task: Task, outcome: Outcome) -> None:
            outcome.text, done[task.name] = {}, outcome
            self.progress(self._stage, len(done), len(tasks))

        def deliver(task: Task, outcome: Outcome) -> None:
            self.store.save(task.name, outcome)
            keep(task, outcome)

        for task in tasks:
            if stored := self.store.load(task.name):
                keep(task, stored)
        self.resumed += len(done)
        runner.run([task for task in tasks if task.name not in done], deliver)
        return [done[task.name] for task in tasks]


def run_scan(
    settings: Settings, progress: Progress | None = None, merged: tuple[list[Path], str] | None = None
) -> "pd.DataFrame":
    """The results, with run.json's contents as `attrs["run"]`. `merged` is some shards' folders and fingerprint."""
    options, shard = settings.run, settings.shard
    choice = None if options.scheduler else choose(options.device)
    cores = options.threads or allowed_cores()
    if options.scheduler:
        settings = Settings.of(settings.keywords(absolute=True))
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        out = settings.run.out or Path(stack.enter_context(TemporaryDirectory(prefix="gpuamelia-")))
        store = stack.enter_context(open_store(out, shards.folder_name(*shard) if shard else UNFINISHED))
        scan = _Scan(settings, store, progress or (lambda *_: None))

        scan.enter("opening the files")
        study, cohort, notes = open_study(settings, store.scratch)
        tasks = first_round(study)
        record = _claim(scan, out, study, cohort, tasks, merged)

        runner: Runner
        if choice:
            runner = LocalRunner(study, choice, cores, store.scratch)
        else:
            from gpuamelia.run.cluster import ClusterRunner

            runner = ClusterRunner(study, options.device, str(options.scheduler))
        with closing(runner):
            scan.enter("scanning")
            first = scan.complete(runner, shards.share(tasks, *shard) if shard else tasks)
            if shard:
                return _shard_result(record | {"device": runner.description, "folder": str(store.folder)})
            spans = [(study.sources[task.spans[0][0]], task.spans[0][1]) for task in tasks]
            refuse_duplicates([outcome.accounts["keys"] for outcome in first], spans)
            accounts = Accounts(study, first)
            accounts.refuse_if_empty()
            scan.enter("joining genes that span pieces")
            joins = second_round(tasks, [outcome.sightings for outcome in first])
            second = scan.complete(runner, joins)

        scan.enter("writing")
        from gpuamelia.run.assembly import assemble

        results = assemble(study, first, second, {gene for task in joins for gene in task.only or ()})
        effort = np.sum([outcome.effort["seconds"] for outcome in first + second], axis=0).round(3)
        record |= {
            "seed": settings.inference.seed,
            "device": runner.description,
            "threads": cores if choice else None,
            "quality": study.filters.quality,
            "notes": notes,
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
            publish(store.scratch, out)
        store.discard()
        results.attrs["run"] = record
        return results


def _claim(
    scan: _Scan, out: Path, study: Study, cohort: Cohort, tasks: list[Task], merged: tuple[list[Path], str] | None
) -> dict[str, Any]:
    """Make sure that the folder and the work in it are this run's, and start its record."""
    settings, store = scan.settings, scan.store
    if settings.shard and any(store.scratch in path.parents for source in study.sources for path in source.files):
        raise OptionError("--shard can't read a pipe, as every shard and the merge need the genotypes. Give a file.")
    record = {
        "format": FORMAT,
        "version": gpuamelia.__version__,
        "fingerprint": fingerprint(settings, study, cohort, store.scratch),
        "options": settings.keywords(absolute=bool(settings.shard)),
    }
    if merged:
        store.borrowed, expected = merged
        if record["fingerprint"] != expected:
            raise OptionError("The input files have changed since the shards ran. Run them again, with --force.")
    if not (settings.run.force or settings.shard):
        refuse_overwrite(out, record)
    manifest = record | {"shard": settings.shard, "tasks": [task.name for task in tasks]}
    store.adopt(manifest, force=settings.run.force)
    return record


def _shard_result(record: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    empty = pd.DataFrame()
    empty.attrs["run"] = record
    return empty


def _write(
    scan: _Scan,
    study: Study,
    cohort: Cohort,
    tasks: list[Task],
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
            file.write(Outcome.load(scan.store.path(task.name), "text").text["variants"].data)
        file.write(
            variants.absent_lines(accounts.absent, [trait.name for trait in cohort.traits], study.masks).encode()
        )
    (staged / "samples.tsv").write_bytes("".join(sample_lines(cohort)).encode())
    if scan.settings.run.report:
        scan.enter("drawing the report")
        from gpuamelia.output.report import write_report

        write_report(results, staged / "variants.tsv", record, staged)
    scan.enter("finishing")
    (staged / RUN_RECORD).write_text(json.dumps(record, indent=2) + "\n")
