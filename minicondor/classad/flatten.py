"""Partial evaluation: work out what one ad decides, and leave the rest as an expression."""

from __future__ import annotations

from collections.abc import Sequence

from . import tree
from .attributes import node_to_stored
from .program import Program
from .scopes import Code, Scope, result_to_node
from .tree import Node
from .values import ERROR, SCALAR_TYPES, UNDEFINED, fold, truth


def flatten(root: Node) -> Code:
    return lambda scope: node_to_stored(_flatten(root, scope))


def _is_known(node: Node) -> bool:
    return type(node) in SCALAR_TYPES


def _is_data(node: Node) -> bool:
    if isinstance(node, tree.List | tree.Record):
        return all(map(_is_data, tree.children(node)))
    return _is_known(node)


def _value(node: Node, scope: Scope) -> Node:
    scope.evaluation.spend(30)
    return result_to_node(scope.evaluate(Program(node)), scope.evaluation)


def _flatten(node: Node, scope: Scope) -> Node:
    scope.evaluation.spend(3)
    match node:
        case tree.Name() | tree.Select():
            return _reference(node, scope)
        case tree.Parentheses(inner):
            inner = _flatten(inner, scope)
            return inner if _is_known(inner) else tree.Parentheses(inner)
        case tree.Conditional(condition, then, otherwise):
            condition = _flatten(condition, scope)
            if isinstance(condition, int | float):
                return _flatten(then if condition else otherwise, scope)
            node = tree.Conditional(condition, _flatten(then, scope), _flatten(otherwise, scope))
        case tree.Chain(operands, symbols):
            return _chain([_flatten(operand, scope) for operand in operands], symbols, scope)
        case tree.List(items):
            return tree.List(tuple([_flatten(item, scope) for item in items]))
        case tree.Unary(symbol, operand):
            node = tree.Unary(symbol, _flatten(operand, scope))
        case tree.Subscript(base, position):
            return tree.Subscript(_flatten(base, scope), _flatten(position, scope))
        case tree.Call(function, arguments):
            node = tree.Call(function, tuple([_flatten(each, scope) for each in arguments]))
        case _:
            return node
    return _value(node, scope) if all(map(_is_data, tree.children(node))) else node


def _reference(node: tree.Name | tree.Select, scope: Scope) -> Node:
    key = fold(node.name)
    if isinstance(node, tree.Name):
        owner = scope.outermost() if node.absolute else scope
    elif isinstance(node.base, tree.Record):
        return node
    elif isinstance(base := scope.evaluate(Program(node.base)), Scope):
        owner = base
    else:
        return node if base is UNDEFINED else _value(node, scope)
    holder = owner.holder(key)
    if holder is None or (stored := holder.stored(key)) is None or stored is UNDEFINED:
        return node
    if not isinstance(stored, Program):
        return stored
    waiting, place = scope.evaluation.waiting, (id(holder.ad), key)
    if place in waiting:
        return node
    scope.evaluation.spend(stored.cost)
    waiting.add(place)
    flat = _flatten(stored.node, holder)
    waiting.remove(place)
    return flat if _is_known(flat) and flat is not UNDEFINED else node


def _chain(operands: list[Node], symbols: Sequence[str], scope: Scope) -> Node:
    known = next((i for i, each in enumerate(operands) if not _is_known(each)), len(operands))
    if symbols[0] in ("&&", "||") and known < len(operands):
        return _logical(operands, symbols[0])
    if known > 1:
        head = tree.Chain(tuple(operands[:known]), tuple(symbols[: known - 1]))
        operands, symbols = [_value(head, scope), *operands[known:]], symbols[known - 1 :]
    return tree.Chain(tuple(operands), tuple(symbols)) if symbols else operands[0]


def _logical(operands: list[Node], symbol: str) -> Node:
    decisive = symbol == "||"
    kept: list[Node] = []
    for operand in operands:
        value = truth(operand) if _is_known(operand) else None
        if value is decisive or (operand is ERROR and not kept):
            return decisive if value is decisive else ERROR
        if value is not True:
            kept.append(False if value is False else operand)
    return kept[0] if len(kept) == 1 else tree.Chain(tuple(kept), (symbol,) * (len(kept) - 1))
