"""Everything that decides a scan's results, so that the work of different runs is never mixed."""

import io
import json
import pickle
from collections.abc import Sequence
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import numpy as np

from gpuamelia.model.membership import Catalog
from gpuamelia.model.people import Cohort
from gpuamelia.readers.genotypes import is_regular_file
from gpuamelia.run.study import Study
from gpuamelia.settings import OPTIONS, Option, Settings, flag, named_file
from gpuamelia.version import STATISTICS_VERSION

# Options are held by their values, and files by digests of their contents.
Fingerprint = dict[str, Any]
FileStamps = dict[Path, tuple[int, int]]

# Beyond this size in all, genotype files are known by their sizes, dates and ends, as reading them twice is slow.
_HASHED_WHOLE = 64 * 2**20
_END_BYTES = 2**18
_READ_ONCE = "pipe"  # stands for a pipe or a DataFrame, whose digest is that of the sets made from it
_NOUNS = {
    "genotypes": "the genotypes",
    "people": "the phenotypes",
    "piped_sets": "the sets",
    "studies": "the scans that are combined",
    "own_tests": "the code of your own tests",
}


def fingerprint(settings: Settings, study: Study, cohort: Cohort, scratch: Path) -> Fingerprint:
    """Return the fingerprint, in a form that JSON keeps unchanged."""
    parts = {
        name: _value_or_digest(option, settings.value(option))
        for name, option in OPTIONS.items()
        if option.declaration.in_fingerprint
    }
    values = [item for value in parts.values() for item in (value if isinstance(value, list) else [value])]
    if _READ_ONCE in values:
        parts["piped_sets"] = _catalog_digest(study.catalog)
    # "auto" and the value that it turned out to mean are the same run.
    parts["quality"] = study.filters.quality
    parts["build"] = study.build
    parts["genotypes"] = _genotypes_digest(study, scratch)
    parts["people"] = _people_digest(cohort)
    if own_tests := {name: digest for analysis in study.analyses for name, digest in analysis.own_test_digests.items()}:
        parts["own_tests"] = own_tests
    parts["statistics"] = STATISTICS_VERSION
    return parts


def changes(old: Fingerprint, new: Fingerprint) -> str:
    """Return the inputs and options that differ, in words.

    An option that one fingerprint lacks came with a later release, and was at its default.
    """
    defaults = {name: _value_or_digest(option, option.default) for name, option in OPTIONS.items()}
    changed = [name for name in new | old if old.get(name, defaults.get(name)) != new.get(name, defaults.get(name))]
    return ", ".join(_NOUNS.get(name) or flag(name) for name in changed if name != "statistics")


def stamps(study: Study) -> FileStamps:
    """Return each genotype file's size and date."""
    statuses = {path: path.stat() for source in study.sources for path in source.files}
    return {path: (status.st_size, status.st_mtime_ns) for path, status in statuses.items()}


def _value_or_digest(option: Option, value: Any) -> Any:
    """Return an option's value as the fingerprint holds it: a file by its digest, and anything else as it is."""
    if isinstance(value, tuple):
        return [_value_or_digest(option, item) for item in value]
    if path := named_file(option, value):
        return _file_digest(path) if is_regular_file(path) else _READ_ONCE
    return value if isinstance(value, str | int | float | None) else _READ_ONCE


def _genotypes_digest(study: Study, scratch: Path) -> str:
    """Return a digest of the genotype files: of all of small ones, and of the sizes, dates and ends of large ones."""
    file_stamps = stamps(study)
    are_small = sum(size for size, _ in file_stamps.values()) <= _HASHED_WHOLE

    def known_by(path: Path) -> object:
        size, _ = file_stamps[path]
        # The copy of a pipe has a new date every time.
        if are_small or size <= 2 * _END_BYTES or scratch.resolve() in path.parents:
            return _file_digest(path)
        with path.open("rb") as file:
            head = file.read(_END_BYTES)
            file.seek(-_END_BYTES, io.SEEK_END)
            return file_stamps[path], sha256(head + file.read()).hexdigest()

    return _digest([[known_by(path) for path in source.files] for source in study.sources])


def _people_digest(cohort: Cohort) -> str:
    """Return a digest of the samples, traits, covariates and strata as they were understood."""
    known: dict[int, str] = {}  # Traits with the same people share their arrays.

    def array_digest(array: np.ndarray) -> str:
        if id(array) not in known:
            known[id(array)] = sha256(array.astype("<f8").tobytes()).hexdigest()
        return known[id(array)]

    parts: list[object] = [cohort.samples, None if cohort.sex is None else cohort.sex.tolist()]
    for trait in cohort.traits:
        parts += [trait.name, trait.binary, trait.covariate_names]
        parts += map(array_digest, (trait.people, trait.values, trait.covariates, trait.strata))
    if cohort.groups:
        parts += [cohort.groups.labels, array_digest(cohort.groups.codes)]
    return _digest(parts)


def _digest(parts: Sequence[object]) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _catalog_digest(catalog: Catalog) -> str:
    """Return a digest of the sets, for those whose source can't be read again. Its notes name the pipe, so they go."""
    state = io.BytesIO()
    pickler = _SortingPickler(state)
    pickler.fast = True  # Otherwise the bytes depend on which equal values are one object.
    pickler.dump(vars(catalog) | {"notes": ()})
    return sha256(state.getbuffer()).hexdigest()


class _SortingPickler(pickle.Pickler):
    """Pickles a set the same way in every process, whatever the order of its members."""

    def persistent_id(self, value: object) -> str | None:
        return repr(sorted(map(repr, value))) if isinstance(value, set | frozenset) else None
