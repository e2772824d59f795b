"""Opens the files that define the sets, and says which sets and masks each allele belongs to."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from gpuamelia.contigs import HUMAN_AUTOSOMES, LAST_POSITION, Interval
from gpuamelia.errors import OptionError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Sites
from gpuamelia.model.membership import Catalog, Membership
from gpuamelia.options import SetOptions
from gpuamelia.readers.genes import regenie
from gpuamelia.readers.genes.annotations import Annotations
from gpuamelia.readers.genes.formats import read_genes, source_name
from gpuamelia.readers.genes.gmt import read_gmt
from gpuamelia.readers.genes.records import Listing, Ranges, WantedColumns
from gpuamelia.sets.annotated import AnnotatedSets, with_effects
from gpuamelia.sets.builds import check_build
from gpuamelia.sets.copies import separate_dates
from gpuamelia.sets.exclusions import Exclusions
from gpuamelia.sets.gene_sets import GeneSetCatalog, check_size, known_genes
from gpuamelia.sets.grouping import Grouping, Members, gene_of
from gpuamelia.sets.listed import ListedSets
from gpuamelia.sets.mask_requests import requested_masks
from gpuamelia.sets.masks import Masks, compare_columns, mask_columns
from gpuamelia.sets.named_variants import NamedVariants
from gpuamelia.sets.ranges import RangeSets
from gpuamelia.sets.scores import Scores, score_columns
from gpuamelia.sets.selection import Regions, chosen_genes, parse_regions, require_known
from gpuamelia.sets.symbols import settle_names
from gpuamelia.sets.windows import Windows


class SetCatalog:
    """A grouping, with each member's consequence, masks, weight and frequency. It is a `Catalog`."""

    def __init__(
        self,
        grouping: Grouping,
        masks: Masks,
        scores: Scores,
        files: Sequence[Annotations],
        *,
        excluded: Exclusions | None,
        conditioned: NamedVariants | None,
        notes: Sequence[str],
    ) -> None:
        self._grouping = grouping
        self._masks = masks
        self._scores = scores
        self._excluded = excluded
        self._conditioned = conditioned
        needs_effects = isinstance(grouping, AnnotatedSets) or masks.needs_effects or scores.needs_effects
        self._layouts = [file.effects if needs_effects else None for file in files]
        self.masks = masks.names
        self.needs_info = needs_effects or masks.needs_info or scores.needs_info
        self.notes = tuple(notes)

    def assign(self, sites: Sites, source: int = 0) -> Membership:
        members = self._grouping.members(sites, source)
        layout = self._layouts[source]
        if layout and members.entries is None:
            members = with_effects(members, sites, layout)
        consequences = self._consequences(members)
        passes = self._grouping.passes if isinstance(self._grouping, ListedSets) else {}
        in_mask, count_masks = self._masks.judge(sites, source, members, consequences, passes)

        excluded, exclusions_met = self._excluded.find(sites, members.allele) if self._excluded else (None, None)
        conditioned = self._conditioned.includes(sites, members.allele) if self._conditioned else None
        may_be_tested = np.logical_or.reduce(in_mask, axis=0)
        for is_left_out in (excluded, conditioned):
            if is_left_out is not None:
                may_be_tested &= ~is_left_out

        return Membership(
            allele=members.allele,
            name=members.name,
            in_mask=in_mask,
            consequence=consequences,
            weight=self._scores.weights(sites, source, members, may_be_tested),
            frequency=self._scores.frequencies(sites, source, members),
            listed=np.where(members.listed < len(self.listed()), members.listed, -1),
            mask_describes_alt=self._masks.describe_alt,
            swapped=None if self._masks.uses_vcf_consequences else members.swapped,
            count_masks=count_masks,
            excluded=excluded,
            conditioned=conditioned,
            exclusions_met=exclusions_met,
        )

    def _consequences(self, members: Members) -> list[str]:
        """Return each member's label in the group file or, if that has none, its consequence in the VCF."""
        if isinstance(self._grouping, ListedSets) and self._grouping.has_labels:
            return self._grouping.labels(members.listed)
        if members.effects is not None:
            return [effect.consequence for effect in members.effects]
        return [""] * len(members.allele)

    def settle_names(self, found: Mapping[str, Sequence[Interval]]) -> dict[str, str]:
        return settle_names(found) if isinstance(self._grouping, AnnotatedSets) else {}

    def exclusion_notes(self, met: Ints, searched: Sequence[Interval]) -> list[str]:
        return self._excluded.notes(met, searched) if self._excluded else []

    def intervals(self) -> list[Interval] | None:
        return self._grouping.intervals()

    def declared(self) -> list[str]:
        return self._grouping.declared()

    def extent(self, name: str) -> tuple[Interval, ...]:
        return self._grouping.extent(name)

    def listed(self) -> Sequence[tuple[str, str]]:
        return self._grouping.listed()


