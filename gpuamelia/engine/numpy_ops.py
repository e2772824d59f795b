"""A formula's operations on NumPy arrays."""

from collections.abc import Sequence

import numpy as np

from gpuamelia.engine.formula import Formula
from gpuamelia.model.arrays import Floats

_UFUNCS = {
    name: getattr(np, name)
    for name in ("add", "subtract", "multiply", "divide", "absolute", "less", "where", "maximum", "sqrt")
}


def evaluate(formula: Formula, table: Floats, **leaves: Sequence[Floats] | Floats) -> list[Floats]:
    """`leaves` gives, for each kind of leaf that the formula reads, its values by number."""
    operations = _UFUNCS | {kind: values.__getitem__ for kind, values in leaves.items()}
    operations |= {"number": np.float64, "lookup": lambda index: table[index.astype(np.intp)]}
    # Both sides of a where() are worked out, so the side that isn't chosen may divide by 0.
    with np.errstate(divide="ignore", invalid="ignore"):
        return formula.run(operations)
