"""A run's folder: finished units of work while it runs, and its tables once they are whole."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import filelock

from gpuamelia.errors import InputError, OptionError, RunError
from gpuamelia.run.outcome import Outcome

# Raise this when the stored columns change, or when the same inputs would give other results.
FORMAT = 1
MANIFEST = "manifest.json"
UNFINISHED = "unfinished"
RUN_RECORD = "run.json"
OUTPUTS = (
    "results.tsv",
    "variants.tsv",
    "samples.tsv",
    "report.html",
    "manhattan.png",
    "manhattan.pdf",
    "qq.png",
    "qq.pdf",
)


def read_json(path: Path) -> dict[str, Any]:
    """Empty if the file is absent, or isn't one of ours."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        if isinstance(record := json.loads(path.read_bytes()), dict):
            return record
    return {}


class Store:
    """A folder of outcomes, one file a task, each written under another name and renamed when whole."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / "scratch"
        self.borrowed: list[Path] = []  # the folders of shards being merged
        self._ours = False

    def adopt(self, manifest: dict[str, Any], *, force: bool) -> None:
        """Carry on with the work here if it is this run's."""
        manifest, old = {"format": FORMAT} | manifest, read_json(self.folder / MANIFEST)
        if any(old.get(key) != manifest[key] for key in ("format", "fingerprint", "tasks")):
            outcomes = list(self.folder.glob("*.npz"))
            if outcomes and not force:
                raise OptionError(
                    f"{self.folder} holds the work of a run with other inputs or options{_changes(old, manifest)}. "
                    "Use another --out, or --force to discard it."
                )
            for path in outcomes:
                path.unlink()
        (self.scratch / MANIFEST).write_text(json.dumps(manifest, indent=1))
        (self.scratch / MANIFEST).replace(self.folder / MANIFEST)
        self._ours = True

    def path(self, task: str) -> Path:
        places = [folder / f"{task}.npz" for folder in (self.folder, *self.borrowed)]
        return next(filter(Path.exists, places), places[0])

    def load(self, task: str) -> Outcome | None:
        """None if the task isn't done, or its file was damaged, as by a power cut."""
        try:
            return Outcome.load(self.path(task))
        except (FileNotFoundError, BadZipFile, EOFError, ValueError):
            return None

    def save(self, task: str, outcome: Outcome) -> None:
        with (self.scratch / task).open("wb") as file:
            outcome.save(file)
        (self.scratch / task).replace(self.folder / f"{task}.npz")

    def discard(self) -> None:
        if self._ours:
            for path in [*self.folder.glob("*.npz"), self.folder / MANIFEST]:
                path.unlink(missing_ok=True)


@contextmanager
def open_store(out: Path, name: str) -> Iterator[Store]:
    """Locks `out/name`. What is left there afterwards is only what a later run can use."""
    store, created = Store(out / name), not out.exists()
    try:
        store.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OptionError(f"--out {out}: can't make a folder there ({error.strerror}).") from None
    lock = filelock.FileLock(store.folder / "lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise RunError(f"Another run is using {store.folder}. Wait for it, or use another --out.") from None
    except NotImplementedError:
        pass  # Some cluster file systems have no locks.
    try:
        shutil.rmtree(store.scratch, ignore_errors=True)
        store.scratch.mkdir()
        yield store
    except InputError:
        store.discard()  # The inputs will have to change.
        raise
    except OSError as error:
        raise RunError(
            f"{error.filename or out}: {error.strerror or error}. Once that is mended, the same command carries on."
        ) from None
    finally:
        shutil.rmtree(store.scratch, ignore_errors=True)
        (store.folder / "lock").unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):  # Only empty folders go.
            store.folder.rmdir()
            if created:
                out.rmdir()


def refuse_overwrite(out: Path, manifest: dict[str, Any]) -> None:
    """Tables are this run's if its record says so, or if it was stopped while moving them into place."""
    old = read_json(out / RUN_RECORD) or read_json(out / UNFINISHED / MANIFEST)
    present = [name for name in (*OUTPUTS, RUN_RECORD) if (out / name).exists()]
    if present and old.get("fingerprint") != manifest["fingerprint"]:
        raise OptionError(
            f"{out / present[0]} is from a run with other inputs or options{_changes(old, manifest)}. "
            "Use another --out, or --force to replace it."
        )


def publish(staged: Path, out: Path) -> None:
    """Old files go first and the record comes last, so files of two runs are never side by side."""
    for name in *OUTPUTS, RUN_RECORD:
        (out / name).unlink(missing_ok=True)
    for name in *OUTPUTS, RUN_RECORD:
        if (staged / name).exists():
            (staged / name).replace(out / name)


def _changes(old: dict[str, Any], new: dict[str, Any]) -> str:
    before, incidental = old.get("options", {}), ("out", "force", "threads", "device", "report", "scheduler", "shard")
    changed = [name for name, value in new["options"].items() if before.get(name, value) != value]
    named = ["--" + name.replace("_", "-") for name in changed if name not in incidental]
    return f" ({', '.join(named)})" if named else ""
