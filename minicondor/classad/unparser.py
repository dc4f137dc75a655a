"""Tree to text.

`unparse` writes exact new syntax, in which a real keeps every digit; that is the text that
travels. What people see differs only token by token, so it is made from that text without parsing.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable

from . import tree
from .errors import ClassAdException
from .literals import COMMENT, CONSTANTS, QUOTED_NAME, STRING, escape, unescape, write_scalar
from .tree import PRECEDENCE, Node
from .values import Scalar

_TIGHTEST = PRECEDENCE["?:"] + 1
_TOKEN = (
    rf"(?a)(?P<string>{STRING})|{QUOTED_NAME}|(?P<space>{COMMENT}|[\r\n]+)|(?P<is>is(?:nt)?\b)"
    r"""|[A-Za-z_]\w*|(?P<real>\d*+\.\d+(?:[eE][-+]?\d+)?|\d++[eE][-+]?\d+)|\d+|["'](?s:.*)"""
)
_JSON_ESCAPES = {
    **{code: f"\\u{code:04X}" for code in range(32)},
    **{ord(char): "\\" + letter for char, letter in zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True)},
}


def unparse(node: Node, at_least: int = 0) -> str:
    """Exact text, in parentheses if it binds less tightly than `at_least`."""
    binds = _TIGHTEST
    match node:
        case tree.Name(name, absolute):
            text = "." * absolute + (f"'{name}'" if name.lower() == "parent" else write_name(name))
        case tree.Chain(operands, operators):
            binds = PRECEDENCE[operators[0]]
            first, later = (binds + 1, binds) if operators[0] == "?:" else (binds, binds + 1)
            parts = [unparse(operands[0], first)]
            for operator, operand in zip(operators, operands[1:], strict=True):
                parts += operator, unparse(operand, later)
            text = " ".join(parts)
        case tree.Select(base, name):
            owner = f"({base})" if type(base) is int else unparse(base, _TIGHTEST)  # not `1.a`
            text = f"{owner}.{write_name(name)}"
        case tree.Subscript(base, position):
            text = f"{unparse(base, _TIGHTEST)}[{unparse(position)}]"
        case tree.Unary(operator, operand):
            binds = PRECEDENCE["unary"]
            text = f" {operator}{unparse(operand, binds)}"
        case tree.Conditional(condition, then, otherwise):
            binds = 0
            text = f"{unparse(condition, 1)} ? {unparse(then)} : {unparse(otherwise)}"
        case tree.Parentheses(inner):
            text = f"({unparse(inner)})"
        case tree.Call(function, arguments):
            text = f"{write_name(function)}({','.join([unparse(each) for each in arguments])})"
        case tree.List(items):
            text = f"{{ {','.join([unparse(item) for item in items])} }}"
        case tree.Record(attributes):
            parts = [f"{write_name(name)} = {unparse(value)}" for name, value in attributes]
            text = f"[ {'; '.join(parts)} ]"
        case _:
            text = write_scalar(node)
    return text if binds >= at_least else f"({text})"


def is_plain_name(name: str) -> bool:
    if not (name.isascii() and name.isidentifier()):
        return False
    return (lower := name.lower()) not in CONSTANTS and lower not in ("is", "isnt")


@functools.lru_cache(1024)
def write_name(name: str) -> str:
    return name if is_plain_name(name) else "'" + escape(name).replace("'", "\\'") + "'"


def new_syntax(exact: str) -> str:
    return _restyle(exact, {"real": lambda text: _new_real(float(text))})


def old_syntax(exact: str) -> str:
    changes: dict[str | None, Callable[[str], str]] = {
        "real": lambda text: old_scalar(float(text)),
        "is": lambda text: "=?=" if text == "is" else "=!=",
        "string": _old_string,
    }
    return _restyle(exact, changes)


def _restyle(exact: str, changes: dict[str | None, Callable[[str], str]]) -> str:
    def change(token: re.Match[str]) -> str:
        kind = token.lastgroup
        return " " if kind == "space" else changes.get(kind, str)(token[0])

    return re.sub(_TOKEN, change, exact)


def _old_string(quoted: str) -> str:
    try:
        return old_scalar(unescape(quoted[1:-1]))
    except ClassAdException:  # text from the wire that was never checked
        return quoted


def _new_real(value: float) -> str:
    return f"{value:.15E}" if value and math.isfinite(value) else write_scalar(value)


def old_scalar(value: Scalar) -> str:
    if isinstance(value, str):
        # Old syntax cannot hold a line break, and a raw one would let a string forge attributes.
        return '"' + value.replace('"', '\\"').replace("\n", "\\n") + '"'
    if isinstance(value, float) and math.isfinite(value):
        text = f"{value:.16G}"
        return text if "." in text or "E" in text else text + ".0"
    return write_scalar(value)


def json_syntax(node: Node, indent: str) -> str:
    deeper = indent + "  "
    match node:
        case tree.Record(attributes):
            rows = [(name, json_syntax(value, deeper)) for name, value in attributes]
            return json_object(rows, indent)
        case tree.List(items):
            return f"[{','.join([deeper + json_syntax(item, deeper) for item in items])}{indent}]"
        case str():
            return f'"{node.translate(_JSON_ESCAPES)}"'
        case int() | float() if math.isfinite(node):
            return old_scalar(node)
    text = unparse(node)
    return "null" if text == "undefined" else json_expression(text)


def json_object(rows: list[tuple[str, str]], indent: str) -> str:
    lines = [f'{indent}  "{name.translate(_JSON_ESCAPES)}": {value}' for name, value in rows]
    return f"{{{','.join(lines)}{indent}}}"


def json_expression(exact: str) -> str:
    return f'"\\/Expr({new_syntax(exact).translate(_JSON_ESCAPES)})\\/"'
