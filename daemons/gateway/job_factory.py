"""Late materialization from the bindings, which send one job, a *digest* and the items.

The first job's ad is the cluster's. The digest is what is left of the submit file: its macros, the
commands that differ from job to job, and the queue statement. We expand it at once, and the schedd
lets the jobs into the queue gradually.

This runs with the gateway's rights, so it follows no `include` and looks at no file.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.files.plan import STDERR, STDOUT, TransferPlan
from minicondor.macros.source import SourceLocation
from minicondor.macros.table import Definition, Macros
from minicondor.model import rows
from minicondor.model.arguments import job_arguments, join_words
from minicondor.model.cluster import Cluster
from minicondor.model.environment import job_environment, join_environment
from minicondor.model.jobs import JobStatus
from minicondor.submit.cluster_builder import ClusterBuilder, macro_key
from minicondor.submit.commands import SPELLINGS
from minicondor.submit.job import Job
from minicondor.submit.queue import Queue, Row
from minicondor.wire.message import Cause, Refused
from minicondor.words import split_list

ITEMS = "items"
"""The file name that a client is told for its items, and writes in the queue statement."""
_PLACE = SourceLocation("the submit description")
_DEFINITION = re.compile(r"([^\s=@]+)(?:@=end\n(.*?)\n@end|=([^\n]*))\n+", re.DOTALL)
_BOUND = r"(-?\d{1,9})?"
_SLICE = rf"\[{_BOUND}:{_BOUND}:?(\d{{1,9}})?\] "
_QUEUE = re.compile(rf"Queue (?:(\d{{1,9}}) )?(?:([\w.,]+) )??(from (?:{_SLICE})?{ITEMS})?\n")
# As in HTCondor, all the jobs have the first one's Requirements.
_NOT_COPIED = {"procid", "requirements", "pythonenvironment"} | {
    name.lower() for name in (rows.VALUES, rows.INDEX, rows.STEP)
}
_PATHS = {"cmd", "iwd", "in", "out", "err", "userlog"}
_STREAM_REMAP = re.compile(rf"(?:^|(?<=[^\\]);)\s*(?:{STDOUT}|{STDERR})=(?:\\.|[^;\\])*")


@dataclass
class JobFactory:
    digest: str = ""
    limit: int = 0
    items: str = ""

    def expand(self, cluster: Cluster, config: Config, charge: Callable[[int], None]) -> Cluster:
        """`charge` is told the size of all that is made, and may refuse it."""
        definitions, queue = self._read()
        if not 0 < queue.size <= (most := config.integer("MAX_JOBS_PER_SUBMISSION")):
            text = f"this makes {queue.size} jobs, and MAX_JOBS_PER_SUBMISSION is {most}"
            raise Refused(Cause.INVALID, text)
        _add_what_was_left_out(definitions, cluster)
        macros = _MeteredMacros(Path(definitions["factory.iwd"].value), charge)
        builder = ClusterBuilder(cluster.id, _job_without_files(macros, config))
        builder.add(definitions, queue)
        _name_streams_directly(cluster.ad)
        cluster.ad["JobMaterializeLimit"] = self.limit
        status = JobStatus.HELD if "HoldReasonCode" in cluster.ad else JobStatus.IDLE
        cluster.ad.setdefault("JobStatus", int(status))  # a client sends it only with a job
        ours = builder.cluster
        procs = [_differences(proc, ours.ad, cluster.ad, charge) for proc in ours.procs]
        return cluster._replace(procs=procs)

    def _read(self) -> tuple[dict[str, Definition], Queue]:
        definitions, at = {}, 0
        while found := _DEFINITION.match(self.digest, at):
            name, value, at = re.sub(r"^\+", "MY.", found[1]), found[2] or found[3], found.end()
            key = macro_key(name)
            if not _reads_a_file(key):
                definitions[key] = Definition(name, (value or "").strip(), _PLACE)
            elif "$" in (value or ""):
                raise _cannot_vary(name)
        if not (statement := _QUEUE.fullmatch(self.digest, at)):
            raise Refused(Cause.INVALID, "the digest of the submit description cannot be read")
        repeats = int(statement[1] or 1)
        if not statement[3]:
            return definitions, Queue(repeats)
        start, end, step = (int(bound) if bound else None for bound in statement.groups()[3:])
        variables = tuple(split_list(statement[2] or "Item"))
        for name in filter(_reads_a_file, variables):
            raise _cannot_vary(name)
        chosen = list(self._rows(len(variables)))[start : end : step or None]
        return definitions, Queue(repeats, variables, tuple(chosen))

    def _rows(self, width: int) -> Iterator[Row]:
        for position, line in enumerate(self.items.split("\n")[:-1]):
            fields = [field.strip() for field in line.split("\x1f")]
            yield Row(position, (fields + [""] * width)[:width])


class _MeteredMacros(Macros):
    def __init__(self, folder: Path, charge: Callable[[int], None]) -> None:
        super().__init__(folder=folder, environ={}, folder_macros=("initialdir", "initial_dir"))
        self._charge = charge

    def get(self, name: str) -> str | None:
        self._charge(len((value := super().get(name)) or ""))
        return value


def _reads_a_file(name: str) -> bool:
    """Whether this command's rule opens a file by itself, and not through `Job.files`."""
    command = SPELLINGS.get(macro_key(name))
    return command is not None and command.name in ("x509userproxy", "use_x509userproxy")


