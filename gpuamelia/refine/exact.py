"""Exact p-values, by scoring every outcome that the gene's people can have."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpuamelia.engine.fold import Fold
from gpuamelia.engine.numpy_backend import NumpyFold
from gpuamelia.engine.packing import pack
from gpuamelia.model import Floats, Ints
from gpuamelia.refine.counts import log_chances
from gpuamelia.refine.estimate import SMALLEST_P, Estimate
from gpuamelia.refine.labels import Labels
from gpuamelia.refine.residuals import Residuals

_TILE = 2**15  # outcomes x rows at a time


class Enumeration:
    """An outcome is a choice on each axis: a group's number of cases, or a person's residual."""

    def __init__(self, null: Labels | Residuals) -> None:
        self.null, self.gene = null, null.gene
        if isinstance(null, Labels):
            self.group = _alike(null)
            self.shape = (np.bincount(self.group) + 1).tolist()
        else:
            self.group = np.arange(self.gene.size)
            # The first ranks of the distinct residuals, which only matter while the people are few.
            spans = zip(null.start[:64], null.stop[:64], strict=True)
            self._ranks = [
                start + np.flatnonzero(np.diff(null.residual[start:stop], prepend=-np.inf)) for start, stop in spans
            ]
            self.shape = [len(ranks) for ranks in self._ranks]
        few = self.group.max() < 64
        self.outcomes = math.prod(map(float, self.shape)) if few else math.inf
        self.cost = self.outcomes * (20 * len(self.shape) + 25 * self.gene.rows)

    def p_value(self, threshold: float) -> Estimate:
        gene, leaders = self.gene, np.unique(self.group, return_index=True)[1]
        # One of each group stands for all of it, with the group's number of cases as their label.
        tallies = {name: tally.where(np.isin(tally.person, leaders)) for name, tally in gene.fold.rows.tallies.items()}
        tallies = {name: tally._replace(person=self.group[tally.person]) for name, tally in tallies.items()}
        rows = replace(gene.fold.rows, tallies=tallies, constants=gene.fold.shared)
        fold = NumpyFold(pack(Fold(rows, gene.fold.parts), singles=False), len(leaders))
        stratum = gene.stratum[leaders]
        label, log_chance = (
            self._of_cases(self.null, stratum) if isinstance(self.null, Labels) else self._of_values(self.null)
        )

        parts, width = [-np.inf], max(64, _TILE // gene.rows)
        strides = np.cumprod([1, *self.shape])[:-1, None]
        for first in range(0, int(self.outcomes), width):
            choices = (
                np.arange(first, min(first + width, int(self.outcomes))) // strides % np.array(self.shape)[:, None]
            )
            hit = fold.scores(label(choices))[0, 0] >= threshold
            if hit.any():
                parts.append(np.logaddexp.reduce(log_chance(choices[:, hit])))
        p = min(max(math.exp(np.logaddexp.reduce(parts)), SMALLEST_P), 1.0)
        return Estimate(p, p, p, 0, "exact")

    def _of_cases(self, null: Labels, stratum: Ints) -> tuple[Callable[[Ints], Floats], ...]:
        own = [log_chances(null.log_odds[self.group == group], 0, size - 1) for group, size in enumerate(self.shape)]
        pools = []
        for place, pool in enumerate(null.log_pools):
            all_own = log_chances(null.log_odds[self.gene.stratum == place], 0, len(pool) - 1)
            pools.append(pool - np.logaddexp.reduce(pool + all_own))

        def log_chance(choices: Ints) -> Floats:
            of_groups = sum(chances[cases] for chances, cases in zip(own, choices, strict=True))
            return of_groups + sum(pool[choices[stratum == place].sum(0)] for place, pool in enumerate(pools))

        return lambda choices: choices.astype(np.float64), log_chance

    def _of_values(self, null: Residuals) -> tuple[Callable[[Ints], Floats], ...]:
        def ranks(choices: Ints) -> Ints:
            return np.array([own[chosen] for own, chosen in zip(self._ranks, choices, strict=True)])

        copies = [np.diff(own, append=stop) for own, stop in zip(self._ranks, null.stop, strict=True)]

        def log_chance(choices: Ints) -> Floats:
            held, chance = ranks(choices), np.ones(choices.shape[1])
            for person, first in enumerate(self.gene.first[self.gene.stratum]):
                left = copies[person][choices[person]] - (held[first:person] == held[person]).sum(0)
                chance *= np.maximum(left, 0) / (null.stop[person] - null.start[person] - (person - first))
            with np.errstate(divide="ignore"):
                return np.log(chance)

        return lambda choices: null.residual[ranks(choices)], log_chance


def _alike(null: Labels) -> Ints:
    """Numbers the groups of people who share a stratum, their rows and their weights. Their odds may differ."""
    links, groups = null.gene.links, dict[tuple[int, bytes], int]()
    records = np.column_stack([links.row, links.weight])
    data, bounds = records.tobytes(), (links.first * records[0].nbytes).tolist()
    keys = zip(null.gene.stratum.tolist(), map(data.__getitem__, map(slice, bounds, bounds[1:])), strict=True)
    return np.array([groups.setdefault(key, len(groups)) for key in keys])
