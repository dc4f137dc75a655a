"""Telling an expression that is too much work from one that is merely in error."""

from .attributes import Attributes
from .expression import Program
from .scopes import Evaluation, Exhausted, Scope
from .values import World


def exceeds_work_limit(ad: Attributes, key: str) -> bool:
    """Whether the attribute, named in lower case, uses up the work budget with no target at all."""
    if isinstance(stored := ad._find(key), Program):
        try:
            stored.code(Scope(ad, Evaluation(World(float, float))))
        except (Exhausted, RecursionError):
            return True
    return False
