"""Turns a few lines of Python arithmetic into steps that any backend can run.

A definition is called once on symbols. Backends then repeat its steps in the same order, in float64 and without
fused multiply-adds, so they agree to the last bit.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

Operand: TypeAlias = "Expr | float"
Operations = Mapping[str, Callable[..., Any]]

# Steps that read a value: ("tally", k), ("row", column), ("gene", column), ("sum", k) and ("number", x).
LEAVES = ("tally", "row", "gene", "sum", "number")


@dataclass(frozen=True)
class Expr:
    """A value that differs between permutations, or a constant."""

    op: str
    args: tuple[Any, ...]

    def __add__(self, other: Operand) -> "Expr":
        other = lift(other)
        return other if self == ZERO else self if other == ZERO else _apply("add", self, other)

    def __sub__(self, other: Operand) -> "Expr":
        return self if lift(other) == ZERO else _apply("subtract", self, other)

    def __mul__(self, other: Operand) -> "Expr":
        return ZERO if ZERO in (self, lift(other)) else _apply("multiply", self, other)

    def __truediv__(self, other: Operand) -> "Expr":
        return _apply("divide", self, other)

    def __rsub__(self, other: float) -> "Expr":
        return lift(other) - self

    def __rtruediv__(self, other: float) -> "Expr":
        return lift(other) / self

    def __abs__(self) -> "Expr":
        return _apply("absolute", self)

    def __lt__(self, other: Operand) -> "Expr":
        return _apply("less", self, other)

    def __gt__(self, other: Operand) -> "Expr":
        return _apply("less", other, self)

    def __bool__(self) -> bool:
        raise TypeError("a formula can't branch on a value: use where()")

    __radd__ = __add__
    __rmul__ = __mul__


def lift(value: Operand) -> Expr:
    return value if isinstance(value, Expr) else Expr("number", (float(value),))


ZERO = lift(0)


def _apply(op: str, *args: Operand) -> Expr:
    return Expr(op, tuple(map(lift, args)))


def where(condition: Expr, then: Operand, otherwise: Operand) -> Expr:
    return _apply("where", condition, then, otherwise)


def maximum(first: Operand, second: Operand) -> Expr:
    return _apply("maximum", first, second)


def sqrt(value: Expr) -> Expr:
    return _apply("sqrt", value)


def lookup(index: Expr) -> Expr:
    """An entry of the rows' table."""
    return _apply("lookup", index)


class Formula(NamedTuple):
    """Straight-line code. A step is (operation, arguments); the arguments of all but a leaf are earlier steps."""

    steps: tuple[tuple[str, tuple[Any, ...]], ...]
    outputs: tuple[int, ...]

    @classmethod
    def of(cls, outputs: Sequence[Expr]) -> "Formula":
        steps: dict[tuple[str, tuple[Any, ...]], int] = {}
        visited: dict[int, int] = {}

        def visit(expr: Expr) -> int:
            if id(expr) not in visited:
                step = expr.op, expr.args if expr.op in LEAVES else tuple(map(visit, expr.args))
                visited[id(expr)] = steps.setdefault(step, len(steps))
            return visited[id(expr)]

        places = tuple(map(visit, outputs))
        return cls(tuple(steps), places)

    def run(self, operations: Operations) -> list[Any]:
        """Carry out the steps with a backend's operations, dropping each value after its last use."""
        last_use = {
            arg: place for place, (op, args) in enumerate(self.steps) if op not in LEAVES for arg in args
        } | dict.fromkeys(self.outputs, -1)
        values: dict[int, Any] = {}
        for place, (op, args) in enumerate(self.steps):
            if op in LEAVES:
                values[place] = operations[op](*args)
                continue
            values[place] = operations[op](*(values[arg] for arg in args))
            for arg in args:
                if last_use[arg] == place:
                    values.pop(arg, None)
        return [values[place] for place in self.outputs]
