"""Shares of the first round for a job array, and the checks before they are merged."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.calls import Span
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.pieces import Piece
from gpuamelia.run.store import FORMAT, MANIFEST, Store, difference


def folder_name(shard: int, shards: int) -> str:
    return f"shard-{shard}-of-{shards}"


def share(tasks: Sequence[Piece], shard: int, shards: int) -> Sequence[Piece]:
    """Neighbouring tasks, so that a shard reads one stretch of the files."""
    return tasks[(shard - 1) * len(tasks) // shards : shard * len(tasks) // shards]


def listing(tasks: Sequence[Piece]) -> list[list[Any]]:
    """For a manifest. A merge takes its tasks from there, as a later release may cut the files elsewhere."""
    return [
        [task.name, task.spans[0][0], *map(int, task.spans[0][1]), task.cut_before, task.cut_after] for task in tasks
    ]


def _tasks_in(manifest: dict[str, Any]) -> list[Piece]:
    return [
        Piece(name, ((source, Span(start, stop)),), cut_before, cut_after)
        for name, source, start, stop, cut_before, cut_after in manifest["tasks"]
    ]


def find_shards(folders: Sequence[Path]) -> tuple[list[Path], dict[str, Any]]:
    """The shards of one run, in or at these folders, in order, and the first one's manifest."""
    if not folders:
        raise OptionError("merge needs a folder: the --out of the runs with --shard.")
    found: dict[int, Path] = {}
    first = None
    for path in (path for folder in folders for path in _shards_in(folder)):
        manifest = (store := Store(path)).manifest
        if not manifest:
            raise InputError(
                f"{path} is unfinished or damaged: it has no sound {MANIFEST}. Run it again, with --force."
            )
        if manifest["format"] > FORMAT:
            raise InputError(f"{path} was written by a later gpuamelia ({manifest['version']}). Merge it with that.")
        first = first or store
        if reason := _disagreement(first.manifest, manifest):
            raise InputError(
                f"{path} and {first.folder} are shards of different runs ({reason}). Move one away, or run it again."
            )
        found.setdefault(manifest["shard"][0], path)
    assert first
    shards = first.manifest["shard"][1]
    if missing := [shard for shard in range(1, shards + 1) if shard not in found]:
        listed = ", ".join(map(str, missing[:10])) + (" and more" if len(missing) > 10 else "")
        raise InputError(
            f"Of {shards} shards, these are missing: {listed}. Run them, as with --shard {missing[0]}/{shards}."
        )
    return [found[shard] for shard in sorted(found)], first.manifest


def _shards_in(folder: Path) -> list[Path]:
    paths = [folder] if (folder / MANIFEST).exists() else sorted(folder.glob("shard-[0-9]*-of-*[0-9]/"))
    if not paths or (paths == [folder] and Store(folder).manifest.get("shard", True) is None):
        raise InputError(f"{folder} holds no shard. Give the --out of the runs with --shard.")
    return paths


def _disagreement(one: dict[str, Any], other: dict[str, Any]) -> str:
    if one["shard"][1] != other["shard"][1]:
        return f"of {one['shard'][1]} and of {other['shard'][1]} shards"
    if one["version"] != other["version"]:
        return f"gpuamelia {one['version']} and {other['version']}"
    if reason := difference(one, other):
        return reason
    if (one["tasks"], one["copies"]) != (other["tasks"], other["copies"]):
        return "they cut the genotypes differently, as when an index is added in between"
    return ""


class Shards:
    """The first round of a merge, from what `find_shards` found."""

    def __init__(self, folders: Sequence[Path], manifest: dict[str, Any]) -> None:
        """`manifest` describes the inputs as they are now."""
        stored = Store(folders[0]).manifest
        if reason := difference(stored, manifest):
            raise InputError(f"The inputs aren't those that the shards read ({reason}). Run them again, with --force.")
        if stored["copies"] != manifest["copies"]:
            raise InputError("Plain gzip is unpacked differently here. Merge on the shards' machines, or use bgzip.")
        self.tasks = _tasks_in(stored)
        self._homes: dict[str, Store] = {}
        for store in map(Store, folders):
            del store.manifest["tasks"]  # A thousand copies of the list would be large.
            self._homes |= {task.name: store for task in share(self.tasks, *store.manifest["shard"])}

    def load(self, task: Piece, *tables: str) -> PieceResult:
        home = self._homes[task.name]
        if outcome := home.load(task, *tables):
            return outcome
        path, (shard, shards) = home.path(task), home.manifest["shard"]
        fault = f"{path} is damaged, or from another run" if path.exists() else f"{home.folder} is unfinished"
        raise InputError(f"{fault}. Run its command again, with --shard {shard}/{shards}.")
