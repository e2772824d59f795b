"""KBAT and AMELIA (Asimit et al. 2012): an analysis of variance of how alike two people's genotypes are.

At one variant, two people of one group are at the distance |g_i - g_j|, and the pair has the weight q_i q_j, the
product of their calls' qualities. KBAT takes every q as 1. The statistic is the sum of squares between the cases' and
the controls' pairs, over that within them. The paper scores a pair 4 - 2 x distance, so its sums of squares are four
times these, which cancels in the ratio.

No pair is ever formed: the sums follow from each group's sums of q. docs/methods.md has the formulas. The functions
that work them out take either NumPy arrays or the engine's symbols.
"""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.formula import Expr, maximum, where
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, Rows, WeightedCarriers
from gpuamelia.methods.definition import PermutationTest
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.model.arrays import Floats

# Sums of squares this far below their usual size are rounding errors.
_NOISE = 1e-13


class _Group(NamedTuple):
    """The cases or the controls at one variant, carriers or not."""

    called: Any
    quality: Any  # The sum of q.
    squared_quality: Any  # The sum of q squared.


def _pair_constants(controls: _Group, cases: _Group, choose: Callable[..., Any]) -> SimpleNamespace:
    """Return what the sums of squares need to know besides the carriers. `choose` is NumPy's or the engine's where."""

    def pair_weight(group: _Group) -> Any:
        return (group.quality * group.quality - group.squared_quality) * 0.5

    def pairs(group: _Group) -> Any:
        return group.called * (group.called - 1) * 0.5

    control_weight = pair_weight(controls)
    case_weight = pair_weight(cases)
    weight = control_weight + case_weight
    # A group's mean differs from the grand mean by the gap between the groups, times the other's share of the weight.
    between = pairs(cases) * control_weight * control_weight + pairs(controls) * case_weight * case_weight
    return SimpleNamespace(
        control_quality=controls.quality,
        case_quality=cases.quality,
        per_control_pair=choose(control_weight > 1e-9, 1 / control_weight, 0),
        per_case_pair=choose(case_weight > 1e-9, 1 / case_weight, 0),
        between_factor=choose(weight > 1e-9, between / (weight * weight), 0),
    )


def _distances(het: Any, hom: Any, quality: Any, per_pair: Any, larger: Callable[..., Any]) -> tuple[Any, Any]:
    """Return one group's mean distance within a pair, and the sum of squares about that mean.

    `het`, `hom` and `quality` are the sums of q over its heterozygotes, its homozygous carriers and everyone.
    """
    reference = larger(quality - het - hom, 0)
    # Pairs of opposite homozygotes are 2 apart, so they add this to the distances, and twice this to their squares.
    opposite = 2 * (reference * hom)
    distance = het * (reference + hom) + opposite
    mean = distance * per_pair
    return mean, distance - distance * mean + opposite


def _sums_of_squares(row: Any, groups: Any, larger: Callable[..., Any] = maximum) -> tuple[Any, Any]:
    """Return a variant's sums of squares between and within the groups. `groups` comes from `_pair_constants`."""
    case_mean, case_within = _distances(row.het, row.hom, groups.case_quality, groups.per_case_pair, larger)
    control_mean, control_within = _distances(
        row.het_total - row.het, row.hom_total - row.hom, groups.control_quality, groups.per_control_pair, larger
    )
    gap = case_mean - control_mean - row.expected_gap
    return groups.between_factor * gap * gap, case_within + control_within


def _terms(row: Any) -> tuple[Expr, ...]:
    # The groups' totals are the same in every permutation, so they are among the row's constants.
    return _sums_of_squares(row, groups=row)


def _terms_by_site(row: Any) -> tuple[Expr, ...]:
    return tuple(row.site_quality * term for term in _terms(row))


