"""Moves a run's finished files into --out, so that those of two runs are never side by side."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gpuamelia.errors import OptionError
from gpuamelia.run.store import difference, read_record

RUN_RECORD = "run.json"
_REPORT = "report.html", "manhattan.png", "manhattan.pdf", "qq.png", "qq.pdf"


def _files_of(record: dict[str, Any]) -> list[str]:
    """The record is first, so it vouches for whatever is there. The results are last, so with them all is there."""
    if not record:
        return []
    report = _REPORT if record.get("options", {}).get("report") else ()
    return [RUN_RECORD, "samples.tsv", "variants.tsv", *report, "results.tsv"]


def refuse_overwrite(out: Path, record: dict[str, Any], inputs: Iterable[Path], *, force: bool) -> None:
    old = read_record(out / RUN_RECORD)
    present = [out / name for name in _replaced(old, record) if (out / name).exists()]
    sources = {path.resolve() for path in inputs}
    for path in present:
        if path.resolve() in sources:
            raise OptionError(f"{path} is one of the inputs, and the results would replace it. Use another --out.")
    if force:
        return
    for path in present:
        if reason := difference(old if path.name in _files_of(old) else {}, record):
            raise OptionError(f"{path} isn't from this run ({reason}). Use another --out, or --force to replace it.")


def publish(staged: Path, out: Path, record: dict[str, Any]) -> None:
    for name in _files_of(record):
        # Or a power cut could leave an empty table, with the work behind it gone.
        with (staged / name).open("r+b") as file:
            os.fsync(file)
    for name in _replaced(read_record(out / RUN_RECORD), record):
        (out / name).unlink(missing_ok=True)
    for name in _files_of(record):
        (staged / name).replace(out / name)


def _replaced(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """In the order in which they are removed."""
    return max(_files_of(old), _files_of(new), key=len)[::-1]
