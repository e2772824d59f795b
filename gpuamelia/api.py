"""The Python interface. The command line is a thin layer over it."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from inspect import cleandoc
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, Unpack

from gpuamelia.keywords import File, MergeOptions, ScanOptions
from gpuamelia.methods.registry import METHODS
from gpuamelia.run.driver import Progress, run_scan
from gpuamelia.run.shards import find_shards
from gpuamelia.settings import OPTIONS, Settings, refuse_unknown

if TYPE_CHECKING:
    import pandas as pd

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


@documenting_options(ScanOptions.__annotations__)
def scan(*, progress: Progress | None = None, **options: Unpack[ScanOptions]) -> "pd.DataFrame":
    """Test every variant set of a study, and return the table of results.tsv.

    The keywords are the command's options, with underscores: `scan(vcf="cohort.vcf.gz", pheno="pheno.tsv",
    genes="genes.bed", perms=100_000)`. Files are written only if `out` is given. `attrs["run"]` of the result holds
    what run.json does. `progress(stage, done, total)` is called as the work goes on, from any thread.

    Raises a GpuameliaError, with a short message, for bad input or options.
    """
    return run_scan(Settings.of(options), progress)


@documenting_options(MergeOptions.__annotations__)
def merge(
    folders: File | Sequence[File], *, progress: Progress | None = None, **options: Unpack[MergeOptions]
) -> "pd.DataFrame":
    """Finish a scan whose shards are in these folders, and return its results as `scan` does.

    The options that affect results are those that the shards were run with.
    """
    refuse_unknown(options, MergeOptions.__annotations__, "merge")
    if isinstance(folders, str | PathLike):
        folders = [folders]
    shards, manifest = find_shards([Path(folder) for folder in folders])
    kept = {name: value for name, value in manifest["options"].items() if name not in MergeOptions.__annotations__}
    return run_scan(Settings.of(kept | options | {"shard": None}), progress, (shards, manifest["fingerprint"]))
