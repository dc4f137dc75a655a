"""ClassAds, the language in which jobs and machines describe themselves and what they want.

Each row imports only from the rows below it.

    ad_reader, json_reader, wire, attribute_index   ads in files, in messages, and in bulk
    ad                                              ClassAd and ExprTree, the public types
    evaluator                                       starts an evaluation
    compiler, functions/, operators                 turn a tree into closures
    flatten, references                             partial evaluation, and dependencies
    scopes                                          name lookup and the work budget
    attributes                                      the table of an ad's values
    program                                         one expression, as text and tree
    parser, grammar.lark, syntax_errors, unparser   text to tree, and back
    tree, literals, values, limits                  the basic types
    errors                                          exceptions, and the cause of the last error

The parser and the compiler load on first use, so a tool that only prints ads loads neither.
"""

from minicondor import HTCONDOR_VERSION

from .ad import ClassAd, ExprTree
from .ad_reader import ParserType, parseAds, parseNext, parseOne
from .errors import ClassAdException, ClassAdSyntaxError, lastError
from .literals import quote, unquote
from .values import REAL_WORLD, Value, World

Parser = ParserType


def version() -> str:
    """The HTCondor release whose library this one stands in for."""
    return HTCONDOR_VERSION


__all__ = [
    "REAL_WORLD",
    "ClassAd",
    "ClassAdException",
    "ClassAdSyntaxError",
    "ExprTree",
    "Parser",
    "ParserType",
    "Value",
    "World",
    "lastError",
    "parseAds",
    "parseNext",
    "parseOne",
    "quote",
    "unquote",
    "version",
]
