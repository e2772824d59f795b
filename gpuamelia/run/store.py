"""A folder of finished pieces. It may hold a user's files too, so only files with our names are ever deleted."""

import errno
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from gpuamelia.errors import InputError, OptionError, RunError
from gpuamelia.refine.estimate import Estimate
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.pieces import Piece
from gpuamelia.run.records import Record, difference_in_work, is_out_of_date, read_record

UNFINISHED = "unfinished"
MANIFEST = "gpuamelia.json"
_LOCK = "gpuamelia.lock"
_SCRATCH = "gpuamelia.scratch"
_PIECE = ".piece.npz"
_ESTIMATES = ".piece.refined"
_SURVEY = "gpuamelia.survey"
_WHOLE_STUDY = Piece("survey", ())
_SEAL_BYTES = 64
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL


class Store:
    """Each piece has one file, which is written under another name and renamed when it is whole.

    Until then, the piece's refined p-values are added to a second file as they come, since each can take long.
    Everything stored has a seal, a digest that ties it to its run and its records. Without that it is never used.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / _SCRATCH
        self.manifest = read_record(folder / MANIFEST)
        self._is_adopted = False

    def adopt(self, manifest: Record, *, force: bool) -> int:
        """Make the folder this run's, keeping any work that is of use. Return how many pieces were out of date."""
        reason = difference_in_work(self.manifest, manifest)
        if reason and self.stored_work() and not force:
            raise OptionError(
                f"{self.folder} holds the work of another run ({reason}). Use another --out, or --force to discard it."
            )
        out_of_date = 0
        if not reason and is_out_of_date(self.manifest):
            out_of_date = len(list(self.folder.glob(f"*{_PIECE}")))
        if reason or is_out_of_date(self.manifest):
            for path in self.stored_work():
                path.unlink()
        else:
            # The seals were made with this spelling of it, which lacks any option that has been added since.
            manifest = manifest | {"fingerprint": self.manifest["fingerprint"]}
        self._write_whole(self.folder / MANIFEST, json.dumps(manifest).encode())
        self.manifest = manifest
        self._is_adopted = True
        return out_of_date

    def path(self, piece: Piece) -> Path:
        return self.folder / f"{piece.name}{_PIECE}"

    def load(self, piece: Piece, *tables: str) -> PieceResult | None:
        """Return the piece's result, or None if it isn't done, or its file is damaged or is of other work."""
        try:
            stored = self.path(piece).read_bytes()
        except FileNotFoundError:
            return None
        body = self._unsealed(piece, stored)
        return PieceResult.from_bytes(body, *tables) if body else None

    def save(self, piece: Piece, result: PieceResult) -> None:
        """Store a finished piece, in place of any refined p-values that were saved for it."""
        body = result.to_bytes()
        self._write_whole(self.path(piece), body + self._seal(piece, body))
        self._estimates_path(piece).unlink(missing_ok=True)

    def load_estimates(self, piece: Piece) -> dict[int, Estimate]:
        """Return the refined p-values of an unfinished piece, by their index among its problems."""
        estimates = {}
        with suppress(FileNotFoundError):
            for line in self._estimates_path(piece).read_bytes().splitlines():
                if body := self._unsealed(piece, line):
                    index, *values = json.loads(body)
                    estimates[index] = Estimate(*values)
        return estimates

    def save_estimate(self, piece: Piece, index: int, estimate: Estimate) -> None:
        body = json.dumps([index, *estimate], default=lambda number: number.item()).encode()
        with self._estimates_path(piece).open("ab") as file:
            # The line break comes first, so that a line which a crash cut short doesn't spoil the next.
            file.write(b"\n" + body + self._seal(piece, body))

    def load_survey(self, folder: Path) -> bytes | None:
        """Return the survey of relatives and ancestry that is in this or another folder, if it is this run's."""
        try:
            return self._unsealed(_WHOLE_STUDY, (folder / _SURVEY).read_bytes())
        except OSError:
            return None

    def save_survey(self, body: bytes) -> None:
        self._write_whole(self.folder / _SURVEY, body + self._seal(_WHOLE_STUDY, body))

    def discard(self) -> None:
        """Delete the stored work, if it is this run's."""
        if self._is_adopted:
            for path in [*self.stored_work(), self.folder / _SURVEY, self.folder / MANIFEST]:
                path.unlink(missing_ok=True)

    def stored_work(self) -> list[Path]:
        """Return the files of finished pieces, and of unfinished pieces' refined p-values."""
        return [*self.folder.glob(f"*{_PIECE}"), *self.folder.glob(f"*{_ESTIMATES}")]

    def _write_whole(self, path: Path, contents: bytes) -> None:
        """Write the file in the scratch folder and then move it, so that a killed run leaves no part of it."""
        staged = self.scratch / path.name
        staged.write_bytes(contents)
        staged.replace(path)

    def _estimates_path(self, piece: Piece) -> Path:
        return self.folder / f"{piece.name}{_ESTIMATES}"

    def _seal(self, piece: Piece, body: bytes) -> bytes:
        """Return the seal. It covers the piece's spans, as its name means other records once the file gets an index."""
        run = [self.manifest[key] for key in ("format", "fingerprint", "copies")]
        records = [piece.name, piece.spans, piece.cut_before, piece.cut_after, sorted(piece.only or ())]
        records += piece.left_out
        digest = sha256(json.dumps([run, records], sort_keys=True).encode())
        digest.update(body)
        return digest.hexdigest().encode()

    def _unsealed(self, piece: Piece, stored: bytes) -> bytes | None:
        """Return what was stored without its seal, or None if the seal isn't this piece's in this run."""
        body = stored[:-_SEAL_BYTES]
        return body if stored[-_SEAL_BYTES:] == self._seal(piece, body) else None


@contextmanager
def open_store(out: Path, name: str) -> Iterator[Store]:
    """Lock `out/name`, and yield its store. Afterwards the folder keeps only what a later run can use."""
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
            # A shard's manifest is of use without pieces, as its share may be empty.
            if name == UNFINISHED and not store.stored_work():
                store.discard()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold the system's lock, which ends with its process. Where the file system has no locks, go on without one.

    The file's mere presence must mean nothing: a killed job leaves it, and may be started again on another node.
    """
    path = folder / _LOCK
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A run that was just ending may have deleted the file between its opening and its locking.
            is_ours = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            is_ours = True
        if not is_ours:
            raise RunError(f"Another run is using {folder}. Wait for it, or use another --out.")
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
