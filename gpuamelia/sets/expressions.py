"""The expressions of --mask, such as `lof | (missense & CADD_PHRED > 20)`. They are parsed, and never run as code.

expression := term ("|" term)*
term       := factor ("&" factor)*
factor     := "!" factor | "(" expression ")" | operand (operator operand)?
operand    := word | `word in backticks` | "text"
"""

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from gpuamelia.model.arrays import Flags

MAX_LENGTH = 10_000  # characters
MAX_DEPTH = 50  # of brackets and "!"

# A word may end in a grade, as regenie's labels do: `missense(>=1/5)`. Within one, "+" is part of a number or of a
# name such as `GERP++_RS`; elsewhere it means "or", as in `lof+missense`.
GRADE = r"(?<=\w)\([^()\s&|]*\)"
_TOKEN = re.compile(
    rf"""(?P<symbol> &&? | \|\|? | [<>=!]= | [<>=!(),;+] )
       | (?P<number> -?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)? (?![^\s&|<>=!(),;+]) )
       | "(?P<text>[^"]*)" | '(?P<single_quoted>[^']*)' | `(?P<quoted_word>[^`]+)`
       | (?P<word> (?:[^\s&|<>=!(),;+"'`] | \+\+)+ (?:{GRADE})? )""",
    re.VERBOSE,
)
_OR = ("|", "||", ",", "+", ";")
_AND = ("&", "&&")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_SYMBOL_FOR_WORD = {"and": "&", "or": "|", "not": "!"}


class ExpressionError(Exception):
    """What is wrong with an expression, and the index of the character at which it is."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


@dataclass(frozen=True)
class Name:
    """A consequence, a label or a flag, standing alone."""

    text: str
    index: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Comparison:
    field_name: str
    operator: str
    value: float | str
    index: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Not:
    operand: "Node"


@dataclass(frozen=True)
class AllOf:
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class AnyOf:
    operands: tuple["Node", ...]


# A leaf is a Name or a Comparison, or whatever `map_leaves` has put in its place.
Node = Not | AllOf | AnyOf | Hashable


def parse(text: str) -> Node:
    """Return the expression as a tree, or raise ExpressionError."""
    if len(text) > MAX_LENGTH:
        raise ExpressionError(MAX_LENGTH, f"an expression may have at most {MAX_LENGTH:,} characters")
    return _Parser(text).whole()


def leaves(node: Node) -> Iterator[Hashable]:
    """Yield the tree's leaves from left to right."""
    if isinstance(node, Not):
        yield from leaves(node.operand)
    elif isinstance(node, AllOf | AnyOf):
        for operand in node.operands:
            yield from leaves(operand)
    else:
        yield node


def map_leaves(node: Node, replacement: Callable[[Hashable], Node]) -> Node:
    """Return the tree with each leaf replaced."""
    if isinstance(node, Not):
        return Not(map_leaves(node.operand, replacement))
    if isinstance(node, AllOf | AnyOf):
        return type(node)(tuple(map_leaves(operand, replacement) for operand in node.operands))
    return replacement(node)


def evaluate(node: Node, truth: Callable[[Hashable, bool], Flags], *, negated: bool = False) -> Flags:
    """Return the tree's value for each row.

    `truth` gives a leaf's values. It is told whether the leaf is under an odd number of "!", so that it can answer
    for an unknown leaf in the way that makes the whole as true as it can be.
    """
    if isinstance(node, Not):
        return ~evaluate(node.operand, truth, negated=not negated)
    if isinstance(node, AllOf | AnyOf):
        combine = np.logical_and if isinstance(node, AllOf) else np.logical_or
        return reduce(combine, (evaluate(operand, truth, negated=negated) for operand in node.operands))
    return truth(node, negated)


class _Token(NamedTuple):
    kind: str  # "symbol", "number", "text", "word" or "end"
    text: str
    start: int

    def __str__(self) -> str:
        return "the end" if self.kind == "end" else repr(self.text[:40])


