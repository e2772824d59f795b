"""The command. The scan is the bare command, and the rest are subcommands."""

import atexit
import gc
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import gpuamelia
from gpuamelia.cli.power import power
from gpuamelia.cli.scan_options import DEFAULT_OUT, with_options
from gpuamelia.cli.simulate import simulate
from gpuamelia.errors import GpuameliaError, OptionError
from gpuamelia.keywords import MergeOptions

_FILE_LISTS = ("--vcf", "--bfile", "--pfile")
Verbose = Annotated[
    bool, typer.Option("--verbose", metavar="", help="Log each stage and piece of work on standard error.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"gpuamelia {gpuamelia.__version__}")
        raise typer.Exit


def _run(function_name: str, *arguments: Any, verbose: bool, **options: Any) -> None:
    from gpuamelia.cli.progress import showing_progress
    from gpuamelia.cli.summary import summarise

    with showing_progress(verbose=verbose) as progress:
        results = getattr(gpuamelia, function_name)(*arguments, progress=progress, **options)
    summarise(results)


@with_options(out=DEFAULT_OUT)
def scan(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, metavar="", help="Show the version.")
    ] = False,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Gene-based rare-variant association tests, with permutations batched on the GPU.

    [bold]gpuamelia --vcf cohort.vcf.gz --pheno pheno.tsv --trait status --genes genes.bed[/]

    Other commands, each with its own --help: [bold]demo[/] scans a small simulated study, [bold]simulate[/] writes one, [bold]power[/] compares the tests, [bold]merge[/] joins shards, and [bold]meta[/] combines the scans of several studies.
    """  # noqa: E501 (help keeps the line breaks of a docstring)
    _run("scan", verbose=verbose, **options)


@with_options(["tests", "perms", "seed", "out", "device", "threads", "force"], out="gpuamelia-demo")
def demo(verbose: Verbose = False, **options: Any) -> None:
    """Simulate a small study with planted genes, and scan it."""
    from gpuamelia.cli.compile_ahead import compiling_ahead
    from gpuamelia.simulate.demo import write_demo

    folder = Path(options["out"]) / "study"
    inputs = {"vcf": folder / "cohort.vcf.gz", "pheno": folder / "pheno.tsv", "genes": folder / "genes.bed"}
    with compiling_ahead(options):
        write_demo(folder)
        print(
            "Scanning a simulated study:\n  gpuamelia",
            *(f"--{name} {path}" for name, path in inputs.items()),
            "--trait status\n",
        )
        _run("scan", verbose=verbose, trait="status", **inputs, **options)


@with_options(MergeOptions.__annotations__)
def merge(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR", help="The --out of the runs with --shard.", show_default=False)
    ],
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Join the shards of a scan. Its tables go to --out, or else beside the first folder's shards."""
    beside = folders[0].parent if folders[0].match("shard-*-of-*") else folders[0]
    _run("merge", folders, verbose=verbose, **options | {"out": options["out"] or beside})


@with_options(["out", "report", "force"], out="gpuamelia-meta")
def meta(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR", help="The --out of each study's scan.", show_default=False)
    ],
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Combine the finished scans of studies that share no people, from their tables alone."""
    _run("meta", folders, verbose=verbose, **options)


def _one_flag_a_file(arguments: list[str]) -> list[str]:
    """Return the arguments with --vcf, --bfile or --pfile before each of their files.

    The shell turns `--vcf chr*.vcf.gz` into one flag and many files. A quoted pattern is expanded here.
    """
    from glob import glob

    spread: list[str] = []
    taking = None  # the option whose files are being listed
    for argument in arguments:
        if argument.startswith("--"):
            taking = argument if argument in _FILE_LISTS else None
            spread.append(argument)
        elif taking:
            files = [argument] if Path(argument).exists() else sorted(glob(argument)) or [argument]  # noqa: PTH207
            for file in files:
                spread += [file] if spread[-1] == taking else [taking, file]
        else:
            spread.append(argument)
    return spread


def _refuse_repeats(app: typer.Typer, arguments: list[str]) -> None:
    """The parser would keep the last value and ignore the rest."""
    given = Counter(argument.partition("=")[0] for argument in arguments if argument.startswith("--"))
    if not (repeated := {name for name, times in given.items() if times > 1}):
        return
    for option in typer.main.get_command(app).params:
        for name in repeated.intersection(option.opts):
            if not (option.multiple or getattr(option, "is_flag", False)):
                raise OptionError(f"{name} is given {given[name]} times. Give it once, joining its values or files.")


def main(arguments: list[str] | None = None) -> None:
    # Before NumPy loads: the scan spreads its own work over the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A scan makes few cycles, and looking for them takes 0.1 s for each 200,000 objects. The libraries have that many.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:] if arguments is None else arguments
    commands = {command.__name__: command for command in (demo, simulate, power, merge, meta)}
    command = scan
    name = "gpuamelia"
    if arguments and arguments[0] in commands:
        command = commands[arguments[0]]
        name += f" {arguments[0]}"
        arguments = arguments[1:]
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="rich")
    app.command(no_args_is_help=command is scan, context_settings={"help_option_names": ["-h", "--help"]})(command)
    try:
        _refuse_repeats(app, arguments)
        app(_one_flag_a_file(arguments), prog_name=name)
    except GpuameliaError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, OptionError) else 1)
