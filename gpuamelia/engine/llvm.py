"""Lets Numba functions work on the 32 permutations of a word at once, as one SIMD value.

Numba's own loops over so few numbers come out as scalar code. So this module adds a Numba type, `LANES`, that LLVM sees
as a vector of 32 doubles with one *lane* for each permutation. `intrinsic` makes a Numba function out of Python code
that writes LLVM instructions, and `Emitter` writes the common ones. A *mask* is an integer with a bit for each lane.
"""

from collections.abc import Callable, Sequence
from functools import cache, wraps
from hashlib import sha256
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from gpuamelia.engine.draws import WORD
from gpuamelia.engine.formula import Formula

INDEX = ir.IntType(64)
INT32 = ir.IntType(32)
DOUBLE = ir.DoubleType()
VECTOR = ir.VectorType(DOUBLE, WORD)
INT32_VECTOR = ir.VectorType(INT32, WORD)
FLAGS = ir.VectorType(ir.IntType(1), WORD)


class LanesType(types.Type):
    """The Numba type of 32 doubles."""

    def __init__(self) -> None:
        super().__init__("Lanes")

    def unify(self, typing_context: Any, other: Any) -> Any:
        """Let a variable start as a plain number, such as 0.0, and go on to hold lanes."""
        return self if isinstance(other, (types.Integer, types.Float)) else None


@extending.register_model(LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: LanesType) -> None:
        super().__init__(manager, numba_type, VECTOR)


LANES = LanesType()


class ArrayAddress:
    """A C-contiguous array inside an intrinsic. Calling it with indices gives that element's address, unchecked."""

    def __init__(self, context: Any, builder: ir.IRBuilder, array_type: Any, array: Any) -> None:
        view = context.make_array(array_type)(context, builder, array)
        self.dtype = array_type.dtype
        self._builder = builder
        self._data = view.data
        self._shape = cgutils.unpack_tuple(builder, view.shape)

    def __call__(self, *indices: Any) -> Any:
        flat = INDEX(0)
        for size, index in zip(self._shape, indices, strict=True):
            index = INDEX(index) if isinstance(index, int) else index
            flat = self._builder.add(self._builder.mul(flat, size), index)
        return self._builder.gep(self._data, [flat], inbounds=True)


