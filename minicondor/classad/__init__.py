"""ClassAds, the language in which jobs and machines describe themselves and what they want.

Text becomes an immutable tree (`grammar.lark`, `parser`, `tree`), a tree becomes closures
(`compiler`), and closures run in a `scopes.Scope`. Each step loads when it is first needed, so a
tool that only shows ads pays for neither the parser nor the evaluator.
"""

from .ad import ClassAd
from .ad_reader import ParserType, parseAds, parseNext, parseOne
from .errors import ClassAdException, ClassAdSyntaxError
from .expression import ExprTree
from .literals import quote, unquote
from .values import REAL_WORLD, Value, World

__all__ = [
    "REAL_WORLD",
    "ClassAd",
    "ClassAdException",
    "ClassAdSyntaxError",
    "ExprTree",
    "ParserType",
    "Value",
    "World",
    "parseAds",
    "parseNext",
    "parseOne",
    "quote",
    "unquote",
]
