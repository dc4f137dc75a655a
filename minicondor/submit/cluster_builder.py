"""Making the ads of one cluster.

The first job's attributes become the cluster's ad, and later jobs record how they differ. A rule
runs again only if it read something that has changed: a variable, for each job, or a macro, for
each queue statement.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from minicondor.classad import ClassAd, Value
from minicondor.macros.source import SourceError
from minicondor.macros.table import Definition
from minicondor.model import rows
from minicondor.model.cluster import Cluster
from minicondor.submit import resources
from minicondor.submit.commands import COMMANDS, RULES, SPELLINGS, Command
from minicondor.submit.job import Attributes, AttributeValue, Job, Rule
from minicondor.submit.queue import Queue, Row
from minicondor.submit.requirements import affects_requirements, requirements

ROW_COUNTERS = ("row", "itemindex")
JOB_COUNTERS = ("process", "procid")
COUNTERS = (*ROW_COUNTERS, *JOB_COUNTERS, "step")

_ATTRIBUTE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_INITIAL_COUNTERS = """
    CommittedSlotTime CommittedSuspensionTime CommittedTime CumulativeSlotTime
    CumulativeSuspensionTime CurrentHosts ExitStatus JobPrio LastSuspensionTime NumCkpts
    NumJobCompletions NumJobStarts NumRestarts NumSystemHolds TotalSuspensions
"""
_INITIAL_TIMES = """
    CumulativeRemoteSysCpu CumulativeRemoteUserCpu RemoteSysCpu RemoteUserCpu RemoteWallClockTime