class Emitter:
    """Writes LLVM instructions on lanes. `builder` writes any others."""

    def __init__(self, context: Any, builder: ir.IRBuilder, width: int = WORD) -> None:
        """`width` is the number of lanes. Only `in_pieces` uses fewer than a word's."""
        self.context = context
        self.width = width
        self.builder = builder
        _, _, features = context.codegen().magic_tuple()
        self._has_avx512 = "+avx512f" in features
        # How many values of 32 lanes a loop can add to without spilling. AVX-512 has 4 times AVX2's register space.
        self.values_in_registers = 6 if self._has_avx512 else 1

    def lanes(self, value: Any) -> Any:
        """Return lanes as they are, and a double or a signed integer repeated in every lane."""
        if value.type == VECTOR:
            return value
        if isinstance(value.type, ir.IntType):
            value = self.builder.sitofp(value, DOUBLE)
        return self.repeat(value)

    def repeat(self, scalar: Any) -> Any:
        """Return a vector with this scalar, of any type, in every lane."""
        undefined = ir.VectorType(scalar.type, self.width)(ir.Undefined)
        in_first_lane = self.builder.insert_element(undefined, scalar, INT32(0))
        return self.builder.shuffle_vector(in_first_lane, undefined, ir.VectorType(INT32, self.width)(None))

    def spread(self, address: Any) -> Any:
        """Return the one number at this address, in every lane."""
        return self.repeat(self.builder.load(address))

    def load(self, address: Any) -> Any:
        """Return the 32 doubles or int32 that start at this address, as a vector of their type."""
        return self.builder.load(self._as_vector(address), align=4)

    def store(self, vector: Any, address: Any) -> None:
        """Write a vector to the 32 elements that start at this address."""
        self.builder.store(vector, self._as_vector(address), align=4)

    def gather(self, table: ArrayAddress, index: Any) -> Any:
        """Return each lane's entry of a one-dimensional table of doubles. `index` is lanes of whole numbers."""
        builder = self.builder
        indices = builder.fptosi(index, ir.VectorType(INT32, self.width))
        found = index.type(ir.Undefined)
        for lane in map(INT32, range(self.width)):
            address = table(builder.zext(builder.extract_element(indices, lane), INDEX))
            found = builder.insert_element(found, builder.load(address), lane)
        return found

    def compare(self, comparison: str, first: Any, second: Any) -> Any:
        """Return the int64 mask of the lanes in which a comparison, such as ">=", holds."""
        flags = self.builder.fcmp_ordered(comparison, first, second)
        return self.builder.zext(self.builder.bitcast(flags, INT32), INDEX)

    def where(self, mask: Any, then: Any, otherwise: Any) -> Any:
        """Return `then` in the lanes whose bit of the mask is set, and `otherwise` in the rest."""
        flags = self.builder.bitcast(self.builder.trunc(mask, INT32), FLAGS)
        return self.builder.select(flags, then, otherwise)

    def add_where(self, mask: Any, total: Any, amount: Any) -> Any:
        """Return the total, with a finite amount added in the lanes whose bit of the mask is set."""
        if self._has_avx512:
            return self.where(mask, self.builder.fadd(total, amount), total)
        # Other processors have no mask registers, and are slow to turn bits into lanes. A product with 1 or 0 is
        # exact, so it doesn't matter whether they fuse it with the sum.
        return self.call("fmuladd", amount, self._ones_where(mask), total)

    def maximum(self, first: Any, second: Any) -> Any:
        """Return the larger value in each lane."""
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)

    def call(self, name: str, *vectors: Any) -> Any:
        """Return the result of one of LLVM's functions on doubles, such as "sqrt" or "fabs"."""
        vector_type = vectors[0].type
        signature = ir.FunctionType(vector_type, [vector_type] * len(vectors))
        full_name = f"llvm.{name}.v{vector_type.count}f64"
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, full_name), vectors)

    def evaluate(self, formula: Formula, table: ArrayAddress, **inputs: Callable[[int], Any]) -> list[Any]:
        """Return a formula's outputs. For each kind of input that it reads, `inputs` gives the lanes by number."""
        builder = self.builder
        operations = {
            "number": lambda value: self.repeat(DOUBLE(value)),
            "add": builder.fadd,
            "subtract": builder.fsub,
            "multiply": builder.fmul,
            "divide": builder.fdiv,
            "absolute": lambda value: self.call("fabs", value),
            "sqrt": lambda value: self.call("sqrt", value),
            "less": lambda first, second: builder.fcmp_ordered("<", first, second),
            "where": builder.select,
            "maximum": self.maximum,
            "lookup": lambda index: self.gather(table, index),
        }
        return formula.run(operations | inputs)

    def in_pieces(self, write_code: Callable[["Emitter", list[Any]], list[Any]], inputs: list[Any]) -> list[Any]:
        """Return `write_code(emit, inputs)`, which must treat each lane by itself, written for a few lanes at a time.

        A few values of 32 lanes fill all the registers, so a formula on whole words would keep going to memory.
        """
        width = 8 if self._has_avx512 else 4  # the doubles in a register
        narrow = Emitter(self.context, self.builder, width)
        pieces = []
        for first in range(0, WORD, width):
            lanes = ir.VectorType(INT32, width)(list(range(first, first + width)))
            pieces.append(write_code(narrow, [self.builder.shuffle_vector(value, value, lanes) for value in inputs]))
        return [self._joined(of_output) for of_output in zip(*pieces, strict=True)]

    def _ones_where(self, mask: Any) -> Any:
        """Return lanes that are 1 where the mask's bit is set and 0 elsewhere, by looking up each of its bytes."""
        builder = self.builder
        table = builder.module.globals.get("bits_of_byte")
        if table is None:
            row_type = ir.VectorType(DOUBLE, 8)
            rows = [row_type([float(byte >> bit & 1) for bit in range(8)]) for byte in range(256)]
            table = cgutils.global_constant(builder.module, "bits_of_byte", ir.ArrayType(row_type, 256)(rows))
        pieces = []
        for shift in range(0, WORD, 8):
            byte = builder.and_(builder.lshr(builder.zext(mask, INDEX), INDEX(shift)), INDEX(255))
            pieces.append(builder.load(builder.gep(table, [INDEX(0), byte], inbounds=True)))
        return self._joined(pieces)

    def _joined(self, pieces: Sequence[Any]) -> Any:
        """Return 1, 2, 4 or 8 vectors of the same length, end to end."""
        if len(pieces) == 1:
            return pieces[0]
        middle = len(pieces) // 2
        length = len(pieces) * pieces[0].type.count
        lanes = ir.VectorType(INT32, length)(list(range(length)))
        return self.builder.shuffle_vector(self._joined(pieces[:middle]), self._joined(pieces[middle:]), lanes)

    def _as_vector(self, address: Any) -> Any:
        return self.builder.bitcast(address, ir.VectorType(address.type.pointee, WORD).as_pointer())