def _literal_terms(row: Any) -> tuple[Expr, ...]:
    """Return the terms for --null literal, under which the groups' totals change with the labels.

    Each total is the group's size, less what its missing and uncertain calls fall short of 1.
    """
    cases = _Group(row.cases - row.lost_calls, row.cases - row.lost_quality, row.cases - row.lost_squares)
    controls = _Group(
        row.controls - (row.lost_calls_total - row.lost_calls),
        row.controls - (row.lost_quality_total - row.lost_quality),
        row.controls - (row.lost_squares_total - row.lost_squares),
    )
    terms = _sums_of_squares(row, _pair_constants(controls, cases, where))
    # A variant counts only if each group has a pair of called people.
    return tuple(where(controls.called > 1.5, where(cases.called > 1.5, row.site_quality * t, 0), 0) for t in terms)


def _ratio(gene: Any, between: Any, within: Any, choose: Callable[..., Any] = where) -> Any:
    """Return between / within: 0 if `between` is only rounding, and otherwise infinity if `within` is."""
    ratio = choose(within > gene.within_noise, between / within, math.inf)
    return choose(between > gene.between_noise, ratio, 0)


MATCHING = Statistic(_terms, _ratio)
MATCHING_BY_SITE = Statistic(_terms_by_site, _ratio)
LITERAL_MATCHING = Statistic(_literal_terms, _ratio)


def kbat(data: GeneData) -> PermutationTest:
    """Return KBAT, in which every called genotype has the weight 1."""
    return _matching_test(data, by_quality=False)


def amelia(data: GeneData) -> PermutationTest:
    """Return AMELIA, which weights each call by its quality, or each variant by its site's."""
    if data.filters.quality == "genotype":
        return _matching_test(data, by_quality=True)
    site_quality = data.sets.variants["site_quality"] if data.filters.quality == "site" else None
    return _matching_test(data, by_quality=False, site_quality=site_quality)


def _matching_test(data: GeneData, *, by_quality: bool, site_quality: Floats | None = None) -> PermutationTest:
    """Return the test with each call weighted by its quality or by 1, and each variant by any `site_quality`."""
    sets = data.sets
    rows = data.cached(_quality_rows if by_quality else _unweighted_rows)
    groups = SimpleNamespace(**rows.constants)
    weight = np.ones(len(sets.variants)) if site_quality is None else site_quality
    if data.inference.null == "literal":
        statistic = LITERAL_MATCHING
    else:
        statistic = MATCHING if site_quality is None else MATCHING_BY_SITE

    # The usual sizes of the sums of squares: one carrier's worth between the groups, and all carriers' within them.
    one_control = groups.control_quality * groups.per_control_pair
    one_case = groups.case_quality * groups.per_case_pair
    between = sets.per_set(weight * groups.between_factor * one_control * one_case)
    within = sets.per_set(weight * np.diff(sets.carrier_offsets) * (groups.control_quality + groups.case_quality))
    noise = {"between_noise": _NOISE * between, "within_noise": _NOISE * within}
    scale = between / np.maximum(within, 1e-300)
    bound = BoundStatistic(statistic, scale, {"site_quality": weight}, noise)
    return PermutationTest(rows, (bound,), _papers_statistic(data, rows, bound, by_quality=by_quality))


def _papers_statistic(data: GeneData, rows: Rows, bound: BoundStatistic, *, by_quality: bool) -> Floats:
    """Return the observed statistic as the paper defines it, with each group's own called people and qualities."""
    groups = _observed_groups(data, by_quality=by_quality)
    row = SimpleNamespace(expected_gap=_expected_gap(data, rows.carrier_sums, groups))
    for name in "het", "hom":
        carriers = rows.carrier_sums[name]
        setattr(row, name, carriers.of(data.null.outcome))
        setattr(row, f"{name}_total", ragged.sums(carriers.offsets, carriers.weight))
    weight = bound.row["site_quality"] * data.sets.selected
    between, within = (data.sets.per_set(weight * term) for term in _sums_of_squares(row, groups, np.maximum))
    with np.errstate(divide="ignore", invalid="ignore"):
        return _ratio(SimpleNamespace(**bound.gene), between, within, np.where)


def _unweighted_rows(data: GeneData) -> Rows:
    return _variant_rows(data, by_quality=False)


def _quality_rows(data: GeneData) -> Rows:
    return _variant_rows(data, by_quality=True)


