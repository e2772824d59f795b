"""Turns a few lines of Python arithmetic into steps that any backend can run.

A statistic's functions are called once, with an `Expr` in place of each number. The arithmetic is recorded rather than
done. Every backend then repeats the recorded steps in the same order and in float64, rounding after each one, so the
backends agree to the last bit.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

Operand: TypeAlias = "Expr | float"

# The operations that read a value. "number" has the value itself as its argument. The others have an index: of one of
# the row's carrier sums, of a column of the row's or the gene's constants, or of an entry of the gene's state.
INPUTS = ("number", "carrier_sum", "row", "gene", "sum")


@dataclass(frozen=True)
class Expr:
    """A recorded value: an operation and its arguments.

    Adding 0 and multiplying by 0 are simplified at once. That is how a row with no homozygote gets a shorter formula.
    """

    operation: str
    arguments: tuple[Any, ...]

    def __add__(self, other: Operand) -> "Expr":
        other = as_expr(other)
        if self == ZERO:
            return other
        return self if other == ZERO else _record("add", self, other)

    def __sub__(self, other: Operand) -> "Expr":
        return self if as_expr(other) == ZERO else _record("subtract", self, other)

    def __mul__(self, other: Operand) -> "Expr":
        return ZERO if ZERO in (self, as_expr(other)) else _record("multiply", self, other)

    def __truediv__(self, other: Operand) -> "Expr":
        return _record("divide", self, other)

    def __rsub__(self, other: float) -> "Expr":
        return as_expr(other) - self

    def __rtruediv__(self, other: float) -> "Expr":
        return as_expr(other) / self

    def __neg__(self) -> "Expr":
        return ZERO - self

    def __abs__(self) -> "Expr":
        return _record("absolute", self)

    def __lt__(self, other: Operand) -> "Expr":
        return _record("less", self, other)

    def __gt__(self, other: Operand) -> "Expr":
        return _record("less", other, self)

    def __bool__(self) -> bool:
        raise TypeError("a formula can't branch on a value: use where()")

    __radd__ = __add__
    __rmul__ = __mul__


def as_expr(value: Operand) -> Expr:
    """Return an Expr as it is, and a plain number as an Expr."""
    return value if isinstance(value, Expr) else Expr("number", (float(value),))


ZERO = as_expr(0)


def _record(operation: str, *operands: Operand) -> Expr:
    return Expr(operation, tuple(map(as_expr, operands)))


def where(condition: Expr, then: Operand, otherwise: Operand) -> Expr:
    """Return `then` if a comparison holds, and `otherwise` if not. Both are worked out."""
    return _record("where", condition, then, otherwise)


def maximum(first: Operand, second: Operand) -> Expr:
    """Return the larger of two values."""
    return _record("maximum", first, second)


def sqrt(value: Expr) -> Expr:
    """Return the square root."""
    return _record("sqrt", value)


def lookup(index: Expr) -> Expr:
    """Return the entry of `Rows.table` at this index."""
    return _record("lookup", index)


class Step(NamedTuple):
    """One operation of a formula. Unless it is one of INPUTS, its arguments are the indices of earlier steps."""

    operation: str
    arguments: tuple[Any, ...]


class Formula(NamedTuple):
    """A list of steps with no branch, in which no value is worked out twice."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]  # the indices of the steps that give the results

    @classmethod
    def of(cls, outputs: Sequence[Operand]) -> "Formula":
        """Return the formula that works out these values."""
        index_of_step: dict[Step, int] = {}
        # Keyed by identity, as hashing an Expr walks everything beneath it.
        index_of_expr: dict[int, int] = {}

        def visit(expr: Expr) -> int:
            if id(expr) not in index_of_expr:
                arguments = expr.arguments if expr.operation in INPUTS else tuple(map(visit, expr.arguments))
                step = Step(expr.operation, arguments)
                index_of_expr[id(expr)] = index_of_step.setdefault(step, len(index_of_step))
            return index_of_expr[id(expr)]

        exprs = [as_expr(output) for output in outputs]
        output_steps = tuple(map(visit, exprs))
        return cls(tuple(index_of_step), output_steps)

    def run(self, operations: Mapping[str, Callable[..., Any]]) -> list[Any]:
        """Return the outputs, given a backend's function for each operation."""
        last_use = self._last_uses()
        values: dict[int, Any] = {}
        for index, (operation, arguments) in enumerate(self.steps):
            if operation in INPUTS:
                values[index] = operations[operation](*arguments)
                continue
            values[index] = operations[operation](*(values[argument] for argument in arguments))
            # With NumPy each value is a large array, so it is freed as soon as possible.
            for argument in set(arguments):
                if last_use[argument] == index:
                    del values[argument]
        return [values[index] for index in self.outputs]

    def _last_uses(self) -> dict[int, int]:
        """Return, for each step, the last step that needs its value. Outputs are needed beyond the last step."""
        last_use = {}
        for index, (operation, arguments) in enumerate(self.steps):
            if operation not in INPUTS:
                last_use.update(dict.fromkeys(arguments, index))
        return last_use | dict.fromkeys(self.outputs, len(self.steps))
