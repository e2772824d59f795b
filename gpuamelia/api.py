"""The Python interface. The command line is a thin layer over it."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from inspect import cleandoc
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, Unpack

from gpuamelia.interrupts import safe_interrupts
from gpuamelia.keywords import File, MergeOptions, ScanOptions
from gpuamelia.methods.registry import METHODS
from gpuamelia.run.pool import WorkerPool, allowed_cores
from gpuamelia.run.stages import Progress
from gpuamelia.settings import OPTIONS, Settings, refuse_unknown

if TYPE_CHECKING:
    from gpuamelia.output.results import ScanResults
    from gpuamelia.run.shards import Shards

# Genotypes of this size keep workers busy for longer than they take to start.
_WORTH_WORKERS = 16 * 2**20
# A few genes give workers only the survey of relatives and ancestry. With fewer cores, threads read it as quickly.
_CORES_WORTH_A_SURVEY = 4

_Function = TypeVar("_Function", bound=Callable)


def documenting_options(names: Iterable[str]) -> Callable[[_Function], _Function]:
    """Return a decorator that adds these options, with their defaults and help, to a function's docstring."""
    lines = ["", "", "Options", "-------"]
    for name in names:
        option = OPTIONS[name]
        text = option.declaration.help.replace("{tests}", ", ".join(METHODS))
        lines.append(name if option.default in (None, ()) else f"{name} (default {option.default!r})")
        lines += textwrap.wrap(text, 100, initial_indent="    ", subsequent_indent="    ")

    def decorate(function: _Function) -> _Function:
        function.__doc__ = cleandoc(function.__doc__ or "") + "\n".join(lines)
        return function

    return decorate


@documenting_options(OPTIONS)
def scan(*, progress: Progress | None = None, **options: Unpack[ScanOptions]) -> "ScanResults":
    """Test every variant set of a study, and return the table of results.tsv.

    The keywords are the command's options, with underscores: `scan(vcf="cohort.vcf.gz", pheno="pheno.tsv",
    genes="genes.bed", perms=100_000)`. Files are written only if `out` is given. The result is a DataFrame. Its `genes`
    is the table of genes.tsv, which has one p for each gene. Its `variants`, `samples` and `carriers` are the other
    tables, and its `attrs["run"]` holds what run.json does.
    `progress(stage, done, total)` is called as the work goes on, from any thread.

    Raises a GpuameliaError, with a short message, for bad input or options.
    """
    with safe_interrupts():
        return _run(Settings.of(options), progress)


@documenting_options(MergeOptions.__annotations__)
def merge(
    folders: File | Sequence[File], *, progress: Progress | None = None, **options: Unpack[MergeOptions]
) -> "ScanResults":
    """Finish a scan whose shards are in these folders, and return its results as `scan` does.

    The options that affect results are those that the shards were run with.
    """
    refuse_unknown(options, MergeOptions.__annotations__, "merge")
    with safe_interrupts():
        from gpuamelia.run.shards import Shards

        shards = Shards(as_paths(folders))
        kept = {name: value for name, value in shards.options.items() if name not in MergeOptions.__annotations__}
        return _run(Settings.of(kept | options | {"shard": None}), progress, shards)


def as_paths(folders: File | Sequence[File]) -> list[Path]:
    """Return one folder, or several, as a list."""
    return [Path(folder) for folder in ([folders] if isinstance(folders, str | PathLike) else folders)]


def _run(settings: Settings, progress: Progress | None, merged: "Shards | None" = None) -> "ScanResults":
    with closing(WorkerPool(settings.run.threads or allowed_cores())) as pool:
        if not merged and _will_need_workers(settings, pool.cores):
            pool.start_early("gpuamelia.run.work")
        # This loads Numba, which takes a second. Any workers are doing the same meanwhile.
        from gpuamelia.run.driver import run_scan

        return run_scan(settings, pool, progress, merged)


def _will_need_workers(settings: Settings, cores: int) -> bool:
    """Return a guess from the files' sizes, before any is opened. A wrong guess costs only a little time."""
    if settings.run.scheduler:
        return False
    is_narrowed = settings.sets.gene or settings.sets.region
    if is_narrowed and not (settings.structure.needs_common_variants and cores >= _CORES_WORTH_A_SURVEY):
        return False
    genotypes = settings.genotypes
    files = [*genotypes.vcf, *(Path(f"{prefix}.bed") for prefix in genotypes.bfile)]
    files += [Path(f"{prefix}.pgen") for prefix in genotypes.pfile]
    with suppress(OSError):
        return sum(path.stat().st_size for path in files) >= _WORTH_WORKERS
    return False
