"""What every gene or group file comes down to: named ranges, or named lists of variants."""

from dataclasses import dataclass, field


@dataclass
class Ranges:
    """An entry for each range: 1-based, inclusive, and with the contig as the file spells it."""

    name: list[str] = field(default_factory=list)
    chrom: list[str] = field(default_factory=list)
    start: list[int] = field(default_factory=list)
    end: list[int] = field(default_factory=list)
    gene_models: bool = False  # then a name on another contig is another copy of the gene, not part of a pathway

    def add(self, name: str, chrom: str, start: int, end: int) -> None:
        self.name.append(name)
        self.chrom.append(chrom)
        self.start.append(start)
        self.end.append(end)
