"""Recognises statistics that are linear in the labels, or the largest of several that are, as `vt` is.

The statistic's formula is run on linear functions in place of numbers. An operation that has no such result ends it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.formula import Formula
from gpuamelia.model.arrays import Floats
from gpuamelia.refine.gene_people import GenePeople


class LinearStatistic(NamedTuple):
    """The largest entry of weights @ values + intercepts. Each row is one *piece*."""

    weights: Floats  # pieces x people
    intercepts: Floats

    def pieces(self, values: Floats) -> Floats:
        """Return draws x pieces, from draws x people."""
        return values @ self.weights.T + self.intercepts


class _NotLinearError(Exception):
    pass


class _Pieces(NamedTuple):
    """The largest of some linear functions, for each of several rows."""

    slopes: Floats  # pieces x variables x rows
    intercepts: Floats  # pieces x 1 x rows


def linear_form(gene: GenePeople) -> LinearStatistic | None:
    """Return the gene's statistic as a LinearStatistic, or None if it isn't one."""
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            score = _score(gene)
    except _NotLinearError:
        return None
    # A piece comes twice when both of its sides are the same, and is -inf where a running maximum skips a row.
    distinct = {}
    for weights, intercept in zip(score.slopes[:, :, 0], score.intercepts.ravel(), strict=True):
        if intercept > -np.inf:
            distinct[weights.tobytes(), intercept] = np.append(weights, intercept)
    table = np.array(list(distinct.values()))
    if not len(table) or not np.isfinite(table).all():
        return None
    return LinearStatistic(table[:, :-1], table[:, -1])


def _score(gene: GenePeople) -> _Pieces:
    """Return the score as a function of the people's values."""
    program, arrays = gene.packed
    links = gene.links
    row_constants = arrays.row_constants.T
    terms = _run(program.terms, gene.rows, carrier_sum=_variables(program.carrier_sums, gene.rows), row=row_constants)
    if any(len(term.slopes) > 1 for term in terms):
        raise _NotLinearError
    person = ragged.owners(links.offsets)
    link_slopes = [(term.slopes[0].T[links.row] * links.weight).sum(axis=1) for term in terms]

    def sums_after(row: int) -> tuple[Floats, Floats]:
        """Return the slopes, sums x people, and the intercepts of the gene's sums once this row has been added."""
        slopes = [ragged.sums_by(person, slope * (links.row <= row), gene.size) for slope in link_slopes]
        return np.array(slopes), np.array([term.intercepts[0, 0, : row + 1].sum() for term in terms])

    state = [
        _Pieces(slopes.reshape(1, -1, 1), np.full((1, 1, 1), intercept))
        for slopes, intercept in zip(*sums_after(gene.rows), strict=True)
    ]
    for running in _run(program.running, gene.rows, sum=_variables(program.sums, gene.rows), row=row_constants):
        peak_slopes = [np.zeros((1, gene.size))]
        peak_intercepts = [np.full(1, -np.inf)]
        for row in np.flatnonzero((running.intercepts != -np.inf).any(axis=(0, 1))):
            slopes, intercepts = sums_after(int(row))
            peak_slopes.append(running.slopes[:, :, row] @ slopes)
            peak_intercepts.append(running.slopes[:, :, row] @ intercepts + running.intercepts[:, 0, row])
        state.append(_Pieces(np.vstack(peak_slopes)[:, :, None], np.concatenate(peak_intercepts)[:, None, None]))
    return _run(program.scores, 1, sum=state, gene=arrays.gene_constants.T)[0]


def _variables(count: int, rows: int) -> list[_Pieces]:
    return [_Pieces(np.tile(unit[:, None], (1, 1, rows)), np.zeros((1, 1, rows))) for unit in np.eye(count)]


def _run(formula: Formula, rows: int, **inputs: Sequence[Any] | Floats) -> list[_Pieces]:
    """Return a formula's outputs. Within it, a constant is an array with an entry for each row."""
    operations = _OPERATIONS | {kind: values.__getitem__ for kind, values in inputs.items()}
    operations["number"] = lambda value: np.full(rows, value)
    outputs = formula.run(operations)
    if not all(isinstance(output, _Pieces) for output in outputs):
        raise _NotLinearError
    return outputs


def _as_pieces(first: Any, second: Any) -> tuple[_Pieces, _Pieces]:
    """Return two operands, of which one may be a constant, as functions of the same variables."""
    if not isinstance(first, _Pieces):
        return _Pieces(np.zeros_like(second.slopes[:1]), first[None, None]), second
    if not isinstance(second, _Pieces):
        return first, _Pieces(np.zeros_like(first.slopes[:1]), second[None, None])
    return first, second


def _add(first: Any, second: Any) -> _Pieces:
    first, second = _as_pieces(first, second)
    if min(len(first.slopes), len(second.slopes)) > 1:
        raise _NotLinearError
    return _Pieces(first.slopes + second.slopes, first.intercepts + second.intercepts)


def _multiply(first: Any, second: Any) -> _Pieces:
    function, factor = (first, second) if isinstance(first, _Pieces) else (second, first)
    # A negative factor would turn a maximum into a minimum.
    if isinstance(factor, _Pieces) or (len(function.slopes) > 1 and (factor < 0).any()):
        raise _NotLinearError
    return _Pieces(function.slopes * factor, function.intercepts * factor)


def _negative(value: Any) -> Any:
    return _multiply(value, np.full(1, -1.0)) if isinstance(value, _Pieces) else -value


def _divide(first: Any, second: Any) -> _Pieces:
    if isinstance(second, _Pieces):
        raise _NotLinearError
    return _multiply(first, 1 / second)


def _maximum(first: Any, second: Any) -> _Pieces:
    return _Pieces(*map(np.concatenate, zip(*_as_pieces(first, second), strict=True)))


def _where(condition: Any, then: Any, otherwise: Any) -> _Pieces:
    then, otherwise = _as_pieces(then, otherwise)
    if 1 < len(then.slopes) != len(otherwise.slopes) > 1:
        raise _NotLinearError
    slopes = np.where(condition, then.slopes, otherwise.slopes)
    return _Pieces(slopes, np.where(condition, then.intercepts, otherwise.intercepts))


def _not_linear(*_: Any) -> Any:
    raise _NotLinearError


def _operation(on_constants: Callable[..., Any], on_functions: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        varies = any(isinstance(operand, _Pieces) for operand in operands)
        return on_functions(*operands) if varies else on_constants(*operands)

    return apply


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": _operation(np.add, _add),
    "subtract": _operation(np.subtract, lambda first, second: _add(first, _negative(second))),
    "multiply": _operation(np.multiply, _multiply),
    "divide": _operation(np.divide, _divide),
    "absolute": _operation(np.absolute, lambda value: _maximum(value, _negative(value))),
    "maximum": _operation(np.maximum, _maximum),
    "where": _operation(np.where, _where),
    "less": _operation(np.less, _not_linear),
    "sqrt": _operation(np.sqrt, _not_linear),
    "lookup": _not_linear,
}
