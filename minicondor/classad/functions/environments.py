"""Functions over a job's environment, and over the accounts of this machine."""

from __future__ import annotations

import pwd
import re

from ..scopes import Result, Scope
from ..values import ERROR, UNDEFINED
from .table import builtin

_WORD = re.compile(r"(?:'(?:[^']|'')*+'|[^' \t\r\n])++|'")
_QUOTED = re.compile(r"'((?:[^']|'')*+)'")
_NEEDS_QUOTES = re.compile(r"[' \t\r\n]+")
_OWN_SEPARATORS = tuple("!#$%&*+,-/:<>?@^`|~\x1f")  # a text may begin with the one that it uses


def _written(scope: Scope, settings: list[str]) -> Result:
    """New environment syntax for `name=value` settings, of which the last for a name wins."""
    scope.evaluation.spend(sum(map(len, settings)) + 5 * len(settings))
    if not all(setting.find("=") > 0 or ("$$" in setting) for setting in settings):
        return ERROR
    latest = {setting.partition("=")[0]: setting for setting in settings}
    return " ".join(
        _NEEDS_QUOTES.sub(lambda run: "'" + run[0].replace("'", "''") + "'", latest[name])
        for name in sorted(latest)
    )


@builtin("envV1ToV2", str)
def env_v1_to_v2(scope: Scope, text: str) -> Result:
    scope.evaluation.spend(len(text))
    separator = text[0] if text.startswith(_OWN_SEPARATORS) else ";"
    settings = (setting.lstrip(" \t\r") for setting in text.replace(separator, "\n").split("\n"))
    return _written(scope, list(filter(None, settings)))


@builtin("mergeEnvironment", undefined=None)
def merge_environment(scope: Scope, *texts: Result) -> Result:
    words = []
    for text in texts:
        if isinstance(text, str):
            scope.evaluation.spend(len(text))
            words += _WORD.findall(text)
        elif text is not UNDEFINED:
            return ERROR
    if "'" in words:  # a quote that is never closed
        return ERROR
    return _written(scope, [_QUOTED.sub(lambda part: part[1].replace("''", "'"), w) for w in words])


@builtin("userHome", undefined=None)
def user_home(scope: Scope, user: Result, default: Result = UNDEFINED) -> Result:
    fallback = default if default and isinstance(default, str) else UNDEFINED
    if not isinstance(user, str):
        return ERROR if user is not UNDEFINED and fallback is UNDEFINED else fallback
    scope.evaluation.spend(2_000)  # the account may be looked up over a network
    try:
        return pwd.getpwnam(user).pw_dir
    except (KeyError, ValueError):
        return fallback


@builtin("userMap", undefined=None)
def user_map(
    scope: Scope, name: Result, user: Result, preferred: Result = "", default: Result = UNDEFINED
) -> Result:
    """No map files can be configured, so every user is unmapped."""
    return ERROR if ERROR in (name, user) else default
