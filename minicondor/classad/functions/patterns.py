"""Functions that search with a regular expression."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..scopes import ListValue, Result, Scope
from ..values import ERROR, UNDEFINED, from_bytes, to_bytes
from .string_lists import DELIMITERS, items_of
from .table import builtin

if TYPE_CHECKING:
    from .pcre import Pattern


def _compile(scope: Scope, pattern: str, options: str) -> Pattern | None:
    from .pcre import compile_pattern  # slow to import, and most expressions do without

    return compile_pattern(scope.evaluation, pattern, options)


def any_matches(scope: Scope, pattern: str, items: Iterable[Result], options: str) -> Result:
    if (compiled := _compile(scope, pattern, options)) is None:
        return ERROR
    outcome: Result = False
    for item in items:
        if item is UNDEFINED:
            outcome = UNDEFINED
        elif not isinstance(item, str):
            return ERROR
        elif compiled.search(to_bytes(item)):
            return True
    return outcome


@builtin("regexp", str, str, str, error_first=True)
def regexp(scope: Scope, pattern: str, text: str, options: str = "") -> Result:
    return any_matches(scope, pattern, [text], options)


@builtin("regexpMember", str, ListValue, str, error_first=True)
def regexp_member(scope: Scope, pattern: str, items: ListValue, options: str = "") -> Result:
    return any_matches(scope, pattern, items, options)


@builtin("stringList_regexpMember", str, str, str, str, undefined=ERROR)
def string_list_regexp_member(
    scope: Scope, pattern: str, text: str, delimiters: str = DELIMITERS, options: str = ""
) -> Result:
    items = items_of(scope, text, delimiters)
    return any_matches(scope, pattern, items or [UNDEFINED], options.lower())


@builtin("regexps", str, str, str, str, error_first=True)
def regexps(scope: Scope, pattern: str, text: str, substitute: str, options: str = "") -> Result:
    if (compiled := _compile(scope, pattern, options)) is None:
        return ERROR
    scope.evaluation.spend(len(substitute))
    template = re.split(rb"\\(\d)", to_bytes(substitute))  # text, group, text, group, ... text
    groups = list(map(int, template[1::2]))
    subject, keep_rest = to_bytes(text), "f" in options
    output, copied, start = [], 0, 0
    while start <= len(subject) and (found := compiled.search(subject, start)):
        scope.evaluation.spend(found.re.groups)
        last_matched = max(group for group, span in enumerate(found.regs) if span[0] >= 0)
        if max(groups, default=0) > last_matched:
            return ERROR
        filled = [subject[copied : found.start()] if keep_rest else b"", template[0]]
        for group, literal in zip(groups, template[2::2], strict=True):
            filled += found[group] or b"", literal
            scope.evaluation.spend(3)
            scope.evaluation.spend_on_text(len(filled[-2]))
        scope.evaluation.spend_on_text(len(substitute))
        output += filled
        copied = found.end()
        start = copied + (found.start() == copied)
        if "g" not in options:
            break
    return from_bytes(b"".join(output) + (subject[copied:] if keep_rest else b""))


@builtin("replace", str, str, str, str, error_first=True)
def replace(scope: Scope, pattern: str, text: str, substitute: str, options: str = "") -> Result:
    return regexps(scope, pattern, text, substitute, options + "f")


@builtin("replaceall", str, str, str, str, error_first=True)
def replace_all(
    scope: Scope, pattern: str, text: str, substitute: str, options: str = ""
) -> Result:
    return regexps(scope, pattern, text, substitute, options + "fg")
