"""The table of builtins, and the checks that come before any of them runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from ..program import Program
from ..scopes import Code, Result, Scope, kinds_of
from ..tree import Node
from ..values import ERROR, UNDEFINED, error_because, fold

_Function = TypeVar("_Function", bound=Callable[..., Result])
_VARIABLE_ARGUMENTS = 0x04  # the flag of a code object that takes *args
_CALL_STEPS = 20


class Builtin(NamedTuple):
    function: Callable[..., Result]
    takes: Sequence[Any]
    undefined: Result | None
    error_first: bool
    lazy: bool

    def accepts(self, count: int) -> bool:
        code = self.function.__code__
        most = code.co_argcount - 1
        least = most - len(self.function.__defaults__ or ())
        return least <= count <= (math.inf if code.co_flags & _VARIABLE_ARGUMENTS else most)


BUILTINS: dict[str, Builtin] = {}


def builtin(
    names: str,
    *takes: Any,
    undefined: Result | None = UNDEFINED,
    error_first: bool = False,
    lazy: bool = False,
) -> Callable[[_Function], _Function]:
    """Enter a function, which is called with the scope and then the arguments.

    Its signature says how many arguments there may be, and `takes` gives their types. An undefined
    argument makes the call `undefined`; failing that, or with `error_first`, an error makes it an
    error, as does a wrong type. If `undefined` is None the function sees every argument as it is,
    and a lazy function sees them unevaluated.
    """

    def enter(function: _Function) -> _Function:
        for name in names.split():
            BUILTINS[fold(name)] = Builtin(function, takes, undefined, error_first, lazy)
        return function

    return enter


def call(name: str, arguments: Sequence[Node], compile_node: Callable[[Node], Code]) -> Code:
    entry = BUILTINS.get(fold(name))
    if entry is None:
        return lambda scope: error_because(f"there is no function {name}()")
    if not entry.accepts(len(arguments)):
        return lambda scope: error_because(f"{name}() has the wrong number of arguments")
    function, takes, undefined, error_first, lazy = entry
    if lazy:
        programs = [Program(argument) for argument in arguments]
        return lambda scope: function(scope, *programs)
    codes = [compile_node(argument) for argument in arguments]

    def checked(scope: Scope) -> Result:
        values = [code(scope) for code in codes]
        scope.evaluation.spend(_CALL_STEPS)
        for value in values:
            if type(value) is str:
                scope.evaluation.spend_on_text(len(value))
        if undefined is not None:
            if UNDEFINED in values:
                return ERROR if error_first and ERROR in values else undefined
            if ERROR in values:
                return ERROR
            if not all(map(isinstance, values, takes)):
                return error_because(f"{name}() cannot take {kinds_of(values)}")
        if (result := function(scope, *values)) is ERROR and ERROR not in values:
            error_because(f"{name}() has no result for its arguments")
        return result

    return checked
