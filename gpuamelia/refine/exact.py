"""Exact p-values, by scoring every outcome that the gene's people can have."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.numpy_backend import NumpyReduction
from gpuamelia.engine.packing import pack
from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.case_law import CaseLaw
from gpuamelia.refine.estimate import Estimate, from_log
from gpuamelia.refine.gene_null import GeneNull, Reweighting
from gpuamelia.refine.gene_people import GenePeople
from gpuamelia.refine.linear import LinearStatistic
from gpuamelia.refine.poisson_binomial import log_ways

_TILE = 2**15  # outcomes x rows at a time
_MOST_GROUPS = 40  # Even with two choices each, more groups than this have too many outcomes.


def enumeration(null: GeneNull, linear: LinearStatistic | None = None) -> "Enumeration":
    """Return the outcomes of a gene's people. With the statistic's linear form, there are usually far fewer."""
    if isinstance(null.law, CaseLaw):
        return _CaseCounts(null, null.law, linear)
    return _DistinctResiduals(null, linear)


class Enumeration(ABC):
    """An outcome is a choice for each group of people. `cost` is the rough time that `p_value` takes, in ns."""

    def __init__(self, null: GeneNull, linear: LinearStatistic | None, group: Ints, choices: Ints) -> None:
        self._null = null
        self._linear = linear
        self._group = group  # of each person
        self._shape = choices.tolist()
        self._rows = null.gene.rows if linear is None else len(linear.weights)
        self.cost = math.inf
        if len(choices) <= _MOST_GROUPS:
            self.cost = math.prod(map(float, self._shape)) * (30 * len(choices) + 25 * self._rows)

    def p_value(self, threshold: float) -> Estimate:
        """Return P(statistic >= threshold)."""
        # One person stands for each group, with the group's total as their value.
        leaders = np.unique(self._group, return_index=True)[1]
        scores = self._scorer(leaders)
        log_weights = self._log_weigher(leaders)
        reweighting = self._null.reweighting
        if len(leaders) < self._null.gene.size:
            covariates = self._null.covariates.of_groups(self._group, self._null.gene.variance)
            reweighting = Reweighting(reweighting.slopes[leaders], *covariates.standardised())
        else:
            reweighting = Reweighting(reweighting.slopes[leaders], reweighting.loadings[:, leaders], reweighting.centre)

        log_tail = log_total = -math.inf
        outcomes = math.prod(self._shape)
        width = max(256, _TILE // self._rows)
        for start in range(0, outcomes, width):
            choices = np.array(np.unravel_index(np.arange(start, min(start + width, outcomes)), self._shape))
            values = self._values(choices)
            log_weight = log_weights(choices) + reweighting.log_factor(values.T)
            log_tail = _add_logs(log_tail, log_weight[scores(values) >= threshold])
            log_total = _add_logs(log_total, log_weight)
        return from_log(log_tail - log_total, "exact")

    def _scorer(self, leaders: Ints) -> Callable[[Floats], Floats]:
        """Return a function from groups x outcomes of values to the outcomes' scores."""
        if self._linear is not None:
            of_groups = self._linear._replace(weights=self._linear.weights[:, leaders])
            return lambda values: of_groups.pieces(values.T).max(axis=1)
        reduction = self._null.gene.reduction
        carrier_sums = {}
        for name, carriers in reduction.rows.carrier_sums.items():
            of_leaders = carriers.where(np.isin(carriers.person, leaders))
            carrier_sums[name] = of_leaders._replace(person=self._group[of_leaders.person])
        rows = replace(reduction.rows, carrier_sums=carrier_sums)
        grouped = NumpyReduction(pack(GeneReduction(rows, reduction.statistics), shortcuts=False), len(leaders))
        return lambda values: grouped.scores(values)[0, 0]

    @abstractmethod
    def _values(self, choices: Ints) -> Floats:
        """Return the groups' total values, from groups x outcomes of choices."""

    @abstractmethod
    def _log_weigher(self, leaders: Ints) -> Callable[[Ints], Floats]:
        """Return a function from groups x outcomes of choices to the outcomes' log weights under the plain law."""


class _CaseCounts(Enumeration):
    """A group is people whom the statistic can't tell apart, and a choice is its number of cases."""

    def __init__(self, null: GeneNull, law: CaseLaw, linear: LinearStatistic | None) -> None:
        group = _groups_of_alike_people(null.gene, linear)
        super().__init__(null, linear, group, np.bincount(group) + 1)
        self._law = law

    def _values(self, choices: Ints) -> Floats:
        return choices.astype(np.float64)

    def _log_weigher(self, leaders: Ints) -> Callable[[Ints], Floats]:
        law = self._law
        sizes = np.bincount(self._group)
        odds = np.exp(law.log_odds[np.argsort(self._group, kind="stable")])
        offsets = ragged.offsets(sizes + 1)
        of_groups = log_ways(ragged.offsets(sizes), odds, np.ones(len(odds), np.int64), sizes, offsets)
        no_cases = offsets[1:, None] - 1  # as a group's numbers of cases descend
        stratum = law.gene.stratum[leaders]

        def log_weights(cases: Ints) -> Floats:
            total = of_groups[no_cases - cases].sum(axis=0)
            for index, start in enumerate(law.pool_offsets[:-1]):
                total += law.log_pool[start + cases[stratum == index].sum(axis=0)]
            return total

        return log_weights


class _DistinctResiduals(Enumeration):
    """Each person is a group, and a choice is one of their stratum's distinct residuals."""

    def __init__(self, null: GeneNull, linear: LinearStatistic | None) -> None:
        gene = null.gene
        self._ties = gene.cohort.ties
        strata = gene.cohort_strata[gene.stratum]
        self._first_tie = self._ties.stratum_offsets[strata]
        super().__init__(null, linear, np.arange(gene.size), self._ties.stratum_offsets[strata + 1] - self._first_tie)

    def _values(self, choices: Ints) -> Floats:
        return self._null.gene.cohort.sorted_values[self._ties.starts[choices + self._first_tie[:, None]]]

    def _log_weigher(self, leaders: Ints) -> Callable[[Ints], Floats]:
        def log_weights(choices: Ints) -> Floats:
            ties = choices + self._first_tie[:, None]
            ways = np.ones(choices.shape[1])
            for person, tie in enumerate(ties):
                copies = self._ties.starts[tie + 1] - self._ties.starts[tie]
                ways *= np.maximum(copies - (ties[:person] == tie).sum(axis=0), 0)
            with np.errstate(divide="ignore"):
                return np.log(ways)

        return log_weights


def _groups_of_alike_people(gene: GenePeople, linear: LinearStatistic | None) -> Ints:
    """Return a number for each person, shared by those with the same stratum and weights. Their odds may differ."""
    # A sum of weights times random numbers is the same for two people only if all of their weights are.
    rng = np.random.default_rng(0)
    if linear is None:
        links = gene.links
        marks = rng.random((gene.rows, links.weight.shape[1]))
        signature = ragged.sums(links.offsets, (marks[links.row] * links.weight).sum(axis=1))
    else:
        signature = (rng.random((len(linear.weights), 1)) * linear.weights).sum(axis=0)
    kind = np.unique(signature, return_inverse=True)[1]
    return np.unique(gene.stratum * gene.size + kind, return_inverse=True)[1]


def _add_logs(log_total: float, log_terms: Floats) -> float:
    """Return the log of exp(log_total) + the sum of exp(log_terms)."""
    largest = log_terms.max(initial=log_total)
    if largest == -math.inf:
        return log_total
    return largest + math.log(math.exp(log_total - largest) + np.exp(log_terms - largest).sum())
