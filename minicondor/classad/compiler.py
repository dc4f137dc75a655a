"""Tree to closures. Each node becomes a function from a Scope to a value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import functions, tree
from .attributes import Attributes, fill, node_to_stored
from .limits import CHARACTERS_PER_STEP
from .operators import BINARY, COMPARISONS, UNARY, select, subscript
from .scopes import Code, Context, ListValue, Scope
from .tree import Node
from .values import ERROR, SCALAR_TYPES, UNDEFINED, fold, truth

_SHORT_TEXT = 8 * CHARACTERS_PER_STEP


def compile_node(node: Node) -> Code:
    match node:
        case tree.Name(name, absolute=False):
            return _name(fold(name))
        case tree.Name(name):
            key = fold(name)
            return lambda scope: select(scope.root(), key)
        case tree.Select(base, name):
            return _select(base, fold(name))
        case tree.Subscript(base, position):
            whole, part = compile_node(base), compile_node(position)
            return lambda scope: subscript(whole(scope), part(scope))
        case tree.Unary(symbol, operand):
            apply, code = UNARY[symbol], compile_node(operand)
            return lambda scope: apply(code(scope))
        case tree.Chain(operands, symbols):
            return _chain([compile_node(operand) for operand in operands], symbols)
        case tree.Conditional():
            return _conditional(*[compile_node(part) for part in node])
        case tree.Parentheses(inner):
            return compile_node(inner)
        case tree.Call(function, (_, _, _) as parts) if fold(function) == "ifthenelse":
            return _conditional(*[compile_node(part) for part in parts])
        case tree.Call(function, arguments):
            return functions.call(function, arguments, compile_node)
        case tree.List(items):
            stored = [node_to_stored(item) for item in items]
            return lambda scope: ListValue(stored, scope)
        case tree.Record():
            fill(ad := Attributes(), node)
            return lambda scope: scope.inner(ad)
    return lambda scope: node


def _name(key: str) -> Code:
    def name(scope: Scope) -> Any:
        if type(value := scope.values.get(key)) in SCALAR_TYPES:
            return value
        value = scope.find(key)
        if value is None and scope.target and (scope.outer is None or type(scope) is Context):
            value = scope.target.own(key)
        return UNDEFINED if value is None else value

    return name


def _select(base: Node, key: str) -> Code:
    code = compile_node(base)

    def from_target(scope: Scope) -> Any:
        if scope.target is None:
            return select(code(scope), key)
        if type(value := scope.target.values.get(key)) in SCALAR_TYPES:
            return value
        value = scope.target.find(key)
        return UNDEFINED if value is None else value

    if isinstance(base, tree.Name) and not base.absolute and fold(base.name) == "target":
        return from_target
    return lambda scope: select(code(scope), key)


def _chain(operands: Sequence[Code], symbols: Sequence[str]) -> Code:
    match symbols:
        case ["&&" | "||" as symbol, *_]:
            return _logical(operands, decisive=symbol == "||")
        case ["?:"]:
            first, second = operands
            return lambda scope: second(scope) if (value := first(scope)) is UNDEFINED else value
        case [symbol] if symbol in COMPARISONS:
            return _comparison(symbol, *operands)
    head = operands[0]
    steps = [(BINARY[symbol], code) for symbol, code in zip(symbols, operands[1:], strict=True)]

    def chain(scope: Scope) -> Any:
        value = head(scope)
        for apply, code in steps:
            operand = code(scope)
            if type(operand) is str and type(value) is str:
                scope.evaluation.spend_on_text(len(value) + len(operand))
            value = apply(value, operand)
        return value

    return chain


def _comparison(symbol: str, left: Code, right: Code) -> Code:
    """Most of a Requirements is comparisons, so the commonest get a short cut."""
    test, compare = COMPARISONS[symbol], BINARY[symbol]

    def comparison(scope: Scope) -> Any:
        one, other = left(scope), right(scope)
        if (kind := type(one)) is type(other):
            if kind is int:
                return test(one, other)
            if kind is str:
                if (length := len(one) + len(other)) > _SHORT_TEXT:
                    scope.evaluation.spend_on_text(length)
                if one.isascii() and other.isascii():
                    return test(one.lower(), other.lower())
        return compare(one, other)

    return comparison


def _logical(operands: Sequence[Code], decisive: bool) -> Code:
    """`&&`, which false decides, or `||`, which true decides."""
    neutral = not decisive

    def logical(scope: Scope) -> Any:
        result: Any = neutral
        for operand in operands:
            if (value := operand(scope)) is not neutral:
                if value is decisive or (value := truth(value)) is decisive or value is ERROR:
                    return value
                if value is UNDEFINED:
                    result = UNDEFINED
        return result

    return logical


def _conditional(condition: Code, then: Code, otherwise: Code) -> Code:
    def conditional(scope: Scope) -> Any:
        choice = truth(condition(scope))
        if choice is True:
            return then(scope)
        return otherwise(scope) if choice is False else choice

    return conditional
