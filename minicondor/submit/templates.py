"""`use template : Name(arguments)`: submit commands that the configuration keeps under a name."""

import re
from collections.abc import Iterator

from minicondor.config import Config
from minicondor.macros.source import SourceError
from minicondor.words import did_you_mean

_BALANCED = r"(?:[^()]|\((?:[^()]|\([^()]*\))*\))*"
_CALL = re.compile(rf"[\s,]*(\w+)\s*(?:\(({_BALANCED})\))?\s*")
_ARGUMENT = re.compile(rf'((?:"[^"]*"|\({_BALANCED}\)|[^,])*),')
_PARAMETER = re.compile(rf"\$\((\d)([?+#]?)(?::({_BALANCED}))?\)")


def expand_templates(statement: str, config: Config) -> Iterator[tuple[str, str]]:
    """The knob and the text of each template in what follows the word `use`."""
    category, _, calls = statement.partition(":")
    if category.strip().lower() != "template" or not calls.strip():
        raise SourceError("write `use template : NAME` or `use template : NAME(arguments)`")
    names, at = config.words("SUBMIT_TEMPLATE_NAMES"), 0
    while calls[at:].strip(", \t"):
        if not (call := _CALL.match(calls, at)):
            raise SourceError(f"expected a template's name at {calls[at:].strip()[:40]!r}")
        knob, at = f"SUBMIT_TEMPLATE_{call[1]}", call.end()
        definition = config.definition(knob)
        if not definition or call[1].lower() not in map(str.lower, names):
            hint = (
                did_you_mean(call[1], names)
                or f"; SUBMIT_TEMPLATE_NAMES must list it, and {knob} define it"
            )
            raise SourceError(f"the configuration has no template named {call[1]}{hint}")
        given = (call[2] or "").strip()
        yield knob, _filled(definition.value, _ARGUMENT.findall(f"{given},") if given else [])


def _filled(text: str, arguments: list[str]) -> str:
    def value(parameter: re.Match[str]) -> str:
        number, kind, default = int(parameter[1]), parameter[2], parameter[3]
        chosen = arguments[
            max(number - 1, 0) : None if kind in ("+", "#") or not number else number
        ]
        given = ",".join(chosen).strip()
        if kind in ("?", "#"):
            return str(len(chosen) if kind == "#" else int(bool(given)))
        return given or _filled(default or "", arguments)

    return _PARAMETER.sub(value, text)
