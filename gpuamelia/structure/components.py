"""Principal components of the common variants, and which of them are ancestry rather than noise or one locus.

The products of the genotypes, which are most of the work, are sums of whole numbers. They are exact on any device, so
the components don't depend on it. The decomposition of the resulting square matrix is SciPy's.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import eigsh
from threadpoolctl import threadpool_limits

from gpuamelia.engine.gpu import Gpu
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.structure.genotypes import CommonVariants, evenly_spaced

MOST_AUTOMATIC = 20
DECIMALS = 4  # of a score, as it is used and as samples.tsv has it

_SPARE = 8  # more are computed, as some may prove to be one locus
_MOST_FITTED_PEOPLE = 20_000
_LARGEST_SQUARE = 6000
_LARGEST_FOR_LAPACK = 1200  # ARPACK is faster beyond this
_EXACT_TERMS = 1024  # So many products of standardised doses add up to less than 2 ** 24.
_LARGEST_BLOCK = 50
_PEOPLE_AT_ONCE = 1024


class Components(NamedTuple):
    """The principal components that were chosen."""

    scores: Floats  # people x components, with mean 0 and variance 1 in the fitted people
    strength: Floats  # each one's eigenvalue, as a multiple of the largest that noise gives
    next_scores: Floats  # people x 0 or 1: after a lone component, the next, so that they can be plotted
    variants: int  # how many they were computed from


def no_components(people: int, variants: int = 0) -> Components:
    """Return the result for a study in which none is chosen."""
    return Components(np.zeros((people, 0)), np.zeros(0), np.zeros((people, 0)), variants)


def find_components(
    variants: CommonVariants,
    redundancy: float,
    unrelated: Ints,
    count: int | None,
    gpu: Gpu | None = None,
    threads: int = 1,
) -> Components:
    """Return `count` leading components, or as many as there are, or with None those that stand out from noise.

    They are fitted to the `unrelated` people, or to a sample of them, and everyone else is projected onto them.
    """
    fitted = unrelated[evenly_spaced(len(unrelated), _MOST_FITTED_PEOPLE)]
    if len(fitted) > _LARGEST_SQUARE:
        variants = variants.of_variants(evenly_spaced(len(variants), _LARGEST_SQUARE))
    doses = variants.standardised(fitted)
    square = _centred_square(doses, gpu, threads)
    # Eigenvalues are those of the variants' correlation matrix, which average 1.
    square *= len(variants) / square.trace()
    edge = noise_edge(len(fitted), len(variants), redundancy)
    if count is None and _leading_eigenvectors(square, 1, tolerance=1e-3)[0][0] < 0.99 * edge:
        return no_components(variants.people, len(variants))

    eigenvalues, vectors = _leading_eigenvectors(square, (count or MOST_AUTOMATIC) + _SPARE)
    loadings = vectors if len(square) == len(variants) else _times(doses.T, vectors)
    loadings /= np.linalg.norm(loadings, axis=0)
    # An eigenvector's sign is arbitrary, so each is turned to make its largest loading positive.
    largest = np.abs(loadings).argmax(axis=0)
    loadings *= np.sign(loadings[largest, np.arange(len(eigenvalues))])

    chromosome_shares = np.array([np.bincount(variants.chromosome, loading**2) for loading in loadings.T])
    # A component that lies mostly on one chromosome is a locus, and not ancestry.
    most_on_a_chromosome = np.bincount(variants.chromosome).max()
    is_spread = chromosome_shares.max(axis=1) <= max(0.5, 1.5 * most_on_a_chromosome / len(variants))
    if count is None:
        is_unused = variants.chromosome[:, None] == chromosome_shares.argmax(axis=1)
        chosen = np.flatnonzero(is_spread & _stand_out(doses, loadings, is_unused, redundancy))[:MOST_AUTOMATIC]
    else:
        chosen = np.flatnonzero(is_spread)[:count]
    if not len(chosen):
        return no_components(variants.people, len(variants))

    plotted = chosen
    if len(chosen) == 1:
        plotted = np.append(chosen, np.setdiff1d(np.flatnonzero(is_spread), chosen)[:1])
    scores = _scores(variants, fitted, loadings[:, plotted], eigenvalues[plotted], gpu)
    return Components(scores[:, : len(chosen)], eigenvalues[chosen] / edge, scores[:, len(chosen) :], len(variants))


def noise_edge(people: int, variants: Any, redundancy: float) -> Any:
    """Return an eigenvalue that unstructured genotypes exceed about once in a thousand studies.

    For independent variants, the largest eigenvalue is near (1 + sqrt(variants / people))^2, and varies by the
    Tracy-Widom law (Patterson, Price and Reich 2006). Linkage acts as if there were fewer variants, each counted
    `redundancy` times.
    """
    root_people = math.sqrt(people)
    root_variants = np.sqrt(variants / redundancy)
    centre = redundancy * (1 + root_variants / root_people) ** 2
    relative_spread = (1 / root_people + 1 / root_variants) ** (1 / 3) / (root_people + root_variants)
    return centre * (1 + 3.3 * relative_spread)


def _centred_square(doses: np.ndarray, gpu: Gpu | None, threads: int) -> Floats:
    """Return the smaller of the two matrices of products: people x people, or else variants x variants."""
    by_people = len(doses) < doses.shape[1]
    terms = doses.T if by_people else doses
    if gpu is None:
        with threadpool_limits(threads):
            square = _sum_of_products(terms, np)
    else:
        with gpu.current():
            square = gpu.to_host(_sum_of_products(terms, gpu.xp))
    if by_people:
        square -= square.mean(axis=0)
        square -= square.mean(axis=1, keepdims=True)
    else:
        sums = doses.sum(axis=0, dtype=np.float64)
        square -= np.outer(sums, sums / len(doses))
    return square


def _sum_of_products(terms: np.ndarray, xp: Any) -> Any:
    """Return terms' x terms, exactly, on the device of `xp`."""
    total = xp.zeros((terms.shape[1], terms.shape[1]))
    for start in range(0, len(terms), _EXACT_TERMS):
        part = xp.asarray(terms[start : start + _EXACT_TERMS]).astype(np.float32)
        total += part.T @ part
    return total


