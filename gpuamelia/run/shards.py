"""Shares of the first round for a job array, and the checks before they are merged."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from gpuamelia.errors import InputError
from gpuamelia.run.store import FORMAT, MANIFEST, read_json

T = TypeVar("T")


def folder_name(shard: int, shards: int) -> str:
    return f"shard-{shard}-of-{shards}"


def share(tasks: Sequence[T], shard: int, shards: int) -> Sequence[T]:
    """Neighbouring tasks, so that a shard reads one stretch of the files."""
    return tasks[(shard - 1) * len(tasks) // shards : shard * len(tasks) // shards]


def find_shards(folders: Sequence[Path]) -> tuple[list[Path], dict[str, Any]]:
    """The finished shards of one run, in or at these folders, and the first one's manifest."""
    found: dict[Path, dict[str, Any]] = {}
    for folder in folders:
        manifests = {
            path.resolve(): read_json(path / MANIFEST) for path in (folder, *sorted(folder.glob("shard-*-of-*")))
        }
        if not (here := {path: manifest for path, manifest in manifests.items() if manifest.get("shard")}):
            raise InputError(f"{folder} holds no shard. Give the --out of the runs with --shard.")
        found |= here
    first_path, first = next(iter(found.items()))
    shards = first["shard"][1]
    for path, manifest in found.items():
        if manifest["format"] > FORMAT:
            raise InputError(f"{path} was written by a later gpuamelia ({manifest['version']}). Merge it with that.")
        if (manifest["fingerprint"], manifest["shard"][1]) != (first["fingerprint"], shards):
            raise InputError(f"{path} and {first_path} are shards of different runs. Move one away, or run it again.")
        if not all((path / f"{task}.npz").exists() for task in share(manifest["tasks"], *manifest["shard"])):
            raise InputError(
                f"{path} is unfinished. Run its command again, with --shard {manifest['options']['shard']}."
            )
    if missing := sorted(set(range(1, shards + 1)) - {manifest["shard"][0] for manifest in found.values()}):
        listed = ", ".join(map(str, missing[:10])) + (" and more" if len(missing) > 10 else "")
        raise InputError(
            f"Of {shards} shards, these are missing: {listed}. Run them, as with --shard {missing[0]}/{shards}."
        )
    return list(found), first