def _job_without_files(macros: Macros, config: Config) -> Job:
    """To the rules for submit commands, every path is an empty file."""
    job = Job(macros, config, lambda warning: None, _PLACE)
    job.checks_files = False
    vars(job.files).update(is_folder=lambda _: False, size=lambda _: 0, first_line=lambda _: b"")
    return job


def _add_what_was_left_out(definitions: dict[str, Definition], cluster: Cluster) -> None:
    """A digest lacks the commands that are the same for all jobs. Others depend on these."""
    ad, given = cluster.ad, {SPELLINGS[key].name for key in definitions if key in SPELLINGS}
    known = {
        "factory.iwd": ad.text("Iwd", "/"),
        "initialdir": ad.text("Iwd", "/"),
        "executable": ad.text("Cmd") or "/bin/true",
        "transfer_executable": str(ad.boolean("TransferExecutable", True)),
        **dict.fromkeys(("cluster", "clusterid"), str(cluster.id)),
    }
    if "shell" in given:
        del known["executable"]
    for name in known.keys() - given:
        definitions.setdefault(name, Definition(name, known[name], _PLACE))


def _name_streams_directly(ad: ClassAd) -> None:
    """A client may name the first job's stdout in a remap, which the others would inherit."""
    plan = TransferPlan(ad.copy())
    for attribute, name in (("Out", plan.stdout), ("Err", plan.stderr)):
        if name and ad.text(attribute) in (STDOUT, STDERR):
            ad[attribute] = plan.target(name).named
    if remaps := ad.text("TransferOutputRemaps"):
        ad["TransferOutputRemaps"] = _STREAM_REMAP.sub("", remaps).lstrip(";")


def _differences(
    proc: ClassAd, our_first: ClassAd, their_first: ClassAd, charge: Callable[[int], None]
) -> ClassAd:
    """An attribute may differ only if we make the same of it as the client, for the first job."""
    job, result = proc.copy().chained_to(our_first), ClassAd()
    for name in proc:
        if (key := name.lower()) in ("args", "arguments"):
            result["Arguments"] = join_words(job_arguments(job))
        elif key in ("env", "environment"):
            first, inherited = job_environment(our_first), job_environment(their_first)
            kept = {name: value for name, value in inherited.items() if name not in first}
            result["Environment"] = text = join_environment(kept | job_environment(job))
            charge(len(text))
        elif key not in _NOT_COPIED:
            if key not in _PATHS and _text_of(our_first, name) != _text_of(their_first, name):
                raise _cannot_vary(name)
            result[name] = proc.lookup(name)
    return result


def _text_of(ad: ClassAd, name: str) -> str:
    return repr(ad.lookup(name)) if name in ad else "undefined"


def _cannot_vary(name: str) -> Refused:
    text = f"with max_idle or max_materialize, the bindings cannot vary {name} from job to job"
    return Refused(Cause.INVALID, f"{text}; use condor_submit or mc_submit")
