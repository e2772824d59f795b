"""Evaluates a program's formulas on NumPy arrays."""

from collections.abc import Sequence

import numpy as np

from gpuamelia.engine.formula import Formula
from gpuamelia.engine.program import Program
from gpuamelia.model.arrays import Floats

# Arrays by number: a list of them, or an array whose first axis numbers them. They are broadcast together.
Numbered = Sequence[Floats] | Floats

_SAME_NAME_IN_NUMPY = ("add", "subtract", "multiply", "divide", "absolute", "less", "where", "maximum", "sqrt")


def row_terms(program: Program, table: Floats, carrier_sums: Numbered, constants: Numbered) -> list[Floats]:
    """Return what rows add to each of a gene's sums. `constants` are the rows' constants, column by column."""
    return evaluate(program.terms, table, carrier_sum=carrier_sums, row=constants)


def evaluate(formula: Formula, table: Floats, **inputs: Numbered) -> list[Floats]:
    """Return a formula's outputs. For each kind of input that it reads, `inputs` gives the values by number."""
    operations = {name: getattr(np, name) for name in _SAME_NAME_IN_NUMPY}
    operations["number"] = np.float64
    operations["lookup"] = lambda index: table[index.astype(np.intp)]
    operations |= {kind: values.__getitem__ for kind, values in inputs.items()}
    # Both sides of a where() are worked out, so the side that isn't chosen may divide by 0.
    with np.errstate(divide="ignore", invalid="ignore"):
        return formula.run(operations)


def as_matrix(columns: list[Floats], length: int) -> Floats:
    """Return length x columns. There may be no column, and a column may be one number."""
    matrix = np.empty((length, len(columns)))
    for index, column in enumerate(columns):
        matrix[:, index] = column
    return matrix
