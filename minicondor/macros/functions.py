"""`$INT()`, `$F()` and the other macro functions."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from minicondor.macros.arithmetic import evaluate, may_vary, to_integer, to_number
from minicondor.macros.source import SourceError

_FORMAT = re.compile(r"([^%]*(?:%%[^%]*)*)(%[-+ #0]*\d{0,3}(?:\.\d{0,3})?)l*([a-zA-Z])(.*)", re.S)


class Scope(Protocol):
    """What a function may ask of the table that calls it."""

    environ: Mapping[str, str]
    varying_reads: int

    def get(self, name: str) -> str | None: ...

    def expand(self, text: str) -> str: ...

    def working_folder(self) -> Path: ...


def call(function: str, arguments: str, scope: Scope) -> str:
    try:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](arguments, scope)
        return file_parts(function[1:].lower(), _operand(arguments, scope), scope.working_folder)
    except SourceError as error:
        if error.place is None:
            error.problem = f"${function}({arguments[:60]}): {error.problem}"
        raise


def _operand(text: str, scope: Scope) -> str:
    """A macro's value if `text` is its bare name, and otherwise `text` itself."""
    value = scope.get(text.strip())
    operand = text.strip() if value is None else value
    scope.varying_reads += may_vary(operand)
    return operand


def _number(text: str, scope: Scope) -> int | float:
    operand = _operand(text, scope)
    number = to_number(operand)
    if number is None:
        raise SourceError(f"{operand[:60]!r} is not a number, nor an expression that gives one")
    return number


def _formatted(value: object, form: str, letters: str) -> str:
    match = _FORMAT.fullmatch(form)
    if not match or match[3] not in letters or "%" in match[4].replace("%%", ""):
        raise SourceError(f"the format must hold one conversion, such as %{letters[0]}")
    return "".join(match.groups()) % value


def _split_format(arguments: str) -> tuple[str, str]:
    operand, _, form = arguments.rpartition(",")
    return (operand, form) if operand and ")" not in form else (arguments, "")


def _env(arguments: str, scope: Scope) -> str:
    name, colon, default = arguments.partition(":")
    if (value := scope.environ.get(name.strip())) is not None:
        return scope.expand(value)
    return default if colon else "UNDEFINED"


def _int(arguments: str, scope: Scope) -> str:
    operand, form = _split_format(arguments)
    return _formatted(int(_number(operand, scope)), form or "%d", "diuxXo")


def _real(arguments: str, scope: Scope) -> str:
    operand, form = _split_format(arguments)
    return _formatted(float(_number(operand, scope)), form or "%.16G", "feEgG")


def _string(arguments: str, scope: Scope) -> str:
    operand, form = _split_format(arguments)
    text = _operand(operand, scope)
    value = evaluate(text)
    return _formatted(value if isinstance(value, str) else text, form or "%s", "s")


def _eval(arguments: str, scope: Scope) -> str:
    from minicondor.classad import ClassAd

    value = evaluate(_operand(arguments, scope))
    if value is None:
        raise SourceError("this expression has no value")
    return value if isinstance(value, str) else str(ClassAd({"value": value}).lookup("value"))


def _choices(text: str, scope: Scope) -> list[str]:
    listed = text if "," in text else _operand(text, scope)
    if not listed.strip():
        raise SourceError("there is nothing to choose from")
    return [choice.strip() for choice in listed.split(",")]


def _choice(arguments: str, scope: Scope) -> str:
    operand, _, listed = arguments.partition(",")
    index, choices = int(_number(operand, scope)), _choices(listed, scope)
    if not 0 <= index < len(choices):
        raise SourceError(f"the index is {index}, but the choices are 0 to {len(choices) - 1}")
    return choices[index]


def _random_choice(arguments: str, scope: Scope) -> str:
    import random

    return random.choice(_choices(arguments, scope))


def _random_integer(arguments: str, scope: Scope) -> str:
    import random

    match [to_integer(_operand(argument, scope)) for argument in arguments.split(",")]:
        case [int(low), int(high)] if low <= high:
            return str(random.randint(low, high))
        case [int(low), int(high), int(step)] if low <= high and step > 0:
            return str(random.randrange(low, high + 1, step))
    raise SourceError("write the least integer, the greatest, and perhaps a positive step")


def _substr(arguments: str, scope: Scope) -> str:
    name, *bounds = arguments.split(",")
    if len(bounds) not in (1, 2):
        raise SourceError("write a macro's name, a start, and perhaps a length")
    rest = (scope.get(name.strip()) or "")[int(_number(bounds[0], scope)) :]
    return rest[: int(_number(bounds[1], scope))] if bounds[1:] else rest


def _basename(arguments: str, scope: Scope) -> str:
    name, _, suffix = arguments.partition(",")
    base = file_parts("nx", _operand(name, scope), scope.working_folder)
    return base.removesuffix(suffix.strip())


def _dirname(arguments: str, scope: Scope) -> str:
    return file_parts("p", _operand(arguments, scope), scope.working_folder)


def file_parts(letters: str, path: str, current: Callable[[], Path]) -> str:
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    if "f" in letters:
        path = os.path.join(current(), path.removeprefix("./"))
    if "u" in letters:
        path = path.replace("\\", "/")
    if any(letter in letters for letter in "pdnx"):
        cut = path.rfind("/") + 1
        folder, name = path[:cut], path[cut:]
        dot = name.rfind(".")
        stem, extension = (name[:dot], name[dot:]) if dot > 0 else (name, "")
        if "d" in letters:
            folder = "/".join(folder.split("/")[-1 - letters.count("d") :])
        elif "p" not in letters:
            folder = ""
        if "b" in letters and "n" not in letters:
            if "x" in letters:
                extension = extension[1:]
            else:
                folder = folder.removesuffix("/")
        whole = "n" in letters or (folder and "x" in letters)
        path = folder + (stem if whole else "") + (extension if "x" in letters else "")
    if "w" in letters:
        path = path.replace("/", "\\")
    quote = "" if "q" not in letters else "'" if "a" in letters else '"'
    return quote + path + quote


_FUNCTIONS: dict[str, Callable[[str, Scope], str]] = {
    "BASENAME": _basename,
    "CHOICE": _choice,
    "DIRNAME": _dirname,
    "ENV": _env,
    "EVAL": _eval,
    "INT": _int,
    "RANDOM_CHOICE": _random_choice,
    "RANDOM_INTEGER": _random_integer,
    "REAL": _real,
    "STRING": _string,
    "SUBSTR": _substr,
}
FILE_FUNCTION = "F[fpduwnxbqaFPDUWNXBQA]*"
FUNCTION_NAME = "|".join([*_FUNCTIONS, FILE_FUNCTION])
