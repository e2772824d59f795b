"""A gene's score covariance, reduced to what the laws of the scores' sum and sum of squares depend on.

A rotation of the scores keeps their sum of squares. One is chosen whose first axis is the direction of their sum, and
in which the covariance is tridiagonal. Each of SKAT-O's statistics then only rescales the first axis, so its
eigenvalues cost the square of the number of variants, and the cube is paid once.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gpuamelia.model.arrays import Floats
from gpuamelia.regression.projection import EXPLAINED

# Lanczos's method takes this many steps from the sum's direction, and this many from each of its random vectors.
CORE_STEPS = 100
BULK_STEPS = 12
PROBES = 32


class ReducedCovariance(NamedTuple):
    """A tridiagonal covariance, and for a very large gene some more directions that are independent of it."""

    variants: int  # The scores' sum is the root of this times the first coordinate.
    diagonal: Floats
    off_diagonal: Floats
    bulk: Floats  # eigenvalues for the other directions
    multiplicity: Floats  # of each of them; not whole numbers

    @property
    def trace(self) -> float:
        return float(self.diagonal.sum() + self.multiplicity @ self.bulk)


def eigenvalues(diagonal: Floats, off_diagonal: Floats) -> Floats:
    """Return the eigenvalues of a symmetric tridiagonal matrix."""
    return lapack.dsterf(diagonal, off_diagonal)[0] if len(diagonal) > 1 else diagonal


def reduce_exactly(covariance: Floats) -> ReducedCovariance:
    """Return the reduced form of a covariance matrix, by Householder's method. Only its lower triangle is read."""
    variants = len(covariance)
    nothing = np.empty(0)
    if not variants:
        return ReducedCovariance(0, nothing, nothing, nothing, nothing)
    # The method's first reflection turns the first column into the second axis. A border of ones makes that the sum's.
    bordered = np.empty((variants + 1, variants + 1), order="F")
    bordered[:, 0] = 1
    bordered[1:, 1:] = covariance
    _, diagonal, off_diagonal, _, _ = lapack.dsytrd(bordered, lower=1, lwork=32 * len(bordered), overwrite_a=1)
    return ReducedCovariance(variants, diagonal[1:], off_diagonal[1:], nothing, nothing)


def truncated(covariance: ReducedCovariance) -> ReducedCovariance:
    """Return an exactly reduced covariance with all but its first CORE_STEPS coordinates moved to the bulk.

    Their eigenvalues are then found once, and not for each of SKAT-O's statistics. The one covariance that joined the
    two parts is lost, and the bulk is spread about its mean to make up that variance.
    """
    variants, diagonal, off_diagonal, _, _ = covariance
    if variants <= 2 * CORE_STEPS:
        return covariance
    bulk = eigenvalues(diagonal[CORE_STEPS:], off_diagonal[CORE_STEPS:])
    spread = bulk - bulk.mean()
    if spread.any():
        bulk = bulk.mean() + spread * np.sqrt(1 + 2 * off_diagonal[CORE_STEPS - 1] ** 2 / (spread @ spread))
    return ReducedCovariance(variants, diagonal[:CORE_STEPS], off_diagonal[: CORE_STEPS - 1], bulk, np.ones(len(bulk)))


def probes(variants: int) -> Floats:
    """Return variants x PROBES of random signs, which are the same in every run."""
    return np.random.default_rng(0).choice([-1.0, 1.0], (variants, PROBES))


def reduce_approximately(
    multiply: Callable[[Floats], Floats], variants: int, trace: float, trace_of_square: float
) -> ReducedCovariance:
    """Return a small stand-in for a large covariance, given a function that multiplies vectors by it.

    Lanczos's method from the sum's direction gives the tridiagonal part, which takes in the largest eigenvalues. From
    random vectors outside that part it gives a quadrature rule for the other eigenvalues. Those are then scaled so
    that the sum of squares has the right mean and variance.
    """
    typical = trace / variants
    diagonal, off_diagonal, axes = _lanczos(multiply, np.ones(variants), CORE_STEPS, typical)
    bulk_trace = trace - diagonal.sum()
    bulk_trace_of_square = trace_of_square - diagonal @ diagonal - 2 * off_diagonal @ off_diagonal
    if bulk_trace <= EXPLAINED * trace or bulk_trace_of_square <= 0:
        return ReducedCovariance(variants, diagonal, off_diagonal, np.empty(0), np.empty(0))

    def outside(vectors: Floats) -> Floats:
        return vectors - axes.T @ (axes @ vectors)

    start = outside(probes(variants))
    bulk_diagonal, bulk_off_diagonal, _ = _lanczos(
        lambda vectors: outside(multiply(vectors)), start, BULK_STEPS, typical
    )
    nodes, vectors = np.linalg.eigh(np.diag(bulk_diagonal) + np.diag(bulk_off_diagonal, -1))
    bulk = nodes[nodes > 0]
    weight = vectors[0, nodes > 0] ** 2
    bulk *= bulk_trace_of_square / bulk_trace * (weight @ bulk) / (weight @ bulk**2)
    return ReducedCovariance(variants, diagonal, off_diagonal, bulk, weight * bulk_trace / (weight @ bulk))


def _lanczos(
    multiply: Callable[[Floats], Floats], start: Floats, steps: int, typical: float
) -> tuple[Floats, Floats, Floats]:
    """Return a symmetric map's diagonal and off-diagonal in the span of its powers of `start`, and the span's axes.

    It stops early once what is left is negligible beside a `typical` eigenvalue.
    """
    axes = np.zeros((steps, start.size))
    diagonal = []
    lengths = []
    rest = start.ravel()
    for step in range(steps):
        length = np.linalg.norm(rest)
        if step and length <= 1e-8 * typical:
            break
        lengths.append(length)
        axes[step] = rest / length
        image = multiply(axes[step].reshape(start.shape)).ravel()
        diagonal.append(axes[step] @ image)
        latest = axes[max(step - 1, 0) : step + 1]
        rest = image - latest @ image @ latest
        # In exact arithmetic this would remove nothing. With rounding, the axes would drift back into earlier ones.
        rest -= axes[: step + 1] @ rest @ axes[: step + 1]
    return np.array(diagonal), np.array(lengths[1:]), axes[: len(diagonal)]
