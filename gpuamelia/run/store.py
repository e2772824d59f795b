"""A folder of finished units of work. It may hold a user's files too, so only names of our own are ever deleted."""

import errno
import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import filelock

from gpuamelia.errors import InputError, OptionError, RunError
from gpuamelia.run.fingerprint import changes
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.pieces import Piece

# Raise this when what is stored changes, and go on reading the older forms: tests/run/stored holds one of each.
FORMAT = 1
UNFINISHED = "unfinished"
MANIFEST, _LOCK, _SCRATCH = "gpuamelia.json", "gpuamelia.lock", "gpuamelia.scratch"
_PIECE = ".piece.npz"
_SEAL_BYTES = 64
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP


def read_record(path: Path) -> dict[str, Any]:
    """A manifest or a run.json. Empty if the file is absent, damaged or not one of ours."""
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        record = json.loads(path.read_bytes())
        if isinstance(record, dict) and isinstance(record.get("format"), int) and "fingerprint" in record:
            return record
    return {}


def difference(old: dict[str, Any], new: dict[str, Any]) -> str:
    """What sets two runs apart, from their records; nothing if they are one run."""
    if not old:
        return "no record of how it was made"
    if old["format"] > FORMAT:
        return f"a later gpuamelia, {old.get('version')}"
    changed = changes(old["fingerprint"], new["fingerprint"])
    return changed and f"a change in {changed}"


class Store:
    """One file a task, each written under another name and renamed when whole."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / _SCRATCH
        self.manifest = read_record(folder / MANIFEST)
        self._adopted = False

    def adopt(self, manifest: dict[str, Any], *, force: bool) -> None:
        """Carry on with the work here if it is this run's."""
        if (reason := difference(self.manifest, manifest)) and self.pieces():
            if not force:
                raise OptionError(
                    f"{self.folder} holds the work of another run ({reason}). "
                    "Use another --out, or --force to discard it."
                )
            for path in self.pieces():
                path.unlink()
        (self.scratch / MANIFEST).write_text(json.dumps(manifest))
        (self.scratch / MANIFEST).replace(self.folder / MANIFEST)
        self.manifest, self._adopted = manifest, True

    def path(self, task: Piece) -> Path:
        return self.folder / f"{task.name}{_PIECE}"

    def load(self, task: Piece, *tables: str) -> PieceResult | None:
        """None if the task isn't done, or its file was damaged, as by a power cut, or is of other work."""
        try:
            stored = self.path(task).read_bytes()
        except FileNotFoundError:
            return None
        body, seal = stored[:-_SEAL_BYTES], stored[-_SEAL_BYTES:]
        return PieceResult.from_bytes(body, *tables) if seal == self._seal(task, body) else None

    def save(self, task: Piece, outcome: PieceResult) -> None:
        body = outcome.to_bytes()
        (self.scratch / task.name).write_bytes(body + self._seal(task, body))
        (self.scratch / task.name).replace(self.path(task))

    def discard(self) -> None:
        if self._adopted:
            for path in [*self.pieces(), self.folder / MANIFEST]:
                path.unlink(missing_ok=True)

    def pieces(self) -> list[Path]:
        return list(self.folder.glob(f"*{_PIECE}"))

    def _seal(self, task: Piece, body: bytes) -> bytes:
        """Ties a piece to its run and to its records: a task's name alone means others once the file gets an index."""
        run = [self.manifest[key] for key in ("format", "fingerprint", "copies")]
        work = [task.name, task.spans, task.cut_before, task.cut_after, sorted(task.only or ())]
        digest = sha256(json.dumps([run, work], sort_keys=True).encode())
        digest.update(body)
        return digest.hexdigest().encode()


@contextmanager
def open_store(out: Path, name: str) -> Iterator[Store]:
    """Locks `out/name`. What is left there afterwards is only what a later run can use."""
    folder = out / name
    with ExitStack() as tidy:
        try:
            for path in out, folder:
                # An empty folder is removed only if a run made it.
                if not path.exists() or (path / _LOCK).exists() or (path / MANIFEST).exists():
                    tidy.callback(_remove_if_empty, path)
            folder.mkdir(parents=True, exist_ok=True)
            tidy.enter_context(_locked(folder))
            store = Store(folder)
            tidy.callback(shutil.rmtree, store.scratch, ignore_errors=True)
            shutil.rmtree(store.scratch, ignore_errors=True)
            store.scratch.mkdir()
        except OSError as error:
            raise OptionError(f"--out {out}: can't write in {folder} ({error.strerror}).") from None
        try:
            yield store
        except InputError:
            store.discard()  # The inputs will have to change.
            raise
        except OSError as error:
            raise RunError(
                f"{error.filename or out}: {error.strerror or error}. Once that is mended, the same command carries on."
            ) from None
        finally:
            # A shard's manifest is of use without pieces: its share may be empty.
            if name == UNFINISHED and not store.pieces():
                store.discard()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise RunError(f"Another run is using {folder}. Wait for it, or use another --out.") from None
    except (NotImplementedError, OSError) as error:
        # Some cluster file systems have no locks.
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
    try:
        yield
    finally:
        (folder / _LOCK).unlink(missing_ok=True)
        lock.release()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
