"""ARIEL and the collapsing test."""

import numpy as np

from gpuamelia import ragged
from gpuamelia.analysis import guard
from gpuamelia.analysis.findings import Findings, add_note, blank, copied, described
from gpuamelia.methods.collapsing import Predictor, carried_counts
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.regression.burden import fit_burden

_Z_95 = 1.959963984540054


def regress(data: GeneData, predictor: Predictor) -> Findings:
    findings = copied(data.cached(described)) | _fit(data, predictor)
    findings["p_unguarded"] = findings["p"].copy()
    if len(uneven := guard.uneven_sets(data)):
        guard.take_weaker(findings, uneven, data.cached(_fit_uneven), "beta")
    if data.null.binary:
        with np.errstate(over="ignore"):
            for name, z in ("odds_ratio", 0), ("or_low", -_Z_95), ("or_high", _Z_95):
                findings[name] = np.exp((findings["beta"] + z * findings["se"]) / findings["n_variants"])
    add_note(findings, np.isnan(findings["p"]), "the burden is constant, or explained by the covariates")
    return findings


def _fit_uneven(data: GeneData) -> Findings:
    """The plain count, guarded itself: a predictor's denominator makes up only for calls missing across the gene."""
    data = data.with_sets(data.sets.take(guard.uneven_sets(data)))
    findings = blank(len(data.sets)) | _fit(data, carried_counts)
    guard.multiply(findings, guard.likelihood_ratio(data))
    return findings


def _fit(data: GeneData, predictor: Predictor) -> Findings:
    sets = data.sets
    burden = sets.per_person(predictor(data) * sets.selected[sets.variant_of_carrier])
    carries = burden > 0
    fits = fit_burden(
        data.null, ragged.offsets(carries)[sets.people.offsets], sets.people.person[carries], burden[carries]
    )
    p = fits.p
    if data.inference.alternative != "two-sided":
        p = np.where((fits.beta > 0) == (data.inference.alternative == "greater"), p / 2, 1 - p / 2)
    method = np.where(np.isnan(p), "", np.array(fits.method, object))
    return {"beta": fits.beta, "se": fits.se, "statistic": fits.statistic, "p": p, "method": method}
