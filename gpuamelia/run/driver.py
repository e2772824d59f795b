"""A scan from start to finish."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from gpuamelia.engine.devices import DeviceChoice, choose
from gpuamelia.errors import InputError, OptionError, RunError
from gpuamelia.readers.genotypes import is_regular_file
from gpuamelia.run import batching, shards, writing
from gpuamelia.run.accounts import Accounts
from gpuamelia.run.cluster import ClusterExecutor
from gpuamelia.run.duplicates import DuplicateFinder
from gpuamelia.run.fingerprint import fingerprint, stamps
from gpuamelia.run.gene_names import GeneNames, found_extents
from gpuamelia.run.leave_one_out import UsedVariants, leave_one_out_round
from gpuamelia.run.piece_result import PieceResult, Table
from gpuamelia.run.pieces import Piece, first_round, second_round
from gpuamelia.run.pool import Executor, Queue, WorkerPool
from gpuamelia.run.publish import RUN_RECORD, publish, refuse_overwrite
from gpuamelia.run.records import FORMAT, Record
from gpuamelia.run.report_writer import ReportWriter
from gpuamelia.run.scheduler import Scheduler
from gpuamelia.run.stages import Progress, Stages
from gpuamelia.run.store import UNFINISHED, Store, open_store
from gpuamelia.run.structure import StudyStructure, stored_or_new_survey
from gpuamelia.run.study import open_study
from gpuamelia.run.subgroups import with_subgroups
from gpuamelia.run.work import STEPS
from gpuamelia.run.workspace import Workspace
from gpuamelia.settings import Settings
from gpuamelia.version import VERSION
from gpuamelia.wording import counted

if TYPE_CHECKING:
    from gpuamelia.output.results import ScanResults

# With this many cores and a GPU, the main process only counts: Python's lock would hold up the card's launches.
# The figures then get a process too, with or without a GPU.
_CORES_TO_RESERVE_ONE = 4

_log = logging.getLogger(__name__)


def run_scan(
    settings: Settings, pool: WorkerPool, progress: Progress | None = None, merged: shards.Shards | None = None
) -> "ScanResults":
    """Return the results. A shard's tables are empty. `merged` has the shards, if this is their merge."""
    choice = None if settings.run.scheduler else choose(settings.run.device)
    if settings.run.scheduler:
        settings = settings.with_absolute_paths()
    if settings.shard and (pipes := [path for path in settings.input_files() if _is_pipe(path)]):
        raise OptionError(f"--shard can't read the pipe {pipes[0]}, as the merge reads the inputs again. Give a file.")
    with _explaining_memory_errors(), threadpool_limits(1), ExitStack() as stack:
        out = settings.run.out or Path(stack.enter_context(TemporaryDirectory(prefix="gpuamelia-")))
        folder = shards.folder_name(*settings.shard) if settings.shard else UNFINISHED
        store = stack.enter_context(open_store(out, folder))
        stack.callback(pool.close)  # Nothing may write in the store once it is unlocked.
        scan = _Scan(settings, out, store, Stages(progress), merged, pool.cores)
        if scan.report_writer:
            stack.callback(scan.report_writer.close)
        scan.allow_for_structure(choice, pool)
        scan.test_every_set(pool, choice)
        return scan.shard_result() if settings.shard else scan.results(pool)