def open_catalog(
    options: SetOptions,
    *headers: Sequence[str],
    file_names: Sequence[str] = (),
    build: str = "auto",
    autosomes: int = HUMAN_AUTOSOMES,
    conditioned: NamedVariants | None = None,
) -> Catalog:
    """Read the gene or group files, and return the catalog of their sets.

    `headers` has the "##" lines of each genotype file, and `file_names` what messages call those files. `build` is the
    value of --build. The variants that are `conditioned` on are marked as such in every set.
    """
    _check(options)
    file_names = file_names or ["the VCF"] * len(headers)
    files = list(map(Annotations.declared_in, headers, file_names))
    requests = requested_masks(
        options.mask, regenie.read_mask_definitions(options.mask_def) if options.mask_def else {}
    )
    regions = Regions([region for text in options.region for region in parse_regions(text, autosomes)], autosomes)

    scored = score_columns(options)
    wanted = mask_columns(requests)
    source, sets = _read_sets(options, wanted._replace(numbers=[*wanted.numbers, *scored]))
    listing = sets if isinstance(sets, Listing) else None
    if listing:
        separate_dates(listing, source, autosomes)
        compare_columns(listing, requests)
        listing.numbers = {name: values for name, values in listing.numbers.items() if name in scored}
        listing.texts = {}
    if sets and not (listing and listing.by_id):  # IDs are the same on every build.
        check_build(source, sets.header, headers, file_names, build)

    genes = chosen_genes(options.gene)
    gene_sets: dict[str, list[str]] = {}
    gene_set_notes: list[str] = []
    if options.gene_sets:
        gene_sets, genes, gene_set_notes = _read_gene_sets(options.gene_sets, genes, sets, source)

    grouping, notes = _grouping(options, source, sets, files, genes, regions)
    masks = Masks(requests, listing, files)
    if masks.uses_vcf_consequences:
        notes.append(f"Consequences: the most severe for each gene in the VCF's {_effect_keys(files)}.")
    listed_numbers = grouping.numbers if isinstance(grouping, ListedSets) else {}
    scores = Scores(options, listed_numbers, bool(listing and listing.has_weights), files)
    notes += scores.notes + masks.notes

    excluded = None
    if options.exclude_variants:
        excluded = Exclusions(options.exclude_variants, autosomes)
        notes.append(f"Variants to exclude: {excluded.count:,} names in {options.exclude_variants}.")

    catalog = SetCatalog(grouping, masks, scores, files, excluded=excluded, conditioned=conditioned, notes=notes)
    return GeneSetCatalog(catalog, gene_sets, gene_set_notes, autosomes) if gene_sets else catalog


def _check(options: SetOptions) -> None:
    ways = {
        "--genes": options.genes,
        "--window": options.window,
        "--set-list" if options.set_list else "--anno-file": options.set_list or options.anno_file,
    }
    given = [option for option, value in ways.items() if value is not None]
    if len(given) > 1:
        raise OptionError(f"{given[0]} and {given[1]} each define the sets. Give one.")
    if options.gene_sets and options.window is not None:
        raise OptionError("--gene-sets joins genes, and --window makes none. Give one.")
    if options.genes_format != "auto" and options.genes is None:
        raise OptionError("--genes-format describes the file of --genes, and there is none.")
    if not 0 <= options.flank <= LAST_POSITION:
        raise OptionError(f"--flank {options.flank}: give a length in base pairs, such as 2.")


