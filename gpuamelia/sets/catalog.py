"""Which sets and masks each allele belongs to."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpuamelia.contigs import HUMAN_AUTOSOMES, LAST_POSITION, Interval
from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Floats
from gpuamelia.model.calls import Sites
from gpuamelia.model.membership import Catalog, Membership
from gpuamelia.options import SetOptions
from gpuamelia.readers.genes import regenie
from gpuamelia.readers.genes.annotations import Effects, Entry
from gpuamelia.readers.genes.formats import read_genes
from gpuamelia.readers.genes.records import GROUP, Listing, Ranges
from gpuamelia.sets.annotated import AnnotatedSets
from gpuamelia.sets.grouping import Grouping, Members
from gpuamelia.sets.listed import ListedSets
from gpuamelia.sets.masks import Masks, Request, most_severe, requested, takes_everything
from gpuamelia.sets.ranges import RangeSets
from gpuamelia.sets.scores import EffectScore, ListedScore, Score, find_score
from gpuamelia.sets.selection import Regions, chosen_genes, parse_regions
from gpuamelia.sets.windows import Windows


class SetCatalog:
    """A grouping, with each member's consequence, masks, weight and frequency."""

    def __init__(
        self,
        grouping: Grouping,
        masks: Masks,
        *,
        effects: Effects | None,
        labelled: bool,
        weight: Score | None,
        frequency: Score | None,
        notes: Sequence[str],
    ) -> None:
        self._grouping, self._masks, self._effects, self._labelled = grouping, masks, effects, labelled
        self._weight, self._frequency = weight, frequency
        self.masks = masks.names
        self.needs_info = bool(effects) or any(
            score and not isinstance(score, ListedScore) for score in (weight, frequency)
        )
        self.notes = tuple(notes)

    def assign(self, sites: Sites, source: int = 0) -> Membership:
        members = self._grouping.members(sites)
        count, effects = len(members.allele), self._effects
        if effects and members.entries is None:
            members = members._replace(entries=_entries(effects, sites, members))
        if self._labelled and isinstance(self._grouping, ListedSets):
            consequence = self._grouping.labels(members.listed)
        elif effects and members.entries:
            consequence = [most_severe(map(effects.consequence, entries)) for entries in members.entries]
        else:
            consequence = [""] * count
        return Membership(
            allele=members.allele,
            name=members.name,
            in_mask=self._masks.holding(consequence),
            consequence=consequence,
            weight=self._weight.of(sites, members) if self._weight else np.ones(count),
            frequency=_frequencies(self._frequency, sites, members) if self._frequency else None,
            listed=np.where(members.listed < len(self.listed()), members.listed, -1),
            mask_describes_alt=self._masks.describe_alt,
        )

    def intervals(self) -> list[Interval] | None:
        return self._grouping.intervals()

    def declared(self) -> list[str]:
        return self._grouping.declared()

    def extent(self, name: str) -> tuple[Interval, ...]:
        return self._grouping.extent(name)

    def listed(self) -> Sequence[tuple[str, str]]:
        return self._grouping.listed()


def _entries(effects: Effects, sites: Sites, members: Members) -> list[list[Entry]]:
    """For each member, the entries about its set's gene; all of the allele's if none names that gene."""
    info, alleles = sites.info or [], members.allele.tolist()
    of_allele = {allele: effects.entries(sites, info[allele], allele) for allele in dict.fromkeys(alleles)}
    return [
        [entry for entry in of_allele[allele] if name.partition("@")[0] in effects.aliases(entry)] or of_allele[allele]
        for allele, name in zip(alleles, members.name, strict=True)
    ]


def _frequencies(score: Score, sites: Sites, members: Members) -> Floats:
    values = score.of(sites, members)
    for entry in np.flatnonzero((values < 0) | (values > 1))[:1].tolist():
        place = f"{sites.chrom}:{sites.pos[members.allele[entry]]}"
        raise InputError(f"--frequency: {score.origin} gives {values[entry]:g} at {place}, and a frequency is 0 to 1.")
    if isinstance(score, ListedScore) and members.swapped is not None:
        return np.where(members.swapped, 1 - values, values)
    return values


