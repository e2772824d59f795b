"""KBAT and AMELIA (Asimit et al. 2012): an analysis of variance of how alike two people's genotypes are.

Sums of squares are a quarter of the paper's, which cancels in their ratio. Group 1 is cases and group 0 controls.
"""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpuamelia.engine.formula import Expr, maximum, where
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, Rows, WeightedCarriers
from gpuamelia.methods.definition import GeneData, PermutationTest
from gpuamelia.model.arrays import Floats

# Sums of squares this far below their usual size are rounding errors.
_NOISE = 1e-13


def _group(het: Any, hom: Any, s: Any, per_pair: Any, larger: Any = maximum) -> tuple[Any, Any]:
    """One group's mean distance within a pair, and its sum of squares about that mean."""
    ref = larger(s - het - hom, 0)
    opposite = 2 * (ref * hom)
    distance = het * (ref + hom) + opposite
    mean = distance * per_pair
    return mean, distance - distance * mean + opposite


def _sums_of_squares(row: Any, held: Any) -> tuple[Expr, Expr]:
    mean_1, within_1 = _group(row.het, row.hom, held.s_1, held.per_pair_1)
    mean_0, within_0 = _group(row.het_total - row.het, row.hom_total - row.hom, held.s_0, held.per_pair_0)
    gap = mean_1 - mean_0 - row.shift
    return held.between * gap * gap, within_1 + within_0


def _totals(n: Any, s: Any, r: Any, choose: Any) -> SimpleNamespace:
    """From each group's called people, sum of q and sum of q squared."""
    w_0, w_1 = ((s[k] * s[k] - r[k]) * 0.5 for k in (0, 1))
    m_0, m_1 = (n[k] * (n[k] - 1) * 0.5 for k in (0, 1))
    w = w_0 + w_1
    return SimpleNamespace(
        s_0=s[0],
        s_1=s[1],
        per_pair_0=choose(w_0 > 1e-9, 1 / w_0, 0),
        per_pair_1=choose(w_1 > 1e-9, 1 / w_1, 0),
        between=choose(w > 1e-9, (m_1 * w_0 * w_0 + m_0 * w_1 * w_1) / (w * w), 0),
    )


def _held_terms(row: Any) -> tuple[Expr, ...]:
    return _sums_of_squares(row, row)


def _site_terms(row: Any) -> tuple[Expr, ...]:
    return tuple(row.site * term for term in _held_terms(row))


def _literal_terms(row: Any) -> tuple[Expr, ...]:
    """Each group's totals are its size less what its missing and uncertain calls lose."""
    n, s, r = (
        (row.size_0 - (getattr(row, f"{lost}_total") - getattr(row, lost)), row.size_1 - getattr(row, lost))
        for lost in ("lost_n", "lost_s", "lost_r")
    )
    terms = _sums_of_squares(row, _totals(n, s, r, where))
    return tuple(where(n[0] > 1.5, where(n[1] > 1.5, row.site * term, 0), 0) for term in terms)


def _ratio(gene: Any, between: Expr, within: Expr) -> Expr:
    return where(between > gene.between_noise, where(within > gene.within_noise, between / within, math.inf), 0)


HELD, BY_SITE, LITERAL = (Statistic(terms, _ratio) for terms in (_held_terms, _site_terms, _literal_terms))


def _rows(context: GeneData, by_quality: bool) -> Rows:
    variants, carriers, uncertain_calls = context.sets.variants, context.sets.carriers, context.sets.uncertain_calls
    everyone = context.tally(carriers["quality"] if by_quality else np.ones(len(carriers)))
    het, hom = everyone.where(carriers["dose"] == 1), everyone.where(carriers["dose"] == 2)
    n = variants["called"].T
    s, r = (variants["quality_sum"].T, variants["quality_squared_sum"].T) if by_quality else (n, n)
    with np.errstate(divide="ignore", invalid="ignore"):
        held = _totals(n, s, r, np.where)

    def gap(chance: Floats) -> Floats:
        mean_1, _ = _group(het.of(chance), hom.of(chance), held.s_1, held.per_pair_1, np.maximum)
        mean_0, _ = _group(het.of(1 - chance), hom.of(1 - chance), held.s_0, held.per_pair_0, np.maximum)
        return mean_1 - mean_0

    shift = np.zeros(len(variants))
    if context.tilt.any():
        shift = gap(context.expected) - gap(np.full(len(context.tilt), context.case_share))
    carrier_sums, constants = {"het": het, "hom": hom}, vars(held) | {"shift": shift}

    if context.inference.null == "literal":
        quality = uncertain_calls["quality"] if by_quality else 1.0 - uncertain_calls["missing"]
        for name, lost in (
            ("lost_n", uncertain_calls["missing"] * 1.0),
            ("lost_s", 1 - quality),
            ("lost_r", 1 - quality**2),
        ):
            carrier_sums = {
                name: WeightedCarriers(context.sets.uncertain_offsets, uncertain_calls["person"], lost).where(lost > 0)
            } | carrier_sums
        for group in 0, 1:
            constants[f"size_{group}"] = np.full(len(variants), np.count_nonzero(context.null.outcome == group))
    return Rows(context.sets.variant_offsets, carrier_sums, constants)


def _counted_rows(context: GeneData) -> Rows:
    return _rows(context, by_quality=False)


def _quality_rows(context: GeneData) -> Rows:
    return _rows(context, by_quality=True)


def _definition(context: GeneData, rows: Rows, site: Floats | None = None) -> PermutationTest:
    sets, held = context.sets, SimpleNamespace(**rows.constants)
    weight = np.ones(len(sets.variants)) if site is None else site
    # The sums of squares' usual sizes: one carrier's worth between the groups, and all carriers' within them.
    between = sets.per_set(weight * held.between * held.s_0 * held.per_pair_0 * held.s_1 * held.per_pair_1)
    within = sets.per_set(weight * np.diff(sets.carrier_offsets) * (held.s_0 + held.s_1))
    statistic = LITERAL if context.inference.null == "literal" else HELD if site is None else BY_SITE
    noise = {"between_noise": _NOISE * between, "within_noise": _NOISE * within}
    return PermutationTest(
        rows, BoundStatistic(statistic, between / np.maximum(within, 1e-300), {"site": weight}, noise)
    )


def kbat(context: GeneData) -> PermutationTest:
    return _definition(context, context.shared(_counted_rows))


def amelia(context: GeneData) -> PermutationTest:
    if context.filters.quality == "genotype":
        return _definition(context, context.shared(_quality_rows))
    site = context.sets.variants["site_quality"] if context.filters.quality == "site" else None
    return _definition(context, context.shared(_counted_rows), site)
