"""Reads the lists of people that --keep and --remove give."""

from pathlib import Path

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags
from gpuamelia.readers.phenotypes.person_table import PersonTable, has_header
from gpuamelia.readers.table import EmptyTable, Table
from gpuamelia.readers.text import examples


def read_list(option: str, path: Path, pheno: PersonTable, id_column: str | None) -> Flags:
    """Return, for each genotyped sample, whether the list names it. Only a list to remove may be empty."""
    genotyped = pheno.genotyped
    try:
        table = Table(path)
        header = has_header(table, genotyped, [id_column or "IID"], is_list=True)
        people = PersonTable(table, genotyped, header=header, id_column=id_column)
    except EmptyTable:
        if option == "--keep":
            raise
        return np.zeros(len(genotyped), bool)
    if not people.has_sample.any() and set(people.ids).isdisjoint(pheno.ids):
        raise InputError(
            f"{option}: nobody in {path} is in the study. It has {examples(people.ids)}; "
            f"the genotypes have {examples(genotyped.names)}."
        )
    return people.has_sample
