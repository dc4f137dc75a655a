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
    tree, literals, values, limits, errors          the basic types

The parser and the compiler load on first use, so a tool that only prints ads loads neither.
"""

from .ad import ClassAd, ExprTree
from .ad_reader import ParserType, parseAds, parseNext, parseOne
from .errors import ClassAdException, ClassAdSyntaxError
from .literals import quote, unquote
from .values import REAL_WORLD, Value, World

Parser = ParserType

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
    "parseAds",
    "parseNext",
    "parseOne",
    "quote",
    "unquote",
]
