"""Transforms: rules for rewriting a job, as it is submitted or as it is routed."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from minicondor.classad import ClassAd, ClassAdException, ExprTree, Value, World
from minicondor.config import Config
from minicondor.macros.reader import Directive, Reader
from minicondor.macros.source import SourceError, SourceLocation, escape_macros
from minicondor.macros.table import Definition, Macros
from minicondor.model.jobs import PROTECTED, Universe

_VERBS = (
    *("name", "requirements", "universe", "transform"),
    *("set", "default", "evalset", "evalmacro", "copy", "rename", "delete"),
)
_OLD_VERBS = {"copy_": "copy", "delete_": "delete", "set_": "set", "eval_set_": "evalset"}
_NAME = re.compile(r"[A-Za-z_]\w*")
_NAME_AND_REST = re.compile(r"(/(?:\\.|[^/])+/\w*|[^\s=]*)\s*(?:=(?![=?!])\s*)?(.*)", re.DOTALL)
_VARIES = re.compile(r"\$|^\s*if\b", re.IGNORECASE | re.MULTILINE)


class Rule(NamedTuple):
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
        self._rules: list[Rule] | None = None
        """Read once, unless the text depends on the job."""
        try:
            if definition.value.lstrip().startswith("["):
                self._rules = list(_old_rules(ClassAd(config.text(knob))))
            elif not _VARIES.search(definition.value):
                self._rules = list(self._read(ClassAd()))
            for rule in self._rules or ():
                self._take(rule, ClassAd())
        except (ClassAdException, re.error) as error:
            raise config.error(knob, f"in {knob}, {error}") from None

    def apply(self, job: ClassAd) -> bool:
        """False if it does not apply. Raises SourceError, ClassAdException or re.error."""
        rules: Iterable[Rule] = self._read(job) if self._rules is None else self._rules
        return all(self._take(rule, job) for rule in rules)

    def _macros(self, job: ClassAd) -> Macros:
        def outside(key: str) -> Definition | None:
            if not key.startswith("my."):
                return self._config.definition(key)
            value = job.get(key[3:])
            text = value if isinstance(value, str) else value is not None and job.lookup(key[3:])
            return None if text is False else _literal(key, str(text))

        return Macros(folder=Path(), environ={}, fallback=outside)

    def _read(self, job: ClassAd, macros: Macros | None = None) -> Iterator[Rule]:
        macros = self._macros(job) if macros is None else macros
        reader = Reader(macros, _VERBS, lambda warning: None)
        for statement in reader.statements(self._definition.value, self._definition.place):
            if not isinstance(statement, Directive):
                macros.define(*statement)
                continue
            rule = _rule(statement.keyword.lower(), macros.expand(statement.rest))
            if rule.verb == "evalmacro":
                value = ExprTree(rule.rest).simplify(job, world=self._world)
                text = plain if isinstance(plain := value.eval(), str) else repr(value)
                macros.define(*_literal(rule.name, text))
            else:
                yield rule

    def _take(self, rule: Rule, job: ClassAd) -> bool:
        """False if the transform does not apply to the job."""
        verb, name, rest = rule
        match verb:
            case "requirements":
                return ExprTree(rest).holds(job, world=self._world)
            case "universe":
                wanted = Universe.__members__.get(rest.upper(), rest)
                return str(job.integer("JobUniverse")) == str(wanted)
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


def _rule(verb: str, text: str) -> Rule:
    if verb in ("name", "requirements", "universe", "transform"):
        return Rule(verb, "", text.strip())
    found = _NAME_AND_REST.fullmatch(text.strip())
    assert found
    return Rule(verb, found[1], found[2])


def _old_rules(rules: ClassAd) -> Iterator[Rule]:
    """The older form, an ad such as `[ Requirements = ...; set_Project = "x" ]`."""
    if "Requirements" in rules:
        yield Rule("requirements", "", repr(rules.lookup("Requirements")))
    for prefix, verb in _OLD_VERBS.items():
        for key in (key for key in rules if key.lower().startswith(prefix)):
            rest = {"copy": rules.text(key, ""), "delete": ""}.get(verb, repr(rules.lookup(key)))
            yield Rule(verb, key[len(prefix) :], rest)


def _pairs(job: ClassAd, source: str, target: str) -> list[tuple[str, str]]:
    """The attributes that a name or a `/pattern/` picks, each with its new name."""
    if not source.startswith("/"):
        return [(source, target)] if source in job else []
    pattern = re.compile(source[1:].rpartition("/")[0], re.IGNORECASE)
    template = re.sub(r"\\(\d)", r"\\g<\1>", target)
    return [(name, found.expand(template)) for name in job if (found := pattern.search(name))]


def _literal(name: str, text: str) -> Definition:
    return Definition(name, escape_macros(text), SourceLocation("the job"))
