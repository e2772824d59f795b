"""A digest of everything that decides a scan's results, so that old work is never mixed with new."""

import json
from dataclasses import asdict
from hashlib import file_digest, sha256
from pathlib import Path

from gpuamelia.model import Cohort
from gpuamelia.run.study import Study
from gpuamelia.settings import Settings

# A larger genotype file is known by its size, date and ends, as reading it twice would slow a scan down.
_HASHED_WHOLE = 64 * 2**20


def fingerprint(settings: Settings, study: Study, cohort: Cohort, scratch: Path) -> str:
    """From what the files hold, not from their names."""
    digest = sha256()

    def add(*values: object) -> None:
        digest.update(json.dumps(values, default=_known_by).encode())

    for source in study.sources:
        add([_contents(path) if scratch in path.parents else path for path in source.files])
    sets = asdict(settings.sets) | {
        "gene": [Path(gene[1:]) if gene[:1] == "@" else gene for gene in settings.sets.gene]
    }
    add(sets, asdict(study.filters), asdict(settings.inference), study.build)
    named = [value for value in [*sets.values(), *sets["gene"]] if isinstance(value, Path)]
    if not all(path.is_file() for path in named):  # a pipe can't be read again
        add(study.catalog.declared(), study.catalog.intervals(), list(study.catalog.listed()))
    add(cohort.samples, None if cohort.sex is None else cohort.sex.tolist())
    for trait in cohort.traits:
        add(trait.name, trait.binary, trait.covariate_names)
        for column in trait.people, trait.values, trait.covariates, trait.strata:
            digest.update(column.astype("<f8").tobytes())
    return digest.hexdigest()


def _contents(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _known_by(path: Path) -> object:
    if not path.is_file():
        return None
    status = path.stat()
    if status.st_size <= _HASHED_WHOLE:
        return _contents(path)
    with path.open("rb") as file:
        head = file.read(2**20)
        file.seek(-(2**20), 2)
        return status.st_size, status.st_mtime_ns // 10**9, sha256(head + file.read()).hexdigest()
