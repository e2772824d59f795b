"""ARIEL and the collapsing test."""

import numpy as np

from gpuamelia import ragged
from gpuamelia.analysis import guard
from gpuamelia.analysis.findings import Findings, add_note, blank, copied, described
from gpuamelia.methods.collapsing import Predictor, carried_counts
from gpuamelia.methods.definition import GeneData
from gpuamelia.regression.burden import fit_burden

_Z_95 = 1.959963984540054


def regress(context: GeneData, predictor: Predictor) -> Findings:
    findings = copied(context.shared(described)) | _fit(context, predictor)
    findings["p_unguarded"] = findings["p"].copy()
    if len(uneven := guard.uneven_sets(context)):
        guard.take_weaker(findings, uneven, context.shared(_fit_uneven), "beta")
    if context.null.binary:
        with np.errstate(over="ignore"):
            for name, z in ("odds_ratio", 0), ("or_low", -_Z_95), ("or_high", _Z_95):
                findings[name] = np.exp((findings["beta"] + z * findings["se"]) / findings["n_variants"])
    add_note(findings, np.isnan(findings["p"]), "the burden is constant, or explained by the covariates")
    return findings


def _fit_uneven(context: GeneData) -> Findings:
    """The plain count, guarded itself: a predictor's denominator makes up only for calls missing across the gene."""
    context = context.with_sets(context.sets.take(guard.uneven_sets(context)))
    findings = blank(len(context.sets)) | _fit(context, carried_counts)
    guard.multiply(findings, guard.likelihood_ratio(context))
    return findings


def _fit(context: GeneData, predictor: Predictor) -> Findings:
    sets = context.sets
    burden = sets.per_person(predictor(context) * sets.selected[sets.variant_of_carrier])
    carries = burden > 0
    fits = fit_burden(
        context.null, ragged.offsets(carries)[sets.people.offsets], sets.people.person[carries], burden[carries]
    )
    p = fits.p
    if context.inference.alternative != "two-sided":
        p = np.where((fits.beta > 0) == (context.inference.alternative == "greater"), p / 2, 1 - p / 2)
    method = np.where(np.isnan(p), "", np.array(fits.method, object))
    return {"beta": fits.beta, "se": fits.se, "statistic": fits.statistic, "p": p, "method": method}
