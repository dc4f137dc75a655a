"""Functions that treat expressions as data."""

from __future__ import annotations

from .. import tree
from ..program import Program, unparsed
from ..references import Trace
from ..scopes import Result, Scope
from ..values import ERROR, UNDEFINED, fold
from .conversions import to_string
from .patterns import any_matches
from .table import builtin

_PARSING_STEPS = 40  # for each character


@builtin("debug", undefined=None)
def debug(scope: Scope, value: Result) -> Result:
    return value


@builtin("eval", undefined=ERROR)
def evaluate(scope: Scope, value: Result) -> Result:
    text = to_string(scope, value)
    scope.evaluation.spend_once(text, 200 + _PARSING_STEPS * len(text))
    program = unparsed(text)
    scope.evaluation.spend(program.cost)
    result: Result = scope.evaluate(program)
    return result


def attribute_named(scope: Scope, reference: Program) -> Program | None:
    """The unevaluated attribute that an argument such as `name` or `MY.name` refers to."""
    match reference.node:
        case tree.Name(name):
            holder = scope.holder(fold(name))
            holder = holder or (scope.target if scope.outer is None else None)
        case tree.Select(base, name):
            scope.evaluation.spend(20 * reference.cost)
            owner = scope.evaluate(Program(base))
            holder = owner.holder(fold(name)) if isinstance(owner, Scope) else None
        case _:
            return None
    return None if holder is None else holder.program(fold(name))


@builtin("unparse", lazy=True)
def unparse(scope: Scope, attribute: Program) -> Result:
    if not isinstance(node := attribute.node, tree.Name | tree.Select):
        return ERROR
    program = scope.program(fold(node.name)) if isinstance(node, tree.Name) else None
    return "" if program is None else program.new_text


@builtin("unresolved", lazy=True)
def unresolved(scope: Scope, attribute: Program, pattern: Program | None = None) -> Result:
    if not isinstance(attribute.node, tree.Name | tree.Select):
        return ERROR
    if (program := attribute_named(scope, attribute)) is None:
        return UNDEFINED
    trace = Trace(program.node, scope)
    scope.evaluation.spend(50 * trace.nodes_visited)
    names: dict[str, str] = {}
    for external in trace.external():
        bare = external[len("target.") :] if fold(external).startswith("target.") else external
        names.setdefault(fold(bare), bare)
    if pattern is None:
        return ",".join(names.values())
    text = scope.evaluate(pattern)
    return any_matches(scope, text, names, "i") if isinstance(text, str) else ERROR
