"""ARIEL and the collapsing test: regressions of the trait on a person's share of a gene's variants."""

import numpy as np

from gpuamelia import ragged
from gpuamelia.analysis.findings import Findings
from gpuamelia.methods import guard
from gpuamelia.methods.collapsing import Predictor, carried_counts
from gpuamelia.methods.definition import directions
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.model.arrays import Floats
from gpuamelia.regression.burden import Fits, fit_burden


def fit(data: GeneData, predictor: Predictor) -> Fits:
    """Return each set's regression on this predictor, over the variants that the observed labels select."""
    sets = data.sets
    burden = sets.per_person(predictor(data) * sets.selected[sets.variant_of_carrier])
    carries = burden > 0
    offsets = ragged.offsets(carries)[sets.people.offsets]
    return fit_burden(data.null, offsets, sets.people.person[carries], burden[carries])


def effects(fits: Fits, one_variant: Floats, binary: bool) -> Findings:
    """Return the effect of carrying one variant, which adds `one_variant` to the predictor, and its 95% interval."""
    changes = {"effect": fits.beta, "effect_low": fits.low, "effect_high": fits.high}
    with np.errstate(over="ignore"):
        return {name: np.exp(beta * one_variant) if binary else beta * one_variant for name, beta in changes.items()}


def regression_findings(data: GeneData, fits: Fits, one_variant: Floats) -> Findings:
    """Return the columns that a regression fills, with the guard applied to its p."""
    tails = _tail_p(data, fits)
    guarded = tails * data.cached(guard.second_null).ratio[:, None]
    uneven = data.cached(guard.uneven_sets)
    if uneven.any():
        # A predictor's denominator makes up only for calls missing across the gene, so the plain count is guarded.
        guarded[uneven] = np.fmax(tails[uneven], data.cached(_guarded_count_p)[uneven])
    tail_count = tails.shape[1]
    findings = {
        "statistic": fits.statistic,
        "p": np.where(np.isnan(fits.p), np.nan, np.minimum(guarded.min(1) * tail_count, 1)),
        "p_unguarded": np.minimum(tails.min(1) * tail_count, 1),
        "method": np.where(np.isnan(fits.p), "", np.array(fits.method, object)),
        "direction": np.where(np.isnan(fits.p), np.nan, np.array(directions(data))[guarded.argmin(1)]),
        "beta": fits.beta * one_variant,
        "se": fits.se * one_variant,
    }
    if data.null.binary:
        odds_ratios = effects(fits, one_variant, binary=True).values()
        findings |= dict(zip(("odds_ratio", "or_low", "or_high"), odds_ratios, strict=True))
    return findings


def _tail_p(data: GeneData, fits: Fits) -> Floats:
    """Return sets x tails of one-sided p-values, for the tails that --alternative asks for."""
    on_that_side = [(fits.beta > 0) == (direction > 0) for direction in directions(data)]
    return np.column_stack([np.where(flags, fits.p / 2, 1 - fits.p / 2) for flags in on_that_side])


def _guarded_count_p(data: GeneData) -> Floats:
    """Return sets x tails: the guarded p of a regression on the plain count in uneven sets, and NaN in the others."""
    uneven = np.flatnonzero(data.cached(guard.uneven_sets))
    fits = fit(data.with_sets(data.sets.take(uneven)), carried_counts)
    p = np.full((len(data.sets), len(directions(data))), np.nan)
    p[uneven] = _tail_p(data, fits) * data.cached(guard.second_null).ratio[uneven, None]
    return p
