"""What every gene or group file comes down to: named ranges, or named lists of variants."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from gpuamelia.model.arrays import Floats


@dataclass
class Ranges:
    """An entry for each range: 1-based, inclusive, and with the contig as the file spells it."""

    name: list[str] = field(default_factory=list)
    chrom: list[str] = field(default_factory=list)
    start: list[int] = field(default_factory=list)
    end: list[int] = field(default_factory=list)
    gene_models: bool = False  # then a name on another contig is another copy of the gene, not part of a pathway
    understood_as: str = ""

    def add(self, name: str, chrom: str, start: int, end: int) -> None:
        self.name.append(name)
        self.chrom.append(chrom)
        self.start.append(start)
        self.end.append(end)


@dataclass
class Listing:
    """An entry for each variant of each set, as the file writes it."""

    name: list[str] = field(default_factory=list)
    variant: list[str] = field(default_factory=list)
    label: list[str] | None = None  # consequences, joined by "&"; None if the file gives none
    numbers: dict[str, Floats] = field(default_factory=dict)  # by the name that --weights or --frequency gives them
    has_weights: bool = False
    by_id: bool = False  # the format names variants by the ID column, even where a name looks like a position
    empty_sets: list[str] = field(default_factory=list)
    understood_as: str = ""

    def add(self, name: str, variants: list[str]) -> None:
        self.name += [name] * len(variants)
        self.variant += variants
        if not variants:
            self.empty_sets.append(name)

    def only(self, names: Collection[str]) -> "Listing":
        rows = [row for row, name in enumerate(self.name) if name in names]
        return replace(
            self,
            name=[self.name[row] for row in rows],
            variant=[self.variant[row] for row in rows],
            label=self.label and [self.label[row] for row in rows],
            numbers={key: values[rows] for key, values in self.numbers.items()},
            empty_sets=[name for name in self.empty_sets if name in names],
        )


GROUP = "group"  # as a value of --weights or --frequency: the group file's own column
