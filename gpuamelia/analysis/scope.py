"""The variants that a test runs on. Many tests have the same ones, and then share the work done on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuamelia import ragged
from gpuamelia.analysis import regressions
from gpuamelia.analysis.findings import EFFECTS, Findings, add_note, blank, taken, with_note
from gpuamelia.methods.collapsing import carried_counts
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.registry import METHODS, AssociationTest
from gpuamelia.methods.reselection import is_reselecting
from gpuamelia.methods.scores import dose_matrix
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.regression.burden import Fits
from gpuamelia.regression.projection import explained_shares

EXPLAINED_NOTE = "a variant that the covariates explain adds nothing"
# A variant's own dose, given as a covariate, explains a little under all of it if missing calls were filled in.
_EXPLAINED_SHARE = 0.99


@dataclass(frozen=True, eq=False)
class Scope:
    """Some of a batch's sets, each with some of its variants."""

    sets: Ints  # For each set of `data`, its index in the batch.
    data: GeneData
    common_findings: Findings  # For each set of `data`, what all its tests report: counts, effect and any note.

    def only(self, wanted: Flags) -> "Scope":
        """Return the part of this scope that is in the wanted sets of the batch."""
        kept = np.flatnonzero(wanted[self.sets])
        if len(kept) == len(self.sets):
            return self
        return Scope(self.sets[kept], self.data.with_sets(self.data.sets.take(kept)), taken(self.common_findings, kept))

    def each_variant(self, names: Sequence[str]) -> "Scope":
        """Return a scope with a set for each variant, which has its whole set's counts and its own name in the note."""
        sets = self.data.sets
        common_findings = taken(self.common_findings, sets.set_of_variant)
        notes = [f"the best variant is {names[index]}" for index in sets.variants["name"].tolist()]
        common_findings["note"][:] = list(map(with_note, common_findings["note"], notes))
        return Scope(self.sets[sets.set_of_variant], self.data.with_sets(sets.each_variant()), common_findings)


class Scopes:
    """The scopes of one batch, each made when a test first needs it."""

    def __init__(self, data: GeneData, tests: tuple[str, ...]) -> None:
        self._data = data
        self._tests = tests
        self._narrowed: dict[tuple[float, bool], Scope] = {}
        self._fits: dict[tuple[GeneData, str], Fits] = {}

    @cached_property
    def whole(self) -> Scope:
        """The scope of a test that takes every variant. Its effects are the collapsing test's, if that is run."""
        scope = _new_scope(np.arange(len(self._data.sets)), self._data)
        if not len(scope.sets):
            return scope
        if "collapsing" in self._tests:
            one_variant = 1 / scope.common_findings["n_variants"]
            effects = regressions.effects(self.fits(scope.data, "collapsing"), one_variant, scope.data.null.binary)
        else:
            effects = _effects_of_count(scope.data)
        scope.common_findings.update(effects)
        return scope

    def of(self, test: AssociationTest) -> Scope:
        """Return the test's scope: the variants below its cut-off, less those without a weight if it takes weights."""
        sets = self._data.sets
        cutoff = min(test.maf_cutoff, sets.variants["cutoff"].max())
        if (cutoff, test.weighted) not in self._narrowed:
            indices, kept = sets.narrowed(cutoff, weighted=test.weighted, reselected=is_reselecting(self._data))
            scope = self.whole if kept is sets else self._narrower(indices, self._data.with_sets(kept))
            self._narrowed[cutoff, test.weighted] = scope
        return self._narrowed[cutoff, test.weighted]

    def fits(self, data: GeneData, name: str) -> Fits:
        """Return the fits of the regression test of this name."""
        if (data, name) not in self._fits:
            predictor = METHODS[name].predictor
            assert predictor is not None
            self._fits[data, name] = regressions.fit(data, predictor)
        return self._fits[data, name]

    def _narrower(self, indices: Ints, data: GeneData) -> Scope:
        """Return a scope in which some sets have fewer variants. The others keep their effects."""
        scope = _new_scope(indices, data)
        in_whole = taken(self.whole.common_findings, np.searchsorted(self.whole.sets, scope.sets))
        scope.common_findings.update({name: in_whole[name] for name in EFFECTS})
        smaller = np.flatnonzero(scope.common_findings["n_variants"] < in_whole["n_variants"])
        if len(smaller):
            # The collapsing test's denominators are over all of a set's variants, so it can't serve here.
            for name, values in _effects_of_count(scope.data.with_sets(scope.data.sets.take(smaller))).items():
                scope.common_findings[name][smaller] = values
        return scope


def _new_scope(indices: Ints, data: GeneData) -> Scope:
    """Return the scope of these sets, with their counts, and without the variants that the covariates explain."""
    return _without_explained_variants(Scope(indices, data, _counts(data)))


def _effects_of_count(data: GeneData) -> Findings:
    """Return each set's effect, from a regression on the number of its variants that a person carries."""
    return regressions.effects(regressions.fit(data, carried_counts), np.ones(len(data.sets)), data.null.binary)


def _counts(data: GeneData) -> Findings:
    """Return blank findings with each set's numbers of variants, carriers and homozygotes."""
    sets = data.sets
    findings = blank(len(sets))
    findings["n_variants"] = sets.per_set(sets.selected)
    selected = sets.selected[sets.variant_of_carrier]
    for kind, counted in ("carriers", selected), ("homozygotes", selected & (sets.carriers["dose"] == 2)):
        has_one = sets.per_person(counted) > 0
        if data.null.binary:
            is_case = data.null.outcome[sets.people.person] == 1
            findings[f"case_{kind}"] = sets.over_people(has_one & is_case)
            findings[f"control_{kind}"] = sets.over_people(has_one & ~is_case)
        else:
            findings[f"case_{kind}"] = sets.over_people(has_one)
            findings[f"control_{kind}"][:] = np.nan
    return findings


def _without_explained_variants(scope: Scope) -> Scope:
    """Return the scope less the variants that the covariates explain, and the sets that have no others.

    Such a variant's score is 0 as observed and can't vary, but a test would still count its carriers.
    """
    data = scope.data
    sets = data.sets
    if not len(sets) or not data.null.basis.size:
        return scope
    explained = explained_shares(data.null, dose_matrix(data), by_strata=False) > _EXPLAINED_SHARE
    if not explained.any():
        return scope
    add_note(scope.common_findings, sets.per_set(explained & sets.selected) > 0, EXPLAINED_NOTE)
    has_others = sets.per_set(sets.selected & ~explained) > 0
    kept = ~explained & has_others[sets.set_of_variant]
    sizes = sets.per_set(kept)[has_others].astype(np.int64)
    remaining = sets.regroup(ragged.offsets(sizes), np.flatnonzero(kept))
    return Scope(scope.sets[has_others], data.with_sets(remaining), taken(scope.common_findings, has_others))