def _read_sets(options: SetOptions, wanted: WantedColumns) -> tuple[Path, Ranges | Listing | None]:
    """Return the name of the file that defines the sets, and its sets. They are None if there is no such file."""
    if options.genes is not None:
        return source_name(options.genes), read_genes(options.genes, options.genes_format, wanted)
    annotations = read_genes(options.anno_file, "regenie-anno", wanted) if options.anno_file else None
    if not options.set_list:
        return options.anno_file or Path(), annotations
    sets = read_genes(options.set_list, "regenie-sets")
    if isinstance(sets, Listing) and isinstance(annotations, Listing):
        sets = regenie.annotate_set_list(sets, annotations)
    return options.set_list, sets


def _read_gene_sets(
    path: Path, chosen: frozenset[str], sets: Ranges | Listing | None, source: Path
) -> tuple[dict[str, list[str]], frozenset[str], list[str]]:
    """Return the gene sets that --gene has `chosen`, the genes that they need, and notes."""
    gene_sets = read_gmt(path)
    if chosen:
        require_known(chosen, gene_sets, path)
        gene_sets = {name: genes for name, genes in gene_sets.items() if name in chosen}
    check_size(gene_sets, path)
    notes = [f"Gene sets: {len(gene_sets):,} from {path}, tested in place of their genes."]
    if sets is None:
        return gene_sets, frozenset(chain.from_iterable(gene_sets.values())), notes
    names = set(sets.name)
    genes, unknown_notes = known_genes(gene_sets, names.union(map(gene_of, names)), path, source)
    empty = [name for name, its_genes in gene_sets.items() if genes.isdisjoint(its_genes)]
    if empty:
        unknown_notes.append(f"{len(empty):,} gene sets have none of its genes, and aren't tested.")
    return gene_sets, genes, notes + unknown_notes


def _grouping(
    options: SetOptions,
    source: Path,
    sets: Ranges | Listing | None,
    files: Sequence[Annotations],
    genes: frozenset[str],
    regions: Regions,
) -> tuple[Grouping, list[str]]:
    """Return what groups the alleles, and notes on how it was understood."""
    if options.flank and not isinstance(sets, Ranges):
        raise OptionError("--flank widens the ranges of a BED, GTF, GFF3, refFlat or setFile, and there is none.")
    if options.window is not None:
        return Windows(options.window, genes, regions), [f"Sets: windows of {options.window:,} bp."]
    if sets is None:
        for file in files:
            if not (file.effects and file.effects.names_genes):
                raise OptionError(
                    f"No genes are named in a CSQ, ANN or BCSQ field of {file.file_name}. "
                    "Give --genes FILE or --window BP."
                )
        layouts = [file.effects for file in files if file.effects]
        return AnnotatedSets(layouts, genes, regions), [f"Sets: the genes in the VCF's {_effect_keys(files)}."]

    notes = [f"Sets: {source}, read as {sets.understood_as}.", *sets.notes]
    grouping: RangeSets | ListedSets
    if isinstance(sets, Ranges):
        grouping = RangeSets(sets, source, options.flank, genes, regions)
        if grouping.copies:
            notes.append(f"Genes that share a name are tested apart, {grouping.copies:,} as NAME@CONTIG or NAME@ID.")
    else:
        grouping = ListedSets(sets, source, genes, regions)
    if regions and grouping.intervals() == []:
        chosen = "gene of --gene" if options.gene else f"set of {source}"
        raise OptionError(f"No {chosen} lies in --region. Check the genome build.")
    return grouping, notes


def _effect_keys(files: Sequence[Annotations]) -> str:
    return " or ".join(dict.fromkeys(file.effects.key for file in files if file.effects))