class _Scan:
    """One run's state. `run_scan` calls its public methods in the order in which they come here."""

    def __init__(
        self, settings: Settings, out: Path, store: Store, stages: Stages, merged: shards.Shards | None, cores: int
    ) -> None:
        """Open the study, and make sure that the folder and the work in it are this run's."""
        self._settings = settings
        self._out = out
        self._store = store
        self._stages = stages
        self._merged = merged
        stages.enter("opening the files")
        self._study, self._cohort, notes = open_study(settings, store.scratch, cores)
        self._stamps_at_start = stamps(self._study)
        self._record: Record = {
            "format": FORMAT,
            "version": VERSION,
            "fingerprint": fingerprint(settings, self._study, self._cohort, store.scratch),
            "options": (settings.with_absolute_paths() if settings.shard else settings).keywords(),
            "notes": notes,
        }
        self._first_round = self._claim_folder()
        self._second_round: list[Piece] = []
        self._leave_one_out_round: list[Piece] = []
        self._used_variants = UsedVariants()
        has_report = settings.run.out and settings.run.report and not settings.shard
        self.report_writer = ReportWriter() if has_report else None

    def _claim_folder(self) -> list[Piece]:
        """Refuse to mix this run's work with another's, and return the pieces of the first round."""
        settings = self._settings
        # Pieces address the seekable copy of a plain gzip file, whose bytes may differ between machines.
        manifest = self._record | {"copies": sorted(path.stat().st_size for path in self._store.scratch.iterdir())}
        if self._merged:
            self._merged.refuse_changed_inputs(manifest)
        pieces = (self._merged and self._merged.pieces) or first_round(self._study)
        if not settings.shard:
            refuse_overwrite(self._out, self._record, settings.input_files(), force=settings.run.force)
        manifest |= {"shard": settings.shard, "tasks": shards.listing(pieces)}
        self._note_redone(self._store.adopt(manifest, force=settings.run.force), "stored piece")
        if self._merged:
            self._note_redone(self._merged.out_of_date, "shard")
        return pieces

    def _note_redone(self, count: int, noun: str) -> None:
        """Warn, in the log and in run.json, that so many stored pieces or shards are out of date."""
        if count:
            what = counted(count, noun)
            note = f"{what} came from an earlier gpuamelia, whose statistics are out of date. That work is done again."
            _log.warning(note)
            self._record["notes"] = [*self._record["notes"], note]

    def allow_for_structure(self, choice: DeviceChoice | None, pool: WorkerPool) -> None:
        """Leave out relatives and add ancestry components, as the options say."""
        self._stages.enter("finding relatives and ancestry")
        others = self._merged.folders if self._merged else shards.folders_in(self._out)
        survey = stored_or_new_survey(self._settings, self._study, self._store, others, choice, pool)
        self._structure = StudyStructure(self._settings, self._study, self._cohort, survey, pool.cores)
        self._study = self._structure.study
        self._cohort = self._structure.cohort

    def test_every_set(self, pool: WorkerPool, choice: DeviceChoice | None) -> None:
        """Finish and store every piece, on this machine or, with no `choice`, on the cluster."""
        study = with_subgroups(self._study, self._cohort, self._record["notes"])
        self._study = study
        options = self._settings.run
        can_spare_a_core = min(pool.cores, len(self._first_round)) >= _CORES_TO_RESERVE_ONE
        if self.report_writer and can_spare_a_core:
            self.report_writer.start_process()
        if choice:
            batches = batching.on_this_machine(study, choice, pool.cores)
            reserve = batches.on_gpu and can_spare_a_core
            pool.share(Workspace(study, choice, batches.readers_a_gpu), reserve_this_process=reserve)
            _log.info(
                "%d people, %d pieces, %d cores, %s",
                study.people,
                len(self._first_round),
                pool.cores,
                choice.description,
            )
            self._run_pieces(pool, batches)
            self._record |= {"device": choice.description, "threads": pool.cores}
        else:
            with closing(ClusterExecutor(study, options.device, str(options.scheduler))) as cluster:
                self._run_pieces(cluster, batching.on_a_cluster(study))
            self._record |= {"device": cluster.description, "threads": None}

    def _run_pieces(self, executor: Executor, batches: batching.Batching) -> None:
        """Read each round of pieces, and return once all are counted, refined and stored."""
        study = self._study
        shard = self._settings.shard
        scheduler = Scheduler(study, executor, batches, self._store, self._stages.report)
        self._scheduler = scheduler
        duplicates = DuplicateFinder(study)

        def on_read(piece: Piece, result: PieceResult) -> None:
            duplicates.add(piece, result)
            if self._settings.sets.leave_one_out:
                self._used_variants.add(piece, result)

        self._stages.enter("scanning")
        if shard:
            scheduler.read(shards.share(self._first_round, *shard), self._load, on_read)
        else:
            executor.submit(writing.import_writers, self.report_writer, then=lambda _: None, queue=Queue.HERE)
            first = scheduler.read(self._first_round, self._load, on_read)
            self._refuse_if_changed()
            gene_extents = [result.gene_extents for result in first]
            found_at = found_extents(study, gene_extents)
            self._accounts = Accounts(study, first, found_at)
            self._accounts.refuse_if_empty()
            self._names = GeneNames(study, found_at)
            self._read_later_rounds(gene_extents)
        self._refuse_if_changed()
        self._stages.enter("permuting and refining")
        scheduler.finish()

    def _read_later_rounds(self, gene_extents: list[Table]) -> None:
        """Read the genes that span pieces and any sets of --leave-one-out, given where the first round found genes."""
        study = self._study
        extents = self._names.in_extents(gene_extents)
        self._second_round = self._names.with_keys(second_round(study, self._first_round, extents))
        self._stages.enter("joining genes that span pieces")
        self._scheduler.read(self._second_round, self._load)
        if self._settings.sets.leave_one_out:
            self._used_variants.name_of_key = self._names.name_of_key
            pieces = leave_one_out_round(study, self._first_round, extents, self._used_variants)
            self._leave_one_out_round = self._names.with_keys(pieces)
            self._stages.enter("leaving out each variant")
            self._scheduler.read(self._leave_one_out_round, self._load)

    def _load(self, piece: Piece, *tables: str) -> PieceResult | None:
        """Return a finished piece's result, from the shards or the store, or None. Naming tables loads only those."""
        if self._merged and piece in self._merged:
            return self._merged.load(piece, *tables)
        return self._store.load(piece, *tables)

    def _refuse_if_changed(self) -> None:
        for path, stamp in stamps(self._study).items():
            if stamp != self._stamps_at_start[path]:
                raise InputError(f"{path} changed during the scan. Run it again once the file is complete.")

    def shard_result(self) -> "ScanResults":
        """Return results with no rows, whose record says where the shard is."""
        from gpuamelia.output.results import ScanResults

        empty = ScanResults()
        empty.genes = empty.copy()
        empty.saved_tables = {}
        empty.attrs["run"] = self._record | {"folder": str(self._store.folder)}
        return empty

    def results(self, pool: WorkerPool) -> "ScanResults":
        """Return the results, having written all the outputs if there is an --out."""
        self._stages.enter("writing")
        from gpuamelia.output.saved_table import SavedTable

        staged = self._store.scratch.absolute()
        with writing.copying_stored_lines(staged, self._study, self._accounts, self._stored_lines):
            results = self._assemble()
            writing.write_samples(staged, self._accounts, self._structure)
        names = [path.name for path in staged.glob("*.tsv")]
        out = self._settings.run.out
        if out:
            self._publish(staged, results, pool)
        results.saved_tables = {name: SavedTable((out or staged) / name, is_temporary=not out) for name in names}
        self._store.discard()
        results.attrs["run"] = self._record
        return results

    def _assemble(self) -> "ScanResults":
        """Return the tables of results, and complete the record for run.json."""
        from gpuamelia.run.assembly import ScanFindings, assemble
        from gpuamelia.run.follow_up_tables import group_tables, leave_one_out_table

        study = self._study
        first, second, left_out = (
            [self._scheduler.results[piece.name] for piece in pieces]
            for pieces in (self._first_round, self._second_round, self._leave_one_out_round)
        )
        redone = {gene for piece in self._second_round for gene in piece.only or ()}
        findings = ScanFindings.of_rounds(study, list(map(self._names.in_result, first)), second, redone)
        results = assemble(study, findings)
        if study.filters.model == "recessive":
            _refuse_untested_trait(results)
        if study.subgroups:
            results.groups, results.heterogeneity = group_tables(study, findings)
        if left_out:
            results.leave_one_out = leave_one_out_table(study, findings, left_out, self._used_variants)
        self._complete_record(results)
        return results

    def _complete_record(self, results: "ScanResults") -> None:
        study = self._study
        accounts = self._accounts
        pieces = self._scheduler.results.values()
        effort = np.sum([result.effort["seconds"] for result in pieces], axis=0).round(3)
        traits = accounts.traits(self._cohort)
        for trait, verdict in zip(traits, self._structure.verdicts(results), strict=True):
            trait["verdict"] = verdict
        self._record |= {
            "seed": study.inference.seed,
            "autosomes": study.autosomes,
            "quality": study.filters.quality,
            "notes": self._record["notes"] + self._names.notes() + accounts.notes(self._cohort),
            "traits": traits,
            "structure": self._structure.record(),
            "counts": {
                "genotyped": study.genotyped,
                **accounts.counts(),
                "genes": results.genes["gene"].nunique(),
                "genes_tested": results["gene"][results["p"].notna()].nunique(),
                "pieces": len(pieces),
                "pieces_reused": self._scheduler.reused,
            },
            "seconds": self._stages.seconds,
            "seconds_over_all_workers": dict(zip(STEPS, effort.tolist(), strict=True)),
        }

    def _publish(self, staged: Path, results: "ScanResults", pool: WorkerPool) -> None:
        """Write the rest of the outputs, and move them all into --out."""
        with writing.writing_results(staged, results, pool):
            if self.report_writer:
                self._stages.enter("drawing the report")
                self.report_writer.write(results, self._record, staged)
        self._stages.enter("finishing")
        (staged / RUN_RECORD).write_text(json.dumps(self._record, indent=2) + "\n")
        publish(staged, self._out, self._record)

    def _stored_lines(self, table: str) -> Iterator[memoryview]:
        """Yield each piece's lines of variants.tsv or carriers.tsv, with the genes' final names."""
        for piece in self._first_round:
            result = self._load(piece, "text")
            if not result:
                raise RunError(f"{self._store.path(piece)} was changed or removed. The same command makes it again.")
            yield self._names.in_lines(result.text[table].data)


def _refuse_untested_trait(results: "ScanResults") -> None:
    """With --model recessive, variants can be used and yet leave no set with a carrier."""
    for trait, tested in results.groupby("trait", sort=False)["p"].count().items():
        if not tested:
            raise InputError(
                f"{trait}: nobody has two minor alleles in any set, so --model recessive has nothing to test. "
                "Raise --maf, or widen --mask."
            )


@contextmanager
def _explaining_memory_errors() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise RunError("Out of memory. The same command carries on from here; fewer --threads need less.") from None


def _is_pipe(path: Path) -> bool:
    return str(path) in ("-", "/dev/stdin") or (path.exists() and not path.is_dir() and not is_regular_file(path))
