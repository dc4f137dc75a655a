"""Warnings about a description that is legal, but probably not what its writer meant."""

from collections.abc import Iterator, Mapping

from minicondor.config import Config
from minicondor.macros.table import Definition, Macros
from minicondor.submit.commands import (
    COMMANDS,
    NEEDLESS,
    OTHER_HTCONDOR_COMMANDS,
    SPELLINGS,
    UNSUPPORTED,
)
from minicondor.submit.expression_lint import ATTRIBUTES
from minicondor.words import did_you_mean

_BUILT_IN = ["Cluster", "ClusterId", "Process", "ProcId", "Item", "ItemIndex", "Row", "Step"]
_STANDARD_REQUESTS = ["request_cpus", "request_memory", "request_disk", "request_gpus"]
_MAX_WARNINGS = 20


def unused_macros(written: Mapping[str, Definition], macros: Macros) -> Iterator[str]:
    known = {*SPELLINGS, *NEEDLESS, *UNSUPPORTED}
    others = [(key, each) for key, each in written.items() if key not in known]
    unused = [each for key, each in others if key not in macros.asked]
    for name, _, place in unused[:_MAX_WARNINGS]:
        if OTHER_HTCONDOR_COMMANDS.fullmatch(name.lower()):
            yield f"{place}: minicondor does not support {name}, so it has no effect"
            continue
        hint = did_you_mean(name, [command.name for command in COMMANDS], cutoff=0.75)
        yield f"{place}: {name} is not a command, and no $({name}) uses it{hint}"
    for key, (name, _, place) in others:
        if key.startswith("request_") and (hint := did_you_mean(key, _STANDARD_REQUESTS, 0.88)):
            yield f"{place}: {name} asks for a custom resource{hint}"


def undefined_macros(
    written: Mapping[str, Definition], variables: list[str], macros: Macros, config: Config
) -> Iterator[str]:
    """An undefined macro is often left empty on purpose, so only likely typos are reported."""
    defined = [*_BUILT_IN, *variables, *(each.name for each in written.values())]
    for key, user in list(macros.missing.items())[:_MAX_WARNINGS]:
        if user not in written or key in SPELLINGS or key in map(str.lower, defined):
            continue
        if definition := config.definition(key):
            attribute = ATTRIBUTES.get(key.replace("_", ""))
            hint = "; a submit file does not see the configuration"
            hint += f"; did you mean the attribute {attribute}?" if attribute else ""
            key = definition.name
        elif key.upper() in macros.environ:
            key = key.upper()
            hint = f"; did you mean $ENV({key})?"
        else:
            hint = did_you_mean(key, defined)
        if hint:
            yield f"{written[user].place}: $({key}) is not defined, so it is empty{hint}"
