"""Text to tree, through `grammar.lark`. This is the only module that imports Lark."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
import sys
import zlib
from pathlib import Path
from typing import Any, cast

import lark
import platformdirs

from . import tree
from .errors import ClassAdException, ClassAdSyntaxError
from .limits import MAX_NESTING, MAX_TEXT, MAX_TOKENS
from .literals import COMMENT, CONSTANTS, QUOTED_NAME, STRING, read_number, unescape
from .syntax_errors import explain
from .tree import Node
from .values import fold

_SYNONYMS = {"=?=": "is", "=!=": "isnt"}
_ROUGH_TOKEN = rf"{STRING}?|{QUOTED_NAME}?|{COMMENT}|[A-Za-z_]\w*|\d+|==|!=|&&|\|\||\S"


def parse(text: str) -> Node:
    _check_size(text)
    try:
        root = cast(Node, lark_parser().parse(text))
    except lark.UnexpectedInput as fault:
        at_end = isinstance(fault, lark.UnexpectedToken) and fault.token.type == "$END"
        offset = len(text.rstrip()) if at_end else fault.pos_in_stream or 0
        raise explain(text, offset) from None
    except _BadToken as fault:
        raise ClassAdSyntaxError(fault.args[0], text, fault.args[1]) from None
    if len(text) > MAX_NESTING and tree.is_too_deep(root):
        raise ClassAdSyntaxError(
            f"the expression nests deeper than the limit of {MAX_NESTING} levels", text, 0
        )
    return root


def _check_size(text: str) -> None:
    """Counting is far quicker than parsing, so an outsize text is refused at once."""
    if len(text) > MAX_TEXT:
        reason = f"the text is longer than the limit of {MAX_TEXT:,} characters"
        raise ClassAdSyntaxError(reason, text, MAX_TEXT)
    if len(text) > MAX_TOKENS:
        tokens = re.finditer(_ROUGH_TOKEN, text)
        if excess := next(itertools.islice(tokens, MAX_TOKENS, None), None):
            reason = f"the text is longer than the limit of {MAX_TOKENS:,} tokens"
            raise ClassAdSyntaxError(reason, text, excess.start())


class _BadToken(Exception):
    """A token that fits the grammar but stands for no value: the reason, and its offset."""


def _unescaped(token: lark.Token) -> str:
    try:
        return unescape(token[1:-1])
    except ClassAdException as fault:
        raise _BadToken(str(fault), token.start_pos) from None


@lark.v_args(inline=True)
class _TreeBuilder(lark.Transformer[lark.Token, Node]):
    """One method for each rule of the grammar."""

    def conditional(self, condition: Node, then: Node, otherwise: Node) -> Node:
        return tree.Conditional(condition, then, otherwise)

    def chain(self, *parts: Any) -> Node:
        operators = tuple(_SYNONYMS.get(token, token.lower()) for token in parts[1::2])
        return tree.Chain(parts[::2], operators)

    disjunction = conjunction = bit_or = bit_xor = bit_and = chain
    equality = comparison = shift = sum = product = chain

    def unary(self, operator: lark.Token, operand: Node) -> Node:
        return tree.Unary(str(operator), operand)

    def select(self, base: Node, name: str) -> Node:
        return tree.Select(base, name)

    def subscript(self, base: Node, position: Node) -> Node:
        return tree.Subscript(base, position)

    def fallback(self, first: Node, second: Node) -> Node:
        return tree.Chain((first, second), ("?:",))

    def number(self, token: lark.Token) -> Node:
        try:
            return read_number(token)
        except ClassAdException as fault:
            raise _BadToken(str(fault), token.start_pos) from None

    def string(self, *tokens: lark.Token) -> Node:
        return "".join(map(_unescaped, tokens))

    def constant(self, token: lark.Token) -> Node:
        return CONSTANTS[token.lower()]

    def reference(self, name: str) -> Node:
        return tree.Name(name)

    def absolute_reference(self, name: str) -> Node:
        return tree.Name(name, absolute=True)

    def call(self, function: str, *arguments: Node) -> Node:
        return tree.Call(function, arguments)

    def parentheses(self, inner: Node) -> Node:
        return tree.Parentheses(inner)

    def list(self, *items: Node) -> Node:
        return tree.List(items)

    def record(self, *attributes: tuple[str, Node]) -> Node:
        latest: dict[str, tuple[str, Node]] = {}
        for name, value in attributes:
            first_spelling, _ = latest.get(fold(name), (name, value))
            latest[fold(name)] = first_spelling, value
        return tree.Record(tuple(latest.values()))

    def attribute(self, name: str, value: Node) -> tuple[str, Node]:
        return name, value

    def name(self, token: lark.Token) -> str:
        if token == "''":
            raise _BadToken("a name cannot be empty; strings take double quotes", token.start_pos)
        return str(token) if token.type == "NAME" else _unescaped(token)


@functools.cache
def lark_parser() -> lark.Lark:
    """The parser, with its tables read from the user's cache if they can be kept there."""
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    build = functools.partial(
        lark.Lark,
        grammar,
        start="expression",
        parser="lalr",
        transformer=_TreeBuilder(),
        g_regex_flags=re.ASCII,
    )
    version = f"{zlib.crc32(grammar.encode()):x}-{lark.__version__}-{sys.implementation.cache_tag}"
    with contextlib.suppress(OSError):
        tables = _private_cache_folder() / f"classad-{version}.lalr"
        if tables.exists():
            return build(cache=str(tables))
        draft = tables.with_suffix(f".{os.getpid()}")  # nobody may read half of the file
        parser = build(cache=str(draft))
        with contextlib.suppress(OSError):
            draft.replace(tables)
        return parser
    return build()


def _private_cache_folder() -> Path:
    """The tables are a pickle, so whoever could replace them could run code as this user."""
    folder = Path(os.path.realpath(platformdirs.user_cache_dir("minicondor")))
    for step in (*reversed(folder.parents), folder):
        if not step.exists():
            step.mkdir(mode=0o700, exist_ok=True)
        status = step.lstat()
        sticky = status.st_mode & 0o1000 and step != folder
        if status.st_uid not in (0, os.geteuid()) or (status.st_mode & 0o022 and not sticky):
            raise PermissionError(f"others can write to {step}")
    return folder
