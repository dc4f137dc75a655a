"""A submit description from the Python values that a test gives."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path

from minicondor.classad import ClassAd
from minicondor.htcondor.submit import Submit
from minicondor.macros.source import read_file
from minicondor.model.arguments import join_words

Description = Mapping[str, object] | str | os.PathLike[str] | None
DEFAULT_LOG = "jobs.log"
_DEFAULT_COMMANDS = {
    "log": DEFAULT_LOG,
    "output": "$(ClusterId).$(ProcId).out",
    "error": "$(ClusterId).$(ProcId).err",
}


def as_submit(description: Description, commands: Mapping[str, object], folder: Path) -> Submit:
    if isinstance(description, os.PathLike):
        description = read_file(os.fspath(description), folder, warnings.warn)
    if description is None or isinstance(description, str):
        submit = Submit(description)
    elif isinstance(description, Submit):
        submit = Submit(description, queue=description.getQArgs())
    else:
        submit, commands = Submit(), {**description, **commands}
    for name, value in commands.items():
        submit[name] = _command_text(name, value)
    for name, value in _DEFAULT_COMMANDS.items():
        submit.setdefault(name, value)
    return submit


def _command_text(name: str, value: object) -> object:
    """Lists and mappings are written as a submit file would have them."""
    if isinstance(value, Mapping) and name.lower() == "environment":
        value = [f"{key}={item}" for key, item in value.items()]
    if not isinstance(value, list | tuple):
        return value
    if name.startswith("+") or name.lower().startswith("my."):
        return ClassAd({"value": list(value)}).lookup("value")
    if name.lower() not in ("arguments", "args", "environment"):
        return ", ".join(map(str, value))
    return '"' + join_words(map(str, value)).replace('"', '""') + '"'