def _leading_eigenvectors(square: Floats, count: int, tolerance: float = 0) -> tuple[Floats, Floats]:
    """Return up to `count` positive eigenvalues, the largest first, and their vectors as columns."""
    size = len(square)
    if size <= _LARGEST_FOR_LAPACK:
        values, vectors = linalg.eigh(square, subset_by_index=(max(size - count, 0), size - 1))
    else:
        start = np.random.default_rng(0).standard_normal(size)
        values, vectors = eigsh(square, count, which="LA", v0=start, tol=tolerance)
    order = np.argsort(-values)
    order = order[values[order] > 1e-9 * values.max()]
    return values[order], vectors[:, order]


def _times(doses: np.ndarray, weights: Floats) -> Floats:
    """Return the product, without holding all the doses as floats."""
    starts = range(0, len(doses), _PEOPLE_AT_ONCE)
    return np.concatenate([doses[start : start + _PEOPLE_AT_ONCE] @ weights for start in starts])


def _stand_out(doses: np.ndarray, loadings: Floats, is_unused: np.ndarray, redundancy: float) -> np.ndarray:
    """Return which components are larger than noise, even without the variants that `is_unused` flags for each.

    A large eigenvalue can come from a stretch in linkage, or from a gene that the people were chosen for. So each
    component loses the chromosome that gives it most, and its eigenvalue is replaced by the variance of its scores over
    the sum of the variances that short blocks of variants give alone. That ratio is 1 for one block, however strong
    its linkage, and is close to the eigenvalue when the whole genome agrees.
    """
    people, variants = doses.shape
    kept_loadings = np.where(is_unused, 0, loadings)
    size = min(max(people // 20, 4), _LARGEST_BLOCK)
    whole = np.zeros((people, loadings.shape[1]))
    within_blocks = np.zeros(loadings.shape[1])
    for start in range(0, variants, size):
        part = doses[:, start : start + size] @ kept_loadings[start : start + size]
        whole += part
        within_blocks += part.var(axis=0)
    ratio = whole.var(axis=0) / np.maximum(within_blocks, 1e-300)
    edge = noise_edge(people, np.maximum(variants - is_unused.sum(axis=0), 1), redundancy)
    return ratio > edge * _excess_noise(doses, loadings)


def _excess_noise(doses: np.ndarray, loadings: Floats) -> Floats:
    """Return how much more than others the people who make each component vary, after the earlier components.

    Noise among people with more variable genotypes, such as those of a more diverse ancestry, has larger eigenvalues.
    """
    squared_scores = _times(doses, loadings) ** 2
    earlier = squared_scores.cumsum(axis=1) - squared_scores
    left = np.einsum("ij,ij->i", doses, doses, dtype=np.int64)[:, None] - earlier
    return np.maximum(np.average(left, axis=0, weights=squared_scores) / left.mean(axis=0), 1)


def _scores(variants: CommonVariants, fitted: Ints, loadings: Floats, eigenvalues: Floats, gpu: Gpu | None) -> Floats:
    """Return everyone's scores, standardised in the fitted people."""
    whole_loadings = np.rint(loadings * 2**24)  # so that these sums are exact too
    scores = np.empty((variants.people, len(eigenvalues)))
    for start in range(0, variants.people, _PEOPLE_AT_ONCE):
        people = slice(start, start + _PEOPLE_AT_ONCE)
        doses = variants.standardised(people)
        if gpu is None:
            scores[people] = doses @ whole_loadings
        else:
            with gpu.current():
                scores[people] = gpu.to_host(gpu.xp.asarray(doses).astype(np.float64) @ gpu.xp.asarray(whole_loadings))
    scores -= scores[fitted].mean(axis=0)
    scores /= scores[fitted].std(axis=0)
    is_projected = np.ones(variants.people, bool)
    is_projected[fitted] = False
    scores[is_projected] /= _shrinkage(eigenvalues, len(variants) / len(fitted))
    return scores.round(DECIMALS)


def _shrinkage(eigenvalues: Floats, variants_a_person: float) -> Floats:
    """Return the factor by which projected people's scores fall short of fitted people's (Lee, Zou and Wright 2010).

    With g variants a person, a true eigenvalue t is seen as t (1 + g / (t - 1)), and the factor is
    (t - 1) / (t - 1 + g).
    """
    half_sum = (eigenvalues + 1 - variants_a_person) / 2
    true = half_sum + np.sqrt(np.maximum(half_sum**2 - eigenvalues, 0))
    # Below the edge of the noise, nothing is known of t.
    excess = np.maximum(true - 1, math.sqrt(variants_a_person))
    return excess / (excess + variants_a_person)
