"""Everything that decides a scan's results, so that old work is never mixed with new."""

import io
import json
import pickle
from collections.abc import Sequence
from dataclasses import asdict
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from gpuamelia.model.membership import Catalog
from gpuamelia.model.people import Cohort
from gpuamelia.readers.genotypes.spool import is_regular
from gpuamelia.run.study import Study
from gpuamelia.settings import Settings, flag

# Options by their values, and files by digests of what they hold.
Fingerprint = dict[str, Any]

# Beyond this in all, genotype files are known by their sizes, dates and ends: reading them twice would slow a scan.
_HASHED_WHOLE = 64 * 2**20
_END = 2**18
_NOUNS = {"genotypes": "the genotypes", "people": "the phenotypes", "piped_sets": "the sets"}


def fingerprint(settings: Settings, study: Study, cohort: Cohort, scratch: Path) -> Fingerprint:
    sets = asdict(settings.sets)
    sets["gene"] = [Path(gene[1:]) if gene.startswith("@") else gene for gene in sets["gene"]]
    parts = sets | asdict(study.filters) | asdict(settings.inference) | {"build": study.build}
    parts |= {"genotypes": _genotypes(study, scratch), "people": _people(cohort)}
    if not all(is_regular(path) for path in [*sets.values(), *sets["gene"]] if isinstance(path, Path)):
        parts["piped_sets"] = _piped_sets(study.catalog)
    return json.loads(json.dumps(parts, default=lambda path: _contents(path) if is_regular(path) else "pipe"))


def changes(old: Fingerprint, new: Fingerprint) -> str:
    """What differs, in words. An option that one of them lacks came with a later release, and was at its default."""
    defaults = json.loads(json.dumps({name: default for _, name, _, default in Settings.options()}))
    names = [name for name in new | old if old.get(name, defaults.get(name)) != new.get(name, defaults.get(name))]
    return ", ".join(_NOUNS.get(name) or flag(name) for name in names)


def stamps(study: Study) -> dict[Path, tuple[int, int]]:
    """Each genotype file's size and date."""
    statuses = {path: path.stat() for source in study.sources for path in source.files}
    return {path: (status.st_size, status.st_mtime_ns) for path, status in statuses.items()}


def _genotypes(study: Study, scratch: Path) -> str:
    stamp = stamps(study)
    are_small = sum(size for size, _ in stamp.values()) <= _HASHED_WHOLE

    def known_by(path: Path) -> object:
        # The copy of a pipe has a new date every time.
        if are_small or stamp[path][0] <= 2 * _END or scratch.resolve() in path.parents:
            return _contents(path)
        with path.open("rb") as file:
            head = file.read(_END)
            file.seek(-_END, io.SEEK_END)
            return stamp[path], sha256(head + file.read()).hexdigest()

    return _digest([[known_by(path) for path in source.files] for source in study.sources])


def _people(cohort: Cohort) -> str:
    parts: list[object] = [cohort.samples, None if cohort.sex is None else cohort.sex.tolist()]
    for trait in cohort.traits:
        columns = trait.people, trait.values, trait.covariates, trait.strata
        parts += [trait.name, trait.binary, trait.covariate_names]
        parts += [sha256(column.astype("<f8").tobytes()).hexdigest() for column in columns]
    return _digest(parts)


def _digest(parts: Sequence[object]) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()


def _contents(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _piped_sets(catalog: Catalog) -> str:
    """A pipe can't be read again, so this digests what was made of it, but for the notes, which name it."""
    pickler = _SortingPickler(state := io.BytesIO())
    pickler.fast = True  # Otherwise the bytes depend on which equal values are one object.
    pickler.dump(vars(catalog) | {"notes": ()})
    return sha256(state.getbuffer()).hexdigest()


class _SortingPickler(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        return repr(sorted(map(repr, value))) if isinstance(value, set | frozenset) else None