def open_catalog(
    options: SetOptions,
    *headers: Sequence[str],
    file_names: Sequence[str] = (),
    build: str = "auto",
    autosomes: int = HUMAN_AUTOSOMES,
) -> Catalog:
    """Read the gene or group files. `headers` has the "##" lines of each genotype file."""
    header = headers[0]
    _check(options)
    requests = requested(options.mask, regenie.read_mask_definitions(options.mask_def) if options.mask_def else {})
    effects = Effects.declared_in(header)
    source = options.genes or options.set_list or options.anno_file
    sets = _read_sets(options, source, requests) if source else None
    grouping, notes = _grouping(options, source, sets, effects, autosomes)

    labels = set(sets.label) if isinstance(sets, Listing) and sets.label else None
    selective = [request.name for request in requests if not takes_everything(request)]
    if selective and labels is None:
        if not (effects and effects.has_consequences):
            raise OptionError(
                f"Mask {selective[0]!r} needs consequences, and there are none. Annotate the VCF with VEP or SnpEff, "
                "or give a group file with labels."
            )
        notes.append(f"Consequences: the most severe for each gene in the VCF's {effects.key}.")
    masks = Masks(requests, labels)

    listed = grouping.numbers if isinstance(grouping, ListedSets) else {}
    weight = find_score("--weights", options.weights, listed, header) if options.weights else None
    frequency = find_score("--frequency", options.frequency, listed, header) if options.frequency else None
    notes += [
        f"{what} from {score.origin}." for what, score in (("Weights", weight), ("Frequencies", frequency)) if score
    ]
    if isinstance(sets, Listing) and sets.has_weights and not isinstance(weight, ListedScore):
        notes.append(f"The group file's weights aren't used. To use them, give --weights {GROUP}.")

    reads_effects = isinstance(grouping, AnnotatedSets) or (selective and labels is None)
    reads_effects = reads_effects or isinstance(weight, EffectScore) or isinstance(frequency, EffectScore)
    return SetCatalog(
        grouping,
        masks,
        effects=effects if reads_effects else None,
        labelled=labels is not None,
        weight=weight,
        frequency=frequency,
        notes=notes + masks.notes,
    )


def _check(options: SetOptions) -> None:
    regenie_option = "--set-list" if options.set_list else "--anno-file"
    ways = {"--genes": options.genes, "--window": options.window, regenie_option: options.set_list or options.anno_file}
    if len(given := [option for option, value in ways.items() if value is not None]) > 1:
        raise OptionError(f"{given[0]} and {given[1]} each define the sets. Give one.")
    if options.genes_format != "auto" and not options.genes:
        raise OptionError("--genes-format describes the file of --genes, and there is none.")
    if not 0 <= options.flank <= LAST_POSITION:
        raise OptionError(f"--flank {options.flank}: give a length in base pairs, such as 2.")
    if options.frequency == GROUP:
        raise OptionError(f"--frequency {GROUP}: give the name of the group file's column, or of an INFO field.")


def _read_sets(options: SetOptions, source: Path, requests: Sequence[Request]) -> Ranges | Listing:
    if options.genes:
        fields = [field for field in (options.weights, options.frequency) if field]
        terms = {label.lower() for request in requests if not takes_everything(request) for label in request.labels}
        sets = read_genes(source, options.genes_format, fields=fields, terms=terms)
    else:
        sets = read_genes(source, "regenie-sets" if options.set_list else "regenie-anno")
    if options.set_list and options.anno_file:
        annotations = read_genes(options.anno_file, "regenie-anno")
        assert isinstance(sets, Listing) and isinstance(annotations, Listing)
        sets = regenie.annotated(sets, annotations)
    if isinstance(sets, Listing) and options.weights != GROUP:
        sets.numbers.pop(GROUP, None)
    return sets


def _grouping(
    options: SetOptions, source: Path | None, sets: Ranges | Listing | None, effects: Effects | None, autosomes: int
) -> tuple[Grouping, list[str]]:
    regions = Regions([region for text in options.region for region in parse_regions(text, autosomes)], autosomes)
    genes = chosen_genes(options.gene)
    if options.flank and not isinstance(sets, Ranges):
        raise OptionError("--flank widens the ranges of a BED, GTF, GFF3, refFlat or setFile, and there is none.")
    if options.window is not None:
        return Windows(options.window, genes, regions), [f"Sets: windows of {options.window:,} bp."]
    if source is None or sets is None:
        if not (effects and effects.names_genes):
            raise OptionError("The genotypes name no genes in a CSQ or ANN field. Give --genes FILE or --window BP.")
        return AnnotatedSets(effects, genes, regions), [f"Sets: the genes in the VCF's {effects.key}."]

    notes = [f"Sets: {source}, read as {sets.understood_as}."]
    grouping: Grouping
    if isinstance(sets, Ranges):
        grouping = RangeSets(sets, source, options.flank, genes, regions)
        if grouping.copies:
            notes.append(f"{grouping.copies:,} copies of genes on further contigs are tested apart, as NAME@CONTIG.")
    else:
        grouping = ListedSets(sets, source, genes, regions)
    if regions and grouping.intervals() == []:
        raise OptionError(
            f"No {'gene of --gene' if genes else f'set of {source}'} lies in --region. Check the genome build."
        )
    return grouping, notes
