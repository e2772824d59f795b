"""What the sampled genotypes say about the people, before any trait is looked at. It is stored with a run's work."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from io import BytesIO
from typing import Any

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.gpu import Gpu
from gpuamelia.errors import OptionError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Source
from gpuamelia.options import FilterOptions, StructureOptions
from gpuamelia.sets.block import PersonLists
from gpuamelia.structure.components import Components, find_components, no_components
from gpuamelia.structure.genotypes import CommonVariants
from gpuamelia.structure.kinship import NO_PAIRS, KinshipSearch, RelatedPairs, find_relatives
from gpuamelia.structure.linkage import thin
from gpuamelia.structure.pruning import flags_of, to_leave_out
from gpuamelia.structure.sampling import (
    FEW_CARRIERS,
    FEWEST_COMMON,
    MapInWorkers,
    VariantSample,
    fewest_chromosomes,
    read_sample,
)

FEWEST_PEOPLE = 20
_TURNED_OFF = "--relatives keep and --pcs 0 turn the check off"


@dataclass(frozen=True)
class Survey:
    """People are numbered as in the cohort that was surveyed."""

    variants_sampled: int
    call_rate: Floats
    quality: Floats  # the mean chance that a call is right; NaN without scores
    is_too_missing: Flags  # by --max-sample-missing. These people are in no pair, and their scores are NaN.
    rarest_offsets: Ints  # with `rarest_carriers`, the carriers of each variant that could be a singleton once pruned
    rarest_carriers: Ints

    kinship_variants: int
    kinship_threshold: float | None  # None if relatives weren't sought
    kinship_limitation: str  # why they weren't, or why some may have been missed
    first: Ints  # with `second` and `kinship`, the related pairs
    second: Ints
    kinship: Floats

    component_variants: int
    component_obstacle: str  # why components weren't sought; empty if they were
    scores: Floats  # this and the next two are as in `Components`
    strength: Floats
    next_scores: Floats

    @property
    def pairs(self) -> RelatedPairs:
        return RelatedPairs(self.first, self.second, self.kinship)

    @property
    def component_names(self) -> list[str]:
        return [f"PC{number + 1}" for number in range(len(self.strength))]

    def singletons(self, people: Ints) -> Ints:
        """Return how many sampled variants each of these people carries, and no other of them does."""
        is_present = flags_of(people, len(self.call_rate))
        is_counted = is_present[self.rarest_carriers]
        is_alone = np.repeat(ragged.sums(self.rarest_offsets, is_counted) == 1, np.diff(self.rarest_offsets))
        return np.bincount(self.rarest_carriers[is_counted & is_alone], minlength=len(is_present))[people]

    def record(self) -> dict[str, Any]:
        """Return the entry for run.json."""
        return {
            "variants_sampled": self.variants_sampled,
            "kinship_variants": self.kinship_variants,
            "kinship_threshold": self.kinship_threshold,
            "related_pairs": len(self.kinship),
            "component_variants": self.component_variants,
            "components": len(self.strength),
        }

    def to_bytes(self) -> bytes:
        """Return a NumPy archive of the arrays, with the other fields as JSON."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        others = {name: value for name, value in values.items() if name not in arrays}
        archive = BytesIO()
        np.savez(archive, others=json.dumps(others), **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Survey":
        with np.load(BytesIO(stored), allow_pickle=False) as archive:
            arrays = dict(archive)
        others = json.loads(arrays.pop("others").item())
        return cls(**arrays, **others)


def survey(
    sources: Sequence[Source],
    columns: Sequence[Ints],
    filters: FilterOptions,
    options: StructureOptions,
    *,
    gpu: Gpu | None = None,
    threads: int = 1,
    in_workers: MapInWorkers | None = None,
) -> Survey:
    """Read a sample of the variants, and return its survey. `columns` has each person's sample in each source."""
    sample = read_sample(
        sources, columns, filters, wants_common=options.needs_common_variants, threads=threads, in_workers=in_workers
    )
    return survey_of_sample(sample, options, sources[0].autosomes, gpu, threads)


def survey_of_sample(
    sample: VariantSample, options: StructureOptions, autosomes: int, gpu: Gpu | None = None, threads: int = 1
) -> Survey:
    """Return the survey of a sample that has been read."""
    is_too_missing = _too_missing(sample, options.max_sample_missing)
    present = np.flatnonzero(~is_too_missing)
    variants = sample.common.of_people(present)
    obstacle = _too_little(variants, autosomes) if options.needs_common_variants else _TURNED_OFF
    redundancy = 1.0
    if not obstacle:
        variants, redundancy = thin(variants)
        obstacle = _too_little(variants, autosomes)

    search = KinshipSearch(NO_PAIRS, None, obstacle)
    if not obstacle:
        search = find_relatives(variants, redundancy, _of_people(sample.rare, ~is_too_missing), gpu)
    components = no_components(len(present))
    if options.component_count == 0:
        obstacle = "--pcs 0 adds no components"
    elif not obstacle:
        is_left_out = to_leave_out(search.pairs, np.zeros(len(present), bool), sample.call_rate[present])
        unrelated = np.flatnonzero(~is_left_out)
        if len(unrelated) < FEWEST_PEOPLE:
            obstacle = f"{len(unrelated)} unrelated people are too few"
        else:
            components = find_components(variants, redundancy, unrelated, options.component_count, gpu, threads)
    _refuse_missing_components(options.component_count, components, obstacle)

    def for_everyone(scores: Floats) -> Floats:
        whole = np.full((len(is_too_missing), scores.shape[1]), np.nan)
        whole[present] = scores
        return whole

    rarest = np.flatnonzero(np.diff(sample.rare.offsets) <= FEW_CARRIERS)
    rarest_offsets, entries = ragged.take(sample.rare.offsets, rarest)
    return Survey(
        variants_sampled=sample.size,
        call_rate=sample.call_rate,
        quality=sample.quality,
        is_too_missing=is_too_missing,
        rarest_offsets=rarest_offsets,
        rarest_carriers=sample.rare.person[entries],
        kinship_variants=0 if search.threshold is None else len(variants),
        kinship_threshold=search.threshold,
        kinship_limitation=search.limitation,
        first=present[search.pairs.first],
        second=present[search.pairs.second],
        kinship=search.pairs.kinship,
        component_variants=components.variants,
        component_obstacle=obstacle,
        scores=for_everyone(components.scores),
        strength=components.strength,
        next_scores=for_everyone(components.next_scores),
    )


def _too_missing(sample: VariantSample, limit: float | None) -> Flags:
    """Return who is missing in more than the `limit` of the sampled variants. With no limit, nobody is."""
    if limit is None:
        return np.zeros(len(sample.call_rate), bool)
    if not sample.size:
        raise OptionError("--max-sample-missing needs autosomal variants, and the genotypes have none. Leave it out.")
    return 1 - sample.call_rate > limit + 1e-12  # Rounding must not tip somebody who is just at the limit.


def _too_little(variants: CommonVariants, autosomes: int) -> str:
    """Return why these variants can't show relatives or ancestry, or nothing if they can."""
    if variants.people < FEWEST_PEOPLE:
        return f"{variants.people} people are too few"
    if len(variants) < FEWEST_COMMON:
        return f"too few common autosomal variants were found ({len(variants):,}, of {FEWEST_COMMON} needed)"
    shares = np.bincount(variants.chromosome) / len(variants)
    # This is the number of chromosomes if they have equal shares, and less if a few have most of the variants.
    if 1 / (shares**2).sum() < fewest_chromosomes(autosomes) - 0.5:
        return "the common variants lie on too few chromosomes"
    return ""


def _of_people(lists: PersonLists, is_present: Flags) -> PersonLists:
    """Return the lists with only these people, numbered afresh."""
    if is_present.all():
        return lists
    stays = is_present[lists.person]
    return PersonLists(ragged.offsets(stays)[lists.offsets], (is_present.cumsum() - 1)[lists.person[stays]])


def _refuse_missing_components(count: int | None, components: Components, obstacle: str) -> None:
    if count and len(components.strength) < count:
        cause = obstacle or f"the genotypes give only {len(components.strength)}"
        raise OptionError(f"--pcs {count} can't be honoured: {cause}. Use --pcs auto, or give yours with --covar.")
