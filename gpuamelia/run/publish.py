"""Moves a run's finished files into --out, so that those of two runs are never side by side."""

import os
from collections.abc import Iterable
from pathlib import Path

from gpuamelia.errors import OptionError
from gpuamelia.interrupts import uninterrupted
from gpuamelia.run.records import Record, difference, read_record

RUN_RECORD = "run.json"
_REPORT = "report.html", "manhattan.png", "manhattan.pdf", "qq.png", "qq.pdf"


def _files_of(record: Record) -> list[str]:
    """Return the names of a run's files, in the order in which they appear.

    The record is first, so it vouches for whatever is there. The results are last, so with them all is there.
    """
    if not record:
        return []
    options = record.get("options", {})
    names = [RUN_RECORD, "samples.tsv", "variants.tsv"]
    if record["format"] >= 2:
        names += ["genes.tsv", "relatives.tsv"]
    if options.get("carriers"):
        names.append("carriers.tsv")
    if options.get("leave_one_out"):
        names.append("leave_one_out.tsv")
    if options.get("by") or "meta" in record:
        names += "groups.tsv", "heterogeneity.tsv"
    if options.get("report"):
        names += _REPORT
    return [*names, "results.tsv"]


def refuse_overwrite(out: Path, record: Record, inputs: Iterable[Path], *, force: bool) -> None:
    """Raise if publishing would replace an input or, without `force`, a file that this same run didn't write."""
    old = read_record(out / RUN_RECORD)
    present = [out / name for name in _replaced(old, record) if (out / name).exists()]
    resolved_inputs = {path.resolve() for path in inputs}
    for path in present:
        if path.resolve() in resolved_inputs:
            raise OptionError(f"{path} is one of the inputs, and the results would replace it. Use another --out.")
    if force:
        return
    for path in present:
        if reason := difference(old if path.name in _files_of(old) else {}, record):
            raise OptionError(f"{path} isn't from this run ({reason}). Use another --out, or --force to replace it.")


def publish(staged: Path, out: Path, record: Record) -> None:
    """Remove the files of any earlier run from `out`, and move this run's there from `staged`."""
    for name in _files_of(record):
        # Otherwise a power cut could leave an empty table, with the work behind it gone.
        with (staged / name).open("r+b") as file:
            os.fsync(file)
    _move_in(staged, out, record)


@uninterrupted
def _move_in(staged: Path, out: Path, record: Record) -> None:
    for name in _replaced(read_record(out / RUN_RECORD), record):
        (out / name).unlink(missing_ok=True)
    for name in _files_of(record):
        (staged / name).replace(out / name)


def _replaced(old: Record, new: Record) -> list[str]:
    """Return the files of both runs in the order in which they are removed: the results first, and the record last."""
    between = dict.fromkeys(_files_of(old)[1:-1] + _files_of(new)[1:-1])
    return ["results.tsv", *between, RUN_RECORD]
