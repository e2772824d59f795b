"""Small phenotype files, and what they were read as."""

from pathlib import Path

from gpuamelia.options import PhenotypeOptions
from gpuamelia.readers.phenotypes import read_cohort

IDS = ["a", "b", "c", "d", "e", "f"]
STATUS = [1, 0, 1, 0, 0, 1]


def table(ids=IDS, **columns):
    rows = [["IID", *columns], *zip(ids, *columns.values(), strict=True)]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def read(folder: Path, text, *, genotyped=IDS, name="pheno.txt", by=None, **options):
    """The values of `covar_file`, `keep` and `remove` are the files' contents."""
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    for option in {"covar_file", "keep", "remove"} & options.keys():
        (folder / option).write_text(options[option])
        options[option] = folder / option
    return read_cohort(PhenotypeOptions(pheno=folder / name, **options), genotyped, by)


def values(cohort, number=0):
    trait = cohort.traits[number]
    return {cohort.samples[place]: value for place, value in zip(trait.people, trait.values, strict=True)}