def _tokens(text: str) -> Iterator[_Token]:
    index = 0
    while index < len(text):
        if text[index].isspace():
            index += 1
            continue
        match = _TOKEN.match(text, index)
        if not match or not match.lastgroup:
            raise ExpressionError(index, "this quotation mark isn't closed")
        kind = {"single_quoted": "text", "quoted_word": "word"}.get(match.lastgroup, match.lastgroup)
        token = _Token(kind, match[match.lastgroup], index)
        keyword = token.text.partition("(")[0].lower()
        if match.lastgroup == "word" and keyword in _SYMBOL_FOR_WORD:
            raise ExpressionError(index, f"write {_SYMBOL_FOR_WORD[keyword]} for {keyword!r}")
        yield token
        index = match.end()
    yield _Token("end", "", len(text))


class _Parser:
    """Recursive descent, with a method for each line of the grammar."""

    def __init__(self, text: str) -> None:
        self._tokens = _tokens(text)
        self._next = next(self._tokens)

    def whole(self) -> Node:
        node = self._expression(depth=0)
        if self._next.kind != "end":
            raise ExpressionError(self._next.start, f"expected & or |, and found {self._next}")
        return node

    def _take(self) -> _Token:
        token = self._next
        self._next = next(self._tokens, token)
        return token

    def _take_symbol(self, *symbols: str) -> str | None:
        """Take the next token and return its text if it is one of these symbols. Otherwise return None."""
        return self._take().text if self._next.kind == "symbol" and self._next.text in symbols else None

    def _expression(self, depth: int) -> Node:
        terms = [self._term(depth)]
        while self._take_symbol(*_OR):
            terms.append(self._term(depth))
        return AnyOf(tuple(terms)) if len(terms) > 1 else terms[0]

    def _term(self, depth: int) -> Node:
        factors = [self._factor(depth)]
        while self._take_symbol(*_AND):
            factors.append(self._factor(depth))
        return AllOf(tuple(factors)) if len(factors) > 1 else factors[0]

    def _factor(self, depth: int) -> Node:
        start = self._next.start
        if depth > MAX_DEPTH:
            raise ExpressionError(start, f"brackets and ! may be nested at most {MAX_DEPTH} deep")
        if self._take_symbol("!"):
            return Not(self._factor(depth + 1))
        if self._take_symbol("("):
            node = self._expression(depth + 1)
            if self._next.kind == "end":
                raise ExpressionError(start, "this bracket isn't closed")
            if not self._take_symbol(")"):
                raise ExpressionError(self._next.start, f"expected &, | or ), and found {self._next}")
            return node

        left = self._operand()
        operator_start = self._next.start
        if self._take_symbol("="):
            raise ExpressionError(operator_start, "write == to compare")
        operator = self._take_symbol(*_MIRRORED)
        if operator is None:
            return Name(left.text, left.start)
        return _comparison(left, operator, self._operand())

    def _operand(self) -> _Token:
        if self._next.kind in ("symbol", "end"):
            raise ExpressionError(self._next.start, f"expected a name or a value, and found {self._next}")
        return self._take()


def _comparison(left: _Token, operator: str, right: _Token) -> Comparison:
    if left.kind != "word" and right.kind == "word":  # as in `20 < CADD_PHRED`
        return _comparison(right, _MIRRORED[operator], left)
    if left.kind != "word":
        raise ExpressionError(left.start, f"expected a field's name, and found {left}")
    if right.kind == "word":
        raise ExpressionError(right.start, f'expected a number, or text in quotes, as in "{right.text[:40]}"')
    if right.kind == "text" and operator not in ("==", "!="):
        raise ExpressionError(right.start, f"{operator} compares numbers, and this is text")
    return Comparison(left.text, operator, float(right.text) if right.kind == "number" else right.text, left.start)
