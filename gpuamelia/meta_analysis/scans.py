"""Reads the folders of finished scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gpuamelia.errors import InputError, OptionError, first_line
from gpuamelia.methods.registry import OMNIBUS
from gpuamelia.output.results import GENE_COLUMNS, RESULT_COLUMNS
from gpuamelia.output.saved_table import TEXT_COLUMNS, read_table
from gpuamelia.run import shards
from gpuamelia.run.publish import RUN_RECORD
from gpuamelia.run.records import Record, is_from_later_release, is_out_of_date, read_record

_COPY_AGAIN = "Copy the scan's folder again, unedited."


@dataclass(frozen=True)
class FinishedScan:
    name: str  # in the tables and the report
    folder: Path
    run: Record

    @property
    def options(self) -> dict[str, Any]:
        return self.run["options"]

    @property
    def traits(self) -> dict[str, dict[str, Any]]:
        """The entries of run.json, by name."""
        return {trait["name"]: trait for trait in self.run["traits"]}

    @property
    def build(self) -> str | None:
        """The genome build, if the scan knew it."""
        build = self.run["fingerprint"].get("build")
        return None if build == "auto" else build

    def genes(self) -> pd.DataFrame:
        """Return genes.tsv."""
        rows = self.run["counts"]["genes"] * len(self.traits)
        return self._results_table("genes.tsv", GENE_COLUMNS, ["trait", "gene"], rows)

    def results(self) -> pd.DataFrame:
        """Return results.tsv."""
        rows_a_gene = 0
        for trait in self.traits.values():
            has_omnibus = OMNIBUS in trait["tests"]
            rows_a_gene += len(trait["variants"]) * (len(trait["tests"]) - has_omnibus) + has_omnibus
        keys = ["trait", "gene", "mask", "test"]
        return self._results_table("results.tsv", RESULT_COLUMNS, keys, self.run["counts"]["genes"] * rows_a_gene)

    def people(self) -> dict[str, set[str]] | None:
        """Return the IDs of those who were analysed for each trait, or None if samples.tsv was left out."""
        if not (self.folder / "samples.tsv").exists():
            return None
        table = self._table("samples.tsv", ["trait", "sample", "status"])
        used = table[table["status"].str.startswith("used", na=False)]
        return {trait: set(used["sample"][used["trait"] == trait].tolist()) for trait in self.traits}

    def _table(self, name: str, columns: Sequence[str]) -> pd.DataFrame:
        path = self.folder / name
        if not path.is_file():
            raise InputError(f"{path} is missing. {_COPY_AGAIN}")
        try:
            table = read_table(path.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{path} can't be read ({first_line(error)}). {_COPY_AGAIN}") from None
        if absent := [column for column in columns if column not in table]:
            raise InputError(f"{path} has no column {absent[0]}. {_COPY_AGAIN}")
        return table

    def _results_table(self, name: str, columns: Sequence[str], keys: list[str], rows: int) -> pd.DataFrame:
        """Return the table if it is whole. One that was cut down to its hits would give false discoveries."""
        path = self.folder / name
        table = self._table(name, columns)
        if len(table) != rows:
            raise InputError(f"{path} has {len(table):,} rows, and the scan wrote {rows:,}. {_COPY_AGAIN}")
        if table.duplicated(keys).any():
            raise InputError(f"{path} has two rows for {table['gene'][table.duplicated(keys)].iloc[0]}. {_COPY_AGAIN}")
        for column in columns:
            if column not in TEXT_COLUMNS and table[column].dtype.kind not in "fi":
                raise InputError(f"{path}: the column {column} holds something other than numbers. {_COPY_AGAIN}")
        if ((table["p"] <= 0) | (table["p"] > 1)).any():
            raise InputError(f"{path} has a p that isn't above 0 and at most 1. {_COPY_AGAIN}")
        return table


def open_scans(folders: Sequence[Path]) -> list[FinishedScan]:
    """Return the scans, each named after its folder, or after its whole path if two folders have one name."""
    if len(folders) < 2:
        raise OptionError("meta needs the folders of at least two scans.")
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names):
        names = [str(folder) for folder in folders]
    return [FinishedScan(name, folder, _run_record(folder)) for name, folder in zip(names, folders, strict=True)]


def _run_record(folder: Path) -> Record:
    """Return the folder's run.json, or refuse a folder that isn't a finished scan of this version."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the --out of each scan.")
    if shards.folders_in(folder) and not (folder / RUN_RECORD).exists():
        raise InputError(f"{folder} holds shards. Finish that scan first, with `gpuamelia merge {folder}`.")
    run = read_record(folder / RUN_RECORD)
    if not run:
        raise InputError(
            f"{folder} has no {RUN_RECORD} of a finished scan. Give the --out of a scan that ran to its end."
        )
    if is_from_later_release(run):
        raise InputError(
            f"{folder} is from a later gpuamelia, {run.get('version')}. Upgrade, and combine it with that."
        )
    if is_out_of_date(run):
        raise InputError(
            f"{folder} is from an earlier gpuamelia, whose p-values and effects can't be combined rightly. "
            "Run that scan's command again with this version."
        )
    if "meta" in run:
        raise InputError(f"{folder} is itself a meta-analysis. Give the folders of its studies instead.")
    if not {"options", "traits", "counts"} <= run.keys():
        raise InputError(f"{folder / RUN_RECORD} is incomplete. {_COPY_AGAIN}")
    return run