_constants: dict[str, Any] = {}


@cache
def register(constant: Any) -> str:
    """Return a name by which compiled code can hand a Python object, such as a Program, to an intrinsic.

    The name is a digest of the object's repr, so it also serves as a key for cached code.
    """
    name = sha256(repr(constant).encode()).hexdigest()[:20]
    _constants[name] = constant
    return name


def intrinsic(returns: Any = types.none) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that makes a Numba function out of `write_code(emit, *arguments)`.

    Compiled code calls the function without `emit`. Its arguments reach `write_code` in these forms:

    | the caller passes      | `write_code` gets        |
    | ---------------------- | ------------------------ |
    | a name from `register` | the registered object    |
    | a constant True, False | that Python value        |
    | any integer, any float | an LLVM int64, a double  |
    | lanes                  | an LLVM vector           |
    | an array               | an `ArrayAddress`        |
    | a tuple, a NamedTuple  | a list, a namespace      |

    `write_code` returns an LLVM value, a list of them for a tuple, or None. `returns` is the Numba type of that, or a
    function that gives the type from the registered object which is the first argument.
    """

    def decorate(write_code: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            emit = Emitter(context, builder)
            arguments = [_opened(emit, kind, value) for kind, value in zip(signature.args, values, strict=True)]
            result = write_code(emit, *arguments)
            if result is None:
                return context.get_dummy_value()
            return context.make_tuple(builder, signature.return_type, result) if isinstance(result, list) else result

        @wraps(write_code)
        def declare(typing_context: Any, *kinds: Any) -> Any:
            if any(isinstance(kind, types.UnicodeType) for kind in kinds):
                return None  # Numba then tries again with the name as a literal.
            result_type = returns if isinstance(returns, types.Type) else returns(_constants[kinds[0].literal_value])
            return result_type(*map(_widened, kinds)), generate

        return extending.intrinsic(prefer_literal=True)(declare)

    return decorate


def _widened(kind: Any) -> Any:
    """Return the type to which Numba should convert an intrinsic's argument."""
    if isinstance(kind, types.Integer):
        return types.int64
    return types.float64 if isinstance(kind, types.Float) else kind


def _opened(emit: Emitter, kind: Any, value: Any) -> Any:
    """Return an argument in the form that `intrinsic` describes."""
    if isinstance(kind, types.StringLiteral):
        return _constants[kind.literal_value]
    if isinstance(kind, types.BooleanLiteral):
        return kind.literal_value
    if isinstance(kind, types.Array):
        return ArrayAddress(emit.context, emit.builder, kind, value)
    return _opened_tuple(emit, kind, value) if isinstance(kind, types.BaseTuple) else value


def _opened_tuple(emit: Emitter, kind: Any, value: Any) -> Any:
    values = cgutils.unpack_tuple(emit.builder, value, len(kind))
    members = [_opened(emit, member_kind, member) for member_kind, member in zip(kind, values, strict=True)]
    if hasattr(kind, "fields"):
        return SimpleNamespace(**dict(zip(kind.fields, members, strict=True)))
    return members