"""
_INITIAL_ATTRIBUTES: Attributes = {
    "MyType": "Job",
    "TargetType": "Machine",
    **dict.fromkeys(_INITIAL_COUNTERS.split(), 0),
    **dict.fromkeys(_INITIAL_TIMES.split(), 0.0),
    "MinHosts": 1,
    "MaxHosts": 1,
    "ExitBySignal": False,
    "LeaveJobInQueue": False,
}


class Outcome(NamedTuple):
    """What a rule gave for the first job of a queue statement."""

    attributes: Attributes  # by their names in lower case
    asked: set[str]
    varies: bool


def macro_key(name: str) -> str:
    """`+Name` and `MY.Name` are one macro."""
    return f"my.{name[1:]}".lower() if name.startswith("+") else name.lower()


class ClusterBuilder:
    def __init__(self, cluster_id: int, job: Job) -> None:
        self.cluster = Cluster(cluster_id, ClassAd(), [])
        self._job = job
        self._macros = job.macros
        self._shared: Attributes = {}
        self._spellings = {"requirements": "Requirements"}
        self._outcomes: dict[Rule, Outcome | None] = {}  # later rules override earlier ones
        self._definitions: dict[str, Definition] = {}
        self._variables: list[str] = []
        # For the current queue statement:
        self._fixed: Attributes = {}  # what all of its jobs have
        self._fixed_changes: Attributes = {}  # the part of that which the cluster's ad lacks
        self._varying: list[tuple[Rule, set[str]]] = []  # each with the names that it cannot set
        self._own_requirements_vary = False
        self._requirements: dict[tuple[object, ...], AttributeValue] = {}

    def add(self, definitions: dict[str, Definition], queue: Queue) -> None:
        macros, procs = self._macros, self.cluster.procs
        names = [macro_key(name) for name in queue.variables]
        self._job.queue_place = queue.place
        self._job.columns = names if queue.is_table else []
        self._adopt(definitions, queue, names)
        taken = {*definitions, *names}
        row_counters = [name for name in ROW_COUNTERS if name not in taken]
        job_counters = [name for name in JOB_COUNTERS if name not in taken]
        variables = macros.variables = {}
        first = len(procs)
        recorded = rows.join_cells(queue.variables)
        if recorded and not first:
            self.cluster.ad[rows.VARIABLES] = recorded
        overrides = recorded != self.cluster.ad.text(rows.VARIABLES, "")
        for row in queue.rows:
            variables.update(zip(names, row.fields, strict=True))
            for name in row_counters:
                variables[name] = str(row.position)
            for step in range(queue.repeats):
                for name in job_counters:
                    variables[name] = str(len(procs))
                if "step" not in taken:
                    variables["step"] = str(step)
                try:
                    varied = self._first_job() if len(procs) == first else self._next_job()
                    ad = self._proc_ad(varied)
                except SourceError as error:
                    if len(procs) > first and recorded:  # earlier rows passed, so this is the cause
                        error.problem += f" (in the row {rows.join_cells(row.fields)[:80]!r})"
                    raise
                if overrides:
                    ad[rows.VARIABLES] = recorded
                if recorded:
                    _record_row(ad, row, len(procs), step)
                procs.append(ad)
        macros.variables = {}

    def _adopt(self, definitions: dict[str, Definition], queue: Queue, names: list[str]) -> None:
        """Forget the outcomes that the new definitions may change."""
        old, self._definitions = self._definitions, definitions
        self._macros.definitions = definitions
        if self._outcomes and definitions.keys() == old.keys() and names == self._variables:
            changed = {key for key, definition in definitions.items() if definition is not old[key]}
            for rule, outcome in self._outcomes.items():
                if outcome and (outcome.varies or not changed.isdisjoint(outcome.asked)):
                    self._outcomes[rule] = None
            return
        self._variables = names
        written = {key: definition.name for key, definition in definitions.items()}
        written.update(zip(names, queue.variables, strict=True))
        self._outcomes = dict.fromkeys(self._rules(written))

    def _rules(self, written: dict[str, str]) -> Iterable[Rule]:
        job = self._job
        job.keys = {SPELLINGS[key].name: key for key in reversed(SPELLINGS) if key in written}
        configured = job.config.words("SUBMIT_ATTRS")
        overruled = {name.lower() for name in configured}
        job.defaults = {
            row.name: row.default_knob
            for row in COMMANDS
            if row.default_knob and row.attribute.lower() not in overruled
        }
        yield lambda job: _INITIAL_ATTRIBUTES | {"ClusterId": self.cluster.id}
        yield lambda job: _from_config(job, [name for name in configured if name[0] != "+"])
        yield from RULES
        yield from (row.rule for row in COMMANDS if row.name in job.keys or row.default_knob)
        yield lambda job: _from_config(job, [name[1:] for name in configured if name[0] == "+"])
        for key, name in written.items():
            if key.startswith("request_") and key not in SPELLINGS:
                job.keys[key] = key
                attribute = _attribute_name(job, key, f"Request{name[len('request_') :]}")
                yield Command(key, attribute, resources.custom_quantity).rule
        for key, name in written.items():
            if key.startswith("my."):
                job.keys[key] = key
                attribute = _attribute_name(job, key, name[len(name) - len(key) + len("my.") :])
                yield Command(key, attribute, _custom_attribute).rule

    def _first_job(self) -> Attributes:
        """Run the rules, and sort their results into what is fixed and what varies."""
        self._fixed, self._varying = {}, []
        varied: Attributes = {}
        for rule, known in self._outcomes.items():
            outcome = self._outcomes[rule] = known or self._observe(rule)
            if outcome.varies:
                self._varying.append((rule, set()))
                varied |= outcome.attributes
            elif outcome.attributes:
                self._fixed |= outcome.attributes
                for _, overridden in self._varying:
                    overridden.update(outcome.attributes)
                if not varied.keys().isdisjoint(outcome.attributes):
                    varied = {k: v for k, v in varied.items() if k not in outcome.attributes}
        self._requirements = {}
        self._add_requirements(varied)
        if not self._shared:
            self._shared = self._fixed | varied
            self.cluster.ad.update({self._spellings[k]: v for k, v in self._shared.items()})
        absent: Attributes = dict.fromkeys(self._shared.keys() - self._fixed, Value.Undefined)
        self._fixed_changes = {
            key: value
            for key, value in (absent | self._fixed).items()
            if value is not (shared := self._shared.get(key)) and not _same(value, shared)
        }
        return varied

    def _observe(self, rule: Rule) -> Outcome:
        macros = self._macros
        earlier, macros.asked, macros.varying_reads = macros.asked, set(), 0
        try:
            attributes = rule(self._job)
        finally:
            asked, macros.asked = macros.asked, earlier
            earlier |= asked
        for name in attributes:
            self._spellings.setdefault(name.lower(), name)
        lowered = {name.lower(): value for name, value in attributes.items()}
        return Outcome(lowered, asked, macros.varying_reads > 0)

    def _next_job(self) -> Attributes:
        varied: Attributes = {}
        for rule, overridden in self._varying:
            for name, value in rule(self._job).items():
                if (key := name.lower()) not in overridden:
                    varied[key] = value
                    if key not in self._spellings:
                        self._spellings[key] = name
        self._add_requirements(varied)
        return varied

    def _add_requirements(self, varied: Attributes) -> None:
        """Most jobs' Requirements were already worked out for another."""
        if "requirements" in varied or "requirements" in self._fixed:
            return
        grounds: tuple[object, ...] = tuple(
            [item for item in varied.items() if affects_requirements(item[0])]
        )
        if self._own_requirements_vary or grounds not in self._requirements:
            self._macros.varying_reads = 0
            ad = self._fixed | varied
            self._requirements[grounds] = requirements(self._job, ad, self._spellings)
            self._own_requirements_vary = self._macros.varying_reads > 0
        varied["requirements"] = self._requirements[grounds]

    def _proc_ad(self, varied: Attributes) -> ClassAd:
        ad, shared, spellings = ClassAd(), self._shared, self._spellings
        ad["ProcId"] = len(self.cluster.procs)
        for key, value in self._fixed_changes.items():
            if key not in varied:
                ad[spellings[key]] = value
        for key, value in varied.items():
            if not _same(value, shared.get(key)):
                ad[spellings[key]] = value
        return ad


def _record_row(ad: ClassAd, row: Row, proc: int, step: int) -> None:
    ad[rows.VALUES] = rows.join_cells(row.fields)
    if row.position != proc:
        ad[rows.INDEX] = row.position
    if step:
        ad[rows.STEP] = step


def _same(one: AttributeValue, other: AttributeValue | None) -> bool:
    return one is other or (type(one) is type(other) and one == other)


def _attribute_name(job: Job, key: str, name: str) -> str:
    if not _ATTRIBUTE_NAME.fullmatch(name) or name.lower() in ("clusterid", "procid", "request"):
        place = job.place(key)._replace(column=0)
        raise SourceError(f"a job cannot be given an attribute named {name!r}", place)
    return name


def _custom_attribute(job: Job, key: str) -> AttributeValue:
    value = job.expression(key)
    return Value.Undefined if value is None else value


def _from_config(job: Job, names: list[str]) -> Attributes:
    return {name: value for name in names if (value := job.config.expression(name)) is not None}
