"""Transforms: rules for rewriting a job, as it is submitted or as it is routed."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from minicondor.classad import ClassAd, ClassAdException, ExprTree, Value, World
from minicondor.config import Config
from minicondor.macros.reader import Directive, Reader
from minicondor.macros.source import SourceError, SourceLocation
from minicondor.macros.table import Definition, Macros
from minicondor.model.jobs import PROTECTED

_VERBS = (
    *("name", "requirements", "universe", "transform"),
    *("set", "default", "evalset", "evalmacro", "copy", "rename", "delete"),
)
_OLD_VERBS = {"copy_": "copy", "delete_": "delete", "set_": "set", "eval_set_": "evalset"}
_NAME = re.compile(r"[A-Za-z_]\w*")
_NAME_AND_REST = re.compile(r"(/(?:\\.|[^/])+/\w*|[^\s=]*)\s*(?:=(?![=?!])\s*)?(.*)", re.DOTALL)
_VARIES = re.compile(r"\$|^\s*if\b", re.IGNORECASE | re.MULTILINE)


class Step(NamedTuple):
    verb: str
    name: str
    rest: str


class Transform:
    PREFIX = "JOB_TRANSFORM"

    def __init__(self, config: Config, name: str, world: World) -> None:
        self.knob = knob = f"{self.PREFIX}_{name}"
        if not (definition := config.definition(knob)):
            raise config.error(f"{self.PREFIX}_NAMES", f"{knob} is named, but not defined")
        self._config = config
        self._world = world
        self._definition = definition
        self._steps: list[Step] | None = None
        """Read once, unless the text depends on the job."""
        try:
            if definition.value.lstrip().startswith("["):
                self._steps = list(_old_steps(ClassAd(config.text(knob))))
            elif not _VARIES.search(definition.value):
                self._steps = list(self._read(ClassAd()))
            for step in self._steps or ():
                self._take(step, ClassAd())
        except (ClassAdException, re.error) as error:
            raise config.error(knob, f"in {knob}, {error}") from None

    def apply(self, job: ClassAd) -> bool:
        """False if it does not apply. Raises SourceError, ClassAdException or re.error."""
        steps: Iterable[Step] = self._read(job) if self._steps is None else self._steps
        return all(self._take(step, job) for step in steps)

    def _macros(self, job: ClassAd) -> Macros:
        def outside(key: str) -> Definition | None:
            if not key.startswith("my."):
                return self._config.definition(key)
            value = job.get(key[3:])
            text = value if isinstance(value, str) else value is not None and job.lookup(key[3:])
            return None if text is False else _literal(key, str(text))

        return Macros(folder=Path(), environ={}, fallback=outside)

    def _read(self, job: ClassAd, macros: Macros | None = None) -> Iterator[Step]:
        macros = self._macros(job) if macros is None else macros
        reader = Reader(macros, _VERBS, lambda warning: None)
        for statement in reader.statements(self._definition.value, self._definition.place):
            if not isinstance(statement, Directive):
                macros.define(*statement)
                continue
            step = _step(statement.keyword.lower(), macros.expand(statement.rest))
            if step.verb == "evalmacro":
                value = ExprTree(step.rest).simplify(job, world=self._world)
                text = plain if isinstance(plain := value.eval(), str) else repr(value)
                macros.define(*_literal(step.name, text))
            else:
                yield step

    def _take(self, step: Step, job: ClassAd) -> bool:
        """False if the transform does not apply to the job."""
        verb, name, rest = step
        match verb:
            case "requirements":
                return ExprTree(rest).holds(job, world=self._world)
            case "universe":
                universes = {"vanilla": "5", "scheduler": "7", "grid": "9", "local": "12"}
                return str(job.integer("JobUniverse")) == universes.get(rest.lower(), rest)
            case "set":
                self._set(job, name, ExprTree(rest))
            case "default" if job.get(name, Value.Undefined) is Value.Undefined:
                self._set(job, name, ExprTree(rest))
            case "evalset":
                self._set(job, name, ExprTree(rest).simplify(job, world=self._world))
            case "copy" | "rename" | "delete":
                for old, new in _pairs(job, name, rest):
                    if verb != "delete":
                        self._set(job, new, job.lookup(old))
                    if verb != "copy" and old.lower() not in (new.lower(), *PROTECTED):
                        # Only what a job has itself is stored, so its cluster's must be masked.
                        job[old] = None
        return True

    def _set(self, job: ClassAd, name: str, value: ExprTree) -> None:
        if not _NAME.fullmatch(name) or name.lower() in PROTECTED:
            raise SourceError(f"{self.knob} cannot set {name!r}", self._definition.place)
        job[name] = value


def _step(verb: str, text: str) -> Step:
    if verb in ("name", "requirements", "universe", "transform"):
        return Step(verb, "", text.strip())
    found = _NAME_AND_REST.fullmatch(text.strip())
    assert found
    return Step(verb, found[1], found[2])


def _old_steps(rules: ClassAd) -> Iterator[Step]:
    """The older form, an ad such as `[ Requirements = ...; set_Project = "x" ]`."""
    if "Requirements" in rules:
        yield Step("requirements", "", repr(rules.lookup("Requirements")))
    for prefix, verb in _OLD_VERBS.items():
        for key in (key for key in rules if key.lower().startswith(prefix)):
            rest = {"copy": rules.text(key, ""), "delete": ""}.get(verb, repr(rules.lookup(key)))
            yield Step(verb, key[len(prefix) :], rest)


def _pairs(job: ClassAd, source: str, target: str) -> list[tuple[str, str]]:
    """The attributes that a name or a `/pattern/` picks, each with its new name."""
    if not source.startswith("/"):
        return [(source, target)] if source in job else []
    pattern = re.compile(source[1:].rpartition("/")[0], re.IGNORECASE)
    template = re.sub(r"\\(\d)", r"\\g<\1>", target)
    return [(name, found.expand(template)) for name in job if (found := pattern.search(name))]


def _literal(name: str, text: str) -> Definition:
    return Definition(name, text.replace("$", "$(DOLLAR)"), SourceLocation("the job"))
