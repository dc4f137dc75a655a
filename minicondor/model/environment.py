"""A job's environment: `NAME=value` words in the new syntax of arguments, or split at `;`."""

from collections.abc import Iterable, Mapping

from minicondor.classad import ClassAd
from minicondor.model.arguments import QuotingError, join_words, split_words


def job_environment(ad: ClassAd) -> dict[str, str]:
    """The variables that the job asked for."""
    new = ad.text("Environment")
    if new is not None:
        return split_environment(new)
    return split_old_environment(ad.text("Env", ""))


def split_either_environment(text: str) -> dict[str, str]:
    """As a knob holds it: in the new syntax if it is in double quotes."""
    if len(text) > 1 and text[0] == text[-1] == '"':
        return split_environment(text[1:-1].replace('""', '"'))
    return split_old_environment(text)


def split_environment(text: str) -> dict[str, str]:
    return _variables(split_words(text))


def split_old_environment(text: str) -> dict[str, str]:
    return _variables(
        entry.lstrip() for entry in text.replace("\n", ";").split(";") if entry.strip()
    )


def join_environment(variables: Mapping[str, str]) -> str:
    return join_words(f"{name}={value}" for name, value in variables.items())


def _variables(entries: Iterable[str]) -> dict[str, str]:
    variables = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not (name and equals):
            raise QuotingError(f"{entry[:60]!r} does not have the form NAME=value")
        variables[name] = value
    return variables
