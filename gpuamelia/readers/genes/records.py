"""What every gene or group file comes down to: named ranges, or named lists of variants."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gpuamelia.model.arrays import Flags, Floats

GROUP = "group"  # as a value of --weights: the group file's own weights


class WantedColumns(NamedTuple):
    """The columns of a table of variants that the options may name. Those that it lacks are passed over."""

    numbers: Collection[str] = ()
    texts: Collection[str] = ()
    flags: Collection[str] = ()  # in lower case; where such a column has 1, its name becomes a label


@dataclass
class SetFile:
    """What is known of the file as a whole."""

    understood_as: str = ""  # the format, as the summary words it
    header: list[str] = field(default_factory=list)  # the lines above the data, which may name the genome build
    notes: list[str] = field(default_factory=list)


@dataclass
class Ranges(SetFile):
    """An entry for each range: 1-based, inclusive, and with the contig as the file spells it."""

    name: list[str] = field(default_factory=list)
    chrom: list[str] = field(default_factory=list)
    start: list[int] = field(default_factory=list)
    end: list[int] = field(default_factory=list)
    model: list[str] = field(default_factory=list)  # what the range is an exon of: a gene's ID, or a position; or ""
    gene_models: bool = False  # then a name at another locus is another gene, and not part of a pathway
    has_gene_ids: bool = False  # the models are genes, rather than transcripts

    def add(self, name: str, chrom: str, start: int, end: int, model: str = "") -> None:
        self.name.append(name)
        self.chrom.append(chrom)
        self.start.append(start)
        self.end.append(end)
        self.model.append(model)

    def note_skipped(self, count: int, advice: str = "") -> None:
        """Say that so many features were skipped for having no length."""
        if count:
            self.notes.append(f"Features of no length, which were skipped: {count:,}.{advice}")


@dataclass
class Listing(SetFile):
    """An entry for each variant of each set, as the file writes it."""

    name: list[str] = field(default_factory=list)
    variant: list[str] = field(default_factory=list)
    label: list[str] | None = None  # None if the file gives none
    numbers: dict[str, Floats] = field(default_factory=dict)  # the wanted columns, by the names that they were asked by
    texts: dict[str, list[str]] = field(default_factory=dict)
    passes: dict[Hashable, Flags] = field(default_factory=dict)  # whether each entry passes a mask's comparison
    column_names: list[str] = field(default_factory=list)
    has_weights: bool = False
    by_id: bool = False  # the format names variants by the ID column, even where a name looks like a position
    whole_labels: bool = False  # a label is a class of its own, even if it looks like several terms joined by "&"
    empty_sets: list[str] = field(default_factory=list)

    def add(self, name: str, variants: list[str]) -> None:
        self.name += [name] * len(variants)
        self.variant += variants
        if not variants:
            self.empty_sets.append(name)

    def only(self, names: Collection[str]) -> "Listing":
        """Return the listing of these sets alone."""
        listing = self.take([row for row, name in enumerate(self.name) if name in names])
        listing.empty_sets = [name for name in self.empty_sets if name in names]
        return listing

    def take(self, rows: Sequence[int]) -> "Listing":
        """Return the listing of the entries with these indices."""
        rows = list(rows)
        return replace(
            self,
            name=[self.name[row] for row in rows],
            variant=[self.variant[row] for row in rows],
            label=self.label and [self.label[row] for row in rows],
            numbers={key: values[rows] for key, values in self.numbers.items()},
            texts={key: [cells[row] for row in rows] for key, cells in self.texts.items()},
            passes={key: flags[rows] for key, flags in self.passes.items()},
        )
