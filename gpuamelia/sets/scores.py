"""The numbers of --weights and --frequency."""

from collections.abc import Sequence

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Flags, Floats
from gpuamelia.model.calls import Sites
from gpuamelia.options import SetOptions
from gpuamelia.readers.genes.annotations import Annotations
from gpuamelia.readers.genes.info import InfoField, site_name
from gpuamelia.readers.genes.records import GROUP
from gpuamelia.readers.text import examples
from gpuamelia.sets.fields import Numbers, Subfield, VcfField, field_names, find_field
from gpuamelia.sets.grouping import Members


def score_columns(options: SetOptions) -> list[str]:
    """Return the columns that --weights and --frequency would take from a group file."""
    if options.frequency == GROUP:
        raise OptionError(f"--frequency {GROUP}: give the name of the group file's column, or of an INFO field.")
    return [name for name in (options.weights, options.frequency) if name]


class Scores:
    """Gives each member its weight and its outside frequency."""

    def __init__(
        self, options: SetOptions, listed: dict[str, Floats], file_has_weights: bool, files: Sequence[Annotations]
    ) -> None:
        """`listed` has the group file's columns, with a number for each of its entries."""
        self._weight = _Score("--weights", options.weights, listed, files) if options.weights else None
        self._frequency = _Score("--frequency", options.frequency, listed, files) if options.frequency else None
        fields = [field for score in (self._weight, self._frequency) if score for field in score.fields]
        self.needs_info = bool(fields)
        self.needs_effects = any(isinstance(field.reader, Subfield) for field in fields)

        self.notes = []
        if self._weight:
            self.notes.append(f"Weights from {self._weight.origin}.")
        if self._frequency:
            self.notes.append(f"Frequencies from {self._frequency.origin}.")
        if file_has_weights and options.weights not in listed:
            self.notes.append(f"The group file's weights aren't used. To use them, give --weights {GROUP}.")

    def weights(self, sites: Sites, source: int, members: Members, may_be_tested: Flags) -> Floats:
        """Return each member's weight: 1 without --weights, and NaN where it has none."""
        if self._weight is None:
            return np.ones(len(members.allele))
        values = self._weight.of(sites, source, members)
        # In a sum over variants, the carriers of a variant with a negative weight would cancel the others.
        negative = np.flatnonzero((values < 0) & may_be_tested)
        if len(negative):
            allele = int(members.allele[negative[0]])
            variant = f"{site_name(sites, allele)}:{sites.ref[allele][:20]}:{sites.alt[allele][:20]}"
            raise InputError(
                f"--weights: {self._weight.origin} gives {values[negative[0]]:g} for {variant}, and a weight can't be "
                "negative. Use a score that starts at 0, such as CADD's Phred score, or a mask that leaves these out."
            )
        return values

    def frequencies(self, sites: Sites, source: int, members: Members) -> Floats | None:
        """Return the outside frequency of each member's ALT allele, or NaN. Return None without --frequency."""
        if self._frequency is None:
            return None
        values = self._frequency.of(sites, source, members)
        impossible = np.flatnonzero((values < 0) | (values > 1))
        if len(impossible):
            site = site_name(sites, int(members.allele[impossible[0]]))
            raise InputError(
                f"--frequency: {self._frequency.origin} gives {values[impossible[0]]:g} at {site}, "
                "and a frequency is 0 to 1."
            )
        if not self._frequency.fields and members.swapped is not None:
            return np.where(members.swapped, 1 - values, values)
        return values


class _Score:
    """The group file's column if it has one of this name, and otherwise each genotype file's field."""

    def __init__(self, option: str, name: str, listed: dict[str, Floats], files: Sequence[Annotations]) -> None:
        self._listed = listed.get(name)
        self.fields = [] if name in listed else [_required_field(option, name, file) for file in files]
        self.origin = " or ".join(dict.fromkeys(field.origin for field in self.fields)) or "the group file"

    def of(self, sites: Sites, source: int, members: Members) -> Floats:
        """Return each member's largest value, or NaN."""
        if self._listed is not None:
            return self._listed[members.listed]
        field = self.fields[source]
        reader = field.reader
        if isinstance(reader, InfoField):
            cells = [reader.cell(sites, allele) for allele in members.allele.tolist()]
        else:
            cells = []
            for entries, effect in zip(members.entries or [], members.effects or [], strict=True):
                cells.append("&".join(sorted({reader.numeric_cell(entries[index]) for index in effect.counted} - {""})))
        return Numbers.parse(cells, field.origin, sites, members.allele).largest()


def _required_field(option: str, name: str, file: Annotations) -> VcfField:
    field = find_field(name, file)
    if field:
        return field
    if name == GROUP:
        raise OptionError(f"{option} {GROUP}: there is no group file with such values. Name a column or an INFO field.")
    names = sorted(field_names(file), key=lambda other: name.lower() not in other.lower())
    choices = f" The VCF has {examples(names, 10)}." if names else ""
    raise OptionError(
        f"{option} {name}: neither the group file nor the header of {file.file_name} has this field.{choices}"
    )
