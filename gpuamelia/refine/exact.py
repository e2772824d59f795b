"""Exact p-values, by scoring every outcome that the gene's people can have."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpuamelia.engine.numpy_backend import NumpyReduction
from gpuamelia.engine.packing import pack
from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.refine.counts import log_chances
from gpuamelia.refine.estimate import SMALLEST_P, Estimate
from gpuamelia.refine.labels import Labels
from gpuamelia.refine.residuals import Residuals

_TILE = 2**15  # outcomes x rows at a time
_MOST_AXES = 40  # so many choices of two are already out of reach

# From axes x outcomes, each axis's label, or the outcomes' log chances.
_OfChoices = Callable[[Ints], Floats]


class Enumeration:
    """An outcome is a choice on each axis: a group's number of cases, or which distinct residual a person has."""

    def __init__(self, null: Labels | Residuals) -> None:
        self.null, self.gene = null, null.gene
        self.axis = _alike(null) if isinstance(null, Labels) else np.arange(self.gene.size)  # of each person
        self.shape, self.cost = list[int](), math.inf
        if self.axis.max() < _MOST_AXES:
            sizes = np.bincount(self.axis) + 1 if isinstance(null, Labels) else np.diff(_distinct_spans(null))[:, 0]
            self.shape = sizes.tolist()
            self.cost = math.prod(map(float, self.shape)) * (20 * len(self.shape) + 25 * self.gene.rows)

    def p_value(self, threshold: float) -> Estimate:
        gene, null, leaders = self.gene, self.null, np.unique(self.axis, return_index=True)[1]
        # One of each group stands for all of it, with the group's number of cases as their label.
        carrier_sums = {
            name: tally.where(np.isin(tally.person, leaders)) for name, tally in gene.fold.rows.carrier_sums.items()
        }
        carrier_sums = {name: tally._replace(person=self.axis[tally.person]) for name, tally in carrier_sums.items()}
        rows = replace(gene.fold.rows, carrier_sums=carrier_sums, constants=gene.fold.shared)
        fold = NumpyReduction(pack(GeneReduction(rows, gene.fold.statistics), singles=False), len(leaders))
        label, log_chance = _of_cases(null, self.axis, leaders) if isinstance(null, Labels) else _of_residuals(null)

        log_p, outcomes, width = -np.inf, math.prod(self.shape), max(64, _TILE // gene.rows)
        for first in range(0, outcomes, width):
            choices = np.array(np.unravel_index(np.arange(first, min(first + width, outcomes)), self.shape))
            hit = fold.scores(label(choices))[0, 0] >= threshold
            if hit.any():
                log_p = np.logaddexp.reduce(log_chance(choices[:, hit]), initial=log_p)
        p = min(max(math.exp(log_p), SMALLEST_P), 1.0)
        return Estimate(p, p, p, 0, "exact")


def _alike(null: Labels) -> Ints:
    """Numbers the groups of people who share a stratum, their rows and their weights. Their odds may differ."""
    links, groups = null.gene.links, dict[tuple[int, bytes], int]()
    records = np.column_stack([links.row, links.weight])
    data, bounds = records.tobytes(), (links.offsets * records[0].nbytes).tolist()
    keys = zip(null.gene.stratum.tolist(), map(data.__getitem__, map(slice, bounds, bounds[1:])), strict=True)
    return np.array([groups.setdefault(key, len(groups)) for key in keys])


def _of_cases(null: Labels, axis: Ints, leaders: Ints) -> tuple[_OfChoices, _OfChoices]:
    def every_count(chosen: Flags) -> Floats:
        return log_chances(null.log_odds[chosen], 0, int(chosen.sum()))

    groups, stratum = [every_count(axis == place) for place in range(len(leaders))], null.gene.stratum
    pools = [pool - np.logaddexp.reduce(pool + every_count(stratum == k)) for k, pool in enumerate(null.log_pools)]

    def log_chance(choices: Ints) -> Floats:
        of_pools = [pool[choices[stratum[leaders] == k].sum(0)] for k, pool in enumerate(pools)]
        return np.sum(of_pools + [group[cases] for group, cases in zip(groups, choices, strict=True)], axis=0)

    return lambda choices: choices.astype(np.float64), log_chance


def _distinct_spans(null: Residuals) -> Ints:
    """People x 2: where their stratum starts and stops among the distinct residuals."""
    return np.searchsorted(null.gene.strata.distinct, np.column_stack([null.start, null.stop]))


def _of_residuals(null: Residuals) -> tuple[_OfChoices, _OfChoices]:
    gene, offset = null.gene, _distinct_spans(null)[:, :1]
    copies = np.diff(gene.strata.distinct)

    def log_chance(choices: Ints) -> Floats:
        held, chance = choices + offset, np.ones(choices.shape[1])
        for person, first in enumerate(gene.offsets[gene.stratum]):
            left = copies[held[person]] - (held[first:person] == held[person]).sum(0)
            chance *= np.maximum(left, 0) / (null.stop[person] - null.start[person] - (person - first))
        with np.errstate(divide="ignore"):
            return np.log(chance)

    return lambda choices: null.residual[gene.strata.distinct[choices + offset]], log_chance
