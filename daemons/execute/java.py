"""The java universe: whether this host has a JVM, and a job's command line for it."""

import contextlib
import errno
import os
import re
import shutil
from collections.abc import Sequence

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.model.arguments import split_words

from ..host.process_families import CannotPrepare


def java_attributes(config: Config) -> dict[str, object]:
    """The JVM's `release` file is read, since starting one would slow every start of a pool."""
    if not (program := shutil.which(config.text("JAVA"))):
        return {}
    home = os.path.dirname(os.path.dirname(os.path.realpath(program)))
    facts: dict[str, str] = {}
    with contextlib.suppress(OSError), open(f"{home}/release", errors="replace") as file:
        facts = dict(re.findall(r'^(\w+)="(.*)"', file.read(), re.MULTILINE))
    known = {"JavaVersion": facts.get("JAVA_VERSION"), "JavaVendor": facts.get("IMPLEMENTOR")}
    return {"HasJava": True, **{name: text for name, text in known.items() if text}}


def java_command(config: Config, job: ClassAd, executable: str, jars: Sequence[str]) -> list[str]:
    """All that comes before the job's arguments, whose first is its main class."""
    if not (program := shutil.which(config.text("JAVA"))):
        raise CannotPrepare(errno.ENOENT, "This host has no java; its knob JAVA names the program")
    own = executable if executable.lower().endswith(".jar") else os.path.dirname(executable)
    class_path = dict.fromkeys([*config.words("JAVA_CLASSPATH_DEFAULT"), *jars, own, "."])
    return [
        program,
        *split_words(config.text("JAVA_EXTRA_ARGUMENTS")),
        *("-classpath", os.pathsep.join(class_path)),
        *split_words(job.text("JavaVMArguments") or job.text("JavaVMArgs", "")),
    ]