def _variant_rows(data: GeneData, *, by_quality: bool) -> Rows:
    """Return a row for each variant, with the sums of q over the cases among its heterozygotes and homozygotes."""
    carriers = data.sets.carriers
    everyone = data.weighted_carriers(carriers["quality"] if by_quality else np.ones(len(carriers)))
    carrier_sums = {"het": everyone.where(carriers["dose"] == 1), "hom": everyone.where(carriers["dose"] == 2)}
    is_literal = data.inference.null == "literal"
    groups = (_observed_groups if is_literal else _evenly_called_groups)(data, by_quality=by_quality)
    constants = vars(groups) | {"expected_gap": _expected_gap(data, carrier_sums, groups)}

    if is_literal:
        carrier_sums = _shortfalls(data, by_quality=by_quality) | carrier_sums
        cases = data.null.outcome.sum()
        constants["cases"] = np.full(len(data.sets.variants), cases)
        constants["controls"] = np.full(len(data.sets.variants), len(data.null.outcome) - cases)
    return Rows(data.sets.variant_offsets, carrier_sums, constants)


def _observed_groups(data: GeneData, *, by_quality: bool) -> SimpleNamespace:
    """Return the `_pair_constants` of the cases and controls as they were called."""
    variants = data.sets.variants
    fields = ("called", "quality_sum", "quality_squared_sum") if by_quality else ("called",) * 3
    controls = _Group(*(variants[field][:, 0] for field in fields))
    cases = _Group(*(variants[field][:, 1] for field in fields))
    with np.errstate(divide="ignore", invalid="ignore"):
        return _pair_constants(controls, cases, np.where)


def _evenly_called_groups(data: GeneData, *, by_quality: bool) -> SimpleNamespace:
    """Return the `_pair_constants` that permutations use: every person is called, with the variant's mean quality.

    A missing call is then a non-carrier, which is the guard's first null. With the groups' observed totals, the
    statistic would be centred on the second null while the permutations were drawn from the first.
    """
    variants = data.sets.variants
    called = variants["called"].sum(1)
    mean_quality = variants["quality_sum"].sum(1) / called if by_quality else np.ones(len(variants))
    mean_square = variants["quality_squared_sum"].sum(1) / called if by_quality else np.ones(len(variants))
    case_count = data.null.outcome.sum()
    sizes = len(data.null.outcome) - case_count, case_count
    controls, cases = (_Group(size, size * mean_quality, size * mean_square) for size in sizes)
    with np.errstate(divide="ignore", invalid="ignore"):
        return _pair_constants(controls, cases, np.where)


def _expected_gap(data: GeneData, carrier_sums: dict[str, WeightedCarriers], groups: SimpleNamespace) -> Floats:
    """Return how far the covariates and strata alone move the gap between the groups' mean distances."""
    if not data.carrier_risk_excess.any():
        return np.zeros(len(data.sets.variants))
    het = carrier_sums["het"]
    hom = carrier_sums["hom"]

    def gap(chance_of_case: Floats) -> Floats:
        in_cases = het.of(chance_of_case), hom.of(chance_of_case)
        in_controls = het.of(1 - chance_of_case), hom.of(1 - chance_of_case)
        case_mean, _ = _distances(*in_cases, groups.case_quality, groups.per_case_pair, np.maximum)
        control_mean, _ = _distances(*in_controls, groups.control_quality, groups.per_control_pair, np.maximum)
        return case_mean - control_mean

    chance = data.null.expected
    return gap(chance) - gap(np.full(len(chance), data.case_share))


def _shortfalls(data: GeneData, *, by_quality: bool) -> dict[str, WeightedCarriers]:
    """Return the people whose calls fall short of a certain one, weighted by what each `_Group` total loses."""
    calls = data.sets.uncertain_calls
    quality = calls["quality"] if by_quality else 1.0 - calls["missing"]
    losses = {"lost_squares": 1 - quality**2, "lost_quality": 1 - quality, "lost_calls": 1.0 * calls["missing"]}
    return {
        name: WeightedCarriers(data.sets.uncertain_offsets, calls["person"], loss).where(loss > 0)
        for name, loss in losses.items()
    }
