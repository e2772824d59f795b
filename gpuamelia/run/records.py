"""Reads and compares the records that say how stored work was made: a folder's manifest, and run.json."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuamelia.run.fingerprint import changes
from gpuamelia.version import STATISTICS_VERSION

# Raise this when what is stored changes, and go on opening the older forms: tests/run/stored holds one of each.
FORMAT = 2

Record = dict[str, Any]


def read_record(path: Path) -> Record:
    """Return a manifest or a run.json. It is empty if the file is absent, damaged or not one of ours."""
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        record = json.loads(path.read_bytes())
        is_ours = isinstance(record, dict) and isinstance(record.get("format"), int)
        if is_ours and isinstance(record.get("fingerprint"), dict):
            return record
    return {}


def is_from_later_release(record: Record) -> bool:
    """Return whether the record's format or statistics are newer than this release knows."""
    return record["format"] > FORMAT or _statistics_version(record) > STATISTICS_VERSION


def is_out_of_date(record: Record) -> bool:
    """Return whether this release would store or compute the record's work differently."""
    return record["format"] < FORMAT or _statistics_version(record) < STATISTICS_VERSION


def difference(old: Record, new: Record) -> str:
    """Return what sets two runs apart, in words. It is empty if they have the same inputs and options."""
    if not old:
        return "no record of how it was made"
    if is_from_later_release(old):
        return f"a later gpuamelia, {old.get('version')}"
    changed = changes(old["fingerprint"], new["fingerprint"])
    return f"a change in {changed}" if changed else ""


def difference_in_work(old: Record, new: Record) -> str:
    """Return `difference` for two manifests, where nothing is lost if out-of-date pieces are taken for this run's.

    Those are never used. And an earlier release may have coded the same phenotypes differently, so that is overlooked.
    """
    if old and is_out_of_date(old):
        old = old | {"fingerprint": old["fingerprint"] | {"people": new["fingerprint"]["people"]}}
    return difference(old, new)


def _statistics_version(record: Record) -> int:
    return record["fingerprint"].get("statistics", 1)
