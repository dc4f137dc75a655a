"""Functions that treat expressions as data."""

from __future__ import annotations

from .. import tree
from ..expression import Program, unparsed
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
    result: Result = program.code(scope)
    return result


def _named(scope: Scope, name: tree.Name) -> Program | None:
    stored = scope.stored(fold(name.name))
    if stored is None:
        return None
    program = stored if isinstance(stored, Program) else Program(stored)
    scope.evaluation.spend(20 * program.cost)
    return program


@builtin("unparse", lazy=True)
def unparse(scope: Scope, attribute: Program) -> Result:
    if not isinstance(name := attribute.node, tree.Name):
        return ERROR
    program = _named(scope, name)
    return "" if program is None else program.new_text


@builtin("unresolved", lazy=True)
def unresolved(scope: Scope, attribute: Program, pattern: Program | None = None) -> Result:
    if not isinstance(name := attribute.node, tree.Name):
        return ERROR
    if (program := _named(scope, name)) is None:
        return UNDEFINED
    names = {}
    for external in Trace(program.node, scope).external():
        bare = external[len("target.") :] if fold(external).startswith("target.") else external
        names[fold(bare)] = bare
    if pattern is None:
        return ",".join(names[key] for key in sorted(names))
    text = pattern.code(scope)
    return any_matches(scope, text, names, "i") if isinstance(text, str) else ERROR
