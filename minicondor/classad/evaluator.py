"""Starts an evaluation. The compiler loads on first use, because many tools only print ads."""

from typing import Any

from .attributes import Attributes
from .program import Program
from .scopes import Code, Evaluation, LimitExceeded, Scope
from .values import World, error_because


def compile_program(program: Program) -> Code:
    from .compiler import compile_node

    program.code = compile_node(program.node)
    return program.code


def top_scope(ad: Attributes, world: World) -> Scope:
    return Scope(ad, Evaluation(world, compile_program))


def run(code: Code, ad: Attributes | None, target: Attributes | None, world: World) -> Any:
    """Run code with `ad` as MY. Inside the target, MY and TARGET swap."""
    evaluation = Evaluation(world, compile_program)
    scope = Scope(ad, evaluation)
    if target is not None:
        scope.target = Scope(target, evaluation, None, scope)
    try:
        return code(scope)
    except (LimitExceeded, RecursionError):
        return error_because("the evaluation is too long or too deep")
    finally:
        scope.target = None  # breaks the cycle, which would otherwise wait for garbage collection


def exceeds_work_limit(ad: Attributes, key: str) -> bool:
    """Whether the attribute, named in lower case, uses up the work budget with no target at all."""
    if isinstance(stored := ad._find(key), Program):
        try:
            top_scope(ad, World(float, float)).evaluate(stored)
        except (LimitExceeded, RecursionError):
            return True
    return False
