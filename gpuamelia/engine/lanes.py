"""A word of permutations as one SIMD value, for Numba. LLVM picks the instructions for the processor at hand."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from gpuamelia.engine.formula import Formula
from gpuamelia.engine.permutations import WORD

VECTOR = ir.VectorType(ir.DoubleType(), WORD)
MASK = ir.VectorType(ir.IntType(1), WORD)
INDEX = ir.IntType(64)
_LANE = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: LanesType) -> None:
        super().__init__(manager, numba_type, VECTOR)


lanes = LanesType()


def step(definition: Callable[..., Any]) -> Any:
    """An intrinsic that sees constant arguments as literals."""
    return intrinsic(prefer_literal=True)(definition)


class Emitter:
    """Writes LLVM code for an intrinsic. Arrays are C-contiguous, and no index is checked."""

    def __init__(self, context: Any, builder: ir.IRBuilder) -> None:
        self.context, self.builder = context, builder

    def pointer(self, array_type: Any, array: Any) -> Callable[..., Any]:
        """A function from indices to the address of that element."""
        view = self.context.make_array(array_type)(self.context, self.builder, array)
        shape = cgutils.unpack_tuple(self.builder, view.shape)

        def at(*indices: Any) -> Any:
            flat = INDEX(0)
            for size, index in zip(shape, indices, strict=True):
                flat = self.builder.add(self.builder.mul(flat, size), INDEX(index) if isinstance(index, int) else index)
            return self.builder.gep(view.data, [flat], inbounds=True)

        return at

    def splat(self, scalar: Any) -> Any:
        single = self.builder.insert_element(VECTOR(ir.Undefined), scalar, _LANE(0))
        return self.builder.shuffle_vector(single, VECTOR(ir.Undefined), ir.VectorType(_LANE, WORD)(None))

    def spread(self, pointer: Any) -> Any:
        """The number at this address, in every lane."""
        return self.splat(self.builder.load(pointer))

    def load(self, pointer: Any) -> Any:
        return self.builder.load(self.builder.bitcast(pointer, VECTOR.as_pointer()), align=8)

    def store(self, value: Any, pointer: Any) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, VECTOR.as_pointer()), align=8)

    def add_where(self, word: Any, total: Any, amount: Any) -> Any:
        """Add the amount in the lanes whose bit of the word is set."""
        return self.builder.select(self.builder.bitcast(word, MASK), self.builder.fadd(total, amount), total)

    def at_least(self, value: Any, bound: Any) -> Any:
        """A word with a bit set for each lane at or above the bound."""
        return self.builder.bitcast(self.builder.fcmp_ordered(">=", value, bound), ir.IntType(WORD))

    def maximum(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)

    def run(self, formula: Formula, table: Callable[..., Any], **leaves: Callable[[int], Any]) -> list[Any]:
        """`table` is a pointer(); `leaves` gives each kind of leaf's vectors by number."""
        builder = self.builder

        def lookup(index: Any) -> Any:
            places, found = builder.fptosi(index, ir.VectorType(INDEX, WORD)), VECTOR(ir.Undefined)
            for lane in map(_LANE, range(WORD)):
                found = builder.insert_element(found, builder.load(table(builder.extract_element(places, lane))), lane)
            return found

        operations = {
            "number": lambda value: VECTOR([value] * WORD),
            "add": builder.fadd,
            "subtract": builder.fsub,
            "multiply": builder.fmul,
            "divide": builder.fdiv,
            "absolute": self._intrinsic("fabs"),
            "sqrt": self._intrinsic("sqrt"),
            "less": lambda a, b: builder.fcmp_ordered("<", a, b),
            "where": builder.select,
            "maximum": self.maximum,
            "lookup": lookup,
        }
        return formula.run(operations | leaves)

    def _intrinsic(self, name: str) -> Callable[[Any], Any]:
        signature = ir.FunctionType(VECTOR, [VECTOR])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.v{WORD}f64")
        return lambda value: self.builder.call(function, [value])
