"""--condition: reads some variants' doses before the scan, and makes them covariates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gpuamelia.errors import InputError, OptionError, shortened
from gpuamelia.model.arrays import Floats
from gpuamelia.model.calls import Source, Span
from gpuamelia.model.people import Cohort, Trait
from gpuamelia.readers.genes.variant_list import names_given
from gpuamelia.regression.basis import orthonormal
from gpuamelia.run.call_blocks import block_of, read_calls
from gpuamelia.run.pool import map_in_workers
from gpuamelia.sets.named_variants import NamedVariants

if TYPE_CHECKING:
    from gpuamelia.run.study import Study

MOST_VARIANTS = 100  # Each is a dense covariate, for everyone.
_RECORDS_A_SEARCH = 20_000


class Conditioning:
    """The variants of --condition, and where their records are."""

    def __init__(self, values: Sequence[str], sources: Sequence[Source], cores: int) -> None:
        """Find the records of the variants. `values` are the option's: names of variants, or @FILE."""
        self._names = names_given(values)
        if not 0 < len(self._names) <= MOST_VARIANTS:
            raise OptionError(f"--condition names {len(self._names):,} variants. Give 1 to {MOST_VARIANTS}.")
        self.variants = NamedVariants(self._names, sources[0].autosomes)
        self.contigs: set[str] = set()
        self._records: list[tuple[int, Span]] = []  # each with the index of its source

        intervals = self.variants.intervals()  # None if a name is only an ID, which may be anywhere
        spans = [
            (index, span) for index, source in enumerate(sources) for span in source.spans(_RECORDS_A_SEARCH, intervals)
        ]
        results = map_in_workers(partial(_search, sources, self.variants), spans, cores if intervals is None else 1)
        for (index, _), found in zip(spans, results, strict=True):
            for address, contig in found:
                self._records.append((index, Span(address, address + 1)))
                self.contigs.add(contig)

    def doses(self, study: "Study") -> dict[str, Floats]:
        """Return each person's dose of each matching ALT allele, by CHROM:POS:REF:ALT. A missing call is NaN."""
        doses = {}
        found: set[int] = set()
        for index, span in self._records:
            for calls in read_calls(study, index, span, info=False):
                sites = calls.sites
                matches = self.variants.find(sites)
                if not len(matches.allele):
                    continue
                found.update(matches.variant.tolist())
                block = block_of(study, index, calls, np.unique(matches.allele))
                for allele, dose in zip(block.alleles.tolist(), block.alt_doses(), strict=True):
                    doses[sites.allele_name(allele)] = dose
        if absent := [name for number, name in enumerate(self._names) if number not in found]:
            raise InputError(
                f"--condition: the genotypes have no {shortened(', '.join(absent))}. "
                "Name a variant by its ID, or as CHROM:POS:REF:ALT on the genotypes' build."
            )
        return doses


def _search(sources: Sequence[Source], variants: NamedVariants, where: tuple[int, Span]) -> list[tuple[int, str]]:
    """Return the address and contig of each record in a source's span that holds one of the variants."""
    index, span = where
    found: set[tuple[int, str]] = set()
    for calls in sources[index].read(span, np.zeros(1, np.int64), quality=False, info=False):
        sites = calls.sites
        found.update((address, sites.contig) for address in sites.address[variants.find(sites).allele].tolist())
    return sorted(found)


def with_doses_as_covariates(cohort: Cohort, doses: dict[str, Floats], notes: list[str]) -> Cohort:
    """Return the cohort with the doses among each trait's covariates. A missing call counts as the mean dose.

    A dose that the other covariates already explain, as when nobody carries the variant, changes nothing. It is left
    out, and `notes` says so.
    """
    matrix = np.column_stack(list(doses.values()))
    extended: dict[tuple[int, int, int], Trait] = {}  # Traits that share their covariates go on sharing them.
    traits = []
    for trait in cohort.traits:
        key = id(trait.people), id(trait.covariates), id(trait.strata)
        if key not in extended:
            extended[key] = _with_doses(trait, list(doses), matrix[trait.people])
        trait = replace(trait, covariates=extended[key].covariates, covariate_names=extended[key].covariate_names)
        if idle := [name for name in doses if name not in trait.covariate_names]:
            notes.append(
                f"For {trait.name}, conditioning on {shortened(', '.join(idle))} adds nothing: "
                "the dose doesn't vary, or the other covariates explain it."
            )
        traits.append(_with_certain_carriers_apart(trait, list(doses)) if trait.binary else trait)
    return replace(cohort, traits=tuple(traits))


def _with_doses(trait: Trait, names: list[str], doses: Floats) -> Trait:
    """Return the trait with those of the doses (people x names) that add something to its covariates."""
    is_called = ~np.isnan(doses)
    mean_dose = np.nansum(doses, axis=0) / np.maximum(is_called.sum(0), 1)
    doses = np.where(is_called, doses, mean_dose)
    _, strata = np.unique(trait.strata, return_inverse=True)
    _, redundant = orthonormal(np.hstack([trait.covariates, doses]), strata, np.ones(len(doses)))
    kept = [column for column in range(len(names)) if trait.covariates.shape[1] + column not in redundant]
    return replace(
        trait,
        covariates=np.hstack([trait.covariates, doses[:, kept]]),
        covariate_names=(*trait.covariate_names, *(names[column] for column in kept)),
    )


def _with_certain_carriers_apart(trait: Trait, names: list[str]) -> Trait:
    """Return the trait with a stratum for a variant's carriers if they are all cases, or all controls.

    Such a variant's odds ratio is infinite or 0. In that limit its carriers are fitted exactly and say nothing of any
    gene, which is just what a stratum of their own does.
    """
    strata = trait.strata
    for name, dose in zip(trait.covariate_names, trait.covariates.T, strict=True):
        if name in names:
            carries = dose != np.quantile(dose, 0.5, method="lower")
            if np.ptp(trait.values[carries]) == 0:
                strata = np.where(carries, strata.max() + 1, strata)
    return trait if strata is trait.strata else replace(trait, strata=np.unique(strata, return_inverse=True)[1])
