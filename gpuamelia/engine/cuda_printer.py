"""Prints Numba functions of lanes (see simd.py) as CUDA, so that one definition serves the CPU and the GPU.

It knows only the Python that such functions need: assignments, `if`, `for` over a range, `return`, arithmetic,
comparisons, indexing and calls. kernels/lanes.cu gives these the meaning that they have in Numba. A variable is
declared where it is first assigned. So it must keep its type, and can be used only within that block.
"""

import ast
import inspect
from collections.abc import Callable
from textwrap import dedent, indent
from types import ModuleType
from typing import Any

from numba.extending import is_jitted

from gpuamelia.engine import simd

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "* 1.0 /",  # C would round a ratio of whole numbers down.
    ast.BitAnd: "&",
    ast.BitXor: "^",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "&&",
    ast.Or: "||",
    ast.Not: "!",
    ast.Invert: "~",
    ast.USub: "-",
}
_BUILT_IN_NAMES = {"abs": "absolute", "int": "index_t"}  # Others keep their names.


def as_cuda(function: Callable[..., Any]) -> str:
    """Return a plain Python function as a CUDA template, after all the Numba functions that it calls.

    Intrinsics and the functions of simd.py aren't printed, so they need twins in CUDA with the same names.
    """
    printed: dict[Callable[..., Any], str] = {}
    _FunctionPrinter(function, printed).add()
    return "\n\n".join(printed.values())


class _FunctionPrinter:
    """Prints one function, and adds it to `printed` after its callees."""

    def __init__(self, function: Callable[..., Any], printed: dict[Callable[..., Any], str]) -> None:
        self._function = function
        self._printed = printed
        outside = inspect.getclosurevars(function)
        # The names that the function takes from outside itself. As in Numba, their values are constants.
        self._outside = {**outside.globals, **outside.nonlocals}
        self._declared: set[str] = set()

    def add(self) -> None:
        (definition,) = ast.parse(dedent(inspect.getsource(self._function))).body
        assert isinstance(definition, ast.FunctionDef)
        names = [argument.arg for argument in definition.args.args]
        types = ", ".join(f"typename type_of_{name}" for name in names)
        parameters = ", ".join(f"const type_of_{name}& {name}" for name in names)
        body = self._block(definition.body, *names)
        self._printed[self._function] = f"template <{types}>\nINLINE auto {definition.name}({parameters}) {body}"

    def _block(self, statements: list[ast.stmt], *new_names: str) -> str:
        """Return statements in braces, beyond which the variables that they declare are forgotten."""
        declared_outside = self._declared
        self._declared = declared_outside | set(new_names)
        text = self._statements(statements)
        self._declared = declared_outside
        return f"{{\n{indent(text, '    ')}\n}}"

    def _statements(self, statements: list[ast.stmt]) -> str:
        return "\n".join(filter(None, map(self._statement, statements)))

    def _statement(self, statement: ast.stmt) -> str:
        match statement:
            case ast.Expr(ast.Constant()):  # a docstring
                return ""
            case ast.Expr(call):
                return f"{self._expression(call)};"
            case ast.Assign([target], value):
                return self._assignment(target, self._expression(value))
            case ast.AugAssign(target, operator, value):
                return self._assignment(target, self._expression(ast.BinOp(target, operator, value)))
            case ast.Return(value):
                return f"return {self._expression(value) if value else ''};"
            case ast.If(ast.Name(name), body, otherwise) if name in self._outside:
                # The other branch needn't suit the arguments' types, so it is left out.
                return self._statements(body if self._outside[name] else otherwise)
            case ast.If(ast.UnaryOp(ast.Not(), ast.Name(name)), body, otherwise) if name in self._outside:
                return self._statements(otherwise if self._outside[name] else body)
            case ast.If(condition, body, otherwise):
                return f"if ({self._expression(condition)}) {self._block(body)} else {self._block(otherwise)}"
            case ast.For(ast.Name(name), numbers, body, []):
                return f"for (const index_t {name} : {self._expression(numbers)}) {self._block(body, name)}"
        raise self._unsupported(statement)

    def _assignment(self, target: ast.expr, value: str) -> str:
        match target:
            case ast.Name(name) if name in self._declared:
                return f"{name} = {value};"
            case ast.Name(name):
                self._declared.add(name)
                return f"auto {name} = {value};"
            case ast.Tuple([ast.Name(first), ast.Name(second)]) if self._declared.isdisjoint((first, second)):
                self._declared |= {first, second}
                return f"auto [{first}, {second}] = {value};"
            case ast.Subscript(array, index):
                *outer, last = self._indices(index)
                row = self._expression(array) + "".join(f"[{entry}]" for entry in outer)
                return f"{row}.set({last}, {value});"
        raise self._unsupported(target)

    def _expression(self, expression: ast.expr) -> str:
        match expression:
            case ast.Constant(int() | float() as number):
                return self._outside_value(number)
            case ast.Name(name):
                return self._outside_value(self._outside[name]) if name in self._outside else name
            case ast.Attribute(ast.Name(name), member) if isinstance(self._outside.get(name), ModuleType):
                return self._outside_value(getattr(self._outside[name], member))
            case ast.Attribute(owner, field):
                return f"{self._expression(owner)}.{field}"
            case ast.Subscript(array, index):
                return self._expression(array) + "".join(f"[{entry}]" for entry in self._indices(index))
            case ast.Tuple([first, second]):
                return f"pair({self._expression(first)}, {self._expression(second)})"
            case ast.Call(function, arguments, []):
                callee = self._expression(function)
                listed = ", ".join(filter(None, map(self._expression, arguments)))
                return f"{_BUILT_IN_NAMES.get(callee, callee)}({listed})"
            case ast.IfExp(ast.Name(name), then, otherwise) if name in self._outside:
                return self._expression(then if self._outside[name] else otherwise)
            case ast.IfExp(condition, then, otherwise):
                return "({} ? {} : {})".format(*map(self._expression, (condition, then, otherwise)))
            case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
                return f"({_OPERATORS[type(operator)]}{self._expression(operand)})"
            case (
                ast.BinOp(first, sign, second)
                | ast.Compare(first, [sign], [second])
                | ast.BoolOp(sign, [first, second])
            ):
                if type(sign) in _OPERATORS:
                    return f"({self._expression(first)} {_OPERATORS[type(sign)]} {self._expression(second)})"
        raise self._unsupported(expression)

    def _indices(self, index: ast.expr) -> list[str]:
        return list(map(self._expression, index.elts if isinstance(index, ast.Tuple) else [index]))

    def _outside_value(self, value: Any) -> str:
        """Return the C for a number or a function, and print the function if it has no twin."""
        if isinstance(value, str):
            return ""  # This is a name from `llvm.register`. A kernel is compiled for one program, and needs none.
        if isinstance(value, int):
            return f"{value:d}ll"
        if isinstance(value, float):
            return repr(value)
        if is_jitted(value) and value.__module__ != simd.__name__ and value.py_func not in self._printed:
            _FunctionPrinter(value.py_func, self._printed).add()
        return value.__name__

    def _unsupported(self, node: ast.AST) -> TypeError:
        return TypeError(f"{self._function.__name__}: `{ast.unparse(node)}` can't be printed as CUDA")
