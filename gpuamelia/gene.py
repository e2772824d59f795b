"""The tests on one gene, from arrays."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from gpuamelia.analysis.arrays import ArrayScanner
from gpuamelia.analysis.findings import joined
from gpuamelia.api import documenting_options
from gpuamelia.engine.devices import choose
from gpuamelia.errors import InputError, OptionError
from gpuamelia.interrupts import safe_interrupts
from gpuamelia.keywords import GeneOptions
from gpuamelia.methods.registry import check_beta, check_weights
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.codes import MISSING, phred_to_quality
from gpuamelia.model.people import Trait
from gpuamelia.options import TraitType
from gpuamelia.output.results import as_frame
from gpuamelia.run.pool import allowed_cores
from gpuamelia.run.study import settle_quality
from gpuamelia.settings import Settings, refuse_unknown


@documenting_options(GeneOptions.__annotations__)
def scan_gene(
    genotypes: ArrayLike,
    trait: ArrayLike,
    *,
    gq: ArrayLike | None = None,
    qual: ArrayLike | None = None,
    covariates: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    **options: Unpack[GeneOptions],
) -> pd.DataFrame:
    """Test one autosomal gene, and return a row of results for each test. Arrays may be NumPy's or CuPy's.

    `genotypes` is people x variants: 0, 1 or 2 copies, with -1 or NaN for a missing call. `trait` has 1 for a case
    and 0 for a control, or a measurement. `gq` (people x variants) or `qual` (one a variant) gives Phred scores, NaN
    where there is none. `covariates` is people x columns, `strata` a label for each person, and `weights` a number
    for each variant. People whose trait or covariates are NaN are left out.
    """
    refuse_unknown(options, GeneOptions.__annotations__, "scan_gene")
    settings = Settings.of(options)
    if len(settings.filters.maf) > 1:
        raise OptionError("scan_gene takes one maf.")
    if gq is not None and qual is not None:
        raise OptionError("gq and qual each give the quality. Give one.")
    doses = _numbers("genotypes", genotypes, "people x variants", None, None)
    people, variants = doses.shape
    missing = np.isnan(doses) | (doses == -1)
    invalid = doses[~missing & ~np.isin(doses, (0, 1, 2))]
    if len(invalid):
        raise InputError(f"genotypes holds {invalid[0]:g}. Give 0, 1 or 2 copies, and -1 or NaN for a missing call.")
    quality = None
    if gq is not None:
        phred = _numbers("gq", gq, "people x variants", people, variants)
        quality = np.nan_to_num(phred_to_quality(phred.T), nan=1)

    outcome = _trait(trait, covariates, strata, people, settings.phenotypes.trait_type)
    filters = settle_quality(settings.filters, by_call=gq is not None, by_site=qual is not None)
    with safe_interrupts(), threadpool_limits(1):
        backend = choose(settings.run.device).backend(settings.run.threads or allowed_cores())
        scanner = ArrayScanner(outcome, people, filters, settings.inference, backend)
        check_beta(set(scanner.analysis.tests), settings.inference)
        if weights is not None:
            check_weights(set(scanner.analysis.tests))
        found = scanner.scan(
            np.where(missing, MISSING, doses).T,
            [0, variants],
            quality=quality,
            site_phred=None if qual is None else _numbers("qual", qual, "one a variant", variants),
            weights=None if weights is None else _numbers("weights", weights, "one a variant", variants),
        )
    return as_frame(joined(list(found.values())) | {"test": np.array(list(found), object)})


def _on_host(values: Any) -> np.ndarray:
    """Return the values as a NumPy array, with NaN for any that are masked."""
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(object), np.nan)
    return np.asarray(values.get() if hasattr(values, "__cuda_array_interface__") else values)


def _numbers(name: str, values: ArrayLike, layout: str, *shape: int | None) -> Floats:
    """Return an argument as floats, or refuse it. None in `shape` allows any length, and `layout` says it in words."""
    try:
        array = _on_host(values).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers only.") from None
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not fits or not array.size:
        needed = " x ".join("any" if length is None else str(length) for length in shape)
        raise InputError(f"{name} has the shape {array.shape}, and needs {needed}: {layout}.")
    if np.isinf(array).any():
        raise InputError(f"{name} holds an infinite value.")
    return array


def _trait(
    trait: ArrayLike, covariates: ArrayLike | None, strata: ArrayLike | None, people: int, trait_type: TraitType
) -> Trait:
    """Return the trait of the people who have a value, all their covariates and a stratum."""
    values = _numbers("trait", trait, "one for each row of genotypes", people)
    columns = _covariate_columns(covariates, people)
    labels = _stratum_labels(strata, people)
    kept = np.flatnonzero(~np.isnan(values) & ~np.isnan(columns).any(1) & (labels >= 0))
    values = values[kept]
    binary = _looks_binary(values) if trait_type == "auto" else trait_type == "binary"
    if binary and len(others := values[(values != 0) & (values != 1)]):
        raise InputError(
            f"trait holds {others.min():g}. Give 1 for a case, 0 for a control and NaN for neither, "
            "or trait_type='quantitative'."
        )
    if binary and min(values.sum(), len(values) - values.sum()) < 2:
        raise InputError("trait needs at least 2 cases and 2 controls.")
    if len(values) < 4:
        raise InputError("trait needs values for at least 4 people.")
    names = tuple(f"in column {column}" for column in range(columns.shape[1]))
    _, stratum = np.unique(labels[kept], return_inverse=True)
    return Trait("trait", binary, kept, values, columns[kept], names, stratum)


def _looks_binary(values: Floats) -> bool:
    """Return whether the values are meant as a status.

    Codes such as PLINK's 1, 2 and -9 count, so that they are refused and not analysed as measurements.
    """
    levels = set(np.unique(values).tolist())
    return len(levels) <= 2 or (levels <= {-9, -1, 0, 1, 2} and len(levels - {-9}) <= 3)


def _covariate_columns(covariates: ArrayLike | None, people: int) -> Floats:
    if covariates is None:
        return np.empty((people, 0))
    columns = _on_host(covariates)
    if columns.ndim == 1:
        columns = columns[:, None]
    return _numbers("covariates", columns, "people x columns", people, None)


def _stratum_labels(strata: ArrayLike | None, people: int) -> Ints:
    """Return a number for each person's stratum, or -1 where it is missing."""
    if strata is None:
        return np.zeros(people, np.int64)
    labels = _on_host(strata)
    if labels.shape != (people,):
        raise InputError(f"strata has the shape {labels.shape}, and needs {people}: one a person.")
    return pd.factorize(labels, sort=True)[0]
