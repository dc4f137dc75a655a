"""Words for a syntax error: what is wrong at the place where the parser stopped."""

import re

from .errors import ClassAdSyntaxError

_TOKEN = re.compile(r"\d+\.|\w+|/\*|[=<>!&|*?]+|.", re.DOTALL)
_BRACKET = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|//.*|(?s:/\*.*?\*/)|[][(){}]""")
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d"
_ADVICE = {
    '"': "this string is never closed",
    "'": "this quoted name is never closed",
    "/*": "this comment is never closed",
    "=": "unexpected '='; to compare, write '=='",
    "and": "unexpected 'and'; write '&&'",
    "or": "unexpected 'or'; write '||'",
    "#": "unexpected '#'; a comment needs a line of its own",
    "$": "unexpected '$'; macros are not expanded here",
    **dict.fromkeys(_CURLY_QUOTES, 'this is a curly quote; write a straight one (")'),
}


def explain(text: str, offset: int) -> ClassAdSyntaxError:
    if found := _TOKEN.match(text.rstrip(), offset):
        reason = _unexpected(found[0], text[:offset].rstrip())
    elif not text.strip():
        reason = "the expression is empty"
    elif (opened := _last_open_bracket(text)) is not None:
        reason, offset = f"this '{text[opened]}' is never closed", opened
    else:
        reason = "the expression ends too soon"
    return ClassAdSyntaxError(reason, text, offset)


def _unexpected(token: str, before: str) -> str:
    if before[-1:].isdigit() and re.fullmatch(r"(?i)[kmgt](i?b)?", token):
        return f"unexpected {token!r}; a number in an expression takes no unit"
    if token.endswith(".") and token[0].isdigit():
        return f"a digit must follow the point: write {token[:40]}0"
    return _ADVICE.get(token.lower(), f"unexpected {token[:40]!r}")


def _last_open_bracket(text: str) -> int | None:
    opened = []
    for found in _BRACKET.finditer(text):
        if found[0] in "([{":
            opened.append(found.start())
        elif found[0] in ")]}" and opened:
            opened.pop()
    return opened[-1] if opened else None
