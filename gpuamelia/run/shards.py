"""Shares of the first round for a job array, and the checks before they are merged."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.calls import Span
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.pieces import Piece
from gpuamelia.run.records import Record, difference_in_work, is_from_later_release, is_out_of_date
from gpuamelia.run.store import MANIFEST, Store

_MOST_LISTED = 10


def folder_name(shard: int, shards: int) -> str:
    """Return the name of a shard's folder in --out."""
    return f"shard-{shard}-of-{shards}"


def share(pieces: Sequence[Piece], shard: int, shards: int) -> Sequence[Piece]:
    """Return a shard's pieces. They are neighbours, so that it reads one stretch of the files."""
    return pieces[(shard - 1) * len(pieces) // shards : shard * len(pieces) // shards]


def listing(pieces: Sequence[Piece]) -> list[list[Any]]:
    """Return the pieces for a manifest. A merge takes them from there, as it might cut the files elsewhere."""
    rows = []
    for piece in pieces:
        ((source, span),) = piece.spans
        rows.append([piece.name, source, int(span.start), int(span.stop), piece.cut_before, piece.cut_after])
    return rows


def _listed_pieces(manifest: Record) -> list[Piece]:
    return [
        Piece(name, ((source, Span(start, stop)),), cut_before, cut_after)
        for name, source, start, stop, cut_before, cut_after in manifest["tasks"]
    ]


class Shards:
    """All the shards of one run. The merge itself does the shares of any that are out of date."""

    def __init__(self, folders: Sequence[Path]) -> None:
        """Each folder is a shard's, or holds shards."""
        if not folders:
            raise OptionError("merge needs a folder: the --out of the runs with --shard.")
        stores = [_opened(path) for folder in folders for path in _shards_in(folder)]
        stores.sort(key=lambda store: is_out_of_date(store.manifest))
        by_number: dict[int, Store] = {}
        for store in stores:
            _refuse_disagreement(stores[0], store)
            by_number.setdefault(store.manifest["shard"][0], store)
        self._manifest = stores[0].manifest
        _refuse_missing(by_number, self._manifest["shard"][1])

        current = [store for store in by_number.values() if not is_out_of_date(store.manifest)]
        self.folders = [store.folder for store in current]
        self.out_of_date = len(by_number) - len(current)
        self.options: dict[str, Any] = self._manifest["options"]
        # The whole first round, as the shards cut it. None if no shard is of use.
        # The manifest is read again, as `_opened` kept only a hash of this list.
        self.pieces = _listed_pieces(Store(current[0].folder).manifest) if current else None
        self._store_of = {
            piece.name: store for store in current for piece in share(self.pieces or (), *store.manifest["shard"])
        }

    def refuse_changed_inputs(self, manifest: Record) -> None:
        """Raise unless the shards read the inputs that `manifest` describes, which are those there now."""
        if reason := difference_in_work(self._manifest, manifest):
            raise InputError(f"The inputs aren't those that the shards read ({reason}). Run them again, with --force.")
        if self.pieces is not None and self._manifest["copies"] != manifest["copies"]:
            raise InputError("Plain gzip is unpacked differently here. Merge on the shards' machines, or use bgzip.")

    def __contains__(self, piece: Piece) -> bool:
        return piece.name in self._store_of

    def load(self, piece: Piece, *tables: str) -> PieceResult:
        """Return a piece's result from the shard that did it, or raise an error that says which shard to run again."""
        store = self._store_of[piece.name]
        if result := store.load(piece, *tables):
            return result
        path = store.path(piece)
        shard, shards = store.manifest["shard"]
        fault = f"{path} is damaged, or from another run" if path.exists() else f"{store.folder} is unfinished"
        raise InputError(f"{fault}. Run its command again, with --shard {shard}/{shards}.")


def folders_in(out: Path) -> list[Path]:
    """Return the shards' folders in an --out."""
    return sorted(out.glob("shard-[0-9]*-of-*[0-9]/"))


def _shards_in(folder: Path) -> list[Path]:
    """Return the folder itself if it is a shard's, and otherwise the shards' folders in it."""
    if not (folder / MANIFEST).exists():
        paths = folders_in(folder)
    elif Store(folder).manifest.get("shard", "damaged") is None:
        paths = []  # the unfinished work of a scan without shards
    else:
        paths = [folder]
    if not paths:
        raise InputError(f"{folder} holds no shard. Give the --out of the runs with --shard.")
    return paths


def _opened(folder: Path) -> Store:
    """Return a shard's store, or refuse one that is unfinished or from a later release."""
    store = Store(folder)
    if not store.manifest:
        raise InputError(f"{folder} is unfinished or damaged: it has no sound {MANIFEST}. Run it again, with --force.")
    if is_from_later_release(store.manifest):
        raise InputError(
            f"{folder} was written by a later gpuamelia ({store.manifest['version']}). Merge it with that."
        )
    # A thousand copies of the list of pieces would be large, and a hash is enough to compare them.
    store.manifest["tasks"] = hash(str(store.manifest["tasks"]))
    return store


def _refuse_disagreement(first: Store, other: Store) -> None:
    if reason := _disagreement(first.manifest, other.manifest):
        raise InputError(
            f"{other.folder} and {first.folder} are shards of different runs ({reason}). "
            "Move one away, or run it again."
        )


def _disagreement(first: Record, other: Record) -> str:
    """Return what sets two shards' manifests apart, in words, or nothing if they are of one run."""
    if first["shard"][1] != other["shard"][1]:
        return f"of {first['shard'][1]} and of {other['shard'][1]} shards"
    if reason := difference_in_work(other, first):
        return reason
    if is_out_of_date(other):
        return ""  # None of its pieces will be used.
    if first["version"] != other["version"]:
        return f"gpuamelia {first['version']} and {other['version']}"
    if (first["tasks"], first["copies"]) != (other["tasks"], other["copies"]):
        return "they cut the genotypes differently, as when an index is added in between"
    return ""


def _refuse_missing(found: dict[int, Store], shards: int) -> None:
    # Only the first few are looked for, since the number of shards can be anything.
    candidates = range(1, min(shards, len(found) + _MOST_LISTED + 1) + 1)
    if missing := [shard for shard in candidates if shard not in found]:
        listed = ", ".join(map(str, missing[:_MOST_LISTED])) + (" and more" if len(missing) > _MOST_LISTED else "")
        raise InputError(
            f"Of {shards} shards, these are missing: {listed}. Run them, as with --shard {missing[0]}/{shards}."
        )
