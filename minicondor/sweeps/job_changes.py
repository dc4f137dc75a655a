"""Submit commands such as `request_memory=4G`, as changes to the ad of an existing job."""

import re
from collections.abc import Callable, Sequence

from minicondor.classad import ClassAd, ExprTree, Value
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.jobs import JobId
from minicondor.model.rows import row_of
from minicondor.submit import Description
from minicondor.submit.commands import SPELLINGS
from minicondor.words import did_you_mean

_FIXED = ("universe", "executable", "shell", "initialdir", "log", "hold", "batch_name")
"""Other attributes were derived from these, or a report finds the job by them."""
_OTHER_SYNTAX = {
    "Args": "Arguments",
    "Arguments": "Args",
    "Env": "Environment",
    "Environment": "Env",
}


class JobChanges:
    """Each job's changes are what the commands make of a description that has nothing else."""

    def __init__(self, config: Config, words: Sequence[str], warn: Callable[[str], None]) -> None:
        self._config = config
        self._warn = warn
        self._commands = {n.strip(): v.strip() for n, _, v in (w.partition("=") for w in words)}
        self._varies = any("$" in value for value in self._commands.values())
        self._known: dict[object, tuple[ClassAd, list[ExprTree]]] = {}
        self._always: set[str] = set()
        for name in self._commands:
            self._check(name)

    def for_job(self, job: ClassAd, original: JobId) -> ClassAd:
        if not self._commands:
            return ClassAd()
        key = original if self._varies else job.text("Iwd")
        if key not in self._known:
            self._known[key] = self._work_out(job, original)
        changes, clauses = self._known[key]
        changes, has = changes.copy(), job.lookup("Requirements").conjuncts()
        if added := [f"({clause})" for clause in clauses if clause not in has]:
            changes["Requirements"] = ExprTree(
                " && ".join([f"({job.lookup('Requirements')})", *added])
            )
        for name, other in _OTHER_SYNTAX.items():
            if name in self._known[key][0] and other in job and other not in changes:
                changes[other] = Value.Undefined
        return changes

    def _check(self, name: str) -> None:
        lowered = name.lower()
        if lowered.startswith(("+", "my.")):
            return
        if command := SPELLINGS.get(lowered):
            if command.name in _FIXED:
                raise MinicondorError(
                    f"a rerun cannot change {command.name}; edit the submit file, and submit it"
                )
            if command.read:
                self._always.add(command.attribute)
        elif (hint := did_you_mean(lowered, list(SPELLINGS), 0.85)) or lowered[:8] != "request_":
            hint = hint or "; to change a macro or a row's value, edit the file and submit it"
            raise MinicondorError(f"{name} is not a submit command{hint}")

    def _work_out(self, job: ClassAd, original: JobId) -> tuple[ClassAd, list[ExprTree]]:
        plain, changed = self._ad(job, original, {}), self._ad(job, original, self._commands)
        names = [
            name
            for name in changed
            if name in self._always
            or name not in plain
            or plain.lookup(name) != changed.lookup(name)
        ]
        usual = plain.lookup("Requirements").conjuncts()
        clauses = [c for c in changed.lookup("Requirements").conjuncts() if c not in usual]
        return changed.project([name for name in names if name != "Requirements"]), clauses

    def _ad(self, job: ClassAd, original: JobId, commands: dict[str, str]) -> ClassAd:
        description = Description(self._config, folder=job.text("Iwd", "."), warn=self._warn)
        values = dict.fromkeys(("Process", "ProcId"), str(original.proc))
        if row := row_of(job):
            values |= dict.fromkeys(("Row", "ItemIndex"), str(row.item_index))
            values |= {"Step": str(row.step), **row.values}
        used = re.findall(r"\$\w*\((\w+)", " ".join(commands.values()).lower())
        description.update({name: value for name, value in values.items() if name.lower() in used})
        description.update(executable="/bin/true", transfer_executable="false", **commands)
        description.read("queue", "the changes")
        (cluster,) = description.clusters(lambda: original.cluster)
        return cluster.procs[0].chained_to(cluster.ad).copy()
